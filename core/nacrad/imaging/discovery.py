"""Finding the slices and segmentations under some paths, whatever the folder layout."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydicom.misc import is_dicom

from nacrad.imaging import dicom, segmentation
from nacrad.imaging.slices import Slice
from nacrad.refusal import Refusal


@dataclass(frozen=True)
class Discovery:
    # Each SEG file, with the slices that could be its source.
    cases: dict[Path, list[Slice]] = field(default_factory=dict)
    failures: list[Refusal] = field(default_factory=list)


def discover(paths: Iterable[Path]) -> Discovery:
    """Other kinds of DICOM object are passed over, as are a folder's files that are not DICOM."""
    found, source_keys = Discovery(), {}
    by_key: dict[str, list[Slice]] = defaultdict(list)
    by_uid: dict[str, list[Path]] = defaultdict(list)
    for path, expected in _files(paths):
        try:
            with dicom.reading("The file"):
                if not is_dicom(path):
                    if expected:
                        raise Refusal(
                            "unreadable-file",
                            "This is not a DICOM file.",
                            "Export it again, or give a NIfTI or NRRD image with --mask.",
                        )
                    continue
                header = dicom.read(path, pixels=False)
                if (
                    header.file_meta.MediaStorageSOPClassUID.name
                    == "Media Storage Directory Storage"
                ):
                    continue
                twins = by_uid[str(header.SOPInstanceUID)]
                if any(filecmp.cmp(path, twin, shallow=False) for twin in twins):
                    continue
                twins.append(path)
                if header.SOPClassUID in segmentation.SOP_CLASSES:
                    source_keys[path] = segmentation.source_key(header)
                elif image := Slice.of(header, path):
                    for key in {image.series_uid, image.frame_uid}:
                        by_key[key].append(image)
        except Refusal as refusal:
            found.failures.append(refusal.about(path))
    found.cases.update({path: by_key[key] for path, key in source_keys.items()})
    if not found.cases and not found.failures:
        raise Refusal(
            "no-segmentation",
            "No DICOM SEG was found.",
            "Give the segmentation together with its images.",
        )
    return found


def _files(paths: Iterable[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether the user surely means it to be DICOM."""
    visited = set()

    def refuse(error: OSError) -> None:
        raise Refusal("unreadable-file", f"{error.filename}: {error.strerror}.", "Check the path.")

    for path in paths:
        if path.is_file():
            yield path, True
            continue
        for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
            if (real := Path(folder).resolve()) in visited:
                folders.clear()
                continue
            visited.add(real)
            folders.sort()
            for name in sorted(names):
                if not name.startswith("._") and (file := Path(folder, name)).is_file():
                    yield file, name.lower().endswith(".dcm")
