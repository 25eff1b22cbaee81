"""A segmentation's DICOM references say which images it was drawn on."""

from collections.abc import Sequence

from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.segmentations.outlines import Segmentation
from nacrad.refusal import Incomplete, Refusal


def missing_images() -> Incomplete:
    return Incomplete(
        "missing-images",
        "The images that the segmentation was drawn on are missing.",
        "Send that series too, under the UIDs that the segmentation refers to.",
    )


def source_series(segmentation: Segmentation, slices: Sequence[Slice]) -> list[Slice]:
    """Return the series that a segmentation was drawn on.

    It is found by the images that the segmentation names, or else by the series that it names, or
    else by its frame of reference.
    """
    named = segmentation.series_uids
    everything, slices = slices, [image for image in slices if not image.is_localizer]
    drawn_on = {uid for uid, _ in segmentation.drawn_on}
    if named:
        slices = [image for image in slices if image.series_uid in named]
    found = (
        {image.series_uid for image in slices if image.uid in drawn_on}
        or {image.series_uid for image in slices if image.uid in segmentation.listed_uids}
        or {image.series_uid for image in slices if len(named) == 1}
    )
    # A frame of reference is shared by every series of a scan, so it counts only where the SEG
    # names nothing: a sibling series is no stand-in for one that is absent.
    unnamed = not segmentation.listed_uids or segmentation.may_be_stale
    if not found and not named and unnamed and segmentation.frame_uid:
        found = {image.series_uid for image in slices if image.frame_uid == segmentation.frame_uid}
    if not found:
        raise missing_images()
    if len(found) > 1:
        raise Refusal(
            "ambiguous-images",
            f"The segmentation fits {len(found)} series.",
            "Export it with references to the one series that it was drawn on.",
        )
    series = [image for image in everything if image.series_uid in found]
    if any(image.patient_key != segmentation.patient_key for image in series):
        raise Refusal(
            "different-patients",
            "The segmentation and its images name different patients.",
            "Correct the patient's identity and send both again.",
        )
    return series
