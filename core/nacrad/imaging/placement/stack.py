"""A stack orders the slices of a series by position, and chooses one for each position."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.geometry.orientation import choose, direction
from nacrad.imaging.geometry.volume import Grid, Margin
from nacrad.imaging.placement import spacing
from nacrad.imaging.placement.spacing import TOLERANCE_MM
from nacrad.imaging.segmentations.outlines import Contour, Outline, Segmentation
from nacrad.refusal import Incomplete, Refusal

# A lesion always gets at least this margin, which is what the usual wavelet needs.
CONTEXT = Margin(2, 3)
# An outline within this of a slice lies on it.
NEAR_MM = 0.25
_TOLERANCE_COSINE = 1e-3


def missing_slices() -> Incomplete:
    return Incomplete(
        "missing-slices",
        "Slices that the lesion's features depend on are missing.",
        "Send the whole series again.",
    )


def different_frames() -> Refusal:
    return Refusal(
        "different-frames",
        "The segmentation and its images are in different frames of reference.",
        "Open this series in the viewer, and export the segmentation from it.",
    )


def irregular(how: str, kind: type[Refusal] = Refusal) -> Refusal:
    return kind(
        "irregular-series",
        f"The slices {how}.",
        "Outline the lesion on a series that was reconstructed evenly, in one piece.",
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
        groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > TOLERANCE_MM) + 1)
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
            np.ptp(part.points @ self.normal) < NEAR_MM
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
        reach = margin.millimetres and margin.millimetres + TOLERANCE_MM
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
                "single out one of them.",
                "Save the phase that shows the lesion as its own series, and outline it there.",
            )
        if not all(named.values()):
            raise missing_slices()
        return [found[0] for found in named.values()]

    def _named(self, candidates: list[Slice]) -> list[Slice]:
        drawn_on = self.segmentation.drawn_on
        return (
            [image for image in candidates if (image.uid, image.frame or 1) in drawn_on]
            or [image for image in candidates if (image.uid, None) in drawn_on]
            or [image for image in candidates if image.uid in self.segmentation.listed_uids]
            or candidates
        )

    def grid(self, slices: Sequence[Slice], measured: slice) -> Grid:
        """Return the grid of slices that must be used as they are, and so must be regular.

        The step between slices is that of the `measured` ones.
        """
        if len({self.segmentation.frame_uid, *(image.frame_uid for image in slices)} - {""}) > 1:
            raise different_frames()
        check_alike(slices)
        if spacing.is_sheared(slices, self.normal):
            raise irregular("are sheared, as with a tilted gantry")
        step = spacing.even_step(slices[measured], self.normal)
        if step and spacing.even_step(slices, self.normal):
            return regular_grid(slices[0], len(slices), step, self.normal)
        gaps = np.diff(spacing.coordinates(slices, self.normal)[:, 2])
        if not len(gaps) or spacing.has_room_for_a_slice(gaps).any():
            raise missing_slices()
        raise irregular("are unevenly spaced", Incomplete)


def regular_grid(first: Slice, count: int, step: float, normal: Array) -> Grid:
    return Grid(
        (count, *first.size),
        (*first.plane.pixel_spacing[::-1], step),
        first.plane.position,
        tuple(np.vstack([first.plane.axes[:2], normal]).T.ravel().tolist()),
    )


def check_alike(slices: Sequence[Slice]) -> None:
    """Refuse slices that cannot be planes of one volume."""
    if len({image.frame_uid for image in slices} - {""}) > 1:
        raise Refusal(
            "different-frames",
            "The slices at the lesion are in different frames of reference.",
            "Outline the lesion on a series that comes from one scan.",
        )
    layouts = np.array([(*s.size, *s.plane.pixel_spacing, *s.plane.orientation) for s in slices])
    if np.ptp(layouts, axis=0).max() > _TOLERANCE_COSINE:
        raise irregular("differ in size, pixel spacing or orientation")


def _parallel(normals: Array, to: Array) -> Array:
    return np.asarray(
        np.linalg.norm(np.cross(normals, to), axis=1) < _TOLERANCE_COSINE * np.linalg.norm(to)
    )
