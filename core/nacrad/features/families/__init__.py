"""The intensity families describe a lesion and the windows of a map with the same formulas.

`parameters/names.py` defines the families and their features. This module gives each family, other
than the shapes, the function that computes it.
"""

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

# This maps a family and a feature to the name under which its value is returned.
Wanted = Mapping[str, Mapping[str, str]]


def describe(scope: Scope, wanted: Wanted) -> dict[str, Array]:
    """Return each wanted feature, with a value for each region of the scope."""
    found = {}
    for family, names in wanted.items():
        values = FUNCTIONS[family](scope, names.keys())
        for feature, name in names.items():
            found[name] = values[feature]
    return found
