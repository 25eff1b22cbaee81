"""A segment's group of marks holds what a viewer draws on the image: its axes, and a caption."""

from collections.abc import Iterator

import numpy as np
from highdicom import sr

from nacrad.uids import derived_uid
from nacrad_service.analysis.findings import Analysis
from nacrad_service.analysis.measurement import KeyImage
from nacrad_service.results.heading import Heading
from nacrad_service.results.sr import concepts
from nacrad_service.results.sr.group import tracking_of
from nacrad_service.results.sr.items import POLYLINE, leading_with, source_image, text
from nacrad_service.results.sr.summary import caption


def with_marks(
    groups: list[sr.ContentItem], analysis: Analysis, heading: Heading, report_uid: str
) -> list[sr.ContentItem]:
    """Add a group of marks for each segment to the volumetric groups.

    OHIF joins the groups that track one finding, and opens the first. It shows no caption where a
    group holds contours, so an RTSTRUCT's marks are tracked apart, and come first.
    """
    before: list[sr.ContentItem] = []
    after: list[sr.ContentItem] = []
    for volumetric, (finding, measured) in zip(groups, analysis.measured(), strict=True):
        if (key := measured.key_image) is None:
            continue
        _tell_apart(volumetric, derived_uid(report_uid, finding.segment.number))
        place, tracking = after, tracking_of(finding.segment, analysis.measurement.identity.seg)
        if measured.contours is not None:
            uid = derived_uid(report_uid, finding.segment.number, "marks")
            place, tracking = before, sr.TrackingIdentifier(uid, f"Axes of {tracking[0].value}")
        axes = list(_axes(key, is_node=measured.evidence.short_axis is not None))
        group = sr.MeasurementsAndQualitativeEvaluations(tracking, measurements=axes)[0]
        lines = (text(concepts.COMMENT, line) for line in caption(analysis, finding, heading))
        place.append(leading_with(lines, group))
    return [*before, *groups, *after]


def _tell_apart(group: sr.ContentItem, uid: str) -> None:
    """Begin a group with a UID that no other report has.

    OHIF knows marks by their group's first UID. Under the tracking UID, which all results of a
    segment share, it would show the caption of whichever result was opened last.
    """
    context = sr.RelationshipTypeValues.HAS_OBS_CONTEXT
    group.ContentSequence.insert(0, sr.UIDRefContentItem(concepts.GROUP_UID, uid, context))


def _axes(key: KeyImage, is_node: bool) -> Iterator[sr.Measurement]:
    """A node's short axis is the greatest of any slice, and stands in its volumetric group."""
    lines = (concepts.LONG_AXIS, key.long_axis), (concepts.SHORT_AXIS, key.short_axis)
    for name, line in lines[:1] if is_node else lines:
        drawn = sr.CoordinatesForMeasurement(POLYLINE, np.array(line.ends), source_image(key))
        yield sr.Measurement(name, line.length, concepts.MM, referenced_coordinates=[drawn])
