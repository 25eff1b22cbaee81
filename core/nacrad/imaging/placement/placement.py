"""Placing a segment on the slices of its series gives an image and a region on one grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.geometry import orientation
from nacrad.imaging.geometry.limits import check_segment_box
from nacrad.imaging.geometry.volume import Image, Margin, Region, empty_segment
from nacrad.imaging.placement import gaps, rasterising
from nacrad.imaging.placement.allowance import Allowance
from nacrad.imaging.placement.decoding import Decoder
from nacrad.imaging.placement.drawing import DrawnOutline
from nacrad.imaging.placement.extent import Extent
from nacrad.imaging.placement.layout import Layout
from nacrad.imaging.placement.planes import EvenPlanes
from nacrad.imaging.placement.references import Listing, check_named_images, names_its_slices
from nacrad.imaging.placement.stack import Stack, different_frames, missing_slices
from nacrad.imaging.segmentations.outlines import Contour, Outline, Segmentation
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal

_OWN_FRAME = (
    "The segmentation states another frame of reference than its images. It was placed on them "
    "because each part of the outline names its image and lies on it."
)
_ON_A_MAP = (
    "The images that the segmentation was computed from are absent, so it was placed on a derived "
    "series of the same scan."
)


@dataclass(frozen=True)
class Placement:
    image: Image
    region: Region
    slices: tuple[Slice, ...]  # those that the region spans
    settled: bool  # no image that is still to come could change the result
    resampled: bool  # the mask had a grid of its own
    contours: Sequence[Contour] = ()
    stack: tuple[Slice, ...] = ()  # the nearest to each plane of the whole image
    notes: tuple[str, ...] = ()  # each says in a sentence what was mended on the way
    flaw: Refusal | None = None  # why the region can be measured, but must not be scored
    alternatives: tuple[Region, ...] = ()  # other ways in which it could have been mended
    regridded: bool = False  # slices were shifted or interpolated to give the image


class UnusableOutline(Refusal):
    """The outline cannot be measured, but its placement still shows where the lesion lies."""

    placement: Placement | None = None


def place(
    segmentation: Segmentation,
    segment: Segment,
    series: Sequence[Slice],
    margin: Margin | None,
    orientations: Sequence[str] = (),
    decoder: Decoder | None = None,
    allowance: Allowance | None = None,
    is_lesion: bool = False,
) -> Placement:
    """Place a segment with `margin` slices around it, or on the whole series for None.

    `orientations` are those of a model's training images. `Incomplete` is raised where more images
    could help. The segments of a case share a decoder and an allowance.
    """
    if segment in segmentation.damaged:
        raise segmentation.damaged[segment]
    outline = segmentation.outlines[segment]
    if not outline:
        raise empty_segment()
    segmentation = _without_absent_references(segmentation, series)
    listing = Listing.of(segmentation, series)
    series = [image for image in series if not image.is_localizer]
    has_own_frame = _check_frame(outline, segmentation, series, listing)
    check_named_images(outline, segmentation, series)

    stack = Stack.of(series, outline, segmentation, orientations)
    extent = Extent.of(outline, stack, listing)
    planes = EvenPlanes.around(extent.positions, stack, margin, listing)
    _check_not_thinned(planes, segmentation, listing)
    layout = Layout.of(planes, stack.normal)
    box, allowance = extent.box(layout.grid), allowance or Allowance()
    check_segment_box(box)
    allowance.take(math.prod(box), is_lesion=is_lesion)
    drawn = DrawnOutline.of(extent, layout)
    slices = tuple(map(planes.nearest, range(layout.grid.shape[0])))
    if has_own_frame and (drawn.cut or drawn.resampled):
        raise different_frames()
    if not has_own_frame and _in_another_frame(segmentation, planes.slices):
        raise different_frames()

    image = layout.image(decoder or Decoder())
    try:
        filled = gaps.filled(image, drawn.region)
    except Refusal as refusal:
        unusable, spanned = UnusableOutline(*refusal.args), slices[drawn.region.box[0]]
        turned = orientation.turned(image, drawn.region, stack.orientation)
        unusable.placement = Placement(*turned, spanned, settled=False, resampled=drawn.resampled)
        raise unusable from refusal
    allowance.take(sum(other.mask.size for other in filled.alternatives))
    region = filled.region
    spanned = slices[region.start[0] : region.stop[0]]
    notes = (*segmentation.notes, *layout.notes, *extent.notes, *drawn.notes, *filled.notes)
    return Placement(
        *orientation.turned(image, region, stack.orientation),
        spanned,
        settled=listing.has_all and _is_settled(planes, extent, segmentation, spanned[0]),
        resampled=drawn.resampled,
        contours=extent.contours,
        stack=slices,
        notes=(*notes, _OWN_FRAME) if has_own_frame else notes,
        flaw=drawn.flaw,
        alternatives=tuple(
            orientation.turned(image, other, stack.orientation)[1] for other in filled.alternatives
        ),
        regridded=layout.is_regridded,
    )


def _without_absent_references(segmentation: Segmentation, series: Sequence[Slice]) -> Segmentation:
    """Drop references that need not hold, if none of their images is there."""
    listed, notes = segmentation.listed_uids, segmentation.notes
    if not listed or any(image.uid in listed for image in series):
        return segmentation
    if segmentation.lists_only_inputs and not segmentation.series_uids:
        notes += (_ON_A_MAP,)
    elif not segmentation.may_be_stale and not segmentation.lists_only_inputs:
        return segmentation
    return replace(segmentation, listed_uids=frozenset(), drawn_on=frozenset(), notes=notes)


def _in_another_frame(segmentation: Segmentation, slices: Sequence[Slice]) -> bool:
    frames = {image.frame_uid for image in slices} - {""}
    return bool(frames and segmentation.frame_uid) and segmentation.frame_uid not in frames


def _check_frame(
    outline: Outline, segmentation: Segmentation, series: Sequence[Slice], listing: Listing
) -> bool:
    """Return whether the segmentation has a frame of reference of its own.

    That is refused unless the outline shows that its coordinates are those of the images.
    """
    if not _in_another_frame(segmentation, series):
        return False
    if not names_its_slices(outline, series):
        raise missing_slices() if listing.lacks_some else different_frames()
    return True


def _check_not_thinned(planes: EvenPlanes, segmentation: Segmentation, listing: Listing) -> None:
    """Refuse an even step that could be due to every second image being missing."""
    # The SEG's own spacing is only a hint, because writers invent one for a single frame.
    thickness = planes.nearest(planes.lesion.start).thickness or segmentation.slice_thickness
    stated = segmentation.slice_spacing, thickness
    hints = [1.5 * hint for hint in stated if hint] or [planes.step]
    if (listing.lacks_some and planes.step > min(hints)) or (
        len(planes.lesion) == 1 and planes.step > max(hints)
    ):
        raise missing_slices()


def _is_settled(
    planes: EvenPlanes, extent: Extent, segmentation: Segmentation, first: Slice
) -> bool:
    """Return whether an image that the segmentation does not list could no longer matter."""
    expected = (None if extent.depth else segmentation.slice_spacing) or first.thickness or 0
    return (
        planes.is_local
        # What looks like another step could be slices that are still to come.
        and not planes.step_changes
        and abs(planes.step - expected) < rasterising.TOLERANCE * planes.step
        and all(
            # Another phase's slice could stand in the margin until the right one comes.
            image.uid in segmentation.listed_uids or image.acquisition == first.acquisition
            for image in planes.slices
        )
    )
