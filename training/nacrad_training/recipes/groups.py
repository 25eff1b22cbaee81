"""The recipe `boruta-forest` tells three groups of features apart, in six combinations."""

from collections.abc import Sequence
from typing import Literal, get_args

from nacrad import Refusal
from nacrad.features.parameters import names

Combination = Literal[
    "volumetric",
    "volumetric+peripheral",
    "wavelet",
    "volumetric+wavelet",
    "peripheral+wavelet",
    "volumetric+peripheral+wavelet",
]


def group_of(name: str) -> str | None:
    """Return the feature's group, or None for a wavelet feature of a band or ring.

    A name that nacrad cannot parse is taken to describe the lesion itself.
    """
    feature = names.parse(name)
    is_peripheral = bool(feature and feature.region)
    if "wavelet" in (feature.image if feature else name).casefold():
        return None if is_peripheral else "wavelet"
    return "peripheral" if is_peripheral else "volumetric"


def columns_in(combination: str, features: Sequence[str]) -> list[int] | None:
    """Return the columns of the features in a combination of groups.

    The combination `all` takes whichever groups there are. If there is none, the result is None,
    which stands for every column.
    """
    groups = list(map(group_of, features))
    if combination == "all" or not features:
        return [column for column, group in enumerate(groups) if group] or None
    wanted = combination.split("+")
    if lacking := [group for group in wanted if group not in groups]:
        remedy = "Extract with --params boruta-forest, or choose other groups."
        raise Refusal("no-column", f"The tables have no {lacking[0]} features.", remedy)
    return [column for column, group in enumerate(groups) if group in wanted]


def combinations_in(features: Sequence[str]) -> list[str]:
    """Return the combinations of which every group has features."""
    present = set(map(group_of, features))
    return [name for name in get_args(Combination) if present.issuperset(name.split("+"))]
