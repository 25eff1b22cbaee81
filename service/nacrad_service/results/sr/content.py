"""This module builds the report's content tree, by template TID 1500."""

from highdicom import sr

from nacrad import __version__
from nacrad.bundle.servable import RESEARCH_USE
from nacrad.uids import derived_uid
from nacrad_service.analysis.findings import Analysis
from nacrad_service.results.heading import Heading
from nacrad_service.results.sr import concepts
from nacrad_service.results.sr.group import lesion_group
from nacrad_service.results.sr.items import MODIFIES, container, text
from nacrad_service.results.sr.marks import with_marks
from nacrad_service.results.sr.summary import opening


def content_tree(analysis: Analysis, heading: Heading, uid: str) -> sr.ContainerContentItem:
    measured, seg = analysis.measured(), analysis.measurement.identity.seg
    modality = measured[0][1].acquisition.modality if measured else None
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=derived_uid("device", __version__), name="nacrad", model_name=f"nacrad {__version__}"
    )
    items: list[sr.ContentItem] = [
        *(text(concepts.COMMENT, line) for line in opening(analysis, heading)),
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept("en", "RFC5646", "English")),
        *sr.ObserverContext(sr.CodedConcept.from_code(concepts.DEVICE), device),
        sr.CodeContentItem(concepts.PROCEDURE, concepts.PROCEDURES[modality], MODIFIES),
    ]
    if measured:
        groups = [lesion_group(analysis, finding, values, seg) for finding, values in measured]
        items.append(container(concepts.MEASUREMENTS, with_marks(groups, analysis, heading, uid)))
    name = concepts.RETRACTED if heading.is_retraction else concepts.REFUSAL
    remarks = [text(name, refusal) for refusal in analysis.refusals()]
    items.append(container(concepts.EVALUATIONS, [*remarks, text(concepts.COMMENT, RESEARCH_USE)]))
    is_marked = measured and all(values.key_image for _, values in measured)
    title = concepts.REPORT if is_marked else concepts.TEXT_REPORT
    title = concepts.RETRACTION if heading.is_retraction else title
    root = sr.ContainerContentItem(title, is_content_continuous=False, template_id="1500")
    root.ContentSequence = sr.ContentSequence(items)
    return root
