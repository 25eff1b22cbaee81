"""A measurement holds all that the images say, so that a case can be scored without them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, TypeAdapter, with_config

from nacrad import Refusal
from nacrad.imaging.placement.acquisition import Acquisition
from nacrad.imaging.placement.placement import Placement
from nacrad.imaging.segmentations.lesion_rules import (
    LesionCandidate,
    LesionLabels,
    may_lie_in,
    representative,
)
from nacrad.imaging.segmentations.segments import Segment
from nacrad_service.analysis.identity import Identity, InstanceReference

# More would not fit the 16-bit length of a report's GraphicData.
_MAX_POINTS = 4000

_Reason = Annotated[
    Refusal,
    PlainValidator(lambda parts: Refusal(*parts)),
    PlainSerializer(lambda refusal: refusal.args),
]


@dataclass(frozen=True)
class ImageContour:
    image: InstanceReference
    frame: int | None
    points: list[tuple[float, float]]  # column and row; the last is the first


@dataclass(frozen=True)
class LesionMeasurement:
    acquisition: Acquisition
    scanned: str  # the date of the study before treatment, as DICOM writes it
    volume: float
    diameter: float
    mean: float
    features: dict[str, float]  # the full set for a tumour, and none for another segment
    images: tuple[InstanceReference, ...]  # those that it spans
    contours: tuple[ImageContour, ...] | None  # of an RTSTRUCT
    resampled: bool
    picture: Annotated[Callable[[], Any] | None, Field(exclude=True)] = None  # its key slice


@dataclass(frozen=True)
class SegmentMeasurement:
    segment: Segment
    size: float  # its outlined area, which is known even if it could not be measured
    measured: LesionMeasurement | None = None
    refusal: _Reason | None = None


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass(frozen=True)
class CaseMeasurement:
    identity: Identity
    parameters: dict[str, Any]
    digest: str  # of the parameters and the features' names
    outline: str  # a digest of the segmentation
    readings: tuple[SegmentMeasurement, ...] = ()
    refusal: _Reason | None = None  # of the whole segmentation
    format_version: Literal[1] = 1

    def chosen_lesion(self, labels: LesionLabels, organ: str | None) -> SegmentMeasurement | None:
        """Return the lesion that stands for this case among those that may lie in the organ."""
        number = representative(
            {
                n: LesionCandidate(found.measured.volume if found.measured else None, found.size)
                for n, found in enumerate(self.readings)
                if labels.is_lesion(found.segment) and may_lie_in(organ, found.segment.site)
            }
        )
        return None if number is None else self.readings[number]

    def breast_sides(self, labels: LesionLabels) -> frozenset[str]:
        return labels.breast_sides(found.segment for found in self.readings)

    def to_json(self) -> bytes:
        return _JSON.dump_json(self)

    @classmethod
    def from_json(cls, content: bytes) -> "CaseMeasurement":
        return _JSON.validate_json(content)


_JSON = TypeAdapter(CaseMeasurement)


def references(placement: Placement) -> tuple[InstanceReference, ...]:
    return tuple(dict.fromkeys(map(InstanceReference.of, placement.slices)))


def image_contours(placement: Placement) -> Iterator[ImageContour]:
    """TID 1500 cannot point into an RTSTRUCT, so its contours are given on their images."""
    positions = np.array([image.plane.position for image in placement.slices])
    for contour in placement.contours:
        heights = (positions - contour.points[0]) @ placement.slices[0].plane.axes[2]
        image = placement.slices[int(np.abs(heights).argmin())]
        points = contour.points[:: len(contour.points) // _MAX_POINTS + 1]
        pixels = (points - image.plane.position) @ np.linalg.pinv(image.plane.steps)
        if len(points) > 2 and np.abs(heights).min() < 0.5:
            closed = (np.vstack([pixels, pixels[:1]])[:, ::-1] + 0.5).clip(0, image.size[::-1])
            yield ImageContour(
                InstanceReference.of(image), image.frame, list(map(tuple, closed.tolist()))
            )
