"""Lesions painted into a real chest CT or into a chest phantom, as scanned in various ways."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from pydicom import dcmread
from scipy import ndimage

from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.phantom.anatomy import Phantom, chest
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study

# Each place in lidc-0001 is a slice from the feet, a row, a column, and a diameter in mm that fits.
REAL_BREASTS = {
    "right": (78, 138, 112, 16),
    "left": (78, 138, 398, 16),
}
REAL_ELSEWHERE = {
    "lung": (78, 260, 140, 24),
}
# In the chest phantom, likewise.
PHANTOM_BREASTS = {"right": (18, 45, 66, 24), "left": (18, 45, 173, 24)}
PHANTOM_ELSEWHERE = {"lung": (18, 122, 66, 24), "back": (18, 163, 95, 10)}


@dataclass(frozen=True)
class Chest:
    """Hounsfield values as of a supine patient, with an outline. Spacing is (x, y, z) in mm."""

    voxels: np.ndarray
    mask: np.ndarray
    spacing: tuple[float, float, float]

    def painted(self, row, column, diameter, hu=70):
        """Adds a ball on the middle slice, and outlines it."""
        z, y, x = np.ogrid[tuple(map(slice, self.voxels.shape))]
        offsets = x - column, y - row, z - len(self.voxels) // 2
        ball = sum((o * s) ** 2 for o, s in zip(offsets, self.spacing, strict=True))
        ball = ball <= (diameter / 2) ** 2
        voxels = self.voxels.copy()
        voxels[ball] = np.random.default_rng(0).normal(hu, 18, ball.sum())
        return replace(self, voxels=voxels, mask=self.mask | ball)

    def scanned(
        self,
        *,
        prone=False,
        feet_first=False,
        mirrored=False,
        roll=0,
        scale=1,
        noise=0,
        view=None,
        circle=None,
        padding=-1024,
        shift=0,
        wrong_header=False,
    ):
        """Gives a Phantom, whose grid says truly how the patient lay, unless `wrong_header`.

        `mirrored` swaps the patient's sides. `roll` is in degrees, `noise` in HU, and `shift` in mm
        along the scanner's x. `view` is (top, bottom, first column, last column), and `circle` is
        (row, column, radius), in parts of the supine image. Outside the circle lies `padding`.
        """
        voxels, mask = self.voxels, self.mask
        if mirrored:
            voxels, mask = voxels[..., ::-1], mask[..., ::-1]
        if roll:
            voxels, mask = (
                np.stack([ndimage.rotate(p, roll, reshape=False, order=0, cval=air) for p in part])
                for part, air in ((voxels, -1000), (mask, 0))
            )
        if noise:
            speckle = np.random.default_rng(1).standard_normal(voxels.shape, np.float32)
            voxels = (voxels + noise * speckle).clip(min=-1024)
        rows, columns = voxels.shape[1:]
        if circle:
            y, x = np.ogrid[:rows, :columns]
            seen = np.hypot(y - circle[0] * rows, x - circle[1] * columns) < circle[2] * columns
            voxels, mask = np.where(seen, voxels, padding), mask & seen
        if view:
            top, bottom, first, last = (np.multiply(view, [rows, rows, columns, columns])).astype(
                int
            )
            voxels, mask = (part[:, top:bottom, first:last] for part in (voxels, mask))
        signs = np.array([-1 if prone != feet_first else 1, -1 if prone else 1])
        signs = np.append(signs, signs.prod())
        voxels, mask = (part[:: signs[2], :: signs[1], :: signs[0]] for part in (voxels, mask))
        signs = np.ones(3) if wrong_header else signs
        spacing = np.multiply(self.spacing, scale)
        origin = (shift, 0, 0) - signs * spacing * (np.array(voxels.shape[::-1]) - 1) / 2
        grid = Grid(
            voxels.shape,
            *(tuple(a.tolist()) for a in (spacing, origin, np.diag(signs).ravel() * 1.0)),
        )
        return Phantom(grid, voxels.astype(np.int16), np.ascontiguousarray(mask))

    def study(self, patient=None, **options):
        """Gives the DICOM study. Its SEG is coded as a tumour of the breast, without a side."""
        phantom = self.scanned(**options)
        clipped = replace(phantom, voxels=phantom.voxels.clip(-1024, 3071))
        study = Study.of(patient or Patient.generate(0, 0), clipped)
        del study.seg.SegmentSequence[0].AnatomicRegionSequence[0].AnatomicRegionModifierSequence
        position = ("FF" if options.get("feet_first") else "HF") + "SP"[bool(options.get("prone"))]
        for image, plane in zip(study.images, phantom.voxels, strict=True):
            image.PatientPosition = "HFS" if options.get("wrong_header") else position
            if plane.min() < -1024:
                image.set_pixel_data(plane, "MONOCHROME2", 16, generate_instance_uid=False)
                image.RescaleIntercept = 0
        return study


def real_chest(data, place, slices=None):
    """Gives the slices of lidc-0001 around a lesion painted at `place`."""
    z, row, column, diameter = place
    return real_slices(data, z, slices or 2 * int(diameter / 5) + 7).painted(row, column, diameter)


def real_slices(data, middle, count):
    paths = _files(data)
    numbers = np.arange(middle - count // 2, middle + count // 2 + 1).clip(0, len(paths) - 1)
    voxels = np.stack([_plane(paths[z]) for z in numbers])
    return Chest(voxels, np.zeros(voxels.shape, bool), (0.703125, 0.703125, 2.5))


def phantom_chest(place):
    """Gives a chest phantom whose only lesion is painted at `place`."""
    phantom = chest(Patient.generate(0, 0))
    voxels = np.stack([phantom.voxels[z % 3] for z in range(len(phantom.voxels))])
    return Chest(voxels, np.zeros(voxels.shape, bool), (1.4, 1.4, 2.5)).painted(*place[1:])


def image_and_region(phantom):
    return Image.of(phantom.voxels, phantom.grid), Region.of(phantom.mask)


@functools.cache
def _files(data):
    def height(path):
        return float(dcmread(path, stop_before_pixels=True).ImagePositionPatient[2])

    return sorted((data / "lidc-0001" / "ct").iterdir(), key=height)


@functools.lru_cache(64)
def _plane(path):
    image = dcmread(path)
    values = (image.pixel_array + int(image.RescaleIntercept)).astype(np.int16)
    # The padding becomes air, so that each test can choose its own field of view.
    return np.where(values < -1100, np.int16(-1000), values)
