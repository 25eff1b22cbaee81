"""The known models say which clinical variables and outcomes this site can be given."""

from typing import Any

from nacrad import clinical
from nacrad.clinical import Variable
from nacrad.clinical.measures import response_measures
from nacrad.clinical.outcomes import ModelEndpoint
from nacrad_service.store.connection import Connection
from nacrad_service.store.models import summaries


def variables(db: Connection) -> dict[str, Variable]:
    """Return the standard variables and the models' own. Among these, the live model's prevail."""
    known = sorted(summaries(db), key=lambda model: (model["role"] == "live", model["added"]))
    declared = {v["name"]: Variable.model_validate(v) for model in known for v in model["clinical"]}
    return clinical.STANDARD | declared | clinical.STANDARD


def endpoints(db: Connection) -> list[ModelEndpoint]:
    """Return what the known models predict: the live model first, and then the newest."""
    return list(map(endpoint_of, sorted(summaries(db), key=lambda model: model["role"] != "live")))


def endpoint_of(summary: dict[str, Any]) -> ModelEndpoint:
    graded = summary.get("response_columns")
    measures = response_measures(graded["size"], graded["cellularity"]) if graded else {}
    classes = summary["negative_class"], summary["positive_class"]
    return ModelEndpoint(summary["label"], classes, measures)
