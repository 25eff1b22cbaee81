"""pyradiomics itself behind the engine interface: the reference, on the whole volume."""

import copy
import logging

import numpy as np

from nacrad.features.parameters import Document
from nacrad.imaging.itk import to_itk
from nacrad.imaging.volume import Image, Margin, Region
from nacrad.refusal import Refusal


class ReferenceEngine:
    margin: Margin | None = None

    def __init__(self, document: Document) -> None:
        try:
            from radiomics.featureextractor import RadiomicsFeatureExtractor
        except ImportError as error:
            raise Refusal(
                "missing-extra",
                "pyradiomics is not installed.",
                "In a clone, on Python 3.11 with a C compiler: uv sync --extra pyradiomics",
            ) from error
        logging.getLogger("radiomics").setLevel(logging.ERROR)
        logging.getLogger("pykwalify").setLevel(logging.CRITICAL)
        self.document = document
        try:
            self._extractor = RadiomicsFeatureExtractor(copy.deepcopy(document))
        except Exception as error:  # Its schema checks raise many types.
            raise Refusal(
                "bad-parameters",
                f"pyradiomics rejects the parameters: {' '.join(str(error).split())}",
                "Correct them.",
            ) from error
        self._extractor.settings["additionalInfo"] = False
        self.label = int(self._extractor.settings["label"])

    def measure(self, image: Image, region: Region) -> dict[str, float]:
        voxels = image.take([np.arange(size) for size in image.grid.shape])
        mask = np.zeros(voxels.shape, np.uint8)
        mask[np.ix_(*region.indices())] = region.mask
        try:
            found = self._extractor.execute(
                to_itk(voxels, image.grid), to_itk(mask, image.grid), label=1
            )
        except ValueError as error:
            raise Refusal(
                "pyradiomics-failed", f"pyradiomics: {error}.", "Check the segment."
            ) from error
        return {name: float(value) for name, value in found.items()}
