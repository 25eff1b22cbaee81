"""The choice of engine, and the Python interface to it."""

from collections.abc import Iterable
from typing import Any, Protocol

from nacrad.features.parameters import Document, Parameters, Source, read_document
from nacrad.imaging.volume import Image, Margin, Region


class Engine(Protocol):
    document: Document
    label: int

    @property
    def margin(self) -> Margin | None: ...

    def measure(self, image: Image, region: Region) -> dict[str, float]: ...


def open_engine(
    name: str,
    params: Source = None,
    features: Iterable[str] | None = None,
    threads: int | None = None,
) -> Engine:
    if name == "nacrad":
        from nacrad.features.native import NativeEngine

        return NativeEngine(Parameters.load(params), features, threads)
    if name != "pyradiomics":
        raise ValueError(f"engine must be 'nacrad' or 'pyradiomics', not {name!r}")
    if features is not None:
        raise ValueError("pyradiomics takes its choice of features from params")
    from nacrad.features.reference import ReferenceEngine

    return ReferenceEngine(read_document(params))


def extract(
    image: Any,
    mask: Any,
    params: Source = None,
    *,
    features: Iterable[str] | None = None,
    engine: str = "nacrad",
    threads: int | None = None,
) -> dict[str, float]:
    """The radiomics features of one lesion, under pyradiomics' names.

    `image` and `mask` are SimpleITK images, or paths of NIfTI or NRRD files, on one grid.
    `params` is a pyradiomics parameter file or its content; without it, the 851 set. `features`
    limits the work to those names. Bad input raises `nacrad.Refusal`.
    """
    from nacrad.imaging.itk import read_pair

    opened = open_engine(engine, params, features, threads)
    return opened.measure(*read_pair(image, mask, opened.label))
