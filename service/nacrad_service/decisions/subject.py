"""A subject is the patient and the study that an object or a result belongs to."""

from dataclasses import dataclass

from pydicom import Dataset

from nacrad.imaging.dicom import files as dicom

_LONGEST_TEXT = 1024


@dataclass(frozen=True)
class Subject:
    study_uid: str
    patient_id: str  # or the name, if there is no ID
    issuer: str
    patient_name: str
    accession: str
    study_date: str

    @classmethod
    def of(cls, header: Dataset) -> "Subject":
        keys = "IssuerOfPatientID", "PatientName", "AccessionNumber", "StudyDate"
        found = dicom.text(header, "StudyInstanceUID"), dicom.patient_key(header)
        texts = (*found, *(dicom.text(header, key) for key in keys))
        return cls(*(text[:_LONGEST_TEXT].encode(errors="replace").decode() for text in texts))

    def is_same_patient(self, other: "Subject") -> bool:
        """Many writers leave the issuer out, so only two that differ tell patients apart."""
        issuers = {self.issuer, other.issuer} - {""}
        return self.patient_id == other.patient_id and len(issuers) < 2
