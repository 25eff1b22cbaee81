"""A segmentation's DICOM references say which images it was drawn on."""

from collections.abc import Sequence

from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.placement.references import check_named_images
from nacrad.imaging.segmentations.outlines import Patch, Segmentation
from nacrad.refusal import Incomplete, Refusal


def missing_images() -> Incomplete:
    return Incomplete(
        "missing-images",
        "The images that the segmentation was drawn on are missing.",
        "Send that series too. If it was anonymised or copied since, export both again together.",
    )


def source_series(segmentation: Segmentation, slices: Sequence[Slice]) -> list[Slice]:
    """Return the series that a segmentation was drawn on.

    It is found by the images that the segmentation names, or else by the series that it names, or
    else by its frame of reference.
    """
    found = _fitting_series(segmentation, [image for image in slices if not image.is_localizer])
    if len(found) > 1:
        raise Refusal(
            "ambiguous-images",
            f"The segmentation fits {len(found)} series.",
            "Export it with references to the one series that it was drawn on.",
        )
    if not found:
        drawn_on = {uid for uid, _ in segmentation.drawn_on}
        if drawn_on and drawn_on <= {image.uid for image in slices if image.is_localizer}:
            raise Refusal(
                "unsupported-image",
                "The segmentation was drawn on a localizer.",
                "Outline the lesion on the slices of a CT or MR series.",
            )
        raise missing_images()
    series = [image for image in slices if image.series_uid in found]
    if any(image.patient_key != segmentation.patient_key for image in series):
        raise Refusal(
            "different-patients",
            "The segmentation and its images name different patients.",
            "Correct the patient's identity and send both again.",
        )
    # A SEG's segments share their planes, so one misplaced frame puts them all in doubt.
    parts = (part for outline in segmentation.outlines.values() for part in outline)
    check_named_images([part for part in parts if isinstance(part, Patch)], segmentation, series)
    return series


def _fitting_series(segmentation: Segmentation, slices: Sequence[Slice]) -> set[str]:
    named, drawn_on = segmentation.series_uids, {uid for uid, _ in segmentation.drawn_on}
    if named:
        slices = [image for image in slices if image.series_uid in named]
    found = (
        {image.series_uid for image in slices if image.uid in drawn_on}
        or {image.series_uid for image in slices if image.uid in segmentation.listed_uids}
        or {image.series_uid for image in slices if len(named) == 1}
    )
    if found or named or not segmentation.frame_uid:
        return found
    # A frame of reference is shared by every series of a scan, so it counts only where the SEG
    # names nothing: a sibling series is no stand-in for one that is absent.
    in_frame = [image for image in slices if image.frame_uid == segmentation.frame_uid]
    if not segmentation.listed_uids or segmentation.may_be_stale:
        return {image.series_uid for image in in_frame}
    # An outline that was computed from some MR images also holds for the maps made from them.
    maps = {image.series_uid for image in in_frame if "DERIVED" in image.image_type}
    return maps if segmentation.lists_only_inputs else set()
