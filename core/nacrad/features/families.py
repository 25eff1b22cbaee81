"""The families that describe intensities, for a lesion and for the windows of a map alike."""

from collections.abc import Callable, Mapping, Set

from nacrad.features import clusters, firstorder, glcm, glcm_maps, gldm, glrlm, glszm, ngtdm
from nacrad.features.windows import Scope
from nacrad.imaging.volume import Array

_FAMILIES: dict[str, Callable[[Scope, Set[str]], dict[str, Array]]] = {
    "firstorder": firstorder.features,
    "glcm": glcm.features,
    "gldm": gldm.features,
    "glrlm": glrlm.features,
    "glszm": glszm.features,
    "ngtdm": ngtdm.features,
    "glcmmap": glcm_maps.features,
    "cluster": clusters.features,
}

# By family and feature, the name under which to give the value.
Wanted = Mapping[str, Mapping[str, str]]


def describe(scope: Scope, wanted: Wanted) -> dict[str, Array]:
    """Each wanted feature, with a value for each region of the scope."""
    found = {}
    for family, names in wanted.items():
        values = _FAMILIES[family](scope, names.keys())
        for feature, name in names.items():
            found[name] = values[feature]
    return found
