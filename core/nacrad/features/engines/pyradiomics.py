"""This engine runs pyradiomics itself on the whole volume, as the reference."""

import copy
import logging
from collections.abc import Iterable

import numpy as np

from nacrad.features.parameters.parameters import Document, Parameters
from nacrad.features.parameters.regions import shell_name
from nacrad.features.parameters.settings import ExtractionSettings
from nacrad.features.preparation import shells
from nacrad.features.preparation.preparation import for_shells
from nacrad.imaging.geometry.itk import to_itk
from nacrad.imaging.geometry.volume import Image, Margin, Region
from nacrad.refusal import Refusal


class PyradiomicsEngine:
    margin: Margin | None = None

    def __init__(self, document: Document, regions: Iterable[str], flat: bool) -> None:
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
        self.document, self._flat = document, flat
        document = copy.deepcopy(document)
        own = Parameters.load({"regions": document.pop("regions", None)}).regions
        self._regions = [shell_name(region) for region in (*own, *regions)]
        try:
            self._extractor = RadiomicsFeatureExtractor(document)
        except Exception as error:  # Its schema checks raise many types.
            raise Refusal(
                "bad-parameters",
                f"pyradiomics rejects the parameters: {' '.join(str(error).split())}",
                "Correct them.",
            ) from error
        self._extractor.settings["additionalInfo"] = False
        self.label = int(self._extractor.settings["label"])
        self.label_channel = int(self._extractor.settings.get("label_channel", 0))

    def measure(self, image: Image, lesion: Region) -> dict[str, float]:
        found = self._execute(image, lesion)
        for name in self._regions:
            keys = "correctMask", "geometryTolerance", "resampledPixelSpacing"
            given = self._extractor.settings
            moving = ExtractionSettings.model_validate(
                {key: given[key] for key in keys if key in given}
            )
            shell = shells.shell(image, for_shells(image, lesion, moving), name)
            values = self._execute(image, shell).items()
            found |= {f"{name}_{key}": value for key, value in values if "_shape" not in key}
        return found

    def _execute(self, image: Image, region: Region) -> dict[str, float]:
        grid = region.grid or image.grid
        mask = np.zeros(grid.shape, np.uint8)
        mask[region.box] = region.mask
        pair = [to_itk(image.voxels(), image.grid), to_itk(mask, grid)]
        try:
            found = self._extractor.execute(*(i[:, :, 0] if self._flat else i for i in pair), 1)
        except (ValueError, RuntimeError, AssertionError) as error:
            reason = " ".join(str(error).split())
            raise Refusal(
                "pyradiomics-failed", f"pyradiomics: {reason}.", "Check the input."
            ) from error
        return {name: float(value) for name, value in found.items()}
