"""This module writes an MR phantom as DICOM: a dynamic series, T2, ADC and the tumour's SEG."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, uid

from nacrad.imaging.geometry.volume import Image
from nacrad.phantom.mr_anatomy import MrPhantom, breast
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import image_of, segmentation
from nacrad.uids import derived_uid

_DATES = {False: "20200101", True: "20200601"}
# Each series has a description, an image type and a scanning sequence.
_SERIES = {
    "dce": ("Ax T1 FS dynamic", ["ORIGINAL", "PRIMARY", "OTHER"], "GR"),
    "t2": ("Ax T2 TSE", ["ORIGINAL", "PRIMARY", "OTHER"], "SE"),
    "adc": ("Ax DWI ADC", ["DERIVED", "PRIMARY", "OTHER"], "EP"),
}


@dataclass(frozen=True)
class MrStudy:
    """The four phases share one series, without temporal tags. The SEG is drawn on phase 1."""

    series: Mapping[str, list[Dataset]]
    seg: Dataset

    @classmethod
    def of(
        cls, patient: Patient, treated: bool = False, phantom: MrPhantom | None = None
    ) -> "MrStudy":
        """Build the patient's study. After treatment, it has only the dynamic series."""
        phantom, key = phantom or breast(patient, treated), f"{patient.id} MR {_DATES[treated]}"
        volumes = {"dce": phantom.phases}
        volumes |= {} if treated else {"t2": [phantom.t2], "adc": [phantom.adc]}
        series = {name: _series(patient, key, treated, name, v) for name, v in volumes.items()}
        count = len(phantom.mask)
        drawn_on = series["dce"][count : 2 * count]
        return cls(series, segmentation(key, phantom.mask, drawn_on, _is_left(patient)))

    @property
    def images(self) -> list[Dataset]:
        return [image for images in self.series.values() for image in images]

    def write(self, folder: Path) -> None:
        for name, images in self.series.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            for number, image in enumerate(images, 1):
                image.save_as(folder / name / f"{number:04d}.dcm", enforce_file_format=True)
        self.seg.save_as(folder / "seg.dcm", enforce_file_format=True)


def _is_left(patient: Patient) -> bool:
    return bool(patient.number % 2)


def _series(
    patient: Patient, key: str, treated: bool, name: str, volumes: list[Image]
) -> list[Dataset]:
    description, image_type, sequence = _SERIES[name]
    number = 11 + list(_SERIES).index(name)
    shared = {
        "SOPClassUID": uid.MRImageStorage,
        "SeriesInstanceUID": derived_uid(key, name),
        "Modality": "MR",
        "StudyDate": _DATES[treated],
        "BodyPartExamined": "BREAST",
        "Laterality": "L" if _is_left(patient) else "R",
        "SeriesNumber": number,
        "SeriesDescription": description,
        "ImageType": image_type,
        "ScanningSequence": sequence,
        "SequenceVariant": "NONE",
        "MRAcquisitionType": "3D" if name == "dce" else "2D",
        **dict.fromkeys(("ScanOptions", "RepetitionTime", "EchoTime", "EchoTrainLength")),
        **({"ContrastBolusAgent": "Gadobutrol"} if name == "dce" else {}),
    }
    images: list[Dataset] = []
    for phase, volume in enumerate(volumes):
        for z in range(volume.grid.shape[0]):
            own = {
                "SOPInstanceUID": derived_uid(key, name, phase, z),
                "InstanceNumber": len(images) + 1,
                "AcquisitionTime": f"12{45 - 10 * (number - 10) + 2 * phase}00",
            }
            images.append(image_of(patient, key, volume.grid, z, volume.plane(z), shared | own))
    return images
