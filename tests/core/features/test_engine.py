import os
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import nacrad
from nacrad.features.engines.native import NativeEngine
from nacrad.features.parameters.parameters import Parameters
from nacrad.imaging.geometry.itk import to_itk
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.phantom.anatomy import lesion
from nacrad.phantom.patient import Patient
from support.command import run
from support.features import itk_pair


def extract(voxels, mask=None, **options):
    voxels = np.asarray(voxels)
    grid = Grid(voxels.shape, (1.0, 1.0, 1.0))
    mask = np.ones(voxels.shape) if mask is None else mask
    return nacrad.extract(to_itk(voxels, grid), to_itk(mask.astype(np.uint8), grid), **options)


def test_a_worked_example():
    # Levels 1 1 / 1 2. Along x and along y: pairs (1,1) and (1,2). Diagonals: (1,2) and (1,1).
    found = extract(np.array([[[0, 10], [20, 30]]], np.int16))
    expected = {
        "firstorder_Mean": 15,
        "firstorder_Variance": 125,
        "firstorder_90Percentile": 27,
        "firstorder_Uniformity": 10 / 16,
        "glcm_Contrast": (0.5 + 0.5 + 1 + 0) / 4,
        "glrlm_RunPercentage": (3 + 3 + 4 + 3) / 16,
        "glszm_LargeAreaEmphasis": (9 + 1) / 2,
        "gldm_LargeDependenceEmphasis": (3 * 9 + 1) / 4,
        "ngtdm_Coarseness": 1,
        "shape_VoxelVolume": 4,
    }
    assert {name: found[f"original_{name}"] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(10))
def test_zones_equal_connected_components(seed):
    random = np.random.default_rng(seed)
    levels = random.integers(0, 2 + seed, (9, 10, 11))
    mask = random.random(levels.shape) < 0.7
    sizes = np.concatenate(
        [
            np.bincount(ndimage.label(mask & (levels == level), np.ones((3, 3, 3)))[0].ravel())[1:]
            for level in np.unique(levels)
        ]
    )
    found = extract(levels * 25.0, mask)
    assert found["original_glszm_ZonePercentage"] == pytest.approx(len(sizes) / mask.sum())
    assert found["original_glszm_ZoneVariance"] == pytest.approx(sizes.var())


def test_a_flat_lesion():
    found = extract(np.full((4, 4, 4), 40, np.int16))
    assert found["original_glcm_Correlation"] == found["original_glcm_MCC"] == 1
    assert found["original_ngtdm_Coarseness"] == 1e6
    assert found["original_firstorder_Skewness"] == found["original_glcm_Imc2"] == 0


def test_threads_and_choice_of_features_change_no_value():
    image, mask = itk_pair(lesion(shape=(60, 60, 60), spacing=(0.7, 0.7, 0.7)))
    everything = nacrad.extract(image, mask, threads=1)
    assert nacrad.extract(image, mask, threads=3) == everything
    for seed in range(5):
        chosen = np.random.default_rng(seed).choice(list(everything), 6, replace=False).tolist()
        assert nacrad.extract(image, mask, features=chosen) == {n: everything[n] for n in chosen}


@pytest.mark.parametrize(
    ("feature", "before", "after"),
    [
        ("original_shape_Sphericity", None, None),
        ("original_glcm_Contrast", 0, 0),
        ("wavelet-HLH_glcm_Contrast", 2, 3),
    ],
)
def test_only_the_planes_that_a_feature_needs_are_read(feature, before, after):
    phantom, read = lesion(shape=(40, 41, 40)), set()
    image = Image(phantom.grid, np.dtype(np.int16), lambda z: read.add(z) or phantom.voxels[z])
    region = Region.of(phantom.mask)
    NativeEngine(Parameters.load(), [feature]).measure(image, region)
    assert read == (set() if before is None else set(region.indices(before, after)[0]))


def test_paths_and_labels(tmp_path):
    image, mask = itk_pair(lesion())
    sitk.WriteImage(image, tmp_path / "image.nrrd")
    sitk.WriteImage(mask * 3, tmp_path / "mask.nrrd")
    paths = tmp_path / "image.nrrd", str(tmp_path / "mask.nrrd")
    with pytest.raises(nacrad.Refusal, match=r"label 1 \(labels found: 3\)"):
        nacrad.extract(*paths)
    found = nacrad.extract(*paths, {"setting": {"label": 3}})
    assert found == nacrad.extract(image, mask, {})
    assert len(found) == 107


@pytest.mark.parametrize("name", ["image.nii", "image.nii.gz", "image.nrrd"])
def test_a_file_that_is_cut_short(tmp_path, name):
    image, mask = itk_pair(lesion())
    sitk.WriteImage(image, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(nacrad.Refusal, match="cut short"):
        nacrad.extract(path, mask)


def test_a_packed_nifti_is_read_and_not_its_unpacked_neighbour(tmp_path):
    image, mask = itk_pair(lesion())
    sitk.WriteImage(image, tmp_path / "ct.nii.gz")
    sitk.WriteImage(image + 500, tmp_path / "ct.nii")
    mean = ["original_firstorder_Mean"]
    expected = nacrad.extract(image, mask, features=mean)
    assert nacrad.extract(tmp_path / "ct.nii.gz", mask, features=mean) == expected


@pytest.mark.parametrize("setting", [{"resampledPixelSpacing": [0.1] * 3}, {"binWidth": 1e-4}])
def test_unreasonable_settings_are_refused_before_they_take_memory(setting):
    pair = itk_pair(lesion(replace(Patient.generate(0, 0), diameter=50), (40, 90, 90)))
    nacrad.extract(*pair, {"setting": {"resampledPixelSpacing": [3, 3, 3]}})
    tracemalloc.start()
    try:
        with pytest.raises(nacrad.Refusal, match=r"too-large|too-many-levels"):
            nacrad.extract(*pair, {"setting": setting})
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("seed", range(20))
def test_mcc_equals_a_full_decomposition(seed):
    random = np.random.default_rng(seed)
    levels = ndimage.gaussian_filter(random.normal(size=(1, 150, 150)), seed % 3)
    levels = (levels / levels.std() * random.uniform(0.3, 25)).astype(int)
    levels -= levels.min()
    grid, expected = np.pad(levels[0], 1, constant_values=-1), []
    for step in [(0, 1), (1, -1), (1, 0), (1, 1)]:
        pairs = np.array([grid.ravel(), np.roll(grid, step, (0, 1)).ravel()])
        counts = np.zeros((levels.max() + 1,) * 2)
        np.add.at(counts, tuple(pairs[:, pairs.min(axis=0) >= 0]), 1)
        counts += counts.T
        roots = np.sqrt(counts.sum(axis=0)).clip(1e-9)
        expected.append(np.linalg.svd(counts / np.outer(roots, roots), compute_uv=False)[1])
    found = extract(levels * 25.0, features=["original_glcm_MCC"])
    assert found["original_glcm_MCC"] == pytest.approx(np.mean(expected), rel=1e-7)


def test_a_mask_on_another_grid_is_refused():
    image, mask = itk_pair(lesion())
    mask.SetOrigin(np.add(mask.GetOrigin(), [0.4, 0, 0]))
    with pytest.raises(nacrad.Refusal, match="mask-off-grid"):
        nacrad.extract(image, mask)


@pytest.mark.parametrize(
    ("voxels", "options", "code"),
    [
        (np.zeros((1, 1, 1)), {}, "lesion-too-small"),
        (np.zeros((1, 9, 1)), {}, "lesion-too-small"),
        (np.full((3, 3, 3), np.nan), {}, "invalid-voxels"),
        (np.full((3, 3, 3), 3e9, np.float32), {}, "invalid-voxels"),
        (np.zeros((3, 3, 3)), {"params": {"featureClass": {"shape2D": None}}}, "no-features"),
        (
            np.zeros((3, 3, 3)),
            {"params": {"imageType": {"Wavelet": {"wavelet": "db20", "level": 8}}}},
            "too-large",
        ),
        (np.arange(27.0).reshape(3, 3, 3) * 1e6, {}, "too-many-levels"),
        (np.zeros((3, 3, 3)), {"features": ["original_glcm_Nothing"]}, "unknown-feature"),
        (
            np.zeros((9, 9, 9)),
            {"params": {"setting": {"resampledPixelSpacing": [0.001] * 3}}},
            "too-large",
        ),
    ],
)
def test_refusals(voxels, options, code):
    with pytest.raises(nacrad.Refusal) as refused:
        extract(voxels, **options)
    assert refused.value.code == code


def test_compilation_is_announced_once_and_cached(tmp_path):
    script = (
        "import numpy as np; from nacrad.features.families.shape import shape;"
        "print(shape.features(np.ones((2, 2, 2), bool), (1, 1, 1))['VoxelVolume'])"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (run(sys.executable, "-c", script, env=env) for _ in range(2))
    assert first.stdout == second.stdout == "8\n"
    assert first.stderr.count("Compiling") == 1
    assert second.stderr == ""
