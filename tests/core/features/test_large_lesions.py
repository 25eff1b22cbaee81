"""A large lesion is worked through in slabs. Small slabs make a small lesion take that path."""

import threading

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from nacrad import Refusal
from nacrad.features import families
from nacrad.features.engines import native
from nacrad.features.engines.native import NativeEngine
from nacrad.features.parameters.parameters import Parameters
from nacrad.imaging.checks.other_tissue import _sums_under
from nacrad.imaging.geometry import limits, volume
from nacrad.imaging.geometry.volume import Grid, Image, Region


def noise(shape, dtype=np.int16, spread=60):
    voxels = np.random.default_rng(1).normal(40, spread, shape).astype(dtype)
    return Image.of(voxels, Grid(shape, (0.8, 0.9, 1.1)))


def measured(image, region, document, threads=1):
    return NativeEngine(Parameters.load(document), threads=threads).measure(image, region)


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
@pytest.mark.parametrize("start", [(0, 0, 0), (3, 4, 5), (8, 9, 7)])
@pytest.mark.parametrize(
    "document",
    [
        None,
        {"imageType": {"Wavelet": {"level": 2}, "LoG": {"sigma": [1]}, "Square": {}}},
        {"imageType": {"Wavelet": {}}, "setting": {"force2D": True}},
    ],
)
def test_slabs_give_the_same_bits(monkeypatch, document, start, dtype):
    mask = np.random.default_rng(2).random((13, 11, 12)) < 0.7
    mask[3:7] = False
    case = noise((21, 20, 19), dtype), Region(start, mask), document
    whole = measured(*case)
    monkeypatch.setattr(volume, "SLAB_VOXELS", 3 * mask[0].size)
    assert measured(*case) == whole


@pytest.mark.parametrize("slab", [1, 200, 10**6])
def test_sums_under_a_shifted_outline_equal_the_direct_ones(monkeypatch, slab):
    monkeypatch.setattr(volume, "SLAB_VOXELS", slab)
    values, mask = noise((9, 17, 13)).voxels().astype(float), noise((7, 8, 11)).voxels() > 40
    expected = (sliding_window_view(values, mask.shape) * mask).sum(axis=(3, 4, 5))
    assert np.array_equal(_sums_under(mask, values).round(3), expected)


@pytest.mark.parametrize("reason", ["voxels", "levels"])
def test_more_cores_do_not_multiply_the_memory(monkeypatch, reason):
    region, alone, describe = (
        Region((3, 3, 3), np.ones((30,) * 3, bool)),
        threading.Lock(),
        families.describe,
    )

    def describe_alone(*arguments):
        assert alone.acquire(blocking=False)
        try:
            return describe(*arguments)
        finally:
            alone.release()

    monkeypatch.setattr(families, "describe", describe_alone)
    if reason == "voxels":
        monkeypatch.setattr(native, "_VOXELS_AT_ONCE", region.mask.size)
    image = noise((36,) * 3, spread=2000 if reason == "levels" else 60)
    assert len(measured(image, region, None, threads=9)) == 851


@pytest.mark.parametrize(
    ("document", "step"),
    [
        ({"imageType": {"LoG": {"sigma": [5]}}}, "The LoG filter"),
        ({"setting": {"resampledPixelSpacing": [2, 2, 2]}}, "Resampling"),
        ({"setting": {"landmarks": list(range(11))}}, "Standardising"),
    ],
)
def test_a_step_that_would_hold_too_much_of_the_series_is_refused(monkeypatch, document, step):
    case = noise((30, 40, 40)), Region((12, 15, 15), np.ones((6, 6, 6), bool)), document
    assert measured(*case)
    monkeypatch.setattr(limits, "MAX_VOLUME_BYTES", 100_000)
    with pytest.raises(Refusal, match=f"{step} would take over.*too-large"):
        measured(*case)
