from unittest.mock import Mock

import numpy as np
import pytest
import SimpleITK as sitk
from matplotlib.image import imread

import nacrad
from nacrad.batch.overlay import draw_overlay
from nacrad.features.api import Request
from nacrad.features.engines.maps import feature_maps
from nacrad.features.parameters.parameters import Parameters
from nacrad.imaging.geometry.volume import Image, Region
from nacrad.phantom.anatomy import lesion
from support import command
from support.features import itk_pair, pyradiomics
from support.studies import small
from support.volumes import random_case, random_parameters

ENTROPY = "original_glcm_JointEntropy"
# pyradiomics' own maps of these are wrong where a window lacks a direction, or rounding decides.
UNRELIABLE = ("MCC", "JointAverage", "Imc2", "Busyness")


def mappable(params):
    return [str(name) for name in Parameters.load(params).features() if "shape" not in name.family]


@pytest.mark.parametrize("seed", [2, 3, 4, 5, 8, 9, 10, 11, 14, 15, 16, 20])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_maps_equal_pyradiomics(radiomics, seed):
    image, mask, random = random_case(seed)
    image, mask = image[:8, :9, :7], mask[:8, :9, :7]
    given = random_parameters(random)["setting"]
    kept = ("distances", "weightingNorm", "gldm_a", "force2D", "force2Ddimension", "normalize")
    params = {
        "setting": {key: given[key] for key in kept if key in given} | {"binCount": 6},
        "imageType": {["Original", "Gradient"][seed % 2]: {}},
        "voxelSetting": {"kernelRadius": 1 + (seed % 3 == 0), "maskedKernel": seed % 4 != 0},
    }
    names = [name for name in mappable(params) if not name.endswith(UNRELIABLE)]
    found = nacrad.maps(image, mask, names, params)
    expected = pyradiomics(image, mask, params, voxelBased=True)
    for name in names:
        assert found[name].GetOrigin() == pytest.approx(expected[name].GetOrigin())
        ours, theirs = (sitk.GetArrayFromImage(maps[name]) for maps in (found, expected))
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("seed", range(4))
def test_a_window_that_holds_the_whole_lesion_gives_the_lesions_features(seed):
    random = np.random.default_rng(seed)
    voxels, mask = random.normal(0, 50, (7, 8, 9)), np.zeros((7, 8, 9), np.uint8)
    mask[2:5, 2:6, 3:7] = random.random((3, 4, 4)) < 0.9
    pair = sitk.GetImageFromArray(voxels), sitk.GetImageFromArray(mask)
    setting = [{}, {"distances": [1, 2], "gldm_a": 1}, {"weightingNorm": "euclidean"}, {}][seed]
    params = {"setting": setting, "voxelSetting": {"kernelRadius": 3, "initValue": float("nan")}}
    expected = nacrad.extract(*pair, params)
    for name, found in nacrad.maps(*pair, mappable(params), params).items():
        values = sitk.GetArrayFromImage(found)
        assert values[~np.isnan(values)] == pytest.approx([expected[name]] * int(mask.sum())), name


def test_threads_change_no_voxel():
    pair, names = itk_pair(lesion()), ["wavelet-HLL_glcm_MCC", "original_glszm_ZoneEntropy"]
    one, three = (nacrad.maps(*pair, names, threads=threads) for threads in (1, 3))
    assert [sitk.Hash(one[name]) for name in names] == [sitk.Hash(three[name]) for name in names]


def test_the_command_writes_nifti_in_patient_space_and_a_picture(tmp_path):
    phantom, study = small()
    for dataset in (*study.images, study.seg):
        dataset.PatientID = "../up"
    study.write(tmp_path / "in")
    names = [ENTROPY, "wavelet-LLH_firstorder_Mean"]
    result = command.nacrad("maps", tmp_path / "in", "--feature", *names, "--out", tmp_path / "out")
    (folder,) = (tmp_path / "out").iterdir()
    assert result.out.strip() == str(folder)
    for name, expected in nacrad.maps(*itk_pair(phantom), names).items():
        written = sitk.ReadImage(folder / f"{name}.nii.gz")
        onto = sitk.Resample(written, expected, interpolator=sitk.sitkNearestNeighbor)
        np.testing.assert_allclose(sitk.GetArrayFromImage(onto), sitk.GetArrayFromImage(expected))
        picture = imread(folder / f"{name}.png")[..., :3]
        assert 0.05 < (np.ptp(picture, axis=2) > 0.3).mean() < 0.6


def test_an_unforeseen_error_costs_only_its_case(tmp_path, monkeypatch):
    for number in (1, 2):
        small(number)[1].write(tmp_path / "in" / str(number))
    calls = iter([Mock(side_effect=MemoryError("too much")), feature_maps])
    monkeypatch.setattr("nacrad.batch.maps.feature_maps", lambda *given: next(calls)(*given))
    result = command.nacrad("maps", tmp_path / "in", "--feature", ENTROPY, "--out", tmp_path / "o")
    assert not result.ok
    assert "MemoryError: too much" in result.err
    assert len(list((tmp_path / "o").glob("*/*.png"))) == 1


def test_the_overlay_lies_on_the_lesion_and_its_scale_bar_is_true():
    phantom = lesion(shape=(20, 61, 80), spacing=(0.7, 1.1, 2.4))
    image, region = Image.of(phantom.voxels, phantom.grid), Region.of(phantom.mask)
    (found,) = feature_maps(Request.of(None, [ENTROPY]).open_for_maps(), image, region)
    axes, _colour_bar = draw_overlay(found, image, is_ct=True).axes
    left, right, bottom, top = axes.images[1].get_extent()
    # One voxel of margin, and half a voxel to its edge.
    assert (left / 0.7 + 1.5, top / 1.1 + 1.5) == pytest.approx(region.start[:0:-1])
    assert (right / 0.7 - 0.5, bottom / 1.1 - 0.5) == pytest.approx(region.stop[:0:-1])
    millimetres = np.ptp(axes.lines[0].get_xdata()) * np.ptp(axes.get_xlim())
    assert f"{millimetres / 10:.3g} cm" in [text.get_text() for text in axes.texts]


@pytest.mark.parametrize(
    ("name", "cause"), [("original_shape_Flatness", "have no map"), ("entropy", "do not produce")]
)
def test_features_without_a_map(tmp_path, name, cause):
    assert cause in command.nacrad("maps", tmp_path, "--feature", name, "--out", tmp_path).err
