"""An acquisition describes a lesion's images in the same terms as a model's training images."""

import re
from dataclasses import dataclass
from datetime import date

from pydicom import Dataset

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.contrast import contrast_of
from nacrad.imaging.dicom.frames import frames_of
from nacrad.imaging.dicom.image_kind import ORDINARY, kind_of
from nacrad.imaging.dicom.slices import MODALITIES
from nacrad.imaging.placement.placement import Placement


@dataclass(frozen=True)
class Acquisition:
    modality: str
    contrast: str  # "enhanced", "unenhanced" or "unknown"
    orientation: str
    spacing: tuple[float, ...]
    kernel: str
    manufacturer: str
    model_name: str
    lossy: bool
    age: float | None
    kind: str = ORDINARY

    @classmethod
    def of(cls, placement: Placement) -> "Acquisition":
        first, grid = placement.slices[0], placement.image.grid
        with dicom.reading("An image at the lesion"):
            header = dicom.read(first.path, pixels=False)
            frame = frames_of(header)[(first.frame or 1) - 1]
            modality = MODALITIES[first.sop_class]
            reconstruction = frame.group("CTReconstructionSequence")
            return cls(
                modality=modality,
                contrast=contrast_of(header, frame),
                orientation=grid.orientation,
                spacing=grid.spacing,
                kernel=dicom.text(reconstruction, "ConvolutionKernel"),
                manufacturer=dicom.text(header, "Manufacturer"),
                model_name=dicom.text(header, "ManufacturerModelName"),
                lossy=any(image.lossy for image in placement.slices),
                age=_age(header),
                kind=kind_of(header, frame, modality),
            )


def _age(header: Dataset) -> float | None:
    """Return the age at the scan, in whole years.

    PatientAge is preferred, because anonymisers leave dummy birth dates.
    """
    if stated := re.fullmatch(r"(\d{1,3})Y?", dicom.text(header, "PatientAge")):
        return float(stated[1])
    try:
        born, scanned = (
            date.fromisoformat(dicom.text(header, key)) for key in ("PatientBirthDate", "StudyDate")
        )
    except ValueError:
        return None
    return float(scanned.year - born.year - ((scanned.month, scanned.day) < (born.month, born.day)))
