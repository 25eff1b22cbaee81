"""A worker compares two segmentations of the same images, as one may correct the other."""

from pathlib import Path

from nacrad import Refusal
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.segmentations.lesion_rules import LesionLabels
from nacrad.imaging.segmentations.outlines import Segmentation
from nacrad.imaging.segmentations.overlap import outlined_anew
from nacrad.imaging.segmentations.reading import read_segmentation
from nacrad_service.analysis.claims import claims_of
from nacrad_service.decisions.lineage import Claims
from nacrad_service.store.received.segmentations import Comparison


def compare(one: Path, other: Path, labels: LesionLabels) -> tuple[Comparison, Comparison]:
    """A segmentation whose outlines cannot be read overlaps nothing."""
    (a, of_a), (b, of_b) = _read(one, labels), _read(other, labels)
    if a is None or b is None:
        return Comparison(of_a), Comparison(of_b)
    return Comparison(of_a, outlined_anew(a, b, labels)), Comparison(
        of_b, outlined_anew(b, a, labels)
    )


def _read(path: Path, labels: LesionLabels) -> tuple[Segmentation | None, Claims | None]:
    try:
        segmentation = read_segmentation(path)
        return segmentation, claims_of(dicom.read(path, pixels=False), segmentation, labels)
    except Refusal:
        return None, None
