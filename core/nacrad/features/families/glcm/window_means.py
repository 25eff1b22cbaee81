"""The family `glcmmap` holds the means of sliding-window co-occurrence maps."""

from collections.abc import Set

import numpy as np

from nacrad.arrays import Array
from nacrad.features.families.glcm import glcm
from nacrad.features.texture.levels import Levels
from nacrad.features.texture.windows import Scope, Windows, batches
from nacrad.refusal import Refusal


def features(scope: Scope, wanted: Set[str]) -> dict[str, Array]:
    """Return the mean over all windows, which is that of the slices' means weighted by area."""
    if isinstance(scope, Windows):
        return glcm.features(scope, wanted)
    found = sliding(scope, scope.lattice.voxels, sorted(wanted))
    return dict(zip(sorted(wanted), np.nanmean(found, axis=1, keepdims=True), strict=True))


def sliding(levels: Levels, centres: Array, names: list[str]) -> Array:
    """Return the features of the windows around `centres`, as [feature, window].

    A window without a pair of voxels has no matrix, and is left out.
    """
    parts = []
    for windows in batches(levels, centres.astype(np.int64)):
        found = glcm.features(windows(), {"Contrast", *names})
        parts.append(np.array([found[name] for name in names])[:, ~np.isnan(found["Contrast"])])
    values = np.concatenate(parts, axis=1)
    if not values.size:
        raise Refusal(
            "lesion-too-small",
            "No window holds two neighbouring voxels of the lesion.",
            "Outline the whole lesion, or keep distances within the window.",
        )
    return values
