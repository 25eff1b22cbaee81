from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from nacrad.batch.case_sources import find_cases
from nacrad.batch.table import case_rows, search_for
from nacrad.features.api import Request
from nacrad.imaging.geometry.registration import deformation
from nacrad.imaging.geometry.reslicing import resliced
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.phantom.mr_anatomy import breast, for_mr
from nacrad.phantom.mr_study import MrStudy
from nacrad.phantom.patient import Patient

PATIENT = for_mr(Patient.generate(0, 1))
PHANTOM = breast(PATIENT)


def every_point(grid):
    return grid.positions(np.indices(grid.shape).reshape(3, -1).T)


def shift(points):
    """About 4 mm at the lesion, fading with distance."""
    return np.exp(-(points**2).sum(axis=1, keepdims=True) / 2 / 45**2) * (1.2, 4, 0)


def distorted(image):
    points = every_point(image.grid)
    at = image.grid.indices(points + shift(points)).T
    voxels = ndimage.map_coordinates(image.voxels(), at, order=1, mode="nearest")
    return Image.of(voxels.reshape(image.grid.shape), image.grid)


@pytest.mark.parametrize("seed", range(3))
def test_reslicing_keeps_a_linear_field_on_any_oblique_grid(seed):
    random = np.random.default_rng(seed)
    turn, slope = np.linalg.qr(random.normal(size=(3, 3)))[0], random.normal(size=3)
    source = Grid((30, 40, 50), (1.1, 1.4, 2.0), (-27, -27, -29))
    target = Grid((5, 6, 7), (0.8, 0.9, 1.7), (1, -2, 3), tuple(turn.ravel()))
    image = Image.of((every_point(source) @ slope).reshape(source.shape), source)
    found = resliced(image, target).voxels().ravel()
    assert found == pytest.approx(every_point(target) @ slope, abs=1e-4)


def test_a_known_distortion_is_found_whatever_the_threads():
    fixed, found = PHANTOM.phases[1], []
    threads = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    for count in (3, 1, threads):
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)
        found.append(deformation(distorted(PHANTOM.adc), fixed, Region.of(PHANTOM.mask)))
    assert len({transform.GetParameters() for transform in found}) == 1
    points = fixed.grid.positions(np.argwhere(PHANTOM.mask))
    moved = np.array([found[0].TransformPoint(point) for point in points.tolist()])
    before, after = (np.linalg.norm(p + shift(p) - points, axis=1).mean() for p in (points, moved))
    assert before > 4
    assert after < 0.3


def test_registration_restores_the_lesions_values(tmp_path):
    def variance(phantom, registration):
        MrStudy.of(PATIENT, phantom=phantom).write(tmp_path)
        images = {"main": None, "adc": {"sequence": "adc", "registration": registration}}
        request = Request.of({"featureClass": {"firstorder": ["Variance"]}, "images": images})
        ((case,), _) = find_cases([tmp_path], None, roles=search_for(request).roles)
        return case_rows(request, case)[0]["role-adc_original_firstorder_Variance"]

    true, bent = variance(PHANTOM, "none"), replace(PHANTOM, adc=distorted(PHANTOM.adc))
    assert abs(variance(bent, "deformable") - true) < abs(variance(bent, "none") - true) / 3
