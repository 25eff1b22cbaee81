"""These values hold what a segmentation says, whether it came as a SEG or as an RTSTRUCT."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset, uid

from nacrad.arrays import Array
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.plane import Plane
from nacrad.imaging.dicom.slices import MODALITIES
from nacrad.imaging.geometry.volume import Region, empty_segment
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal

MAX_SEGMENTS = 256


@dataclass(frozen=True)
class Patch:
    """A patch holds a segment's pixels in one frame of a SEG."""

    plane: Plane
    pixels: Region  # one plane deep

    @property
    def points(self) -> Array:
        """Return the centres of the corner pixels of the patch's box."""
        first, last = self.pixels.start[1:], np.subtract(self.pixels.stop[1:], 1)
        corners = np.array([first, (first[0], last[1]), (last[0], first[1]), last])
        return np.asarray(self.plane.position + corners @ self.plane.steps)

    @property
    def area(self) -> Array:
        """Return the area in mm2, as a vector along the patch's normal."""
        size = np.count_nonzero(self.pixels.mask) * np.prod(self.plane.pixel_spacing)
        return np.asarray(self.plane.axes[2] * size)


@dataclass(frozen=True)
class Contour:
    """A contour is a closed polygon of an RTSTRUCT."""

    points: Array
    exclusive: bool  # it inverts whatever it encloses

    @property
    def area(self) -> Array:
        spokes = self.points - self.points[0]
        return np.asarray(np.cross(spokes[:-1], spokes[1:]).sum(axis=0) / 2)


Outline = Sequence[Patch] | Sequence[Contour]


@dataclass(frozen=True)
class Segmentation:
    patient_id: str
    patient_key: str
    frame_uid: str
    series_uids: frozenset[str]
    listed_uids: frozenset[str]  # every image that it refers to
    drawn_on: frozenset[tuple[str, int | None]]  # those that it outlines, and their frames
    outlines: Mapping[Segment, Outline]
    slice_spacing: float | None = None
    slice_thickness: float | None = None
    # Anonymisers and exports often give an RTSTRUCT's images new UIDs, and leave it as it was.
    may_be_stale: bool = False

    def __post_init__(self) -> None:
        if not any(self.outlines.values()):
            raise empty_segment()

    def size(self, segment: Segment) -> float:
        """Return a segment's outlined area, by which the segments can be compared."""
        return float(sum(np.linalg.norm(part.area) for part in self.outlines[segment]))


def check_segment_count(items: Sequence[Dataset]) -> None:
    if len(items) > MAX_SEGMENTS:
        raise Refusal(
            "too-large", f"It has over {MAX_SEGMENTS} segments.", "Export the lesions alone."
        )


def uids_in(items: Sequence[Dataset], keyword: str = "ReferencedSOPInstanceUID") -> frozenset[str]:
    return frozenset(dicom.text(item, keyword) for item in items) - {""}


def frames_in(references: Sequence[Dataset]) -> frozenset[tuple[str, int | None]]:
    return frozenset(
        (dicom.text(item, "ReferencedSOPInstanceUID"), int(number) if number else None)
        for item in references
        for number in dicom.text(item, "ReferencedFrameNumber").split("\\")
    )


def check_source_kind(references: Sequence[Dataset]) -> None:
    kinds = uids_in(references, "ReferencedSOPClassUID")
    if kinds and not kinds & MODALITIES.keys():
        raise Refusal(
            "unsupported-image",
            f"The segmentation was drawn on {uid.UID(min(kinds)).name[:64]}.",
            "Segment a CT or MR series.",
        )
