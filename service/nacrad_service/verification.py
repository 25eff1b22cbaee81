"""All that a bundle must show before it may go live here."""

from pathlib import Path

from nacrad.bundle.model import Model
from nacrad.bundle.serving import check_servable
from nacrad_service.analysis.measuring import Measurer
from nacrad_service.settings import Settings


def verify(bundle: str | Path, settings: Settings) -> tuple[Model, Measurer]:
    """It replays its reference cases, and the site has a rule for each sequence that it needs."""
    model = Model.load(bundle)
    check_servable(model.manifest)
    return model, Measurer.of(model.manifest, settings)
