"""This module pairs a patient's studies before and after treatment, and the lesions in them."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from nacrad.imaging.dicom.slices import MODALITIES, Slice
from nacrad.imaging.placement.pairing import missing_images, source_series
from nacrad.imaging.placement.stack import missing_slices
from nacrad.imaging.roles.role import AFTER, BEFORE, TimePoint
from nacrad.imaging.roles.site_rules import SiteRules
from nacrad.imaging.segmentations.lesion_rules import LesionLabels
from nacrad.imaging.segmentations.outlines import Segmentation
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Incomplete, Refusal

Lesion = tuple[Path, Segment]


@dataclass(frozen=True)
class Visit:
    slices: list[Slice]  # of one study, without localizers, in order of UID
    lesions: list[Lesion]

    @property
    def day(self) -> int:
        try:
            return date.fromisoformat(self.slices[0].study_date.replace(".", "")).toordinal()
        except ValueError:
            raise Refusal(
                "ambiguous-role",
                "A segmented study has no valid StudyDate, so its time point is not known.",
                "Export the studies with their dates, shifted alike if they are anonymised.",
            ) from None


def study_of(segmentation: Segmentation, slices: Sequence[Slice]) -> list[Slice]:
    """Return the slices of the study that was segmented, even if several of its series fit."""
    try:
        found = source_series(segmentation, slices)
    except Refusal as refusal:
        if refusal.code != "ambiguous-images":
            raise
        found = [
            image
            for image in slices
            if (image.frame_uid, image.patient_key)
            == (segmentation.frame_uid, segmentation.patient_key)
        ]
    studies = {image.study_uid for image in found}
    if not studies:
        raise missing_images()
    if len(studies) > 1:
        raise Refusal(
            "ambiguous-images",
            f"The segmentation fits {len(studies)} studies.",
            "Export it with references to the one series that it was drawn on.",
        )
    own = (
        image
        for image in slices
        if image.study_uid in studies
        and image.patient_key == segmentation.patient_key
        and not image.is_localizer
    )
    return sorted(own, key=lambda image: (image.uid, image.frame))


def check_all_listed(segmentation: Segmentation, slices: Sequence[Slice]) -> None:
    """Require each image that the segmentation lists. Nothing else shows that a series is whole."""
    absent = segmentation.listed_uids - {image.uid for image in slices}
    stale = segmentation.may_be_stale and absent == segmentation.listed_uids
    if absent and not stale and len(segmentation.series_uids) < 2:
        raise missing_slices()


def paired_visits(
    seg: Path, segmentations: Mapping[Path, Segmentation], slices: Sequence[Slice], rules: SiteRules
) -> dict[TimePoint, Visit]:
    """Return the two studies, which are the same whichever of them `seg` belongs to."""
    patient, own = segmentations[seg].patient_key, study_of(segmentations[seg], slices)[0]
    if not patient:
        raise Refusal(
            "ambiguous-role",
            "The study has neither a patient ID nor a name, so no other can be paired with it.",
            "Export the studies with a patient ID.",
        )
    visits: dict[str, Visit] = {}
    for path, segmentation in sorted(segmentations.items()):
        # One whose images are not there is refused as a case of its own.
        with contextlib.suppress(Refusal):
            study = study_of(segmentation, slices)
            if (
                segmentation.patient_key == patient
                and MODALITIES[study[0].sop_class] == MODALITIES[own.sop_class]
            ):
                visit = visits.setdefault(study[0].study_uid, Visit(study, []))
                visit.lesions.extend((path, s) for s, at in segmentation.outlines.items() if at)
    least, most = rules.days_between
    pairs = [
        (a, b)
        for a, b in itertools.permutations(visits, 2)
        if rules.may_be(BEFORE, visits[a].slices[0]) and rules.may_be(AFTER, visits[b].slices[0])
        if least <= visits[b].day - visits[a].day <= most
    ]
    involved = {study for pair in pairs if own.study_uid in pair for study in pair}
    pairs = [pair for pair in pairs if not involved.isdisjoint(pair)]
    if not pairs:
        raise Incomplete(
            "missing-role",
            f"The patient has no two segmented studies, {least} to {most} days apart, that fit "
            "the time points before and after treatment.",
            "Send the other study and its segmentation, or correct roles.days_between.",
        )
    if len(pairs) > 1:
        raise Refusal(
            "ambiguous-role",
            f"{len(pairs)} pairs of studies could be those before and after treatment.",
            "Narrow roles.days_between or roles.time_points, or leave a segmentation out.",
        )
    return {BEFORE: visits[pairs[0][0]], AFTER: visits[pairs[0][1]]}


def is_followed(segment: Segment, labels: LesionLabels) -> bool:
    """After a complete response, what is outlined is the tumour's bed."""
    return labels.names_lesion(segment) or segment.contrary_word == "bed"


def counterpart(lesion: Lesion, own: Visit, other: Visit, labels: LesionLabels) -> Lesion:
    """Return the same lesion in the other study. Each must be the only one that fits the other."""
    found = _fitting(lesion, own, other, labels)
    if not found:
        raise Incomplete(
            "missing-role",
            "The lesion is not outlined in the study of the other time point.",
            "Outline it there, or its bed if it has gone.",
        )
    if len(found) > 1 or _fitting(found[0], other, own, labels) != [lesion]:
        raise Refusal(
            "ambiguous-role",
            "Several segments could be this lesion at one of the time points.",
            "Give its segments the same TrackingUID, or keep one tumour for each side.",
        )
    return found[0]


def _fitting(lesion: Lesion, own: Visit, other: Visit, labels: LesionLabels) -> list[Lesion]:
    segment = lesion[1]
    tracked = {s.tracking_uid for _, s in own.lesions} & {s.tracking_uid for _, s in other.lesions}
    tracked -= {""}
    if segment.tracking_uid in tracked:
        return [each for each in other.lesions if each[1].tracking_uid == segment.tracking_uid]
    return [
        (path, each)
        for path, each in other.lesions
        if each.tracking_uid not in tracked and len({each.side, segment.side} - {None}) < 2
        if (is_followed(each, labels) and is_followed(segment, labels))
        or each.label == segment.label
    ]
