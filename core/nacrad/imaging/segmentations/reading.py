"""This module recognises and reads the kinds of DICOM object that outline lesions."""

from pathlib import Path

from pydicom import Dataset, uid

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.segmentations import rtstruct, seg
from nacrad.imaging.segmentations.outlines import Segmentation

# This maps each SOP class to the transfer syntaxes that can be decoded.
SYNTAXES: dict[str, tuple[uid.UID, ...]] = {
    uid.SegmentationStorage: seg.SYNTAXES,
    seg.LABEL_MAP_STORAGE: seg.SYNTAXES,
    uid.RTStructureSetStorage: dicom.UNCOMPRESSED_SYNTAXES,
}


def is_segmentation(header: Dataset) -> bool:
    return dicom.text(header, "SOPClassUID") in SYNTAXES


def source_key(header: Dataset) -> str:
    """Return the UID of the source images' series, or else of their frame of reference."""
    kind = rtstruct if header.SOPClassUID == uid.RTStructureSetStorage else seg
    series: frozenset[str] = kind.series_uids(header)
    return min(series) if len(series) == 1 else str(kind.frame_uid(header))


def read_segmentation(path: Path) -> Segmentation:
    with dicom.reading("The segmentation"):
        dataset = dicom.read(path, pixels=True)
        is_rtstruct = dataset.SOPClassUID == uid.RTStructureSetStorage
        return rtstruct.read(dataset) if is_rtstruct else seg.read(dataset)
