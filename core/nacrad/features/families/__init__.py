"""The families that describe intensities, for a lesion and for the windows of a map alike."""

from collections.abc import Callable, Mapping, Set

from nacrad.arrays import Array
from nacrad.features.families import clusters, firstorder, gldm, glrlm, glszm, ngtdm
from nacrad.features.families.glcm import glcm, window_means
from nacrad.features.texture.windows import Scope

FUNCTIONS: dict[str, Callable[[Scope, Set[str]], dict[str, Array]]] = {
    "firstorder": firstorder.features,
    "glcm": glcm.features,
    "gldm": gldm.features,
    "glrlm": glrlm.features,
    "glszm": glszm.features,
    "ngtdm": ngtdm.features,
    "glcmmap": window_means.features,
    "cluster": clusters.features,
}

# By family and feature, the name under which to give the value.
Wanted = Mapping[str, Mapping[str, str]]


def describe(scope: Scope, wanted: Wanted) -> dict[str, Array]:
    """Each wanted feature, with a value for each region of the scope."""
    found = {}
    for family, names in wanted.items():
        values = FUNCTIONS[family](scope, names.keys())
        for feature, name in names.items():
            found[name] = values[feature]
    return found
