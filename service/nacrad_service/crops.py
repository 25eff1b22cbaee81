"""What is kept of a case's images when they are purged: each tumour and its surroundings."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from nacrad import Refusal
from nacrad.imaging.itk import to_itk
from nacrad.imaging.placement import Placement
from nacrad.imaging.slices import Slice
from nacrad.imaging.stack import CONTEXT
from nacrad_service.analyst import Analyst
from nacrad_service.location import locate

_MARGIN = CONTEXT._replace(millimetres=20.0)


def crop_lesions(analyst: Analyst, seg: Path, slices: Sequence[Slice]) -> dict[str, bytes]:
    """An NRRD image and mask for each tumour, by file name."""
    wide, files = locate(seg, slices, _MARGIN, analyst.orientations).placements, {}
    # Where slices further out are missing or irregular, those that the result used.
    for segment, used in analyst.locate(seg, slices).placements.items():
        for placement in (wide[segment], used):
            if isinstance(placement, Placement) and analyst.is_lesion(segment):
                try:
                    image, mask = _crop(placement)
                except Refusal:
                    continue
                files[f"{segment.number}-image.nrrd"] = image
                files[f"{segment.number}-mask.nrrd"] = mask
                break
    return files


def _crop(placement: Placement) -> list[bytes]:
    spacing = placement.image.grid.spacing[::-1]
    reach = [math.ceil(_MARGIN.millimetres / step) + _MARGIN.after for step in spacing]
    image, region = placement.image.around(placement.region, reach)
    mask = np.zeros(image.grid.shape, np.uint8)
    mask[region.box] = region.mask
    with tempfile.TemporaryDirectory() as scratch:
        path, files = Path(scratch, "crop.nrrd"), []
        for voxels in (image.voxels(), mask):
            sitk.WriteImage(to_itk(voxels, image.grid), path, useCompression=True)
            files.append(path.read_bytes())
    return files
