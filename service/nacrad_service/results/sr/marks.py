"""A segment's marks are what a viewer draws on the image: its axes, and a caption."""

from collections.abc import Iterator

import numpy as np
from highdicom import sr

from nacrad.uids import derived_uid
from nacrad_service.analysis.findings import Analysis
from nacrad_service.analysis.measurement import KeyImage
from nacrad_service.results.heading import Heading
from nacrad_service.results.sr import concepts
from nacrad_service.results.sr.items import POLYLINE, leading_with, source_image, text
from nacrad_service.results.sr.summary import caption


def with_marks(
    groups: list[sr.ContentItem], analysis: Analysis, heading: Heading, report_uid: str
) -> list[sr.ContentItem]:
    """Add each segment's marks to its volumetric group, and return all the groups.

    OHIF shows no caption in a group that holds contours, so an RTSTRUCT's marks get a group of
    their own. That comes first, because OHIF opens the first. A SEG's marks cannot stand apart, as
    OHIF shows nothing of a report in which one group has no coordinates.
    """
    apart = []
    for group, (finding, measured) in zip(groups, analysis.measured(), strict=True):
        if (key := measured.key_image) is None:
            continue
        number = finding.segment.number
        _tell_apart(group, derived_uid(report_uid, number))
        axes = list(_axes(key, is_node=measured.evidence.short_axis is not None))
        lines = [text(concepts.COMMENT, line) for line in caption(analysis, finding, heading)]
        if measured.contours is None:
            group.ContentSequence.extend([*(axis[0] for axis in axes), *lines])
        else:
            uid = derived_uid(report_uid, number, "marks")
            tracking = sr.TrackingIdentifier(uid, f"Axes of segment {number}")
            own = sr.MeasurementsAndQualitativeEvaluations(tracking, measurements=axes)[0]
            apart.append(leading_with(lines, own))
    return [*apart, *groups]


def _tell_apart(group: sr.ContentItem, uid: str) -> None:
    """Begin a group with a UID that no other report has.

    OHIF knows marks by their group's first UID. Under the tracking UID, which all results of a
    segment share, it would show the caption of whichever result was opened last.
    """
    context = sr.RelationshipTypeValues.HAS_OBS_CONTEXT
    group.ContentSequence.insert(0, sr.UIDRefContentItem(concepts.GROUP_UID, uid, context))


def _axes(key: KeyImage, is_node: bool) -> Iterator[sr.Measurement]:
    """A node's short axis is the greatest of any slice, so it has no line on this image."""
    lines = (concepts.LONG_AXIS, key.long_axis), (concepts.SHORT_AXIS, key.short_axis)
    for name, line in lines[:1] if is_node else lines:
        drawn = sr.CoordinatesForMeasurement(POLYLINE, np.array(line.ends), source_image(key))
        yield sr.Measurement(name, line.length, concepts.MM, referenced_coordinates=[drawn])
