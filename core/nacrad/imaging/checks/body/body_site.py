"""A body site is where one slice, or one header, puts a lesion."""

from typing import Literal, NamedTuple

BodySide = Literal["left", "right"]


class BodySite(NamedTuple):
    place: Literal["breast", "elsewhere", "undetermined"]
    reason: str
    side: BodySide | None = None


def elsewhere(reason: str) -> BodySite:
    return BodySite("elsewhere", reason)


def in_breast(reason: str, leftwards: float, least: float) -> BodySite:
    """Return a site in the breast, with a side if it is at least `least` from the midline."""
    if abs(leftwards) < least:
        return BodySite("breast", reason)
    return BodySite("breast", reason, "left" if leftwards > 0 else "right")
