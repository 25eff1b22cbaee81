"""This module chooses an engine, and offers it as `nacrad.extract` and `nacrad.maps`."""

import functools
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nacrad.features.engines.protocol import Engine
from nacrad.features.parameters.parameters import Parameters, Source, read_document, several_images
from nacrad.refusal import Refusal

if TYPE_CHECKING:
    from nacrad.features.engines.by_role import CaseEngine
    from nacrad.features.engines.native import NativeEngine


@dataclass(frozen=True)
class Request:
    """A request says what to measure. It can go to another process, and keys a cached engine."""

    params: str  # as JSON
    features: tuple[str, ...] | None = None
    regions: tuple[str, ...] = ()
    engine: str = "nacrad"
    threads: int | None = None

    @classmethod
    def of(
        cls,
        params: Source = None,
        features: Iterable[str] | None = None,
        regions: Iterable[str] = (),
        engine: str = "nacrad",
        threads: int | None = None,
    ) -> "Request":
        if engine not in ("nacrad", "pyradiomics"):
            raise ValueError(f"engine must be 'nacrad' or 'pyradiomics', not {engine!r}")
        if isinstance(features, str) or isinstance(regions, str):
            raise TypeError("features and regions are lists of names")
        document = json.dumps(read_document(params), default=_plain)
        return cls(
            document,
            features if features is None else tuple(features),
            tuple(regions),
            engine,
            threads,
        )

    @functools.cached_property
    def has_roles(self) -> bool:
        return bool(json.loads(self.params).get("images"))

    def open_for_roles(self) -> "CaseEngine":
        return _by_role(self)

    def open(self, flat: bool = False) -> Engine:
        """Return the engine for one image. Set `flat` if the image is two-dimensional."""
        if self.has_roles:
            raise several_images()
        return _reference(self, flat) if self.engine == "pyradiomics" else _native(self, flat)

    def open_for_maps(self, flat: bool | None = None) -> "NativeEngine":
        """Return the engine for maps, and refuse features that have no map.

        `flat` is None before the images are known. Feature names of either two or three dimensions
        are then accepted.
        """
        try:
            engine = _native(self, bool(flat))
        except Refusal:
            if flat is not None:
                raise
            engine = _native(self, True)
        images = [pair for by_image in engine.wanted.values() for pair in by_image.items()]
        if any(image is None or "cluster" in families for image, families in images):
            raise Refusal(
                "unknown-feature",
                "Shapes and cluster entropy describe a whole lesion, and have no map.",
                "Choose first-order or texture features.",
            )
        return engine


def _plain(value: Any) -> Any:
    """Convert NumPy values, and the dates that YAML finds, to values that JSON can hold."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


@functools.lru_cache(maxsize=16)
def _native(request: Request, flat: bool) -> "NativeEngine":
    from nacrad.features.engines.native import NativeEngine

    parameters = Parameters.load(json.loads(request.params))
    parameters = parameters.for_a_plane() if flat else parameters
    return NativeEngine(parameters, request.features, request.regions, request.threads)


@functools.lru_cache(maxsize=2)
def _by_role(request: Request) -> "CaseEngine":
    from nacrad.features.engines.by_role import CaseEngine

    def reference(parameters: Parameters, regions: list[str]) -> Engine:
        return Request.of(parameters.document(), regions=regions, engine="pyradiomics").open()

    return CaseEngine(
        Parameters.load(json.loads(request.params)),
        request.features,
        request.regions,
        request.threads,
        reference if request.engine == "pyradiomics" else None,
    )


@functools.lru_cache(maxsize=2)
def _reference(request: Request, flat: bool) -> Engine:
    from nacrad.features.engines.pyradiomics import PyradiomicsEngine

    if request.features is not None:
        raise ValueError("pyradiomics takes its choice of features from params")
    return PyradiomicsEngine(json.loads(request.params), request.regions, flat)


def extract(
    image: Any,
    mask: Any,
    params: Source = None,
    *,
    features: Iterable[str] | None = None,
    regions: Iterable[str] = (),
    engine: str = "nacrad",
    threads: int | None = None,
) -> dict[str, float]:
    """Return the radiomics features of one lesion, under pyradiomics' names.

    `image` and `mask` are SimpleITK images, or paths of NIfTI or NRRD files. `params` is a
    parameter file, its content or a preset's name; the default is the 851 set. `regions` such as
    "ring:5" and "band:10" are measured too. `features` limits the work to those names. Bad input
    raises `nacrad.Refusal`.
    """
    from nacrad.imaging.geometry.itk import as_pair, opened, opened_mask

    image = opened(image)
    chosen = Request.of(params, features, regions, engine, threads).open(image.GetDimension() == 2)
    return chosen.measure(*as_pair(image, opened_mask(mask, chosen.label_channel), chosen.label))


def maps(
    image: Any,
    mask: Any,
    features: Iterable[str],
    params: Source = None,
    *,
    threads: int | None = None,
) -> dict[str, Any]:
    """Return voxel-wise maps of the named features, as SimpleITK images of the lesion's box.

    The other arguments are those of `extract`; the window is set by `voxelSetting` in `params`.
    """
    from nacrad.features.engines.maps import feature_maps
    from nacrad.imaging.geometry.itk import as_pair, opened, opened_mask, to_itk

    image = opened(image)
    flat = image.GetDimension() == 2
    chosen = Request.of(params, features, threads=threads).open_for_maps(flat)
    mask = opened_mask(mask, chosen.label_channel)
    found = feature_maps(chosen, *as_pair(image, mask, chosen.label))
    volumes = {each.name: to_itk(each.values, each.grid) for each in found}
    return {name: volume[:, :, 0] if flat else volume for name, volume in volumes.items()}
