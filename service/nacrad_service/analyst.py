"""From located segments to measurements and a prediction."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from nacrad import Refusal
from nacrad.bundle.manifest import MAIN_IMAGE, ImageRole
from nacrad.bundle.model import Model
from nacrad.features import names
from nacrad.features.native import NativeEngine
from nacrad.features.parameters import Parameters
from nacrad.imaging.acquisition import Acquisition
from nacrad.imaging.placement import Placement
from nacrad.imaging.segments import Segment
from nacrad.imaging.slices import Slice
from nacrad_service import eligibility
from nacrad_service.explanation import influences
from nacrad_service.findings import Analysis, Finding, Measured
from nacrad_service.location import Location, locate
from nacrad_service.settings import Settings

NO_MODEL = Refusal(
    "no-model",
    "No model is active, so only measurements are given.",
    "The operator can set one with --model.",
)


class Analyst:
    """`model` is the active model, or the reason why there is none."""

    def __init__(self, model: Model | Refusal, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self._active = model if isinstance(model, Model) else None
        image = self._active.manifest.images[MAIN_IMAGE] if self._active else ImageRole()
        document, self.orientations = image.parameters, image.training.orientation
        measurable = self._active.manifest.measurable_features() if self._active else {}
        regions = {name.region for name in map(names.parse, measurable.values()) if name}
        self.engine = NativeEngine(Parameters.load(document), regions=sorted(filter(None, regions)))
        # On the scanner's grid, so that the reported size and density do not depend on the model.
        self._basics = NativeEngine(Parameters.load(), (names.VOLUME, names.DIAMETER, names.MEAN))

    def locate(self, seg: Path, slices: Sequence[Slice]) -> Location:
        return locate(seg, slices, self.engine.margin, self.orientations)

    def analyse(self, location: Location, clinical: Mapping[str, float]) -> Analysis:
        findings = [self._measure(*pair) for pair in location.placements.items()]
        if isinstance(self._model, Refusal):
            findings = [replace(f, reason=f.reason or self._model) for f in findings]
        else:
            findings = self._score(findings, location.sizes, self._model, clinical)
        digest = self.engine.digest
        return Analysis(
            location.seg,
            self._active,
            digest,
            tuple(findings),
            location.refusal,
            dict(clinical),
            self._settings.all_features,
        )

    def is_lesion(self, segment: Segment) -> bool:
        return eligibility.is_lesion(segment, self._settings)

    def _measure(self, segment: Segment, placement: Placement | Refusal) -> Finding:
        if isinstance(placement, Refusal):
            return Finding(segment, reason=placement)
        lesion, image, region = self.is_lesion(segment), placement.image, placement.region
        try:
            volume, diameter, mean = self._basics.measure(image, region).values()
            features = self.engine.measure(image, region) if lesion else {}
            acquisition = Acquisition.of(placement)
        except Refusal as refusal:
            return Finding(segment, reason=refusal)
        measured = Measured(placement, acquisition, volume, diameter, mean, features)
        return Finding(
            segment, measured, reason=None if lesion else eligibility.not_a_lesion(segment)
        )

    def _score(
        self,
        findings: list[Finding],
        sizes: Mapping[Segment, float],
        model: Model,
        clinical: Mapping[str, float],
    ) -> list[Finding]:
        elsewhere = {s: eligibility.in_other_organ(s, model.manifest) for s in sizes}
        # Among the refused ones too: a small lesion is no stand-in for one that failed.
        lesions = [
            segment for segment in sizes if self.is_lesion(segment) and not elsewhere[segment]
        ]
        largest = max(lesions, key=sizes.__getitem__, default=None)
        return [
            self._predict(f, f.measured, model, clinical)
            if f.measured and f.segment == largest
            else replace(
                f, reason=f.reason or elsewhere[f.segment] or eligibility.not_the_largest()
            )
            for f in findings
        ]

    def _predict(
        self, finding: Finding, measured: Measured, model: Model, clinical: Mapping[str, float]
    ) -> Finding:
        manifest, age = model.manifest, measured.acquisition.age
        values = {
            name: measured.features.get(feature, math.nan)
            for name, feature in manifest.measurable_features().items()
        }
        if age is not None and "age" in manifest.variables:
            low, high = manifest.variables["age"].valid or (0, math.inf)
            values["age"] = age if low <= age <= high else math.nan
        predict = partial(
            model.predict, {**values, **clinical}, allow_chance=self._settings.allow_chance_level
        )
        try:
            eligibility.check_images(measured.acquisition, manifest)
            prediction = predict()
        except Refusal as refusal:
            return replace(finding, reason=refusal)
        finding = replace(finding, prediction=prediction, influences=influences(model, prediction))
        if all(variant.name != "clinical" for variant in manifest.variants):
            return finding
        try:
            return replace(finding, clinical_only=predict(only="clinical"))
        except Refusal as refusal:
            return replace(finding, clinical_only=refusal)
