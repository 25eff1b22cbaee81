"""Padding is the value that a scanner writes where it has measured nothing."""

from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.checks import masks
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.slices import MODALITIES, Slice
from nacrad.imaging.geometry.volume import Image, Region

# Noise takes air a little below -1024 HU, and no scale for metal goes beyond 16 signed bits.
_LOWEST_HU, _HIGHEST_HU = -1200, 32767


@dataclass(frozen=True)
class Padding:
    """This is what is known of an image's padding. For a NIfTI image, nothing is."""

    modality: str | None = None
    declared: tuple[float, float] | None = None  # the least and greatest value, rescaled

    @classmethod
    def of(cls, image: Slice) -> "Padding":
        with dicom.reading("An image at the lesion"):
            header = dicom.read(image.path, pixels=False)
            stated = [header.get(f"PixelPadding{name}") for name in ("Value", "RangeLimit")]
        slope, intercept = image.rescale or (1.0, 0.0)
        signed = image.stored_range[0] < 0
        values = [_stored(v, signed) * slope + intercept for v in stated if isinstance(v, int)]
        return cls(MODALITIES[image.sop_class], (min(values), max(values)) if values else None)

    def find(self, image: Image, box: Region, values: Array) -> Array:
        """Return which of the values in a region's box are padding."""
        found = np.zeros(values.shape, np.bool_)
        if self.modality == "CT":
            found = (values < _LOWEST_HU) | (values > _HIGHEST_HU)
        # A subtracted MR image can be as low, but not with one value alone.
        elif self.modality is None and len(np.unique(values[values < _LOWEST_HU + 100])) == 1:
            found = values < _LOWEST_HU
        if self.declared is None:
            return found
        # Tissue and air can have the declared value too, but padding reaches the image's edge.
        for z in np.flatnonzero((self._is_declared(values) & ~found).any(axis=(1, 2))).tolist():
            plane = self._is_declared(image.plane(box.start[0] + z))[None]
            found[z] |= masks.reached(plane, masks.border(plane.shape))[0][box.box[1:]]
        return found

    def _is_declared(self, values: Array) -> Array:
        low, high = self.declared or (np.inf, -np.inf)
        return np.asarray((values >= low - 1e-6) & (values <= high + 1e-6))


def _stored(value: int, signed: bool) -> int:
    """Read 16 bits as the pixels are read, because writers confuse signed and unsigned."""
    value %= 1 << 16
    return value - (1 << 16) if signed and value >= 1 << 15 else value
