"""Checksums of a lesion's slices tell whether images that come again after a purge differ."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from nacrad import Refusal
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.roles.finding import LesionImages
from nacrad_service.analysis.locate import Location
from nacrad_service.analysis.measurement import CaseMeasurement

_NAME = "pixel-checksums.txt"


def checksum_file(location: Location) -> dict[str, bytes]:
    """Return a file with a line for each slice that a lesion was measured on."""
    found = (images for images in location.lesions.values() if isinstance(images, LesionImages))
    slices = {_key(image): image for images in found for image in location.own(images).slices}
    lines = [f"{key} {checksum}\n" for key, checksum in _checksums(slices.values())]
    return {_NAME: "".join(lines).encode()} if lines else {}


def have_changed(slices: Sequence[Slice], known: CaseMeasurement, folder: Path) -> bool:
    """Tell whether any of these slices differs from the one that `known` was measured on.

    Where no checksums were kept, any slice of a lesion is taken to differ.
    """
    measured = [reading.measured for reading in known.readings if reading.measured]
    spanned = {image for lesion in measured for image in lesion.images}
    series, uids = {image.series for image in spanned}, {image.instance for image in spanned}
    own = [image for image in slices if image.series_uid in series]
    if any(image.patient_key != known.identity.subject.patient_id for image in own):
        return True
    path = folder / _NAME
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    kept = dict(line.rpartition(" ")[::2] for line in lines)
    used = [image for image in own if _key(image) in kept or image.uid in uids]
    return any(kept.get(key) != checksum for key, checksum in _checksums(used))


def _key(image: Slice) -> str:
    return f"{image.uid} {image.frame or 1}"


def _checksums(slices: Iterable[Slice]) -> Iterator[tuple[str, str]]:
    """A checksum covers a slice's values and its place, and not how they are encoded."""
    for path, frames in groupby(sorted(slices, key=lambda s: s.path), lambda s: s.path):
        images = list(frames)
        try:
            with dicom.reading("An image"):
                dataset = dicom.read(path, pixels=True)
                found = [
                    _checksum(s, s.pixels(dataset, np.dtype(np.float32)).tobytes()) for s in images
                ]
        except Refusal:
            found = ["unreadable"] * len(images)
        yield from zip(map(_key, images), found, strict=True)


def _checksum(image: Slice, pixels: bytes) -> str:
    plane = image.plane
    place = np.round([*plane.position, *plane.orientation, *plane.pixel_spacing], 3) + 0.0
    return f"{zlib.crc32(pixels, zlib.crc32(place.tobytes())):08x}"
