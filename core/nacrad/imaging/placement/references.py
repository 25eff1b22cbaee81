"""This module compares what a segmentation says about its images with the images themselves."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.dicom.plane import Plane
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.placement.spacing import TOLERANCE_MM
from nacrad.imaging.placement.stack import NEAR_MM
from nacrad.imaging.segmentations.outlines import (
    Contour,
    ImageReferences,
    Outline,
    Patch,
    Segmentation,
)
from nacrad.refusal import Refusal


@dataclass(frozen=True)
class Listing:
    """A listing says whether the images that a segmentation lists are there."""

    lacks_some: bool
    has_all: bool  # false if it lists none

    @classmethod
    def of(cls, segmentation: Segmentation, series: Sequence[Slice]) -> "Listing":
        absent = bool(segmentation.listed_uids - {image.uid for image in series})
        return cls(absent, bool(segmentation.listed_uids) and not absent)


def misplaced(where: str) -> Refusal:
    return Refusal(
        "misplaced-outline",
        f"The segmentation contradicts itself: by its coordinates, the outline lies {where}.",
        "Export it again, with another viewer or a newer version if this recurs.",
    )


def names_its_slices(outline: Outline, series: Sequence[Slice]) -> bool:
    """Return whether every part of the outline names an image of the series, and lies on it."""
    index = _SeriesIndex(series)
    found = map(index.nearest_named, outline)
    return all(named and named[1] <= NEAR_MM for named in found)


def check_named_images(
    outline: Outline, segmentation: Segmentation, series: Sequence[Slice]
) -> None:
    """Refuse an outline that lies elsewhere than the images that its frames or contours name.

    One viewer would show it by its coordinates and another by its references, and nothing tells
    which of them its author saw.
    """
    index = _SeriesIndex(series)
    claims = [(part, *named) for part in outline if (named := index.nearest_named(part))]
    if len({part.sources for part, _, _ in claims}) == 1:
        normal = claims[0][1].plane.axes[2]
        # The same images for every plane are a list of sources, and say nothing about a place.
        if np.ptp([part.points[0] @ normal for part, _, _ in claims]) > NEAR_MM:
            return
    if any(distance > NEAR_MM for _, _, distance in claims):
        _check_distances(claims, segmentation, index)
    for part, image, distance in claims:
        # Only a frame that stands for the whole image can be said to lie beside it. Writers that
        # take a tilted series for a straight one shift their frames so, without a word.
        if (
            isinstance(part, Patch)
            and distance <= NEAR_MM
            and _is_beside(part.plane, segmentation.frame_size, image)
            and (segmentation.keeps_pixels or index.is_sheared(image))
        ):
            raise misplaced("to one side of the images that it names")


def _check_distances(
    claims: Sequence[tuple[Patch | Contour, Slice, float]],
    segmentation: Segmentation,
    index: "_SeriesIndex",
) -> None:
    """Refuse parts that are too far from the images that they name, given with that distance."""
    steps, misses = np.empty((2, len(claims)))
    for n, (part, image, _) in enumerate(claims):
        normal = image.plane.axes[2]
        heights = index.parallel_to(image) @ normal
        others = np.abs(heights - normal @ image.plane.position)
        steps[n] = others[others > TOLERANCE_MM].min(initial=np.inf)
        misses[n] = np.abs(heights - part.points[0] @ normal).min()
    slab = segmentation.slice_spacing or segmentation.slice_thickness or 0
    if np.mean(misses <= np.minimum(NEAR_MM, steps / 10)) <= 0.5:
        # On a grid of its own, a part can name the image on either side of it.
        allowed = np.maximum(steps, slab) + NEAR_MM
    else:
        is_coarser = slab > 1.5 * np.maximum(steps, claims[0][1].thickness or 0)
        allowed = np.where(is_coarser, slab / 2 + NEAR_MM, 0.75 * steps)
    distances = np.array([distance for _, _, distance in claims])
    if (distances > allowed.clip(min=NEAR_MM)).any():
        raise misplaced(f"up to {distances.max():.1f} mm from the images that it names")


def _is_beside(frame: Plane, size: tuple[int, int] | None, image: Slice) -> bool:
    """Return whether a frame has the image's extent, but lies a pixel or more aside."""
    plane = image.plane
    if size != image.size or frame == plane:
        return False
    if np.abs(np.subtract(frame.pixel_spacing, plane.pixel_spacing)).max() > 1e-3:
        return False
    to_centre = np.subtract(size, 1) / 2 @ (frame.steps - plane.steps)
    off = (to_centre + frame.position - plane.position) @ plane.axes[1::-1].T
    return bool(np.abs(off / plane.pixel_spacing).max() > 0.9)


class _SeriesIndex:
    """This finds the images of a series by reference and by plane."""

    def __init__(self, series: Sequence[Slice]) -> None:
        self._series = [image for image in series if not image.is_localizer]
        self._by_reference: dict[tuple[str, int | None], list[Slice]] = defaultdict(list)
        for image in self._series:
            for frame in (None, image.frame or 1):
                self._by_reference[image.uid, frame].append(image)
        self._named: dict[ImageReferences, tuple[list[Slice], Array]] = {}

    @functools.cached_property
    def _planes(self) -> tuple[Array, Array]:
        planes = [image.plane for image in self._series]
        return np.array([p.position for p in planes]), np.array([p.axes[2] for p in planes])

    def parallel_to(self, image: Slice) -> Array:
        """Return the positions of the images that are parallel to this one."""
        positions, normals = self._planes
        return np.asarray(positions[np.abs(normals @ image.plane.axes[2]) > 0.999])

    def is_sheared(self, image: Slice) -> bool:
        across = self.parallel_to(image) @ image.plane.axes[:2].T
        return bool(np.ptp(across, axis=0).max() > max(image.plane.pixel_spacing))

    def nearest_named(self, part: Patch | Contour) -> tuple[Slice, float] | None:
        """Return the nearest image that the part names, and its distance in millimetres.

        There is none unless all those images are present, and the part is parallel to them.
        """
        if part.sources not in self._named:
            found = [self._by_reference.get(source, []) for source in part.sources]
            named = [image for each in found for image in each] if all(found) else []
            self._named[part.sources] = named, np.array([s.plane.position for s in named])
        images, positions = self._named[part.sources]
        if not images:
            return None
        normal = images[0].plane.axes[2]
        heights = part.points @ normal
        if np.ptp(heights) > 4 * NEAR_MM or (
            isinstance(part, Patch) and abs(part.plane.axes[2] @ normal) < 0.999
        ):
            return None
        distances = np.abs(positions @ normal - heights.mean())
        return images[int(distances.argmin())], float(distances.min())
