"""The known models say which clinical variables and outcomes this site can be given."""

from typing import Any

from nacrad import clinical
from nacrad.clinical import Variable
from nacrad_service.store.connection import Connection
from nacrad_service.store.models import summaries


def variables(db: Connection) -> dict[str, Variable]:
    """Return the standard variables and the models' own. Among these, the live model's prevail."""
    known = sorted(summaries(db), key=lambda model: (model["role"] == "live", model["added"]))
    declared = {v["name"]: Variable.model_validate(v) for model in known for v in model["clinical"]}
    return clinical.STANDARD | declared | clinical.STANDARD


def outcome_labels(db: Connection) -> list[str]:
    """Return the outcomes that the known models predict, as entries name them."""
    return sorted({outcome_label(model) for model in summaries(db)})


def outcome_label(summary: dict[str, Any]) -> str:
    return str(summary["label"]).strip().casefold()
