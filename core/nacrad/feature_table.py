"""The rows that `nacrad extract` writes: one for each lesion."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from nacrad import columns
from nacrad.features.engines import Engine
from nacrad.imaging.acquisition import Acquisition
from nacrad.imaging.pairing import source_series
from nacrad.imaging.placement import place
from nacrad.imaging.segmentation import read_segmentation
from nacrad.imaging.slices import Slice
from nacrad.imaging.volume import Grid
from nacrad.refusal import Refusal

Row = dict[str, str | float]


def dicom_rows(seg: Path, slices: Sequence[Slice], engine: Engine) -> Iterator[Row | Refusal]:
    """A row or a refusal for each segment."""
    try:
        segmentation = read_segmentation(seg)
        series = source_series(segmentation, slices)
    except Refusal as refusal:
        yield refusal.about(seg)
        return
    for segment in segmentation.patches:
        try:
            placement = place(segmentation, segment, series, engine.margin)
            acquisition = Acquisition.of(placement)
            yield {
                columns.PATIENT: segmentation.patient_id,
                columns.STUDY: series[0].study_uid,
                "series_uid": series[0].series_uid,
                "segmentation": str(seg),
                "segment_number": segment.number,
                "segment_label": segment.label,
                columns.IS_TUMOUR: "yes" if segment.is_tumour else "no",
                columns.SITE: segment.site or "",
                columns.MODALITY: acquisition.modality,
                columns.MANUFACTURER: acquisition.manufacturer,
                columns.CONTRAST: acquisition.contrast,
                columns.KERNEL: acquisition.kernel,
                **_common_columns(placement.image.grid, engine),
                **engine.measure(placement.image, placement.region),
            }
        except Refusal as refusal:
            yield refusal.about(f"{seg}, segment {segment.number}")


def file_row(image_path: Path, mask_path: Path, engine: Engine) -> Row:
    """The row of a NIfTI or NRRD image, whose file name stands in for a patient ID."""
    from nacrad.imaging.itk import read_pair

    image, region = read_pair(image_path, mask_path, engine.label)
    return {
        columns.PATIENT: Path(image_path.name.removesuffix(".gz")).stem,
        "image": str(image_path),
        "segmentation": str(mask_path),
        **_common_columns(image.grid, engine),
        **engine.measure(image, region),
    }


def _common_columns(grid: Grid, engine: Engine) -> Row:
    return {
        columns.ORIENTATION: grid.orientation,
        **{name: round(mm, 6) for name, mm in zip(columns.SPACING, grid.spacing, strict=True)},
        columns.PARAMETERS: json.dumps(engine.document),
    }
