"""This module builds the report's content tree, by template TID 1500."""

from highdicom import sr

from nacrad import __version__
from nacrad.bundle.servable import PHANTOM_NOTICE, RESEARCH_USE
from nacrad.uids import derived_uid
from nacrad_service.analysis.findings import Analysis
from nacrad_service.analysis.identity import InstanceReference
from nacrad_service.results.sr import concepts
from nacrad_service.results.sr.group import lesion_group
from nacrad_service.results.sr.items import MODIFIES, container, text


def content_tree(analysis: Analysis, seg: InstanceReference) -> sr.ContainerContentItem:
    measured = analysis.measured()
    modality = measured[0][1].acquisition.modality if measured else None
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=derived_uid("device", __version__), name="nacrad", model_name=f"nacrad {__version__}"
    )
    items: list[sr.ContentItem] = [
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept("en", "RFC5646", "English")),
        *sr.ObserverContext(sr.CodedConcept.from_code(concepts.DEVICE), device),
        sr.CodeContentItem(concepts.PROCEDURE, concepts.PROCEDURES[modality], MODIFIES),
    ]
    if analysis.is_demo:
        items.append(text(concepts.COMMENT, PHANTOM_NOTICE))
    if measured:
        groups = (lesion_group(analysis, finding, values, seg) for finding, values in measured)
        items.append(container(concepts.MEASUREMENTS, groups))
    remarks = [text(concepts.REFUSAL, refusal) for refusal in analysis.refusals()]
    items.append(container(concepts.EVALUATIONS, [*remarks, text(concepts.COMMENT, RESEARCH_USE)]))
    root = sr.ContainerContentItem(concepts.REPORT, is_content_continuous=False, template_id="1500")
    root.ContentSequence = sr.ContentSequence(items)
    return root
