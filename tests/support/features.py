"""Comparing feature sets."""

import math

import numpy as np

from nacrad.features import names
from nacrad.imaging.itk import to_itk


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
