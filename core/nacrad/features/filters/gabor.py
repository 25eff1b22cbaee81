"""A Gabor image shows the strength of a wave of one length and direction within each slice."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nacrad.arrays import Array
from nacrad.features.parameters.parameters import DerivedImage
from nacrad.imaging.geometry.limits import check_box
from nacrad.imaging.geometry.volume import Image, Region
from nacrad.refusal import Refusal

_REACH = 4  # sigma


def magnitudes(image: Image, region: Region, derived: DerivedImage) -> Array:
    """Return |image * g (w - c)| at the region's voxels. The image repeats its edge beyond it.

    g is a round Gaussian of sum 1, w the complex wave, and c the constant that leaves no response
    to an even image. The wave runs along x at 0 degrees, and along y at 90.
    """
    wavelength, octaves = derived.settings.wavelength, 2**derived.settings.bandwidth
    steps = image.grid.spacing[1::-1]
    if wavelength < 2 * max(steps):
        raise Refusal(
            "pixels-too-large",
            f"Pixels of {max(steps):.3g} mm cannot show a Gabor wavelength of {wavelength:g} mm.",
            "Choose a wavelength of at least two pixels, or a finer image.",
        )
    sigma = wavelength / math.pi * math.sqrt(math.log(2) / 2) * (octaves + 1) / (octaves - 1)
    reach = [0, *(math.ceil(_REACH * sigma / step) for step in steps)]
    check_box(np.add(region.mask.shape, np.multiply(reach, 2)).tolist())
    angle, envelopes, waves = math.radians(derived.angle), [], []
    for step, n, share in zip(steps, reach[1:], (math.sin(angle), math.cos(angle)), strict=True):
        offsets = step * np.arange(-n, n + 1)
        envelope = np.exp(-0.5 * (offsets / sigma) ** 2)
        envelopes.append(envelope / envelope.sum())
        waves.append(envelopes[-1] * np.exp(2j * math.pi * share * offsets / wavelength))
    constant = waves[0].sum() * waves[1].sum()
    box = image.take(
        [
            np.arange(start - n, stop + n).clip(0, size - 1)
            for start, stop, n, size in zip(
                region.start, region.stop, reach, image.grid.shape, strict=True
            )
        ]
    )
    # One of a plane's values is subtracted, so that an even plane gives exactly 0.
    planes = (plane.astype(np.float64) - float(plane[reach[1], reach[2]]) for plane in box)
    return np.concatenate(
        [
            np.abs(_filtered(plane, waves) - constant * _filtered(plane, envelopes))[mask]
            for plane, mask in zip(planes, region.mask, strict=True)
        ]
    )


def _filtered(plane: Array, taps: list[Array]) -> Array:
    for axis, along in enumerate(taps):
        plane = np.einsum("yxk,k->yx", sliding_window_view(plane, len(along), axis), along)
    return plane
