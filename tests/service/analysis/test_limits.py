"""What the limits allow fits a worker's memory, and what exceeds them is refused with its cause.

The largest cases take minutes, so they are scaled down, together with the limits.
"""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from nacrad import Refusal
from nacrad.features.parameters.parameters import Parameters
from nacrad.imaging.checks import masks
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.discovery import discover
from nacrad.imaging.geometry import limits, volume
from nacrad.imaging.geometry.volume import Grid, Region
from nacrad.imaging.placement import allowance, decoding, rasterising
from nacrad.imaging.segmentations import rtstruct
from nacrad.phantom.anatomy import lesion
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from nacrad_service.analysis import retained
from nacrad_service.analysis.measure import CaseMeasurer
from nacrad_service.settings.settings import Settings
from support.analyses import unnamed
from support.encodings import as_rtstruct
from support.studies import segment, segmentation, small

# A worker holds the libraries, the planes in its cache, and the other segments' masks.
BESIDE_THE_LESION = 500e6 + decoding._CACHED_BYTES + allowance.MAX_VOXELS


def written(folder, side, shapes):
    """Write a cube of noisy tissue with these segments, and return the SEG and the slices."""
    patient, shape = Patient.generate(0, 0), (side,) * 3
    voxels = np.random.default_rng(0).normal(60, 20, shape).astype(np.int16)
    phantom = lesion(patient, (8, 8, 8))
    phantom = replace(
        phantom, voxels=voxels, mask=np.ones(shape, bool), grid=Grid(shape, (1, 1, 1))
    )
    images = Study.of(patient, phantom).images
    described = [(segment if "Tumour" in name else unnamed)(name) for name in shapes]
    Study(images, segmentation(images, list(shapes.values()), described)).write(folder)
    ((seg, slices),) = discover([folder]).cases.items()
    return seg, slices


def placed(side, mask, at=4):
    return np.pad(mask, [(at, side - at - size) for size in mask.shape])


def ball(size):
    return ((np.indices((size,) * 3) - (size - 1) / 2) ** 2).sum(axis=0) <= size**2 / 4


def rod(size):
    return np.ptp(np.indices((size,) * 3), axis=0) < 3


def outcomes(case):
    """Return the cause of each segment's refusal, or None."""
    measurer = CaseMeasurer.of(None, Settings())
    readings = measurer.measure(measurer.locate(*case)).readings
    assert {reading.refusal.code for reading in readings if reading.refusal} <= {"too-large"}
    return {r.segment.label: r.refusal and r.refusal.cause for r in readings}


@pytest.mark.parametrize("form", [rod, ball])
def test_the_largest_box_fits_a_worker(tmp_path, monkeypatch, form):
    size, settings = 90, Settings()
    scale = limits.MAX_BOX_VOXELS / (size + 6) ** 3
    monkeypatch.setattr(volume, "SLAB_VOXELS", int(volume.SLAB_VOXELS / scale))
    monkeypatch.setattr("nacrad.features.engines.native._VOXELS_AT_ONCE", 1)
    monkeypatch.setattr(decoding, "_CACHED_BYTES", decoding._CACHED_BYTES / scale)
    varied = ["original_shape_Sphericity", "wavelet-LLL_glszm_ZoneEntropy"]
    measurer = CaseMeasurer(Parameters.load(), settings, varied=varied)
    seg, slices = written(tmp_path, 100, {"Tumour": placed(100, form(size))})

    def whole_path():
        location = measurer.locate(seg, slices)
        (reading,) = measurer.measure(location).readings
        assert (len(reading.measured.features), len(reading.measured.variations)) == (851, 7)
        assert len(retained.crop_files(measurer, location, slices)) == 2

    whole_path()  # This loads the kernels and the libraries.
    tracemalloc.start()
    try:
        whole_path()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak * scale + BESIDE_THE_LESION < settings.worker_megabytes * 1e6


def test_a_ball_of_20_cm_in_half_millimetres_is_within_the_limits():
    z, y, x = (np.square(axis - 199.5) for axis in np.indices((400,) * 3, sparse=True))
    limits.check_segment(np.array([y[0] + x[0] <= 200**2 - height for height in z.ravel()]))


def test_a_box_over_the_limit_is_refused_before_a_pixel_is_decoded(tmp_path, monkeypatch):
    case = written(tmp_path, 30, {"Tumour": placed(30, rod(20))})
    monkeypatch.setattr(limits, "MAX_BOX_VOXELS", 26**3 - 1)
    monkeypatch.delattr(Slice, "pixels")
    assert "box has over 17,575 voxels" in outcomes(case)["Tumour"]


@pytest.mark.parametrize(
    ("module", "name", "exact", "cause"),
    [
        (limits, "MAX_SEGMENT_VOXELS", 6**3 + 2, "has over 217 voxels"),
        (limits, "MAX_FACES", 6**3 + 12, "over 227 faces"),
        (masks, "MAX_PARTS", 3, "more than 2 pieces"),
    ],
)
def test_a_segment_is_measured_up_to_each_limit(tmp_path, monkeypatch, module, name, exact, cause):
    mask = placed(20, np.ones((6, 6, 6), bool))
    mask[5, 12, 5] = mask[5, 5, 12] = True
    case = written(tmp_path, 20, {"Tumour": mask})
    monkeypatch.setattr(module, name, exact)
    assert outcomes(case) == {"Tumour": None}
    monkeypatch.setattr(module, name, exact - 1)
    assert cause in outcomes(case)["Tumour"]


def test_frames_that_would_take_too_long_to_draw(tmp_path, monkeypatch):
    monkeypatch.setattr(rasterising, "_MAX_DRAWN_PIXELS", 500)
    case = written(tmp_path, 20, {"Tumour": placed(20, ball(10))})
    assert "span over 500 pixels" in outcomes(case)["Tumour"]


@pytest.mark.parametrize("name", ["MAX_CONTOURS", "MAX_POINTS"])
def test_a_structure_set_is_read_up_to_each_limit(monkeypatch, name):
    phantom, study = small()
    structures = as_rtstruct(study, phantom).seg
    contours = structures.ROIContourSequence[0].ContourSequence
    count = sum(c.NumberOfContourPoints if name == "MAX_POINTS" else 1 for c in contours)
    monkeypatch.setattr(rtstruct, name, count)
    assert rtstruct.read(structures).outlines
    monkeypatch.setattr(rtstruct, name, count - 1)
    with pytest.raises(Refusal, match=f"{count - 1:,} {name[4:].lower()}.*too-large"):
        rtstruct.read(structures)


def test_parts_whose_boxes_overlap_are_refused(monkeypatch):
    shells = np.abs(np.indices((41,) * 3) - 20).max(axis=0) % 2 == 0
    monkeypatch.setattr(masks, "MAX_BOX_VOXELS", shells.size)
    with pytest.raises(Refusal, match="large pieces that lie among each other"):
        masks.parts_of(Region.of(shells))


def test_organs_give_way_to_the_tumour_if_not_all_segments_fit(tmp_path, monkeypatch):
    labels = "Liver", "Spleen", "Tumour"
    case = written(tmp_path, 20, dict.fromkeys(labels, placed(20, ball(10))))
    monkeypatch.setattr(allowance, "MAX_VOXELS", 2000)
    assert list(outcomes(case).items()) == [
        ("Liver", None),
        ("Spleen", "The segments' boxes have over 2,000 voxels in all."),
        ("Tumour", None),
    ]


def test_the_lesions_of_a_segmentation_have_a_limit_together(tmp_path, monkeypatch):
    sizes = {"Tumour 1": 10, "Tumour 2": 10, "Tumour 3": 6, "Liver": 12}
    case = written(tmp_path, 20, {name: placed(20, ball(size)) for name, size in sizes.items()})
    monkeypatch.setattr(allowance, "MAX_LESION_VOXELS", 1500)
    cause = "The lesions' boxes have over 1,500 voxels in all."
    assert outcomes(case) == dict.fromkeys(sizes) | {"Tumour 2": cause}


def test_segments_share_their_decoded_planes(tmp_path):
    case = written(tmp_path, 20, {f"Tumour {n}": placed(20, ball(10)) for n in (1, 2)})
    first, second = CaseMeasurer.of(None, Settings()).locate(*case).placements.values()
    assert first.image.plane(5) is second.image.plane(5)


def test_a_kept_refusal_holds_no_voxels(tmp_path, monkeypatch):
    case = written(tmp_path, 20, {"Tumour": placed(20, ball(10))})
    measurer = CaseMeasurer.of(None, Settings())
    monkeypatch.setattr(masks, "MAX_PARTS", 0)
    (reading,) = measurer.measure(measurer.locate(*case)).readings
    assert reading.refusal.__traceback__ is None


def test_a_crop_that_is_too_large_is_left_out(tmp_path, monkeypatch):
    seg, slices = written(tmp_path, 20, {f"Tumour {n}": placed(20, ball(10)) for n in (1, 2)})
    measurer = CaseMeasurer.of(None, Settings())
    used = measurer.locate(seg, slices)
    monkeypatch.setattr(retained, "_MAX_CROP_BYTES", 1000)
    assert set(retained.crop_files(measurer, used, slices)) == {"1-image.nrrd", "1-mask.nrrd"}
    monkeypatch.setattr(limits, "MAX_VOLUME_BYTES", 1000)
    assert retained.crop_files(measurer, used, slices) == {}
