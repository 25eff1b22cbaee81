"""Comparing feature sets."""

import copy
import math

import numpy as np

from nacrad.features.parameters import names
from nacrad.imaging.geometry.itk import to_itk


def of_row(row):
    return {name: float(value) for name, value in row.items() if names.parse(name)}


def itk_pair(phantom):
    return to_itk(phantom.voxels, phantom.grid), to_itk(phantom.mask.astype(np.uint8), phantom.grid)


def assert_same(found, expected):
    assert expected
    assert list(found) == list(expected)
    different = {
        name: (found[name], value)
        for name, value in expected.items()
        if not math.isclose(found[name], value, rel_tol=1e-6, abs_tol=1e-9)
        and not (math.isnan(value) and math.isnan(found[name]))
    }
    assert not different


def pyradiomics(image, mask, params, flat_lesion=False, **options):
    """Its result without diagnostics. It fails on shape2D of a lesion that is not flat."""
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    extractor = RadiomicsFeatureExtractor(copy.deepcopy({k: v for k, v in params.items() if v}))
    if not flat_lesion:
        extractor.enabledFeatures.pop("shape2D", None)
    found = extractor.execute(image, mask, **options)
    return {
        name: value if options else float(value)
        for name, value in found.items()
        if "diagnostics" not in name
    }
