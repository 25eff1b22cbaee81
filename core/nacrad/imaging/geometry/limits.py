"""These limits on size keep a case within a worker's usual memory and time: 4 GB and 300 s."""

import math
from collections.abc import Sequence

import numpy as np

from nacrad.arrays import Array
from nacrad.refusal import Refusal

# A ball of 20 cm in voxels of 0.5 mm has a box of 67 million, 34 million voxels and 750,000 faces.
MAX_BOX_VOXELS = 70_000_000
MAX_BOX_SIDE = 30_000
MAX_SEGMENT_VOXELS = 36_000_000
MAX_FACES = 10_000_000
MAX_PARTS = 20_000
# The checks and the usual wavelet look this many voxels beyond a segment.
_BORDER = 3
# A step that holds a whole volume may take this much.
MAX_VOLUME_BYTES = 3_000_000_000


def too_large(cause: str) -> Refusal:
    return Refusal("too-large", cause, "Export the lesions alone, or outline on thicker slices.")


def check_box(shape: Sequence[float], limit: int = MAX_BOX_VOXELS) -> None:
    """Refuse a box that the parameters have widened or resampled too far."""
    if math.prod(shape) > limit or max(shape) > MAX_BOX_SIDE:
        raise Refusal(
            "too-large",
            f"The lesion's box would have over {limit:,} voxels, or {MAX_BOX_SIDE:,} a side.",
            "Outline the lesion alone. If it is that large, the parameters need a coarser spacing "
            "or a shorter wavelet.",
        )


def check_segment_box(shape: Sequence[int]) -> None:
    if math.prod(n + 2 * _BORDER for n in shape) > MAX_BOX_VOXELS or max(shape) > MAX_BOX_SIDE:
        raise too_large(
            f"The segment's box has over {MAX_BOX_VOXELS:,} voxels with its border, or over "
            f"{MAX_BOX_SIDE:,} a side."
        )


def check_segment(mask: Array) -> None:
    """Refuse a mask whose box, volume or surface is too large."""
    check_segment_box(mask.shape)
    voxels = np.count_nonzero(mask)
    if voxels > MAX_SEGMENT_VOXELS:
        raise too_large(f"The segment has over {MAX_SEGMENT_VOXELS:,} voxels.")
    if 6 * voxels > MAX_FACES and 6 * voxels - 2 * _touching_pairs(mask) > MAX_FACES:
        raise too_large(f"The segment is so ragged that its surface has over {MAX_FACES:,} faces.")


def _touching_pairs(mask: Array) -> int:
    views = (mask.swapaxes(0, axis) for axis in range(3))
    return sum(int(np.count_nonzero(view[1:] & view[:-1])) for view in views)


def check_volume(shape: Sequence[int], bytes_per_voxel: int, step: str) -> None:
    """Refuse a step that would hold too much of the images at once."""
    if math.prod(shape) * bytes_per_voxel > MAX_VOLUME_BYTES:
        raise Refusal(
            "too-large",
            f"{step} would take over {MAX_VOLUME_BYTES / 1e9:g} GB for these images.",
            "Use a series with fewer or thicker slices.",
        )
