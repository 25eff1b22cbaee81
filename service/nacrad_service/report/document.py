"""The report as a Comprehensive 3D SR object."""

import highdicom as hd
from pydicom import Dataset
from pydicom.uid import Comprehensive3DSRStorage

from nacrad import __version__
from nacrad.uids import derived_uid
from nacrad_service.findings import Analysis
from nacrad_service.report import concepts
from nacrad_service.report.content import content_tree
from nacrad_service.report.identity import Identity, Reference

_SERIES_NUMBER = 9001
_DESCRIPTIONS = {"predicted": "prediction", "measured": "measurements", "refused": "refusal"}


def build_report(analysis: Analysis, identity: Identity, uid: str, replaces: str | None) -> Dataset:
    images = {
        Reference(image.study_uid, image.series_uid, image.sop_class, image.uid): None
        for finding in analysis.findings
        if finding.measured
        for image in finding.measured.slices
    }
    study, kind = identity.attributes["StudyInstanceUID"], Comprehensive3DSRStorage
    previous = [Reference(study, _series_of(replaces), kind, replaces)] if replaces else []
    description = f"nacrad {_DESCRIPTIONS[analysis.outcome]}, research use only"
    report = hd.sr.Comprehensive3DSR(
        evidence=[_evidence(reference, identity) for reference in (*images, identity.seg)],
        content=content_tree(analysis, identity.seg),
        series_instance_uid=_series_of(uid),
        series_number=_SERIES_NUMBER,
        series_description=f"DEMO {description}" if analysis.is_demo else description,
        sop_instance_uid=uid,
        instance_number=1,
        manufacturer="nacrad",
        manufacturer_model_name="nacrad",
        software_versions=__version__,
        is_complete=True,
        previous_versions=[_evidence(reference, identity) for reference in previous] or None,
        specific_character_set="ISO_IR 192",
        coding_schemes=[
            hd.coding_schemes.CodingSchemeIdentificationItem(
                concepts.PRIVATE_SCHEME, name="nacrad private codes"
            )
        ],
    )
    identity.stamp(report)
    return report


def _series_of(report_uid: str) -> str:
    return derived_uid(report_uid, "series")


def _evidence(reference: Reference, identity: Identity) -> Dataset:
    """With a blank identity: highdicom rejects values that real studies have."""
    evidence = Dataset()
    for keyword in identity.attributes:
        setattr(evidence, keyword, None)
    evidence.StudyInstanceUID = reference.study
    evidence.SeriesInstanceUID = reference.series
    evidence.SOPClassUID = reference.sop_class
    evidence.SOPInstanceUID = reference.instance
    return evidence
