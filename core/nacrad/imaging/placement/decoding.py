"""A decoder gives the images of a case, and keeps their latest planes in one bounded cache."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset

from nacrad.arrays import Array
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.geometry.volume import Grid, Image

# This holds 20 cm of a usual CT in slices of 0.5 mm.
_CACHED_BYTES = 224 << 20


class Decoder:
    """All segments of a case share a decoder, so that its memory does not grow with them."""

    def __init__(self) -> None:
        self._planes: OrderedDict[tuple[Path, int | None, np.dtype[Any]], Array] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()
        self._file: dict[Path, Dataset] = {}  # the one that was read last

    def image(self, slices: Sequence[Slice], grid: Grid) -> Image:
        dtype = np.result_type(*{image.pixel_type() for image in slices})
        return Image(grid, dtype, lambda z: self._plane(slices[z], dtype))

    def _plane(self, image: Slice, dtype: np.dtype[Any]) -> Array:
        key = image.path, image.frame, dtype
        with self._lock:
            if key not in self._planes:
                self._planes[key] = image.pixels(self._dataset(image.path), dtype)
                self._bytes += self._planes[key].nbytes
            self._planes.move_to_end(key)
            while self._bytes > _CACHED_BYTES and len(self._planes) > 1:
                self._bytes -= self._planes.popitem(last=False)[1].nbytes
            return self._planes[key]

    def _dataset(self, path: Path) -> Dataset:
        if path not in self._file:
            self._file.clear()
            with dicom.reading("An image at the lesion"):
                self._file[path] = dicom.read(path, pixels=True)
        return self._file[path]
