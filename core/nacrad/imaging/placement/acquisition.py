"""An acquisition describes a lesion's images in the same terms as a model's training images."""

import re
from dataclasses import dataclass
from datetime import date

from pydicom import Dataset

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.frames import frames_of
from nacrad.imaging.dicom.sequence_tags import names_agent
from nacrad.imaging.dicom.slices import MODALITIES
from nacrad.imaging.placement.placement import Placement


@dataclass(frozen=True)
class Acquisition:
    modality: str
    contrast: str  # "enhanced" where the images name an agent, else "unenhanced"
    orientation: str
    spacing: tuple[float, ...]
    kernel: str
    manufacturer: str
    model_name: str
    lossy: bool
    age: float | None

    @classmethod
    def of(cls, placement: Placement) -> "Acquisition":
        first, grid = placement.slices[0], placement.image.grid
        with dicom.reading("An image at the lesion"):
            header = dicom.read(first.path, pixels=False)
            frame = frames_of(header)[(first.frame or 1) - 1]
            # A converted series keeps such attributes in a group of its own.
            sources = header, frame.group("UnassignedSharedConvertedAttributesSequence")
            agent = any(map(names_agent, sources))
            agent = agent or bool(header.get("ContrastBolusAgentSequence"))
            usage = frame.group("ContrastBolusUsageSequence")
            agent = agent and dicom.text(usage, "ContrastBolusAgentAdministered") != "NO"
            reconstruction = frame.group("CTReconstructionSequence")
            return cls(
                modality=MODALITIES[first.sop_class],
                contrast="enhanced" if agent else "unenhanced",
                orientation=grid.orientation,
                spacing=grid.spacing,
                kernel=dicom.text(reconstruction, "ConvolutionKernel"),
                manufacturer=dicom.text(header, "Manufacturer"),
                model_name=dicom.text(header, "ManufacturerModelName"),
                lossy=any(image.lossy for image in placement.slices),
                age=_age(header),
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
