"""nacrad's own engine: only the lesion's box, and only the features asked for."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from nacrad.features import firstorder, glcm, gldm, glrlm, glszm, ngtdm, shape
from nacrad.features.compiling import default_threads
from nacrad.features.lattice import Lattice
from nacrad.features.levels import discretise
from nacrad.features.parameters import Parameters
from nacrad.features.wavelet import HALO, SubBands
from nacrad.imaging.volume import Array, Image, Margin, Region
from nacrad.refusal import Refusal

MAX_BOX_VOXELS = 200_000_000
# Below this, starting threads costs more than they save.
_VOXELS_WORTH_THREADS = 8000

_TEXTURES = {
    "gldm": gldm.features,
    "glrlm": glrlm.features,
    "glszm": glszm.features,
    "ngtdm": ngtdm.features,
}
_ByFamily = dict[str, dict[str, float]]


class NativeEngine:
    """Measures `names`, by default every feature that the parameters produce."""

    def __init__(
        self,
        parameters: Parameters,
        names: Iterable[str] | None = None,
        threads: int | None = None,
    ) -> None:
        self.parameters = parameters
        self.document = parameters.document()
        self.label = parameters.setting.label
        self._threads = threads or default_threads()
        produced = parameters.feature_names()
        self._parts = {name: name.split("_") for name in (produced if names is None else names)}
        if unknown := sorted(self._parts.keys() - set(produced)):
            raise Refusal(
                "unknown-feature",
                f"The extraction parameters do not produce {', '.join(unknown[:3])}.",
                "Check the name, and the parameters' imageType and featureClass.",
            )
        self._wanted: dict[str, dict[str, set[str]]] = {}
        for image, family, feature in self._parts.values():
            key = "shape" if family == "shape" else image
            self._wanted.setdefault(key, {}).setdefault(family, set()).add(feature)
        self._bands = {
            image: image.removeprefix("wavelet-") for image in self._wanted if "wavelet" in image
        }

    @property
    def margin(self) -> Margin | None:
        """The slices around a lesion that the result depends on; None for the whole series."""
        # The halo even without wavelets: the slice spacing is measured across the margin, and a
        # feature must not change with the others that are asked for.
        return None if self.parameters.setting.resampled_pixel_spacing else HALO

    def measure(self, image: Image, region: Region) -> dict[str, float]:
        check_size(region)
        if self.parameters.setting.resampled_pixel_spacing:
            # Imported on use: SimpleITK is slow to load.
            from nacrad.features.resampling import resample

            image, region = resample(image, region, self.parameters.setting)
            check_size(region)
        jobs = self._jobs(image, region)
        if self._threads > 1 and len(jobs) > 1 and region.mask.size > _VOXELS_WORTH_THREADS:
            with ThreadPoolExecutor(self._threads) as pool:
                found = dict(zip(jobs, pool.map(lambda job: job(), jobs.values()), strict=True))
        else:
            found = {key: job() for key, job in jobs.items()}
        return {
            name: found["shape" if family == "shape" else source][family][feature]
            for name, (source, family, feature) in self._parts.items()
        }

    def _jobs(self, image: Image, region: Region) -> dict[str, Callable[[], _ByFamily]]:
        """One job for the shape and one for each derived image. Slices are decoded beforehand."""
        spacing = image.grid.spacing
        sources: dict[str, Callable[[], Array]] = {}
        if "original" in self._wanted:
            sources["original"] = partial(image.take(region.indices()).__getitem__, region.mask)
        if self._bands:
            bands = SubBands(image, region, self._bands.values())
            sources |= {name: partial(bands.values, band) for name, band in self._bands.items()}
        jobs: dict[str, Callable[[], _ByFamily]] = {}
        if "shape" in self._wanted:
            jobs["shape"] = lambda: {"shape": shape.features(region.mask, spacing)}
        if sources:
            describe = partial(self._describe, Lattice.of(region.mask), math.prod(spacing))
            jobs |= {name: partial(describe, name, read) for name, read in sources.items()}
        return jobs

    def _describe(
        self, lattice: Lattice, voxel_volume: float, image: str, read: Callable[[], Array]
    ) -> _ByFamily:
        settings, values = self.parameters.setting, read()
        if not np.isfinite(values).all():
            raise Refusal(
                "invalid-voxels",
                "The image has NaN or infinite values in or beside the lesion.",
                "Export the image again.",
            )
        levels = discretise(values, lattice, settings.bin_width)
        found = {}
        for family, features in self._wanted[image].items():
            if family == "firstorder":
                shift = settings.voxel_array_shift
                found[family] = firstorder.features(values, levels, voxel_volume, shift)
            elif family == "glcm":
                found[family] = glcm.features(levels, with_mcc="MCC" in features)
            else:
                found[family] = _TEXTURES[family](levels)
        return found


def check_size(region: Region) -> None:
    if sum(size > 1 for size in region.mask.shape) < 2:
        raise Refusal(
            "lesion-too-small",
            "The lesion is a single voxel or a line of voxels.",
            "Outline the whole lesion.",
        )
    if region.mask.size > MAX_BOX_VOXELS:
        raise Refusal(
            "too-large",
            f"The segment's box has more than {MAX_BOX_VOXELS:,} voxels.",
            "Outline the lesion alone.",
        )
