"""These rules say which segments are lesions, and which lesion stands for a patient.

Extraction, training and the service all follow them, so that a model is served the lesions that it
was trained on.
"""

import math
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, NamedTuple, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from nacrad.imaging.segmentations.label_words import names_tumour
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal, problems
from nacrad.setting_lists import listed
from nacrad.yaml_file import read_mapping

BREAST = "breast"
# Where no organ is named: the images show that it is no breast, or they show too little.
OTHER_SITE, UNKNOWN_SITE = UNNAMED_SITES = "other", "unknown"

_TIMES_A_SATELLITE = 10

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

    def names_lesion(self, segment: Segment) -> bool:
        """Tell whether the segment's label or code, or else the site, calls it a tumour."""
        is_named = segment.is_tumour or _matches(segment, self.lesion_labels)
        return is_named and not self.excludes(segment)

    def only_code_names(self, segment: Segment) -> bool:
        """Tell whether a segment that is called a tumour owes that to its code alone."""
        return not (names_tumour(segment.label) or _matches(segment, self.lesion_labels))

    def excludes(self, segment: Segment) -> bool:
        return _matches(segment, self.other_labels)

    def rules_out(self, segment: Segment) -> bool:
        """Tell whether the segment is named as something else, whatever the images show."""
        is_contrary = bool(segment.contrary_word) and not self.names_lesion(segment)
        return is_contrary or self.excludes(segment)


def _matches(segment: Segment, globs: tuple[str, ...]) -> bool:
    """A glob matches the segment's label, or the meaning or value of its type's code."""
    names = [segment.label]
    if segment.type:
        names += [segment.type.meaning, segment.type.value]
    return any(fnmatchcase(name.casefold(), glob.casefold()) for name in names for glob in globs)


def may_lie_in(organ: str | None, site: str | None) -> bool:
    """Tell whether a lesion at `site` counts for a model of `organ`. Either may be unstated."""
    if site in UNNAMED_SITES:
        return organ != BREAST
    return not organ or not site or organ in site


def are_both_breasts(sides: Iterable[str | None]) -> bool:
    return {"left", "right"} <= set(sides)


class LesionCandidate(NamedTuple):
    """One of a patient's lesions is described by what `representative` compares."""

    volume: float | None  # None if it could not be measured
    outlined_area: float = 0  # comparable only among the segments of one segmentation
    scanned: str = ""  # the date, as DICOM writes it
    is_usable: bool = True
    is_named: bool = True  # as a tumour, and not just taken for one
    breast: str | None = None  # the side, if it is known to lie in a breast


def representative(lesions: Mapping[_Key, LesionCandidate]) -> _Key | None:
    """Return the lesion that stands for a patient: the largest by volume of her earliest scan.

    The choice may fall on a lesion that cannot be used, and no other then takes its place. A later
    scan may show the response itself, and a small lesion says little about a large one. A lesion
    that could not be measured is therefore chosen if its outline is the larger. Between equals, a
    usable lesion comes first, and then the one that is given first. A segment that was only taken
    for a tumour displaces one that is named as such only if that is a mere satellite beside it.
    """
    found = _of_earliest_scan(lesions)
    if named := [lesion.volume or math.inf for lesion in found.values() if lesion.is_named]:
        least = _TIMES_A_SATELLITE * max(named)
        found = {key: e for key, e in found.items() if e.is_named or (e.volume or 0) >= least}
    measured = [key for key, lesion in found.items() if lesion.volume is not None]
    finalists = [key for key, lesion in found.items() if lesion.volume is None]
    if measured:
        largest = max(measured, key=lambda key: (found[key].volume, found[key].is_usable))
        finalists.insert(0, largest)
    return max(finalists, key=lambda key: found[key].outlined_area, default=None)


def one_for_each_breast(lesions: Mapping[_Key, LesionCandidate]) -> list[_Key]:
    """Return the `representative` of each breast, the patient's own first.

    A lesion whose breast is not known could lie in either, and competes in both.
    """
    found = _of_earliest_scan(lesions)
    sides = sorted({lesion.breast for lesion in found.values() if lesion.breast})
    pools = [{k: each for k, each in found.items() if each.breast in (s, None)} for s in sides]
    chosen = (representative(pool) for pool in (found, *pools))
    return list(dict.fromkeys(key for key in chosen if key is not None))


def _of_earliest_scan(lesions: Mapping[_Key, LesionCandidate]) -> dict[_Key, LesionCandidate]:
    earliest = min((lesion.scanned for lesion in lesions.values()), default="")
    return {key: lesion for key, lesion in lesions.items() if lesion.scanned == earliest}
