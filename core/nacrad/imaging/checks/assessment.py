"""An assessment weighs a segment's label and codes against what the images show.

The images are the evidence. A label or a code can confirm it, fill in what it leaves open, or
veto a prediction. Extraction and the service both decide by this module.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from nacrad.imaging.checks.evidence import Evidence
from nacrad.imaging.segmentations.lesion_rules import (
    BREAST,
    OTHER_SITE,
    UNKNOWN_SITE,
    LesionCandidate,
    LesionLabels,
    may_lie_in,
    one_for_each_breast,
)
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal

_Key = TypeVar("_Key")

_TAKEN = "This segment is not named as a tumour. It was taken for one by its place and its looks."
_UNCHECKED = "The images were deleted unchecked, so the site and the side are the label's."
_TWO_SIDES = "The segment's label, its codes and the images' header disagree about its side."


@dataclass(frozen=True)
class Assessment:
    site: str | None  # an organ, or one of `UNNAMED_SITES`; None if nothing is known
    side: str | None
    is_named: bool  # as a tumour
    not_a_lesion: Refusal | None
    obstacle: Refusal | None  # why no model may score this lesion
    notes: tuple[str, ...]
    place: str  # says in words why the site is what it is
    may_be_lesion: bool = False  # its name is silent, and its images could not be looked at

    @property
    def is_lesion(self) -> bool:
        return self.not_a_lesion is None

    @property
    def breast(self) -> str | None:
        """Return the side of the breast that it may lie in, if it is a lesion."""
        return self.side if self.is_lesion and may_lie_in(BREAST, self.site) else None

    def outside(self, organ: str | None) -> Refusal | None:
        """Return why a model of that organ is not for this lesion, if it is not."""
        if may_lie_in(organ, self.site):
            return None
        if self.site == UNKNOWN_SITE:
            return Refusal(
                "organ-unknown",
                f"The images do not show that the lesion lies in a breast. {self.place}",
                "Use the series that shows the whole chest, or name it Breast tumour.",
            )
        return Refusal(
            "other-organ",
            f"The model is for lesions of the {organ}. {self.place}",
            "Check that the outline is on the right lesion, and in the right series.",
        )


def assess(segment: Segment, evidence: Evidence | None, labels: LesionLabels) -> Assessment:
    """There is seldom any evidence for a segment that could not be measured."""
    seen, is_named = evidence or Evidence(), labels.names_lesion(segment)
    not_a_lesion, (site, place) = _not_a_lesion(segment, seen, labels), _site(segment, seen)
    claimed = {*segment.sides, *filter(None, [seen.header_side])}
    notes = list(seen.notes)
    if not_a_lesion is None and not is_named:
        notes.insert(0, _TAKEN)
    if evidence and evidence.place == "unchecked":
        notes.append(_UNCHECKED)
    if len(claimed) > 1 and not seen.side:
        notes.append(_TWO_SIDES)
    side = seen.side or (min(claimed) if len(claimed) == 1 else None)
    obstacle = seen.flaw or _contradiction(segment, seen)
    is_open = evidence is None and not labels.rules_out(segment) and may_lie_in(BREAST, site)
    return Assessment(site, side, is_named, not_a_lesion, obstacle, tuple(notes), place, is_open)


def _not_a_lesion(segment: Segment, seen: Evidence, labels: LesionLabels) -> Refusal | None:
    remedy = "If it is the primary tumour, name it Tumour, and send it again."
    if labels.names_lesion(segment):
        # Some viewers give every segment the code of a tumour.
        if labels.only_code_names(segment) and seen.place == "breast" and seen.unlike_tumour:
            cause = f"Only its code calls it a tumour, and the images do not. {seen.unlike_tumour}"
            return Refusal("not-a-lesion", cause, remedy)
        return None
    if labels.excludes(segment):
        cause = "This hospital has set segments of that name never to be scored."
    elif segment.contrary_word:
        cause = f'The word "{segment.contrary_word}" says that this is not the primary tumour.'
    elif not may_lie_in(BREAST, segment.site):
        cause = f"Nothing names it as a tumour, and its label or code says {segment.site}."
    elif seen.unlike_tumour:
        cause = f"Nothing names it as a tumour, nor do the images show one. {seen.unlike_tumour}"
    else:
        return None
    return Refusal("not-a-lesion", cause, remedy)


def _site(segment: Segment, seen: Evidence) -> tuple[str | None, str]:
    """Return the site, and the grounds for it in words."""
    claimed = segment.site
    says_breast = bool(claimed) and may_lie_in(BREAST, claimed)
    if seen.place == "breast":
        return BREAST, "The images show that it lies in a breast."
    if claimed and not says_breast:
        return claimed, f"The segment's label or code says {claimed}."
    if seen.place == "elsewhere":
        denied = ", although its label or code says so" if says_breast else ""
        return OTHER_SITE, f"The images show that this one is in no breast{denied}. {seen.reason}"
    if says_breast:
        return BREAST, "The segment's label or code says breast."
    return (UNKNOWN_SITE if seen.place == "undetermined" else None), seen.reason


def _contradiction(segment: Segment, seen: Evidence) -> Refusal | None:
    remedy = "Check that the intended lesion is outlined, correct its name, and resend it."
    if seen.place == "breast" and not may_lie_in(BREAST, segment.site):
        claim = f"its label or code says {segment.site}"
    elif seen.side and (others := segment.sides - {seen.side}):
        claim = f"its label or code says {min(others)}"
    elif seen.side and seen.header_side not in (seen.side, None):
        claim = f"the header of the images says {seen.header_side}"
        remedy = "Check the side, and have the series' laterality corrected if it is wrong."
    else:
        return None
    breast = f"the {seen.side} breast" if seen.side else "a breast"
    return Refusal("contradiction", f"The images show the lesion in {breast}, but {claim}.", remedy)


def chosen_lesions(
    segments: Mapping[_Key, tuple[Assessment, LesionCandidate]], organ: str | None
) -> list[_Key]:
    """Return the lesions that a model of the organ is asked about, the most important first.

    That is one for each breast, or one for another organ. Without an organ it is the breasts', if
    they have a lesion, and else the one of any organ.
    """
    for wanted in [organ] if organ else [BREAST, None]:
        lesions = {
            key: size._replace(
                is_named=found.is_named, breast=found.side if wanted == BREAST else None
            )
            for key, (found, size) in segments.items()
            if (found.is_lesion or found.may_be_lesion) and may_lie_in(wanted, found.site)
        }
        if lesions:
            return one_for_each_breast(lesions)
    return []


def breast_sides(assessments: Iterable[Assessment]) -> frozenset[str]:
    """Return the sides of the breasts that have a lesion, measured or not."""
    return frozenset(found.breast for found in assessments if found.breast)
