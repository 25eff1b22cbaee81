from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import nacrad
from nacrad.phantom.anatomy import lesion
from support.features import assert_same, itk_pair, of_row
from support.studies import lesion_planes, outcomes, small


def by_distance_transform(phantom, inside, outside):
    mask, steps = phantom.mask, phantom.grid.spacing[::-1]
    to_lesion, to_outside = (ndimage.distance_transform_edt(m, steps) for m in (~mask, mask))
    return np.where(mask, to_outside <= inside, to_lesion <= outside)


@pytest.mark.parametrize("spacing", [(1, 1, 2.5), (0.83, 1.17, 1.9)])
@pytest.mark.parametrize(
    ("region", "prefix", "inside", "outside"),
    [
        ("ring:5", "ring-5mm", 0, 5),
        ("Band 10 mm", "band-10mm", 5, 5),
        ("ring:12.5", "ring-12.5mm", 0, 12.5),
    ],
)
def test_a_shell_is_measured_like_its_mask(spacing, region, prefix, inside, outside):
    phantom = lesion(spacing=spacing)
    found = nacrad.extract(*itk_pair(phantom), regions=[region])
    shell = replace(phantom, mask=by_distance_transform(phantom, inside, outside))
    of_shell = nacrad.extract(*itk_pair(shell))
    expected = {f"{prefix}_{k}": value for k, value in of_shell.items() if "shape" not in k}
    assert_same(found, nacrad.extract(*itk_pair(phantom)) | expected)


def test_a_ring_in_dicom_needs_its_own_slices(tmp_path):
    phantom, study = small(shape=(40, 50, 50))
    (row,) = outcomes(study, tmp_path / "whole", regions=["ring:10"])
    assert_same(of_row(row), nacrad.extract(*itk_pair(phantom), regions=["ring:10"]))
    del study.images[lesion_planes(phantom)[1] + 4 + 3]
    assert isinstance(outcomes(study, tmp_path / "cut")[0], dict)
    assert outcomes(study, tmp_path / "cut", regions=["ring:10"])[0].code == "missing-slices"


def test_the_reference_engine_measures_the_same_shells(radiomics):
    pair, options = itk_pair(lesion()), {"params": {"setting": {"label": 1}}, "regions": ["band:6"]}
    assert_same(
        nacrad.extract(*pair, **options), nacrad.extract(*pair, **options, engine="pyradiomics")
    )


@pytest.mark.parametrize("region", ["ring", "ring:-2", "ring:5000", "halo:5", "ring:0.1"])
def test_bad_regions(region):
    with pytest.raises(nacrad.Refusal, match="region"):
        nacrad.extract(*itk_pair(lesion()), regions=[region])
