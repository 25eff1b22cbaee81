"""The service notes why it could not use a bundle, so that pages and commands can show that."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from nacrad import Refusal
from nacrad_service.store import service_state
from nacrad_service.store.connection import Connection


@dataclass(frozen=True)
class RefusedSetting:
    """The setting `model` named this bundle, which did not pass the checks."""

    path: str
    reason: Refusal

    def explained(self, has_model: bool) -> Refusal:
        effect = "The live model stays" if has_model else "No model is live"
        return Refusal(
            self.reason.code,
            f"The setting model names {self.path}, which cannot go live. {self.reason.cause} "
            f"{effect}.",
            f"{self.reason.remedy} The service reads the setting again when it starts.",
        )


def of_setting(db: Connection) -> RefusedSetting | None:
    if not (stored := service_state.read(db, "refused_setting")):
        return None
    path, *reason = json.loads(stored)
    return RefusedSetting(path, Refusal(*reason))


def note_setting(db: Connection, refused: RefusedSetting | None) -> None:
    stored = refused and json.dumps([refused.path, *refused.reason.args])
    service_state.write(db, "refused_setting", stored)


def of_loading(db: Connection) -> dict[str, Refusal]:
    """Return why workers could not load the live or the shadow model, by checksum."""
    stored = json.loads(service_state.read(db, "unloadable") or "{}")
    return {checksum: Refusal(*reason) for checksum, reason in stored.items()}


def note_loading(db: Connection, found: Mapping[str, Refusal]) -> None:
    stored = {checksum: reason.args for checksum, reason in found.items()}
    service_state.write(db, "unloadable", json.dumps(stored))
