"""A phantom as DICOM: a CT series and the SEG of its tumour."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.sr.codedict import codes

from nacrad import __version__
from nacrad.phantom import MANUFACTURER
from nacrad.phantom.anatomy import Phantom, chest
from nacrad.phantom.patient import Patient
from nacrad.uids import derived_uid

_DATE, _TIME = "20200101", "120000"


@dataclass(frozen=True)
class Study:
    images: list[Dataset]
    seg: Dataset

    @classmethod
    def of(cls, patient: Patient, phantom: Phantom | None = None) -> "Study":
        phantom = phantom or chest(patient)
        images = [_image(patient, phantom, z) for z in range(len(phantom.voxels))]
        return cls(images, _segmentation(patient, phantom, images))

    def write(self, folder: Path) -> None:
        (folder / "ct").mkdir(parents=True, exist_ok=True)
        for number, image in enumerate(self.images, 1):
            image.save_as(folder / "ct" / f"{number:04d}.dcm", enforce_file_format=True)
        self.seg.save_as(folder / "seg.dcm", enforce_file_format=True)


def _decimals(values: Sequence[float] | np.ndarray) -> list[str]:
    return [f"{value:.9g}" for value in values]


def _image(patient: Patient, phantom: Phantom, z: int) -> Dataset:
    grid = phantom.grid
    axes = np.reshape(grid.direction, (3, 3)).T
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    attributes = {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": derived_uid(patient.id, "image", z),
        "StudyInstanceUID": derived_uid(patient.id, "study"),
        "SeriesInstanceUID": derived_uid(patient.id, "series"),
        "FrameOfReferenceUID": derived_uid(patient.id, "frame"),
        "PatientID": patient.id,
        "PatientName": f"Phantom^{patient.number:04d}",
        "PatientBirthDate": "",
        "PatientSex": "F",
        "PatientAge": f"{patient.age:03d}Y",
        "PatientPosition": "HFS",
        "StudyDate": _DATE,
        "StudyTime": _TIME,
        "StudyID": "1",
        "StudyDescription": "Generated phantom, not a patient",
        "AccessionNumber": f"PH{patient.number:04d}",
        "ReferringPhysicianName": "",
        "Modality": "CT",
        "Manufacturer": MANUFACTURER,
        "BodyPartExamined": "CHEST",
        "SeriesNumber": 1,
        "AcquisitionNumber": 1,
        "InstanceNumber": z + 1,
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "KVP": 120,
        "ConvolutionKernel": "STANDARD",
        "PositionReferenceIndicator": "",
        "ImagePositionPatient": _decimals(grid.origin + axes[2] * grid.spacing[2] * z),
        "ImageOrientationPatient": _decimals(axes[:2].ravel()),
        "PixelSpacing": _decimals(grid.spacing[1::-1]),
        "SliceThickness": _decimals(grid.spacing)[2],
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    }
    for keyword, value in attributes.items():
        setattr(image, keyword, value)
    # As in real archives, some studies do not record their contrast agent.
    if patient.number % 5 != 4:
        image.ContrastBolusAgent = "Iohexol"
    stored = (phantom.voxels[z] + 1024).astype(np.uint16)
    image.set_pixel_data(stored, "MONOCHROME2", 12, generate_instance_uid=False)
    return image


def _segmentation(patient: Patient, phantom: Phantom, images: list[Dataset]) -> Dataset:
    tumour = hd.seg.SegmentDescription(
        segment_number=1,
        segment_label="Tumour",
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Neoplasm,
        algorithm_type=hd.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            MANUFACTURER, codes.DCM.MorphologicalOperations, __version__
        ),
        anatomic_regions=[codes.SCT.Breast],
    )
    _, _, columns = np.nonzero(phantom.mask)
    side = codes.SCT.Left if columns.mean() > phantom.mask.shape[2] / 2 else codes.SCT.Right
    tumour.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [
        hd.sr.CodedConcept.from_code(side)
    ]
    return hd.seg.Segmentation(
        source_images=images,
        pixel_array=phantom.mask,
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[tumour],
        series_instance_uid=derived_uid(patient.id, "seg series"),
        series_number=2,
        sop_instance_uid=derived_uid(patient.id, "seg"),
        instance_number=1,
        manufacturer=MANUFACTURER,
        manufacturer_model_name="nacrad",
        software_versions=__version__,
        device_serial_number="0",
        series_description="Phantom tumour",
        content_date=_DATE,
        content_time=_TIME,
    )
