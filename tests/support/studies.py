"""Small phantom studies, and SEGs for them."""

import io
import re
from dataclasses import replace

import highdicom as hd
import numpy as np
import SimpleITK as sitk
from pydicom.sr.codedict import codes

from nacrad.batch.case_sources import find_cases
from nacrad.batch.table import case_rows
from nacrad.features.api import Request
from nacrad.imaging.discovery import discover
from nacrad.imaging.geometry.itk import to_itk
from nacrad.imaging.geometry.volume import Margin
from nacrad.imaging.placement.pairing import source_series
from nacrad.imaging.placement.placement import place
from nacrad.imaging.segmentations.reading import read_segmentation
from nacrad.phantom.anatomy import lesion
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from nacrad_service.analysis.locate import locate


def small(number=1, shape=(26, 37, 43), spacing=(1.2, 1.1, 2.5)):
    """A phantom and its study. Pixels are not square, and a frame is no whole number of bytes."""
    patient = replace(Patient.generate(7, number), diameter=24 + number % 5)
    phantom = lesion(patient, shape, spacing)
    return phantom, Study.of(patient, phantom)


def lesion_planes(phantom):
    planes = np.flatnonzero(phantom.mask.any(axis=(1, 2)))
    return int(planes[0]), int(planes[-1])


def segment(label, type_=codes.SCT.Neoplasm, region=codes.SCT.Breast):
    """A small phantom shows only fat, so it takes a code to say that this is a breast."""
    return {
        "segment_label": label,
        "segmented_property_category": codes.SCT.MorphologicallyAbnormalStructure,
        "segmented_property_type": type_,
        "anatomic_regions": region and [region],
    }


def segmentation(images, masks, segments=None, kind="BINARY", **options):
    """A SEG of `masks`, written by highdicom."""
    segments = segments or [segment(f"Tumour {n}") for n in range(len(masks))]
    return hd.seg.Segmentation(
        images,
        np.stack(masks, axis=-1),
        kind,
        [
            hd.seg.SegmentDescription(number, algorithm_type="MANUAL", **description)
            for number, description in enumerate(segments, 1)
        ],
        hd.UID(),
        2,
        hd.UID(),
        1,
        "test",
        "test",
        "1",
        "1",
        **options,
    )


def outcomes(study, folder, params=None, **options):
    """Writes the study, and gives the row or the refusal of each segment."""
    study.write(folder)
    cases, failures = find_cases([folder], None)
    request = Request.of(params, **options)
    return failures + [outcome for case in cases for outcome in case_rows(request, case)]


def placed(*paths):
    """Each segment's placement, or the refusal of it or of its segmentation."""
    found, results = discover(paths), []
    for seg, slices in found.cases.items():
        location = locate(seg, slices, Margin(2, 3))
        results += [location.refusal] if location.refusal else location.placements.values()
    return found.failures + results


def read_back(seg, images):
    """The placement of its first segment, and that as a whole volume."""
    found = read_segmentation(seg)
    series = source_series(found, discover([seg, images]).cases[seg])
    placement = place(found, next(iter(found.outlines)), series, None)
    mask = np.zeros(placement.image.grid.shape, bool)
    mask[placement.region.box] = placement.region.mask
    return placement, mask


def whole_mask(placement):
    """As a SimpleITK image, on the placement's grid."""
    mask = np.zeros(placement.image.grid.shape, np.uint8)
    mask[placement.region.box] = placement.region.mask
    return to_itk(mask, placement.image.grid)


def assert_same_in_patient_space(mask, expected):
    onto = sitk.Resample(mask, expected, interpolator=sitk.sitkNearestNeighbor)
    ours, theirs = sitk.GetArrayFromImage(onto) > 0, sitk.GetArrayFromImage(expected) > 0
    assert np.array_equal(ours, theirs)
    assert theirs.sum() == sitk.GetArrayViewFromImage(mask).sum() > 0


def everything(study):
    return [*study.images, study.seg]


def encoded(dataset):
    dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def copies(anatomies=5):
    """Gives a function that quickly writes study number n, with UIDs of its own; SEG last."""
    originals = []
    for number in range(anatomies):
        study = small(number)[1]
        keys = "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"
        uids = {dataset.get(key).encode() for dataset in everything(study) for key in keys}
        pattern = re.compile(b"|".join(map(re.escape, uids)))
        originals.append((pattern, [encoded(dataset) for dataset in everything(study)]))

    def write(number, folder):
        (pattern, files), place = originals[number % anatomies], folder / str(number)
        place.mkdir(parents=True)
        for index, content in enumerate(files):
            own = pattern.sub(lambda found: found[0][:-6] + b"%06d" % number, content)
            (place / f"{index:03d}.dcm").write_bytes(own)
        return sorted(place.iterdir())

    return write
