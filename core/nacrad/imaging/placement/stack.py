"""A stack orders the slices of a series by position, and checks that they form a grid."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.geometry.orientation import choose, direction
from nacrad.imaging.geometry.volume import Grid, Margin
from nacrad.imaging.segmentations.outlines import Contour, Outline, Segmentation
from nacrad.refusal import Incomplete, Refusal

# A lesion always gets at least this margin, which is what the usual wavelet needs.
CONTEXT = Margin(2, 3)
# Scanners round positions, often to two decimals.
_TOLERANCE_MM = 0.05
_TOLERANCE_COSINE = 1e-3


def missing_slices() -> Incomplete:
    return Incomplete(
        "missing-slices",
        "Slices that the lesion's features depend on are missing.",
        "Send the whole series again.",
    )


@dataclass(frozen=True)
class Stack:
    segmentation: Segmentation
    orientation: str  # in which it is measured
    normal: Array
    heights: Array  # of each position along the normal, ascending
    candidates: list[list[Slice]]  # the slices at each position

    @classmethod
    def of(
        cls,
        series: Sequence[Slice],
        outline: Outline,
        segmentation: Segmentation,
        orientations: Sequence[str],
    ) -> "Stack":
        """Stack the slices parallel to the outline, or else those in the commonest orientation."""
        normals = np.array([image.plane.axes[2] for image in series])
        area = max((part.area for part in outline), key=lambda area: float(area @ area))
        parallel = _parallel(normals, area)
        if not parallel.any():
            commonest = Counter(image.plane.orientation for image in series).most_common(1)[0][0]
            parallel = _parallel(normals, np.cross(commonest[:3], commonest[3:]))
        slices = list(itertools.compress(series, parallel))
        positions, normals = np.array([s.plane.position for s in slices]), normals[parallel]
        # The normal is that of the slice at the lesion, whichever other slices have arrived.
        normal = normals[
            np.abs(((positions - outline[0].points[0]) * normals).sum(axis=1)).argmin()
        ]
        orientation = choose(normal, orientations)
        normal = normal * np.sign(normal @ direction(orientation[2]))
        heights = positions @ normal
        order = np.argsort(heights)
        groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > _TOLERANCE_MM) + 1)
        return cls(
            segmentation,
            orientation,
            normal,
            np.array([heights[group[0]] for group in groups]),
            [[slices[n] for n in group] for group in groups],
        )

    def __len__(self) -> int:
        return len(self.heights)

    def faces(self, outline: Outline) -> bool:
        """Return whether each part of the outline is parallel to the slices."""
        return all(
            np.ptp(part.points @ self.normal) < 0.25
            # A frame of one row or pixel has no extent to tell by.
            and (isinstance(part, Contour) or abs(part.plane.axes[2] @ self.normal) > 0.999)
            for part in outline
        )

    def locate(self, heights: Array) -> tuple[Array, Array]:
        """Return the position nearest to each height, and its distance in millimetres."""
        places = np.searchsorted((self.heights[1:] + self.heights[:-1]) / 2, heights)
        return places, np.abs(self.heights[places] - heights)

    def step_at(self, place: int) -> float:
        return float(np.diff(self.heights[max(place - 1, 0) : place + 2]).min(initial=np.inf))

    def covered(self, heights: Array, reach: float) -> tuple[int, int]:
        """Return the first and last position of what lies within `reach` of these heights."""
        first, last = self.locate(np.array([heights.min() - reach, heights.max() + reach]))[0]
        return int(first), int(last)

    def window(self, first: int, last: int, margin: Margin) -> range | None:
        """Return the positions `first` to `last` with their margin, or None past an end."""
        reach = margin.millimetres and margin.millimetres + _TOLERANCE_MM
        start = self.heights.searchsorted(self.heights[first] - reach)
        stop = self.heights.searchsorted(self.heights[last] + reach, "right")
        found = range(
            start - max(margin.before, CONTEXT.before), stop + max(margin.after, CONTEXT.after)
        )
        return found if found.start >= 0 and found.stop <= len(self) else None

    def slices(self, window: range, lesion: range) -> list[Slice]:
        """Return one slice for each position, from the segmented phase if there are several."""
        named = {n: self._named(self.candidates[n]) for n in window}
        phases = {named[n][0].acquisition for n in lesion if len(named[n]) == 1}
        # Where the acquisition changes within the lesion, it does not stand for a phase.
        if len(phases) == 1 and any(len(candidates) > 1 for candidates in self.candidates):
            for n, found in named.items():
                if len(found) > 1 or found[0].uid not in self.segmentation.listed_uids:
                    named[n] = [image for image in found if image.acquisition in phases]
        if any(len(found) > 1 for found in named.values()):
            raise Refusal(
                "ambiguous-images",
                "The series has several images at one position, and the segmentation does not "
                "say which belong to the lesion.",
                "Send each phase as its own series.",
            )
        if not all(named.values()):
            raise missing_slices()
        return [found[0] for found in named.values()]

    def _named(self, candidates: list[Slice]) -> list[Slice]:
        drawn_on = self.segmentation.drawn_on
        return (
            [image for image in candidates if (image.uid, image.frame) in drawn_on]
            or [image for image in candidates if (image.uid, None) in drawn_on]
            or [image for image in candidates if image.uid in self.segmentation.listed_uids]
            or candidates
        )

    def grid(self, slices: Sequence[Slice], measured: slice) -> Grid:
        """Return the grid of the slices, which must all be regular.

        The step between slices is that of the `measured` ones.
        """
        first = slices[0]
        frames = {image.frame_uid for image in slices} | {self.segmentation.frame_uid}
        if len(frames - {""}) > 1:
            raise Refusal(
                "different-frames",
                "The segmentation and its images are in different frames of reference.",
                "Export the segmentation from this series.",
            )
        layouts = np.array(
            [(*s.size, *s.plane.pixel_spacing, *s.plane.orientation) for s in slices]
        )
        if np.ptp(layouts, axis=0).max() > _TOLERANCE_COSINE:
            raise _irregular("differ in size, pixel spacing or orientation")
        axes = np.vstack([first.plane.axes[:2], self.normal])
        positions = np.array([image.plane.position for image in slices]) @ axes.T
        if np.ptp(positions[:, :2], axis=0).max() > _TOLERANCE_MM:
            raise _irregular("are sheared, as with a tilted gantry")
        _step(positions[:, 2], first.thickness)
        return Grid(
            (len(slices), *first.size),
            (*first.plane.pixel_spacing[::-1], _step(positions[measured, 2], first.thickness)),
            first.plane.position,
            tuple(axes.T.ravel().tolist()),
        )


def _parallel(normals: Array, to: Array) -> Array:
    return np.asarray(
        np.linalg.norm(np.cross(normals, to), axis=1) < _TOLERANCE_COSINE * np.linalg.norm(to)
    )


def _irregular(how: str, kind: type[Refusal] = Refusal) -> Refusal:
    return kind("irregular-series", f"The slices {how}.", "Reconstruct them on a regular grid.")


def _step(heights: Array, thickness: float | None) -> float:
    if len(heights) == 1:
        if not thickness or thickness < 0:
            raise missing_slices()
        return thickness
    steps = np.diff(heights)
    if steps.max() > 1.75 * steps.min():
        raise missing_slices()
    if np.abs(heights - np.linspace(heights[0], heights[-1], len(heights))).max() > _TOLERANCE_MM:
        raise _irregular("are unevenly spaced", Incomplete)
    return float((heights[-1] - heights[0]) / len(steps))
