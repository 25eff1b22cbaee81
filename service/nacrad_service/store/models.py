"""This module stores the known bundles, which of them is live, and which shadows it."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from nacrad import Refusal
from nacrad_service.store import audit, service_state
from nacrad_service.store.connection import Connection

# Which of a patient's images a model may need.
Scope = Literal["series", "study", "patient"]
_SCOPES: tuple[Scope, ...] = ("series", "study", "patient")
_SHORTEST_CHECKSUM = 8


@dataclass(frozen=True)
class ActiveModels:
    """The live and the shadow model are given by their checksums."""

    live: str | None = None
    shadow: str | None = None
    generation: int = 1  # counts changes
    scope: Scope = "series"
    problem: Refusal | None = None  # with the bundle of the settings, which then has no checksum

    @property
    def by_role(self) -> dict[str, str | None]:
        return {"live": self.live, "shadow": self.shadow}


def active(db: Connection) -> ActiveModels:
    live, shadow = last_activated(db), service_state.read(db, "shadow")
    generation = service_state.read(db, "generation")
    scopes = db.execute("SELECT scope FROM models WHERE checksum IN (?, ?)", [live, shadow])
    scope = _SCOPES[max((_SCOPES.index(scope) for (scope,) in scopes), default=0)]
    if problem := service_state.read(db, "problem"):
        return ActiveModels(None, shadow, generation, scope, Refusal(*json.loads(problem)))
    return ActiveModels(live, shadow, generation, scope)


def last_activated(db: Connection) -> str | None:
    """Return the model that is live unless the bundle of the settings is damaged."""
    return _history(db, 1)[0]


def _history(db: Connection, count: int) -> list[str | None]:
    """Return the live model, then those before it."""
    rows = db.execute("SELECT checksum FROM activations ORDER BY id DESC LIMIT ?", [count])
    return [*(checksum for (checksum,) in rows), None][:count]


def previous(db: Connection) -> str | None:
    """Return the model that a rollback would make live."""
    if len(history := _history(db, 2)) < 2:
        raise Refusal("no-rollback", "No model has been activated.", "See `nacrad model list`.")
    return history[1]


def add(db: Connection, summary: dict[str, Any], scope: Scope, actor: str) -> None:
    row = summary["checksum"], scope, json.dumps(summary), db.wall
    if db.execute("INSERT OR IGNORE INTO models VALUES (?, ?, ?, ?)", row).rowcount:
        audit.note(db, actor, "added model", title(summary))


def activate(db: Connection, checksum: str | None, actor: str) -> None:
    if last_activated(db) != checksum:
        db.execute("INSERT INTO activations (checksum) VALUES (?)", [checksum])
    _went_live(db, checksum, actor, "activated")


def roll_back(db: Connection, to: str | None, actor: str) -> None:
    if previous(db) != to:
        raise Refusal("model-changed", "Someone has just changed the live model.", "Look again.")
    db.execute("DELETE FROM activations WHERE id = (SELECT max(id) FROM activations)")
    _went_live(db, to, actor, "rolled back to")


def _went_live(db: Connection, checksum: str | None, actor: str, action: str) -> None:
    service_state.write(db, "problem", None)
    if service_state.read(db, "shadow") == checksum:
        service_state.write(db, "shadow", None)
    _changed(db, checksum, actor, action)


def shadow(db: Connection, checksum: str | None, actor: str) -> None:
    if checksum and checksum == active(db).live:
        raise Refusal("bad-option", "That model is the live one.", "Shadow it with another.")
    service_state.write(db, "shadow", checksum)
    _changed(db, checksum, actor, "set the shadow to")


def _changed(db: Connection, checksum: str | None, actor: str, action: str) -> None:
    service_state.write(db, "generation", service_state.read(db, "generation") + 1)
    audit.note(db, actor, action, title(summary_of(db, checksum)) if checksum else "no model")


def summary_of(db: Connection, checksum: str) -> dict[str, Any]:
    (found,) = _summaries(db, "WHERE checksum = ?", checksum)
    return found


def summaries(db: Connection) -> list[dict[str, Any]]:
    """Return each known model, the newest first."""
    return _summaries(db, "ORDER BY added DESC")


def _summaries(db: Connection, clause: str, *values: str) -> list[dict[str, Any]]:
    now = active(db)
    roles = {now.shadow: "shadow", now.live: "live"}
    return [
        json.loads(row["summary"]) | {"role": roles.get(row["checksum"]), "added": row["added"]}
        for row in db.execute(f"SELECT * FROM models {clause}", values)
    ]


def find(db: Connection, reference: str) -> dict[str, Any] | None:
    """Find a model by NAME, by NAME:VERSION, or by the start of its checksum."""
    found = [
        model
        for model in summaries(db)
        if reference in (model["name"], f"{model['name']}:{model['version']}")
        or (len(reference) >= _SHORTEST_CHECKSUM and model["checksum"].startswith(reference))
    ]
    if len(found) > 1:
        raise Refusal(
            "ambiguous-model",
            f"That could be: {'; '.join(map(title, found))}.",
            "Give NAME:VERSION, or the checksum.",
        )
    return found[0] if found else None


def title(summary: dict[str, Any]) -> str:
    return f"{summary['name']}, version {summary['version']} ({summary['checksum'][:12]})"
