"""Contours give the mask that their author meant, or a refusal that says why not."""

from dataclasses import replace

import contourpy
import numpy as np
import pytest
from pydicom import uid

from nacrad.imaging.geometry.volume import Region
from nacrad.imaging.segmentations.reading import read_segmentation
from nacrad.refusal import Incomplete
from nacrad_service.store.instance import source_of
from support.encodings import as_rtstruct, item
from support.studies import lesion_planes, placed, small

PHANTOM = small()[0]
FIRST, LAST = lesion_planes(PHANTOM)
VOXELS = PHANTOM.mask.sum()


@pytest.fixture
def study():
    return as_rtstruct(small()[1], PHANTOM)


@pytest.fixture
def only(tmp_path):
    def place(study):
        study.write(tmp_path)
        (found,) = placed(tmp_path)
        return found

    return place


def contours(study):
    return study.seg.ROIContourSequence[0].ContourSequence


def points_of(contour):
    return np.reshape(contour.ContourData, (-1, 3))


def shift(study, by):
    for contour in contours(study):
        contour.ContourData = (points_of(contour) + by).round(3).ravel().tolist()


def name_images(study, off=0):
    for contour in contours(study):
        image = study.images[round(PHANTOM.grid.indices(points_of(contour)[0])[0]) + off]
        contour.ContourImageSequence = [item(ReferencedSOPInstanceUID=image.SOPInstanceUID)]


def draw(study, polygons, decimals=3):
    """Replaces the contours. Each polygon is a plane, and its points as columns and rows."""
    study.seg.ROIContourSequence[0].ContourSequence = [
        item(
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(points),
            ContourData=PHANTOM.grid.positions(np.array([(z, y, x) for x, y in points]))
            .round(decimals)
            .ravel()
            .tolist(),
        )
        for z, points in polygons
    ]


def border_pixels(mask):
    """Returns polygons through the mask's border pixels, each a hair inside its edge."""
    return [
        (z, line.round() - 1)
        for z, plane in enumerate(np.pad(mask, [(0, 0), (1, 1), (1, 1)]))
        for line in contourpy.contour_generator(z=plane * 1.0).lines(0.999)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_contours_through_pixel_centres_give_the_exported_mask(study, only, seed):
    mask = PHANTOM.mask.copy()
    mask[FIRST : LAST + 1] ^= np.random.default_rng(seed).random(mask[FIRST : LAST + 1].shape) < (
        seed / 15
    )
    draw(study, border_pixels(mask), decimals=[3, 1][seed % 2])
    assert np.array_equal(only(study).region.mask, Region.of(mask).mask)


@pytest.mark.parametrize(
    ("picture", "polygons"),
    [
        (".#. #.# .#.", [[(1, 0), (0, 1), (1, 2), (2, 1)], [(0, 1), (1, 0), (2, 1), (1, 2)]]),
        ("### #.# ###", [[(0, 0), (0, 2), (2, 2), (2, 0)], [(0, 1), (1, 0), (2, 1), (1, 2)]]),
        ("#.# .#. ..#", [[(0, 0), (2, 2), (1, 1), (2, 0), (1, 1)]]),
        ("### ... .#.", [[(1, 2)], [(0, 0), (2, 0)]]),
    ],
)
def test_thin_shapes_as_opencv_traces_them(study, only, picture, polygons):
    draw(study, [(z, np.add(points, 9)) for z in (12, 13) for points in polygons])
    expected = [[pixel == "#" for pixel in row] for row in picture.split()]
    assert only(study).region.mask.tolist() == [expected] * 2


def test_traced_contours_that_ignore_a_tilt(study, only):
    draw(study, border_pixels(PHANTOM.mask))
    for z, image in enumerate(study.images):
        image.ImagePositionPatient[1] = round(image.ImagePositionPatient[1] + 0.3 * z, 4)
    assert only(study).code == "misplaced-outline"


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("by", [0.3, -0.9])
def test_contours_slightly_off_their_slices(study, only, by, named):
    if named:
        name_images(study)
    shift(study, (0, 0, by))
    found = only(study)
    assert np.array_equal(found.region.mask, Region.of(PHANTOM.mask).mask)
    assert f"up to {abs(by)} mm off" in found.notes[0]
    assert found.contours[0].points[0, 2] == pytest.approx(found.slices[0].plane.position[2])


def test_contours_midway_between_slices(study, only):
    shift(study, (0, 0, 1.25))
    assert only(study).code == "mask-off-grid"


@pytest.mark.parametrize("every", [2, 3])
def test_contours_of_a_thinned_series_are_not_moved(study, only, every):
    for image in study.images:
        image.SOPInstanceUID = uid.generate_uid()
    assert only(replace(study, images=study.images[::every])).code == "missing-slices"


def test_contours_one_slice_from_the_images_that_they_name(study, only):
    name_images(study, off=1)
    refusal = only(study)
    assert (refusal.code, isinstance(refusal, Incomplete)) == ("misplaced-outline", False)
    assert "2.5 mm" in refusal.cause


def test_contours_that_all_name_one_image_are_placed_by_position(study, only):
    for contour in contours(study):
        first = study.images[0].SOPInstanceUID
        contour.ContourImageSequence = [item(ReferencedSOPInstanceUID=first)]
    assert only(study).region.mask.sum() == VOXELS


@pytest.mark.parametrize(("rows", "flaw"), [(11, None), (17, "lesion-cut-off")])
def test_contours_over_the_edge_of_the_image(study, only, rows, flaw):
    shift(study, (0, -1.1 * rows, 0))
    found = only(study)
    assert found.region.mask.sum() == PHANTOM.mask[:, rows:].sum() < VOXELS
    assert "beyond the edge" in found.notes[0]
    assert (found.flaw and found.flaw.code) == flaw
    shift(study, (0, -1.1 * (22 - rows), 0))
    assert only(study).code == "mask-off-grid"


@pytest.mark.parametrize("names_series", [True, False])
def test_a_frame_of_reference_of_its_own(study, only, names_series):
    for roi in study.seg.StructureSetROISequence:
        roi.ReferencedFrameOfReferenceUID = "1.2.3"
    assert only(study).code == "different-frames"
    name_images(study)
    if not names_series:
        del study.seg.ReferencedFrameOfReferenceSequence
    found = only(study)
    assert found.region.mask.sum() == VOXELS
    assert "another frame of reference" in found.notes[0]
    shift(study, (0, 0, 0.6))
    assert only(study).code == "different-frames"


@pytest.mark.parametrize(
    "damage",
    [
        {"ContourData": [1, 2, 3, 4], "NumberOfContourPoints": 1},
        {"ContourData": [1, 2, 3], "NumberOfContourPoints": 5},
        {"ContourData": [1, 2, 1e9], "NumberOfContourPoints": 1},
        {"ContourData": None, "NumberOfContourPoints": 3},
        {},
    ],
)
def test_a_bad_contour_spoils_only_its_structure(study, tmp_path, damage):
    bad = item(ContourGeometricType="CLOSED_PLANAR", **damage)
    study.seg.ROIContourSequence.append(item(ReferencedROINumber=7, ContourSequence=[bad]))
    study.write(tmp_path)
    sound, refusal = placed(tmp_path)
    assert (sound.region.mask.sum(), refusal.code) == (VOXELS, "unreadable-file")


def test_the_study_of_the_images_is_the_one_that_is_referenced(study):
    own = study.seg.StudyInstanceUID = "1.2.3"
    assert source_of(study.seg).source_study == own
    (referenced,) = study.seg.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence
    referenced.ReferencedSOPInstanceUID = study.images[0].StudyInstanceUID
    source = source_of(study.seg)
    assert (source.source_study, source.source_is_series) == (
        study.images[0].StudyInstanceUID,
        True,
    )
    del study.seg.ReferencedFrameOfReferenceSequence
    assert not source_of(study.seg).source_is_series


@pytest.mark.parametrize(
    ("on_the_set", "concept", "modifier"),
    [
        (False, "RTROIIdentificationCodeSequence", "SegmentedPropertyTypeModifierCodeSequence"),
        (False, "AnatomicRegionSequence", "AnatomicRegionModifierSequence"),
        (False, "PrimaryAnatomicStructureSequence", "PrimaryAnatomicStructureModifierSequence"),
        (True, "AnatomicRegionSequence", "AnatomicRegionModifierSequence"),
    ],
)
def test_a_side_modifier(study, tmp_path, on_the_set, concept, modifier):
    def code(value, meaning, **more):
        return item(CodeValue=value, CodingSchemeDesignator="SCT", CodeMeaning=meaning, **more)

    modifiers = [code("261183002", "Upper"), code("7771000", "Left")]
    holder = study.seg if on_the_set else study.seg.RTROIObservationsSequence[0]
    setattr(holder, concept, [code("76752008", "Breast", **{modifier: modifiers})])
    study.write(tmp_path)
    (segment,) = read_segmentation(tmp_path / "seg.dcm").outlines
    assert [code.meaning for code in segment.modifiers] == ["Upper", "Left"]
