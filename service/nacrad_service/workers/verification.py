"""A bundle must pass these checks before it may go live here."""

from pathlib import Path

from nacrad.bundle.model import Model
from nacrad.bundle.servable import check_servable
from nacrad_service.analysis.measure import CaseMeasurer
from nacrad_service.settings.settings import Settings


def verify(bundle: str | Path, settings: Settings) -> tuple[Model, CaseMeasurer]:
    """Replay its reference cases, and require a site rule for each sequence that it needs."""
    model = Model.load(bundle)
    check_servable(model.manifest)
    return model, CaseMeasurer.of(model.manifest, settings)
