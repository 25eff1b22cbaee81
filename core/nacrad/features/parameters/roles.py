"""An entry of a parameter file's `images` says which image it is, and how it is measured."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from nacrad.features.parameters.settings import Section
from nacrad.imaging.roles.role import BEFORE, MAIN, PEAK, SEGMENTED, TimePoint, grid_roles

MAX_ROLES = 32


class RoleParameters(Section):
    sequence: str = Field(SEGMENTED, pattern=r"^[a-z][a-z0-9_-]{0,31}$")
    phase: Annotated[int, Field(ge=0, le=999, strict=True)] | Literal["peak"] | None = None
    time_point: TimePoint = BEFORE
    subtract: bool = False  # whether phase 0 is subtracted
    registration: Literal["none", "deformable"] = "none"
    compared_with: str | None = None
    # Its settings are laid over the file's; its image types and families replace the file's.
    setting: dict[str, Any] = Field({})
    image_type: dict[str, Any] | None = None
    feature_class: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_empty(cls, given: Any) -> Any:
        return {} if given is None else given

    @model_validator(mode="after")
    def _check_phase(self) -> Self:
        if self.sequence == SEGMENTED and self.phase is not None:
            raise ValueError("a phase needs a sequence, such as dce")
        if self.subtract and not self.phase:
            raise ValueError(f"subtract needs a phase from 1 up, or {PEAK}")
        return self


# Parameters without `images` have this one role.
SEGMENTED_ALONE = {MAIN: RoleParameters()}


def check_roles(roles: Mapping[str, RoleParameters]) -> None:
    if roles and (MAIN not in roles or roles[MAIN].time_point != BEFORE):
        raise ValueError(f"one image must be named {MAIN}, and be {BEFORE}")
    for name, role in roles.items():
        if role.compared_with is not None and role.compared_with not in roles.keys() - {name}:
            raise ValueError(f"{name} is compared with {role.compared_with}, no other image")
        if role.registration != "none" and name in grid_roles(roles).values():
            raise ValueError(f"{name} cannot be registered: the others are aligned with it")
