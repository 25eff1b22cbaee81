"""This module wraps the card as a Secondary Capture image."""

import highdicom as hd
import numpy as np
from PIL.Image import Image
from pydicom import Dataset

from nacrad.uids import derived_uid
from nacrad_service.analysis.findings import Analysis
from nacrad_service.analysis.identity import Identity
from nacrad_service.results.heading import Heading
from nacrad_service.results.sr.origin import origin, stamp_time


def build_capture(
    page: Image, analysis: Analysis, identity: Identity, report_uid: str, heading: Heading
) -> Dataset:
    capture = hd.sc.SCImage(
        np.asarray(page),
        hd.PhotometricInterpretationValues.RGB,
        8,
        hd.CoordinateSystemNames.PATIENT,
        study_instance_uid=identity.attributes["StudyInstanceUID"],
        series_instance_uid=derived_uid(report_uid, "card series"),
        sop_instance_uid=derived_uid(report_uid, "card"),
        patient_orientation=("L", "P"),
        **origin(analysis, heading, "card"),
    )
    # A page has no orientation in the patient, and a viewer must not label its sides.
    capture.PatientOrientation = []
    sides = {finding.assessment.side or "" for finding in analysis.chosen}
    capture.Laterality = min(sides)[:1].upper() if len(sides) == 1 else ""
    capture.ConversionType, capture.BurnedInAnnotation = "SYN", "NO"
    identity.stamp(capture)
    stamp_time(capture, heading)
    return capture
