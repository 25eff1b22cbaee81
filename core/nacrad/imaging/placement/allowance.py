"""A segmentation's segments are all held and measured in one analysis, so their sum has limits."""

from nacrad.imaging.geometry.limits import too_large

MAX_VOXELS = 500_000_000
MAX_LESION_VOXELS = 80_000_000


class Allowance:
    """An allowance counts the voxels in the boxes of the segments that have been placed."""

    def __init__(self) -> None:
        self._of_all = self._of_lesions = 0

    def take(self, voxels: int, *, is_lesion: bool = False) -> None:
        """Count a box, or refuse it if there is no room for it."""
        if is_lesion and self._of_lesions + voxels > MAX_LESION_VOXELS:
            raise too_large(f"The lesions' boxes have over {MAX_LESION_VOXELS:,} voxels in all.")
        if self._of_all + voxels > MAX_VOXELS:
            raise too_large(f"The segments' boxes have over {MAX_VOXELS:,} voxels in all.")
        self._of_all += voxels
        self._of_lesions += voxels * is_lesion
