"""These rules say which segments are lesions, and which lesion stands for a patient.

Extraction, training and the service all follow them, so that a model is served the lesions that it
was trained on.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, NamedTuple, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal, problems
from nacrad.setting_lists import listed
from nacrad.yaml_file import read_mapping

BREAST = "breast"

_Key = TypeVar("_Key")
_Globs = Annotated[tuple[str, ...], BeforeValidator(listed)]


class LesionLabels(BaseModel):
    """A site's own globs add segments to those that count as lesions, or take some away."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    lesion_labels: _Globs = ()
    other_labels: _Globs = ()

    @classmethod
    def load(cls, config: Path | None) -> Self:
        """Read these two keys of the service's settings file."""
        settings = read_mapping(config) if config else {}
        try:
            return cls.model_validate(
                {key: settings[key] for key in cls.model_fields if settings.get(key) is not None}
            )
        except ValidationError as error:
            cause = f"The labels in {config} are not valid ({problems(error)})."
            raise Refusal("bad-settings", cause, "Correct them.") from error

    def is_lesion(self, segment: Segment) -> bool:
        """A glob matches the segment's label, or the meaning or value of its type's code."""
        names = [segment.label]
        if segment.type:
            names += [segment.type.meaning, segment.type.value]

        def matches(globs: tuple[str, ...]) -> bool:
            return any(
                fnmatchcase(name.casefold(), glob.casefold()) for name in names for glob in globs
            )

        return (segment.is_tumour or matches(self.lesion_labels)) and not matches(self.other_labels)

    def breast_sides(self, segments: Iterable[Segment]) -> frozenset[str]:
        """Return the sides that have a lesion which may lie in a breast, measured or not."""
        return frozenset(
            segment.side
            for segment in segments
            if segment.side and self.is_lesion(segment) and may_lie_in(BREAST, segment.site)
        )


def may_lie_in(organ: str | None, site: str | None) -> bool:
    """Tell whether a segment at `site` counts for a model of `organ`. Either may be unknown."""
    return not organ or not site or organ in site


def are_both_breasts(sides: Iterable[str | None]) -> bool:
    return {"left", "right"} <= set(sides)


class LesionCandidate(NamedTuple):
    """One of a patient's lesions is described by what `representative` compares."""

    volume: float | None  # None if it could not be measured
    outlined_area: float = 0  # comparable only among the segments of one segmentation
    scanned: str = ""  # the date, as DICOM writes it
    is_usable: bool = True


def representative(lesions: Mapping[_Key, LesionCandidate]) -> _Key | None:
    """Return the lesion that stands for a patient: the largest by volume of her earliest scan.

    The choice may fall on a lesion that cannot be used, and no other then takes its place. A later
    scan may show the response itself, and a small lesion says little about a large one. A lesion
    that could not be measured is therefore chosen if its outline is the larger. Between equals, a
    usable lesion comes first, and then the one that is given first.
    """
    earliest = min((lesion.scanned for lesion in lesions.values()), default="")
    found = {key: lesion for key, lesion in lesions.items() if lesion.scanned == earliest}
    measured = [key for key, lesion in found.items() if lesion.volume is not None]
    finalists = [key for key, lesion in found.items() if lesion.volume is None]
    if measured:
        largest = max(measured, key=lambda key: (found[key].volume, found[key].is_usable))
        finalists.insert(0, largest)
    return max(finalists, key=lambda key: found[key].outlined_area, default=None)
