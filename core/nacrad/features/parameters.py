"""Extraction parameters, in the format of pyradiomics' parameter file."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from nacrad.features import names
from nacrad.features.names import FAMILIES, SHAPES, FeatureName
from nacrad.features.settings import ImageSettings, Section, Settings, VoxelSettings
from nacrad.refusal import Refusal, problems
from nacrad.yaml_file import read_mapping

Document = dict[str, Any]
Source = str | PathLike[str] | Mapping[str, Any] | None

THE_851_SET: Document = {"imageType": {"Original": {}, "Wavelet": {}}}
IMAGE_TYPES = (
    *("Original", "Wavelet", "LoG", "Gradient"),
    *("Square", "SquareRoot", "Logarithm", "Exponential"),
)
_DEFAULT_CLASSES = dict.fromkeys(FAMILIES)


@dataclass(frozen=True)
class DerivedImage:
    name: str
    type: str
    settings: Settings
    sigma: float = 0.0  # of a LoG image
    level: int = 0  # of a sub-band, counting the levels before start_level
    band: str = ""


class Parameters(Section):
    setting: Settings = Settings()
    voxel_setting: VoxelSettings = VoxelSettings()
    image_type: dict[str, ImageSettings | None] = Field({"Original": None}, min_length=1)
    # An empty list stands for the whole family.
    feature_class: dict[str, list[str] | None] = Field(_DEFAULT_CLASSES, min_length=1)

    @model_validator(mode="after")
    def _all_of_it_counts(self) -> Self:
        unknown = [f"imageType.{name}" for name in self.image_type if name not in IMAGE_TYPES]
        for family, features in self.feature_class.items():
            if family not in FAMILIES:
                unknown.append(f"featureClass.{family}")
            unknown += [f"{family}.{f}" for f in features or () if not names.is_known(family, f)]
        if unknown:
            raise ValueError(f"{', '.join(unknown)}: not supported")
        if "LoG" in self.image_type and not self.setting.for_image(self.image_type["LoG"]).sigma:
            raise ValueError("imageType.LoG needs sigma")
        return self

    @classmethod
    def load(cls, source: Source = None) -> "Parameters":
        document = {key: part for key, part in read_document(source).items() if part is not None}
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            found = problems(error).replace("Extra inputs are not permitted", "not supported")
            raise Refusal(
                "bad-parameters",
                f"The extraction parameters cannot be used ({found}).",
                "Correct them; `--engine pyradiomics` takes every pyradiomics setting.",
            ) from error

    def images(self) -> Iterator[DerivedImage]:
        for kind, own in self.image_type.items():
            settings = self.setting.for_image(own)
            if kind == "LoG":
                for sigma in settings.sigma:
                    name = f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D"
                    yield DerivedImage(name, kind, settings, sigma=sigma)
            elif kind == "Wavelet":
                bands = names.sub_bands(len(settings.axes))
                for level in range(1, settings.level + 1):
                    # Only the last level has its approximation.
                    for band in bands if level == settings.level else bands[:-1]:
                        name = f"wavelet{level if level > 1 else ''}-{band}"
                        depth = settings.start_level + level
                        yield DerivedImage(name, kind, settings, level=depth, band=band)
            else:
                yield DerivedImage(kind.lower(), kind, settings)

    def features(self, region: str | None = None) -> list[FeatureName]:
        """All that these parameters produce, in pyradiomics' order. A ring or band has no shape."""
        chosen = {family: given or FAMILIES[family] for family, given in self.feature_class.items()}
        solid, flat = not self.setting.planar, self.setting.planar or self.setting.force_2d
        shapes = () if region else itertools.compress(SHAPES, (solid, flat))
        return [
            FeatureName(None, "original", family, feature)
            for family in shapes
            for feature in chosen.get(family, ())
        ] + [
            FeatureName(region, image.name, family, feature)
            for image in self.images()
            for family, features in chosen.items()
            if family not in SHAPES
            for feature in features
        ]

    def for_a_plane(self) -> "Parameters":
        """As they apply to a two-dimensional image."""
        spacing = self.setting.resampled_pixel_spacing
        changes = {"planar": True, "resampled_pixel_spacing": spacing and (*spacing[:2], 0.0)}
        return self.model_copy(update={"setting": self.setting.model_copy(update=changes)})

    def document(self) -> Document:
        """A parameter file that gives a lesion the same features, which pyradiomics reads too."""
        document: Document = {
            "setting": {"binWidth": self.setting.bin_width, **self.setting.changed()},
            "imageType": {
                kind: own.model_dump(mode="json", by_alias=True, exclude_unset=True) if own else {}
                for kind, own in self.image_type.items()
            },
        }
        families = {family: features or None for family, features in self.feature_class.items()}
        if families != _DEFAULT_CLASSES:
            document["featureClass"] = families
        return document

    def agrees_with(self, other: "Parameters") -> bool:
        """Whether a feature that both produce has the same value under both."""
        shared = self.image_type.keys() & other.image_type.keys()
        return self.setting == other.setting and all(
            self.setting.for_image(self.image_type[kind]).model_dump(exclude={"sigma"})
            == other.setting.for_image(other.image_type[kind]).model_dump(exclude={"sigma"})
            for kind in shared
        )


def read_document(source: Source) -> Document:
    if source is None:
        return THE_851_SET
    return dict(source) if isinstance(source, Mapping) else read_mapping(Path(source))
