"""The part that an image plays in a lesion's features: its sequence, phase and time point."""

from collections.abc import Mapping
from typing import Final, Literal, Protocol

MAIN = "main"
# The sequence that is whatever image the lesion was drawn on.
SEGMENTED = "segmented"
# The phase after contrast in which the lesion is brightest.
PEAK = "peak"
TimePoint = Literal["pre-treatment", "post-treatment"]
BEFORE: Final = "pre-treatment"
AFTER: Final = "post-treatment"


class Role(Protocol):
    @property
    def sequence(self) -> str: ...

    @property
    def phase(self) -> int | Literal["peak"] | None:
        """0 before contrast; None for a sequence of one volume."""

    @property
    def time_point(self) -> TimePoint: ...

    @property
    def subtract(self) -> bool:
        """Whether phase 0 is taken from it."""


def first_phase(role: Role) -> int:
    """The earliest that it can be."""
    return 1 if role.phase == PEAK else int(role.phase or 0)


def grid_roles(roles: Mapping[str, Role]) -> dict[TimePoint, str]:
    """At each time point, the role on whose grid all are measured: the one most like the main.

    It never depends on the order of the roles, which JSON need not keep.
    """

    def unlikeness(name: str) -> tuple[bool, bool, bool, str]:
        role, main = roles[name], roles[MAIN]
        return name != MAIN, role.sequence != main.sequence, role.phase != main.phase, name

    found: dict[TimePoint, str] = {}
    for name in sorted(roles, key=unlikeness):
        found.setdefault(roles[name].time_point, name)
    return found
