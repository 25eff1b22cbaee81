"""Parameter files give pyradiomics' values, or a refusal where it fails too."""

import ast
import csv

import numpy as np
import pytest
import SimpleITK as sitk

import nacrad
from nacrad.phantom.anatomy import lesion
from support.features import assert_same, itk_pair, pyradiomics
from support.volumes import random_case, random_parameters

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:radiomics")

EVERY_FILTER = {
    "Original": {},
    "Wavelet": {"wavelet": "db2", "level": 2},
    "LoG": {"sigma": [1.0, 2.5]},
    **{name: {} for name in ("Gradient", "Square", "SquareRoot", "Logarithm", "Exponential")},
}


@pytest.mark.parametrize("seed", range(120))
def test_random_settings(radiomics, seed):
    image, mask, random = random_case(seed)
    params = random_parameters(random)
    try:
        expected = pyradiomics(image, mask, params)
    except ValueError:
        with pytest.raises(nacrad.Refusal, match=r"lesion-too-small|invalid-voxels"):
            nacrad.extract(image, mask, params)
    else:
        found = nacrad.extract(image, mask, params)
        assert_same({k: v for k, v in found.items() if "shape2D" not in k}, expected)


@pytest.mark.parametrize("setting", [{}, {"normalize": True, "normalizeScale": 100}])
def test_every_filter_far_from_the_border(radiomics, setting):
    pair = itk_pair(lesion(shape=(90, 181, 180)))
    params = {"setting": setting, "imageType": EVERY_FILTER}
    assert_same(nacrad.extract(*pair, params), pyradiomics(*pair, params))


@pytest.mark.parametrize("seed", range(40))
def test_tiny_and_flat_lesions(radiomics, seed):
    random = np.random.default_rng(seed)
    voxels = random.integers(0, 1 + seed % 4, (5, 6, 7)).astype(np.int16) * 25
    mask = np.zeros(voxels.shape, np.uint8)
    mask[2, 2, 2:4] = mask[2, 3, 2] = 1
    mask[2 : 3 + seed % 2, 2:4, 2:5] |= random.random((1 + seed % 2, 2, 3)) < 0.7
    pair = sitk.GetImageFromArray(voxels), sitk.GetImageFromArray(mask)
    assert_same(nacrad.extract(*pair, {}), pyradiomics(*pair, {}))


@pytest.mark.parametrize("seed", range(8))
def test_one_slice_and_two_dimensional_images(radiomics, seed):
    image, mask, _ = random_case(6 * seed + 2)
    z = int(sitk.GetArrayViewFromImage(mask).sum(axis=(1, 2)).argmax())
    params = {"setting": {"force2D": True}, "imageType": {"Original": {}, "Wavelet": {}}}
    if seed % 2:
        pair = [sitk.GetImageFromArray(sitk.GetArrayFromImage(i)[z]) for i in (image, mask)]
        for plane in pair:
            plane.SetSpacing([0.7, 1.1])
        resampled = {"resampledPixelSpacing": [0.9, 0.9]}
        params["setting"] = {1: {}, 3: {"force2D": True}, 5: resampled, 7: {}}[seed]
        params["imageType"] |= {"LoG": {"sigma": [1.5]}, "Gradient": {}}
    else:
        pair = image[:, :, z : z + 1], mask[:, :, z : z + 1]
    found = nacrad.extract(*pair, params)
    assert "original_shape2D_Perimeter" in found
    assert_same(found, pyradiomics(*pair, params, flat_lesion=True))


@pytest.mark.parametrize(
    "setting",
    [
        {"correctMask": True},
        {"resampledPixelSpacing": [2, 2, 2]},
        {"resampledPixelSpacing": [0, 0, 0]},
    ],
)
@pytest.mark.parametrize("change", ["cropped", "flipped", "finer"])
def test_a_mask_on_its_own_grid(radiomics, setting, change):
    image, mask = itk_pair(lesion())
    own = mask
    mask = {
        "cropped": lambda: mask[3:-2, 2:-3, 1:-1],
        "flipped": lambda: mask[::-1, :, :],
        "finer": lambda: sitk.Expand(mask, [3, 2, 1], sitk.sitkNearestNeighbor),
    }[change]()
    params = {"setting": setting}
    if setting == {"resampledPixelSpacing": [0, 0, 0]} and change != "finer":
        # With nothing to interpolate, pyradiomics pairs voxels by index, whatever their position.
        found, expected = (nacrad.extract(image, m, p) for m, p in ((mask, params), (own, {})))
        for name in ("original_shape_VoxelVolume", "original_firstorder_Mean"):
            assert found[name] == pytest.approx(expected[name], rel=0.02)
    else:
        assert_same(nacrad.extract(image, mask, params), pyradiomics(image, mask, params))
    mask.SetOrigin(np.add(mask.GetOrigin(), [0, 0, 30]))
    with pytest.raises(nacrad.Refusal, match="reaches outside the image"):
        nacrad.extract(image, mask, params)


@pytest.mark.parametrize(
    "family", ["firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm", "shape", "shape2D"]
)
def test_pyradiomics_baseline(data, family):
    folder = data / "pyradiomics-baseline"
    with (folder / f"baseline_{family}.csv").open(newline="") as file:
        keys, *columns = zip(*csv.reader(file), strict=True)
    cases = [dict(zip(keys, column, strict=True)) for column in columns]
    cases = [case for case in cases if "lung" not in case["diagnostics_Configuration_TestCase"]]
    assert len(cases) >= 3
    for case in cases:
        name, setting = (case[f"diagnostics_Configuration_{k}"] for k in ("TestCase", "Settings"))
        name = name.removesuffix("_2D")
        image, mask = (
            sitk.ReadImage(folder / f"{name}_{part}.nrrd") for part in ("image", "label")
        )
        if family == "shape2D":
            # The baseline is of the mask's largest slice.
            z = int(sitk.GetArrayViewFromImage(mask).sum(axis=(1, 2)).argmax())
            image, mask = image[:, :, z : z + 1], mask[:, :, z : z + 1]
        params = {"setting": ast.literal_eval(setting), "featureClass": {family: []}}
        expected = {key: float(value) for key, value in case.items() if key.startswith("original")}
        found = nacrad.extract(image, mask, params)
        # This one was made with pyradiomics 2.0.1, whose mesh differs from 3.0.1's by 0.09%.
        tolerance = 1e-3 if (family, case["featureName"]) == ("shape", "brain1") else 1e-6
        assert found == pytest.approx(expected, rel=tolerance, abs=1e-9), case["featureName"]


@pytest.mark.parametrize("shape", [(3, 40, 70), (2, 200, 5), (4, 33, 33), (2, 5, 300)])
@pytest.mark.parametrize("distances", [[1], [1, 3]])
def test_long_runs_in_wide_and_narrow_planes(radiomics, shape, distances):
    random = np.random.default_rng(0)
    arrays = (random.random(shape) < 0.8) * 25.0, (random.random(shape) < 0.95).astype(np.uint8)
    pair, params = list(map(sitk.GetImageFromArray, arrays)), {"setting": {"distances": distances}}
    assert_same(nacrad.extract(*pair, params), pyradiomics(*pair, params))
