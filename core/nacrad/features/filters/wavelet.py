"""A region's undecimated wavelet transform equals that of the whole volume, bit for bit."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import pywt

from nacrad.arrays import Array
from nacrad.features.parameters.parameters import DerivedImage
from nacrad.imaging.geometry.limits import MAX_BOX_VOXELS, check_box
from nacrad.imaging.geometry.volume import Image, Margin, Region
from nacrad.kernels import kernel, unsigned

_MAX_SLAB_VOXELS = 24_000_000


def margin(image: DerivedImage) -> Margin:
    """Return the margin that a sub-band depends on. Each level repeats the filter undilated."""
    length = pywt.Wavelet(image.settings.wavelet).dec_len
    return Margin(image.level * (length // 2 - 1), image.level * (length // 2))


def sub_bands(
    image: Image, region: Region, bands: Sequence[DerivedImage]
) -> Callable[[DerivedImage], Array]:
    """Return a function that gives a band's values. It decodes no slice, so threads may call it.

    The passes over a large box are not kept. They are run again for each band, a slab at a time.
    """
    deepest = max(bands, key=lambda band: band.level)
    slabs = list(region.slabs(deepest.level))
    box, sizes = _indices(region, deepest, image.grid.shape), image.grid.shape
    # Time grows with the levels and the filter's length, and a slab's memory with the levels.
    length = pywt.Wavelet(deepest.settings.wavelet).dec_len
    check_box(list(map(len, box)), MAX_BOX_VOXELS // deepest.level // (length // 12 + 1))
    extra = len(box[0]) - len(region.mask)
    check_box([len(slabs[0].mask) + extra, *map(len, box[1:])], _MAX_SLAB_VOXELS // deepest.level)
    voxels = image.take([at % size for at, size in zip(box, sizes, strict=True)])
    if len(slabs) == 1:
        return SubBands(voxels, sizes, region, deepest, bands).values

    def values(band: DerivedImage) -> Array:
        parts = []
        for slab in slabs:
            if slab.mask.any():
                own = voxels[slab.start[0] - region.start[0] :][: len(slab.mask) + extra]
                parts.append(SubBands(own, sizes, slab, deepest, [band]).values(band))
        return np.concatenate(parts)

    return values


def _indices(region: Region, deepest: DerivedImage, sizes: Sequence[int]) -> list[Array]:
    """Return the z, y and x indices of the region's box with its margin."""
    wide, tight = region.indices(*margin(deepest)[:2]), region.indices()
    # The volume is periodic, after an odd axis has had its first plane appended.
    return [
        (wide if axis in deepest.settings.axes else tight)[axis] % (size + size % 2)
        for axis, size in enumerate(sizes)
    ]


class SubBands:
    """The sub-bands of one wavelet share their earlier passes over a region's box.

    The box is one flat array. A pass leaves each value at the place of its first input, so every
    array has the box's strides, and the region ends up at its corner.
    """

    def __init__(
        self,
        voxels: Array,
        sizes: Sequence[int],
        region: Region,
        deepest: DerivedImage,
        bands: Sequence[DerivedImage],
    ) -> None:
        """`voxels` is the box with the margin of `deepest`, and `sizes` is the volume's shape."""
        self._wavelet, self._axes = deepest.settings.wavelet, deepest.settings.axes[::-1]
        self._levels, self._sizes = deepest.level, sizes
        self._indices, self._shape = _indices(region, deepest, sizes), voxels.shape
        self._strides = [math.prod(self._shape[axis + 1 :]) for axis in range(3)]
        precision = np.float32 if voxels.dtype == np.float32 else np.float64
        self._runs = _runs(region.mask, self._shape)
        shared = dict.fromkeys(
            path[:length] for path in map(self._path, bands) for length in range(1, len(path))
        )
        # The passes share one block, which the allocator keeps for the next lesion. As separate
        # arrays they go back to the system, and faulting them in again takes a third more time.
        original, *rows = np.empty((1 + len(shared), math.prod(self._shape)), precision)
        original[:] = voxels.ravel()
        self._passes = {"": original}
        for path, row in zip(shared, rows, strict=True):
            self._passes[path] = self._filter(path, None, row)

    def values(self, band: DerivedImage) -> Array:
        unused = (self._levels - band.level) * (len(self._taps("L")) // 2 - 1)
        corner = unused * sum(self._strides[axis] for axis in self._axes)
        return self._filter(self._path(band), self._runs + corner)

    def _path(self, band: DerivedImage) -> str:
        """Return a letter for each pass on the way from the image to the band."""
        return "L" * len(self._axes) * (band.level - 1) + band.band

    def _taps(self, letter: str) -> Array:
        return _taps(self._wavelet, self._passes[""].dtype)[letter]

    def _filter(self, path: str, runs: Array | None, into: Array | None = None) -> Array:
        """Run a path's last pass at the flat indices in `runs`, or wherever it is defined.

        The result is the start of `into` if that is given, and otherwise a new array.
        """
        source, taps = self._passes[path[:-1]], self._taps(path[-1])
        earlier, turn = divmod(len(path) - 1, len(self._axes))
        axis, reach = self._axes[turn], len(taps) - 1
        stride, size = self._strides[axis], self._sizes[axis]
        runs = np.array([[0, len(source) - reach * stride]]) if runs is None else runs

        def convolved(runs: Array, order: Array, into: Array | None = None) -> Array:
            count = int((runs[:, 1] - runs[:, 0]).sum())
            out = np.empty(count, source.dtype) if into is None else into[:count]
            _convolve(source, tuple(taps[order]), tuple((reach - order) * stride), runs, out)
            return out

        order = np.arange(len(taps))
        out = convolved(runs, order, into)
        # In flat tissue, high-pass values lie on a bin edge and rounding decides. So the taps are
        # added in PyWavelets' order, which is reversed for those that reach past an axis' end.
        centres = self._indices[axis][(earlier + 1) * (len(taps) // 2 - 1) :]
        overhangs = centres + len(taps) // 2 + 1 - (size + size % 2)
        if overhangs.max() > 2:
            places = np.concatenate([np.arange(*run) for run in runs])
            at_place = np.resize(overhangs, self._shape[axis])[places // stride % self._shape[axis]]
            for overhang in np.unique(overhangs[overhangs > 2]):
                chosen = at_place == overhang
                reversed_ = np.concatenate([order[:overhang][::-1], order[overhang:]])
                out[chosen] = convolved(places[chosen, None] + [0, 1], reversed_)
        return out


def _runs(mask: Array, shape: tuple[int, ...]) -> Array:
    """Return the start and stop of the mask's runs along x, as flat indices of a wider box."""
    wide = np.zeros(len(mask) * shape[1] * shape[2] + 2, np.bool_)
    wide[1:-1].reshape(-1, *shape[1:])[:, : mask.shape[1], : mask.shape[2]] = mask
    return np.flatnonzero(wide[1:] != wide[:-1]).reshape(-1, 2)


@functools.cache
def _taps(name: str, dtype: np.dtype[np.floating]) -> dict[str, Array]:
    # The taps are read from the response to an impulse, because PyWavelets' single-precision taps
    # are not its double-precision ones rounded.
    impulse = np.zeros(pywt.Wavelet(name).dec_len, dtype)
    impulse[len(impulse) // 2] = 1
    return dict(zip("LH", pywt.swt(impulse, name, level=1)[0], strict=True))


@kernel
def _convolve(
    source: Array, taps: tuple[float, ...], shifts: tuple[int, ...], runs: Array, out: Array
) -> None:
    """Filter the runs. Taps come as tuples, so that their loop is unrolled for each length."""
    done = 0
    for run in range(len(runs)):
        start, length = runs[run, 0], runs[run, 1] - runs[run, 0]
        for n in range(length):
            total = taps[0] * source[unsigned(start + shifts[0] + n)]
            for tap in range(1, len(taps)):
                total += taps[tap] * source[unsigned(start + shifts[tap] + n)]
            out[unsigned(done + n)] = total
        done += length
