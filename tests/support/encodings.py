"""One phantom, stored in the other ways that scanners and workstations use."""

import copy
from dataclasses import replace

import contourpy
import highdicom as hd
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from nacrad.imaging.geometry.volume import Grid
from nacrad.phantom.anatomy import Phantom
from nacrad.phantom.study import Study
from support.studies import segmentation


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def steps_of(grid):
    """The move in the patient along z, y and x."""
    return (np.reshape(grid.direction, (3, 3)) * grid.spacing).T[::-1].copy()


def restored(phantom, order=(0, 1, 2), flips=()):
    """The same anatomy with its array axes permuted, then flipped."""
    steps, origin = steps_of(phantom.grid)[list(order)], np.array(phantom.grid.origin)
    voxels, mask = (np.flip(a.transpose(order), flips) for a in (phantom.voxels, phantom.mask))
    for axis in flips:
        origin, steps[axis] = origin + (mask.shape[axis] - 1) * steps[axis], -steps[axis]
    spacing = np.linalg.norm(steps, axis=1)
    direction = (steps / spacing[:, None])[::-1].T.ravel() + 0.0
    return Phantom(
        Grid(mask.shape, tuple(spacing[::-1]), tuple(origin), tuple(direction)), voxels, mask
    )


def seg_on(images, phantom, order=None, **options):
    """A SEG of the phantom's mask, on the phantom's own grid, with its frames in that order."""
    grid, steps = phantom.grid, steps_of(phantom.grid)
    order = range(len(phantom.mask)) if order is None else order
    axes = np.reshape(grid.direction, (3, 3)).T
    return segmentation(
        images,
        [phantom.mask[list(order)]],
        plane_orientation=hd.PlaneOrientationSequence("PATIENT", axes[:2].ravel().tolist()),
        plane_positions=[
            hd.PlanePositionSequence("PATIENT", (grid.origin + z * steps[0]).tolist())
            for z in order
        ],
        pixel_measures=hd.PixelMeasuresSequence(grid.spacing[1::-1], *grid.spacing[2:] * 2),
        **options,
    )


def enhanced(images, phases=1):
    """One Enhanced CT object. Each further phase is brighter, and its frames come first."""
    volume = copy.deepcopy(images[0])
    volume.SOPClassUID = volume.file_meta.MediaStorageSOPClassUID = uid.EnhancedCTImageStorage
    volume.SOPInstanceUID, volume.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    measures = item(PixelSpacing=volume.PixelSpacing, SliceThickness=volume.SliceThickness)
    volume.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=volume.ImageOrientationPatient)],
            PixelMeasuresSequence=[measures],
        )
    ]
    volume.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=image.ImagePositionPatient)],
            FrameContentSequence=[item(TemporalPositionIndex=phase + 1)],
            PixelValueTransformationSequence=[
                item(RescaleSlope=1, RescaleIntercept=-1024 - z + 50 * phase, RescaleType="HU")
            ],
        )
        for phase in reversed(range(phases))
        for z, image in enumerate(images)
    ]
    stored = np.array([image.pixel_array + z for z, image in enumerate(images)] * phases)
    volume.set_pixel_data(stored, "MONOCHROME2", 12, generate_instance_uid=False)
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"):
        del volume[keyword]
    del volume.RescaleSlope, volume.RescaleIntercept, volume.SliceThickness
    return volume


def refer_to(seg, volume, numbers=None):
    """Points a SEG at a multi-frame image; `numbers` has the frame for each slice's UID."""
    seg = copy.deepcopy(seg)
    seg.SOPInstanceUID = uid.generate_uid()
    (series,) = seg.ReferencedSeriesSequence
    names = {
        "ReferencedSOPClassUID": volume.SOPClassUID,
        "ReferencedSOPInstanceUID": volume.SOPInstanceUID,
    }
    series.SeriesInstanceUID, series.ReferencedInstanceSequence = (
        volume.SeriesInstanceUID,
        [item(**names)],
    )
    for frame in seg.PerFrameFunctionalGroupsSequence:
        for derivation in frame.get("DerivationImageSequence", ()):
            (source,) = derivation.SourceImageSequence
            if numbers:
                source.ReferencedFrameNumber = numbers[source.ReferencedSOPInstanceUID]
            source.update(names)
    return seg


def as_enhanced(study):
    volume = enhanced(study.images)
    return Study([volume], refer_to(study.seg, volume))


def as_rtstruct(study, phantom):
    """Contours along the mask's edges, with holes and islands as contours of their own."""
    first, steps, contours = study.images[0], steps_of(phantom.grid), []
    for z, plane in enumerate(np.pad(phantom.mask, [(0, 0), (1, 1), (1, 1)])):
        for line in contourpy.contour_generator(z=plane * 1.0).lines(0.5):
            points = phantom.grid.origin + z * steps[0] + (line[:-1, ::-1] - 1) @ steps[1:]
            contours.append(
                item(
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=[f"{value:.3f}" for value in points.ravel()],
                )
            )
    listed = [
        item(ReferencedSOPClassUID=i.SOPClassUID, ReferencedSOPInstanceUID=i.SOPInstanceUID)
        for i in study.images
    ]
    series = item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=listed)
    frame = first.FrameOfReferenceUID
    structures = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        StudyInstanceUID=first.StudyInstanceUID,
        PatientID=first.PatientID,
        Modality="RTSTRUCT",
        ReferencedFrameOfReferenceSequence=[
            item(
                FrameOfReferenceUID=frame,
                RTReferencedStudySequence=[item(RTReferencedSeriesSequence=[series])],
            )
        ],
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for number, name in [(4, "Breast primary"), (7, "Unused")]
        ],
        ROIContourSequence=[item(ReferencedROINumber=4, ContourSequence=contours)],
        RTROIObservationsSequence=[item(ReferencedROINumber=4, RTROIInterpretedType="GTV")],
    )
    structures.file_meta = FileMetaDataset()
    structures.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return replace(study, seg=structures)
