"""Extraction parameters, in the format of pyradiomics' parameter file."""

import hashlib
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from nacrad.features.names import FAMILIES, IMAGES
from nacrad.refusal import Refusal, problems
from nacrad.yaml_file import read_mapping

Document = dict[str, Any]
Source = str | PathLike[str] | Mapping[str, Any] | None

THE_851_SET: Document = {"imageType": {"Original": {}, "Wavelet": {}}}

# pyradiomics' defaults for the settings that this engine cannot vary. A file may spell them out.
_FIXED = {
    "binCount": None,
    "correctMask": False,
    "distances": [1],
    "force2D": False,
    "force2Ddimension": 0,
    "gldm_a": 0,
    "minimumROIDimensions": 2,
    "minimumROISize": None,
    "normalize": False,
    "normalizeScale": 1,
    "preCrop": False,
    "removeOutliers": None,
    "resegmentRange": None,
    "symmetricalGLCM": True,
    "weightingNorm": None,
}
_INTERPOLATOR_NUMBERS = {1: "sitkNearestNeighbor", 2: "sitkLinear", 3: "sitkBSpline"}

_Spacing = Annotated[float, Field(ge=0)]


class _Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=to_camel, allow_inf_nan=False
    )


class Settings(_Section):
    bin_width: float = Field(25.0, gt=0)
    # Zero keeps an axis as it is.
    resampled_pixel_spacing: tuple[_Spacing, _Spacing, _Spacing] | None = None
    interpolator: Literal["sitkNearestNeighbor", "sitkLinear", "sitkBSpline"] = "sitkBSpline"
    pad_distance: int = Field(5, ge=0, le=100)
    voxel_array_shift: float = 0.0
    label: int = Field(1, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _in_plain_terms(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # additionalInfo only switches pyradiomics' diagnostic columns.
        kept = {
            key: value
            for key, value in given.items()
            if key != "additionalInfo" and not (key in _FIXED and value == _FIXED[key])
        }
        interpolator = kept.get("interpolator", "")
        if interpolator is None:
            del kept["interpolator"]
            kept["resampledPixelSpacing"] = None
        elif isinstance(interpolator, int):
            kept["interpolator"] = _INTERPOLATOR_NUMBERS.get(interpolator, interpolator)
        return kept


class Parameters(_Section):
    setting: Settings = Settings()
    image_type: dict[str, _Section | None] = Field({"Original": None}, min_length=1)
    # An empty list stands for the whole family.
    feature_class: dict[str, list[str] | None] = Field(dict.fromkeys(FAMILIES), min_length=1)

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        unknown = [f"imageType.{name}" for name in self.image_type if name not in IMAGES]
        for family, features in self.feature_class.items():
            if family not in FAMILIES:
                unknown.append(f"featureClass.{family}")
            else:
                unknown += [f"{family}.{f}" for f in features or () if f not in FAMILIES[family]]
        if unknown:
            raise ValueError(f"{', '.join(unknown)}: not supported")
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

    def feature_names(self) -> list[str]:
        """Every feature that these parameters produce, in pyradiomics' order."""
        chosen = {
            family: features or FAMILIES[family] for family, features in self.feature_class.items()
        }
        names = [f"original_shape_{feature}" for feature in chosen.pop("shape", ())]
        return names + [
            f"{image}_{family}_{feature}"
            for image_type in self.image_type
            for image in IMAGES[image_type]
            for family, features in chosen.items()
            for feature in features
        ]

    def document(self) -> Document:
        """A parameter file with the same meaning, which pyradiomics reads too."""
        document: Document = {
            "setting": self.setting.model_dump(mode="json", by_alias=True, exclude_defaults=True),
            "imageType": {name: {} for name in self.image_type},
        }
        document["setting"]["binWidth"] = self.setting.bin_width
        families = {family: features or None for family, features in self.feature_class.items()}
        if families != dict.fromkeys(FAMILIES):
            document["featureClass"] = families
        return document

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.document(), sort_keys=True).encode()).hexdigest()


def read_document(source: Source) -> Document:
    if source is None:
        return THE_851_SET
    return dict(source) if isinstance(source, Mapping) else read_mapping(Path(source))
