"""The cases of a batch, each of which opens into lesions with their descriptive columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from nacrad import columns
from nacrad.imaging.acquisition import Acquisition
from nacrad.imaging.pairing import source_series
from nacrad.imaging.placement import place
from nacrad.imaging.segmentation import read_segmentation
from nacrad.imaging.slices import Slice
from nacrad.imaging.volume import Image, Margin, Region
from nacrad.refusal import Refusal

Row = dict[str, str | float]
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Lesion:
    subject: str  # how a message names it
    description: Row
    image: Image
    region: Region
    flat: bool = False  # from a two-dimensional image


@dataclass(frozen=True)
class DicomCase:
    seg: Path
    slices: list[Slice] = field(repr=False)
    patient_id: str | None = None  # a manifest's, instead of the files'
    carried: Row = field(default_factory=dict)  # a manifest's other columns

    @property
    def subject(self) -> str:
        return str(self.seg)

    def files(self) -> list[Path]:
        return [self.seg, *(image.path for image in self.slices)]

    def lesions(self, label: int, margin: Margin | None) -> Iterator[Lesion | Refusal]:
        segmentation = read_segmentation(self.seg)
        series = source_series(segmentation, self.slices)
        for segment in segmentation.outlines:
            subject = f"{self.seg}, segment {segment.number}"
            try:
                placement = place(segmentation, segment, series, margin)
                acquisition = Acquisition.of(placement)
            except Refusal as refusal:
                yield refusal.about(subject)
                continue
            description: Row = {
                columns.PATIENT: self.patient_id or segmentation.patient_id,
                columns.STUDY: series[0].study_uid,
                "series_uid": series[0].series_uid,
                columns.SEGMENTATION: str(self.seg),
                columns.SEGMENT: segment.number,
                "segment_label": segment.label,
                columns.IS_TUMOUR: "yes" if segment.is_tumour else "no",
                columns.SITE: segment.site or "",
                "side": segment.side or "",
                "mask_resampled": "yes" if placement.resampled else "no",
                columns.MODALITY: acquisition.modality,
                columns.MANUFACTURER: acquisition.manufacturer,
                columns.CONTRAST: acquisition.contrast,
                columns.KERNEL: acquisition.kernel,
            }
            yield Lesion(subject, description, placement.image, placement.region)


@dataclass(frozen=True)
class FileCase:
    """A NIfTI or NRRD image, and its mask."""

    image: Path
    mask: Path
    patient_id: str
    carried: Row = field(default_factory=dict)
    label: int | None = None

    @property
    def subject(self) -> str:
        return f"{self.image} with {self.mask}"

    def files(self) -> list[Path]:
        return [self.image, self.mask]

    def lesions(self, label: int, margin: Margin | None) -> Iterator[Lesion | Refusal]:
        from nacrad.imaging.itk import as_pair, opened

        image, label = opened(self.image), self.label or label
        files: Row = {"image": str(self.image), columns.SEGMENTATION: str(self.mask)}
        pair = as_pair(image, opened(self.mask), label)
        description = {columns.PATIENT: self.patient_id} | files | {columns.SEGMENT: label}
        yield Lesion(self.subject, description, *pair, flat=image.GetDimension() == 2)


Case = DicomCase | FileCase


def each_outcome(
    case: Case, label: int, margin: Margin | None, work: Callable[[Lesion], _Result]
) -> Iterator[_Result | Refusal]:
    """The result of `work` on each lesion of a case, or the reason why there is none."""
    try:
        for lesion in case.lesions(label, margin):
            if isinstance(lesion, Refusal):
                yield lesion
                continue
            try:
                yield work(lesion)
            except Refusal as refusal:
                yield refusal.about(lesion.subject)
    except Refusal as refusal:
        yield refusal.about(case.subject)
