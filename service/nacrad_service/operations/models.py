"""A user can look at the known models. model_registry.py changes them."""

from pathlib import Path

from nacrad import Refusal
from nacrad.bundle.archive import read_archive
from nacrad_service.monitoring import model_performance
from nacrad_service.operations.user_context import Json, UserContext
from nacrad_service.store import models


def listing(user: UserContext) -> list[Json]:
    with user.database.reading() as db:
        return models.summaries(db)


def find(user: UserContext, reference: str | None) -> Json | None:
    """Find a model by name, name and version, or checksum. Without a reference, the live one."""
    with user.database.reading() as db:
        reference = reference or models.active(db).live
        return models.find(db, reference) if reference else None


def known(user: UserContext, reference: str) -> Json:
    if (found := find(user, reference)) is None:
        raise Refusal("no-bundle", f"No model is called {reference}.", "See the list of models.")
    return found


def bundle_of(user: UserContext, model: Json) -> Path:
    return user.database.folder.model(model["checksum"])


def with_local_figures(user: UserContext, model: Json, limit: int = -1) -> Json:
    """Add how the model fares here, on the newest `limit` cases or patients, or else on all."""
    with user.database.reading() as db:
        return model | model_performance.of_model(db, model, limit)


def report_pages(user: UserContext, model: Json) -> dict[str, bytes]:
    """Return the bundle's training report and then its supplements, by file name."""
    archive = read_archive(bundle_of(user, model))
    report = next((name for name in ("report.html", "report.txt") if name in archive.files), None)
    return {name: archive.files[name] for name in (report, *archive.supplements()) if name}
