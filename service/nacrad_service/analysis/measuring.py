"""From located segments to their measurements, under one set of parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from nacrad import Refusal
from nacrad.bundle.manifest import MAIN_IMAGE, Manifest
from nacrad.features import names
from nacrad.features.case_engine import CaseEngine
from nacrad.features.native import NativeEngine
from nacrad.features.parameters import Parameters
from nacrad.imaging.acquisition import Acquisition
from nacrad.imaging.role import BEFORE
from nacrad.imaging.roles import LesionImages
from nacrad.imaging.segments import Segment
from nacrad.imaging.slices import Slice
from nacrad_service.analysis import eligibility
from nacrad_service.analysis.identity import Identity
from nacrad_service.analysis.location import Location, locate
from nacrad_service.analysis.measurement import (
    Measured,
    Measurement,
    Reading,
    image_contours,
    references,
)
from nacrad_service.card.key_slice import key_slice
from nacrad_service.settings import Settings


class Measurer:
    def __init__(
        self,
        parameters: Parameters,
        settings: Settings,
        regions: Sequence[str] = (),
        orientations: Sequence[str] = (),
    ) -> None:
        self._settings, self.orientations = settings, orientations
        self.engine = CaseEngine(parameters, regions=regions)
        settings.roles.check(self.engine.roles)
        # On the scanner's grid, so that the reported size and density do not depend on the model.
        self._basics = NativeEngine(Parameters.load(), (names.VOLUME, names.DIAMETER, names.MEAN))

    @classmethod
    def of(cls, manifest: Manifest | None, settings: Settings) -> "Measurer":
        """Without a model, of the 851 set."""
        if manifest is None:
            return cls(Parameters.load(), settings)
        image, measurable = manifest.images[MAIN_IMAGE], manifest.measurable_features()
        regions = {name.region for name in map(names.parse, measurable.values()) if name}
        parameters = Parameters.load(image.parameters)
        return cls(parameters, settings, sorted(filter(None, regions)), image.training.orientation)

    def is_lesion(self, segment: Segment) -> bool:
        return eligibility.is_lesion(segment, self._settings)

    def locate(self, seg: Path, slices: Sequence[Slice], others: Sequence[Path] = ()) -> Location:
        engine, rules = self.engine, self._settings.roles
        return locate(seg, slices, engine.margin, self.orientations, engine.roles, rules, others)

    def measure(self, location: Location) -> Measurement:
        readings, first = [], None
        for segment, images in location.lesions.items():
            size = location.sizes[segment]
            try:
                if isinstance(images, Refusal):
                    raise images
                readings.append(Reading(segment, size, self._measure(segment, images, location)))
                first = first or location.own(images).slices[0].path
            except Refusal as refusal:
                readings.append(Reading(segment, size, refusal=refusal))
        identity, engine = Identity.of(location.seg, first), self.engine
        return Measurement(
            identity,
            engine.document,
            engine.digest,
            location.outline,
            tuple(readings),
            location.refusal,
        )

    def _measure(self, segment: Segment, images: LesionImages, location: Location) -> Measured:
        own, before = location.own(images), images.placements[BEFORE]
        volume, diameter, mean = self._basics.measure(own.image, own.region).values()
        features = self.engine.measure(images) if self.is_lesion(segment) else {}
        acquisition = Acquisition.of(before)
        if self.engine.parameters.roles:
            acquisition = replace(acquisition, lossy=any(image.lossy for image in images.slices))
        return Measured(
            acquisition,
            before.slices[0].study_date,
            *(volume, diameter, mean, features),
            references(own),
            tuple(image_contours(own)) if own.contours else None,
            any(placement.resampled for placement in images.placements.values()),
            partial(key_slice, own, acquisition.modality == "CT"),
        )
