"""A worker compares two segmentations of the same images, as one may correct the other."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nacrad import Refusal
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.segmentations.lesion_rules import LesionLabels
from nacrad.imaging.segmentations.overlap import OutlineShape, outlined_anew, shapes_of
from nacrad.imaging.segmentations.reading import read_segmentation
from nacrad_service.analysis.claims import claims_of
from nacrad_service.store.received.segmentations import OutlineComparison


def compare(
    one: Path, others: Sequence[Path], labels: LesionLabels
) -> list[tuple[OutlineComparison, OutlineComparison]]:
    """A segmentation whose outlines cannot be read overlaps nothing."""
    (a, of_a), found = _read(one, labels), []
    for b, of_b in (_read(other, labels) for other in others):
        found.append(
            (
                replace(of_a, outlined_anew=outlined_anew(a, b)),
                replace(of_b, outlined_anew=outlined_anew(b, a)),
            )
        )
    return found


def _read(path: Path, labels: LesionLabels) -> tuple[list[OutlineShape], OutlineComparison]:
    shapes, claims, is_unreadable = [], None, False
    try:
        shapes = shapes_of(read_segmentation(path), labels)
    except Refusal as refusal:
        is_unreadable = refusal.code == "unreadable-file"
    with suppress(Refusal), dicom.reading("The segmentation"):
        claims = claims_of(dicom.read(path, pixels=False), shapes)
    return shapes, OutlineComparison(claims, is_unreadable=is_unreadable)
