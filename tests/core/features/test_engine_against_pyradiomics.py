"""Every value against pyradiomics' own, on the whole volume."""

import numpy as np
import pytest
import SimpleITK as sitk

import nacrad
from nacrad.imaging.geometry.itk import to_itk
from nacrad.imaging.geometry.volume import Grid
from nacrad.phantom.anatomy import lesion
from support.features import assert_same, itk_pair, pyradiomics
from support.volumes import random_case

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:radiomics")


@pytest.fixture
def compare(radiomics):
    def check(image, mask, setting=None):
        params = {"imageType": {"Original": {}, "Wavelet": {}}}
        if setting:
            params["setting"] = setting
        found = nacrad.extract(image, mask, params)
        assert len(found) == 851
        assert_same(found, pyradiomics(image, mask, params))

    return check


@pytest.mark.parametrize("seed", range(40))
def test_random_volumes(compare, seed):
    image, mask, random = random_case(seed)
    compare(image, mask, {"binWidth": float(random.choice([25, 25, 12.3]))})


@pytest.mark.parametrize("seed", range(100, 124))
def test_random_resampling(compare, seed):
    image, mask, random = random_case(seed)
    interpolator = ["sitkBSpline", "sitkBSpline", "sitkLinear", "sitkNearestNeighbor"][seed % 4]
    spacing = random.choice([0, 1, 2, 1.3], 3).tolist()
    compare(image, mask, {"resampledPixelSpacing": spacing, "interpolator": interpolator})


@pytest.mark.parametrize("shape", [(12, 14, 16), (11, 13, 15)], ids=["even", "odd"])
@pytest.mark.parametrize("gap", [0, 1, 2, 3])
@pytest.mark.parametrize("corner", ["first", "last"])
def test_lesion_at_the_border(compare, shape, gap, corner):
    voxels = np.random.default_rng(gap).normal(50, 40, shape).astype(np.int16)
    mask = np.zeros(shape, np.uint8)
    mask[gap : gap + 4, gap : gap + 5, gap : gap + 6] = 1
    grid = Grid(shape, (0.8, 0.9, 2.5))
    compare(to_itk(voxels, grid), to_itk(mask if corner == "first" else np.flip(mask), grid))


@pytest.mark.parametrize(
    ("spacing", "target"),
    [((0.93, 0.93, 2.1), 3), ((1, 1, 1), 3), ((1, 1, 2.5), 2), ((2, 2, 2), 2)],
    ids=["general", "on old voxels", "between old voxels", "nothing to do"],
)
def test_resampling_far_from_the_border(compare, spacing, target):
    image, mask = itk_pair(lesion(shape=(110, 131, 130), spacing=spacing))
    compare(image, mask, {"resampledPixelSpacing": [target] * 3})


@pytest.mark.parametrize("patient", ["STS_001", "STS_002"])
def test_sarcoma(compare, data, patient):
    folder = data / "sarcoma" / patient / "nifti"
    compare(*(sitk.ReadImage(folder / f"CT_{part}.nii.gz") for part in ("image", "mask")))


def test_reference_engine_takes_settings_that_ours_refuses(radiomics):
    image, mask = itk_pair(lesion())
    params = {"imageType": {"LBP2D": {}, "Square": {}}, "featureClass": {"firstorder": ["Mean"]}}
    with pytest.raises(nacrad.Refusal, match=r"LBP2D.*--engine pyradiomics"):
        nacrad.extract(image, mask, params)
    del params["imageType"]["LBP2D"]
    assert list(nacrad.extract(image, mask, params, engine="pyradiomics")) == [
        "square_firstorder_Mean"
    ]
