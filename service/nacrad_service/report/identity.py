"""Whose report it is: the patient and study, exactly as the images or the SEG state them."""

import re
from dataclasses import dataclass

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR

from nacrad.imaging import dicom
from nacrad_service.findings import Analysis

_ANY, _DATE = r"(?s).*", r"\d{8}"
# A value outside its pattern would make the report invalid, and is left empty. Those by which
# a PACS knows the patient and the order are never changed.
_REQUIRED = {
    "PatientID": _ANY,
    "PatientName": _ANY,
    "PatientBirthDate": _DATE,
    "PatientSex": "[MFO]",
    "StudyInstanceUID": _ANY,
    "StudyID": r"[^\\]{,16}",
    "StudyDate": _DATE,
    "StudyTime": r"\d\d(\d\d(\d\d(\.\d{1,6})?)?)?",
    "AccessionNumber": _ANY,
    "ReferringPhysicianName": r"[^\\]{,64}",
}
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")


@dataclass(frozen=True)
class Reference:
    study: str
    series: str
    sop_class: str
    instance: str


@dataclass(frozen=True)
class Identity:
    attributes: dict[str, str]
    seg: Reference

    @classmethod
    def of(cls, analysis: Analysis) -> "Identity":
        images = (measured.placement.slices[0].path for _, measured in analysis.measured())
        with dicom.reading("The patient and study attributes"):
            seg = dicom.read(analysis.seg, pixels=False)
            source = dicom.read(image, pixels=False) if (image := next(images, None)) else seg
            attributes = {
                keyword: value
                if re.fullmatch(pattern, value := dicom.text(source, keyword))
                else ""
                for keyword, pattern in _REQUIRED.items()
            }
            attributes |= {
                k: value for k in _OPTIONAL if 0 < len(value := dicom.text(source, k)) <= 64
            }
            keywords = "StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID"
            return cls(attributes, Reference(*(dicom.uid_of(seg, key) for key in keywords)))

    def summary(self) -> dict[str, str]:
        keywords = ("PatientID", "PatientName", "StudyInstanceUID", "AccessionNumber")
        return {key: self.attributes[key] for key in keywords} | {
            "SegmentationUID": self.seg.instance
        }

    def stamp(self, report: Dataset) -> None:
        """Unchecked: an over-long ID must stay what the PACS knows the patient by."""
        for keyword, value in self.attributes.items():
            vr = dictionary_VR(keyword)
            report.add(DataElement(keyword, vr, value, validation_mode=config.IGNORE))
