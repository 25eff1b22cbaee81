"""A worker compares two segmentations of the same images, as one may correct the other."""

from pathlib import Path

from nacrad import Refusal
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.segmentations.lesion_rules import LesionLabels
from nacrad.imaging.segmentations.outlines import Segmentation
from nacrad.imaging.segmentations.overlap import outlined_anew
from nacrad.imaging.segmentations.reading import read_segmentation
from nacrad_service.analysis.claims import claims_of
from nacrad_service.decisions.lineage import OutlineClaims
from nacrad_service.store.received.segmentations import OutlineComparison


def compare(
    one: Path, other: Path, labels: LesionLabels
) -> tuple[OutlineComparison, OutlineComparison]:
    """A segmentation whose outlines cannot be read overlaps nothing."""
    (a, of_a), (b, of_b) = _read(one, labels), _read(other, labels)
    if a is None or b is None:
        return OutlineComparison(of_a), OutlineComparison(of_b)
    return OutlineComparison(of_a, outlined_anew(a, b, labels)), OutlineComparison(
        of_b, outlined_anew(b, a, labels)
    )


def _read(path: Path, labels: LesionLabels) -> tuple[Segmentation | None, OutlineClaims | None]:
    try:
        segmentation = read_segmentation(path)
        return segmentation, claims_of(dicom.read(path, pixels=False), segmentation, labels)
    except Refusal:
        return None, None
