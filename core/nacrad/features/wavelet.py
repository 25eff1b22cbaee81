"""The undecimated coif1 transform of a region, equal bit for bit to that of the whole volume."""

import functools
from collections.abc import Iterable

import numpy as np
import pywt

from nacrad.features.compiling import kernel, unsigned
from nacrad.imaging.volume import Array, Image, Margin, Region

HALO = Margin(before=2, after=3)

# In flat tissue, high-pass values lie on a bin edge and rounding decides. So the taps are added
# in PyWavelets' order, which differs for the last sample of an even axis.
_ORDER = np.array([0, 1, 2, 3, 4, 5])
_ORDER_AT_END = np.array([1, 2, 0, 3, 4, 5])


class SubBands:
    """The region's values in the named sub-bands, which share their passes along x and y."""

    def __init__(self, image: Image, region: Region, bands: Iterable[str]) -> None:
        sizes = image.grid.shape
        indices = [_wrapped(*axis) for axis in zip(region.indices(*HALO), sizes, strict=True)]
        precision = np.float32 if image.dtype == np.float32 else np.float64
        box = image.take(indices).astype(precision, copy=False)
        self._shape = box.shape
        self._strides = [stride // box.itemsize for stride in box.strides]
        self._at_end = [
            stop == size and size % 2 == 0 for stop, size in zip(region.stop, sizes, strict=True)
        ]
        self._runs = _runs(region.mask, box.shape)
        self._passes = {"": box.ravel()}
        for band in bands:
            for prefix, axis in ((band[:1], 2), (band[:2], 1)):
                if prefix not in self._passes:
                    source = self._passes[prefix[:-1]]
                    everything = np.array([[0, len(source) - sum(HALO) * self._strides[axis]]])
                    self._passes[prefix] = self._filter(source, prefix[-1], axis, everything)

    def values(self, band: str) -> Array:
        return self._filter(self._passes[band[:2]], band[2], 0, self._runs)

    def _filter(self, source: Array, letter: str, axis: int, runs: Array) -> Array:
        """One pass along `axis`, at the flat indices in `runs`."""
        taps, stride, size = _taps(letter, source.dtype), self._strides[axis], self._shape[axis]

        def convolved(runs: Array, order: Array) -> Array:
            out = np.empty(int((runs[:, 1] - runs[:, 0]).sum()), source.dtype)
            _convolve(source, taps[order], (sum(HALO) - order) * stride, runs, out)
            return out

        out = convolved(runs, _ORDER)
        if self._at_end[axis]:
            places = np.concatenate([np.arange(*run) for run in runs])
            last = places // stride % size == size - sum(HALO) - 1
            out[last] = convolved(places[last, None] + [0, 1], _ORDER_AT_END)
        return out


def _wrapped(indices: Array, size: int) -> Array:
    """The volume is periodic, after an odd axis has had its first plane appended."""
    return np.asarray(indices % (size + size % 2) % size)


def _runs(mask: Array, shape: tuple[int, ...]) -> Array:
    """Start and stop of the mask's runs along x, as flat indices of a wider box."""
    wide = np.zeros((len(mask), *shape[1:]), np.bool_)
    wide[:, : mask.shape[1], : mask.shape[2]] = mask
    return np.flatnonzero(np.diff(wide.ravel(), prepend=False)).reshape(-1, 2)


@functools.cache
def _taps(letter: str, dtype: np.dtype[np.floating]) -> Array:
    # From the response to an impulse: PyWavelets' single-precision taps are not its double ones
    # rounded.
    impulse = np.zeros(6, dtype)
    impulse[HALO.after] = 1
    low, high = pywt.swt(impulse, "coif1", level=1)[0]
    return np.asarray(low if letter == "L" else high)


@kernel
def _convolve(source: Array, taps: Array, shifts: Array, runs: Array, out: Array) -> None:
    t0, t1, t2, t3, t4, t5 = taps[0], taps[1], taps[2], taps[3], taps[4], taps[5]
    s0, s1, s2, s3, s4, s5 = shifts[0], shifts[1], shifts[2], shifts[3], shifts[4], shifts[5]
    done = 0
    for run in range(len(runs)):
        start, length = runs[run, 0], runs[run, 1] - runs[run, 0]
        for n in range(length):
            at = start + n
            out[unsigned(done + n)] = (
                t0 * source[unsigned(at + s0)]
                + t1 * source[unsigned(at + s1)]
                + t2 * source[unsigned(at + s2)]
                + t3 * source[unsigned(at + s3)]
                + t4 * source[unsigned(at + s4)]
                + t5 * source[unsigned(at + s5)]
            )
        done += length
