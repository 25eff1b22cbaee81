"""These functions look at a database without upgrading it, for `nacrad doctor`."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

from nacrad_service.store import migrations, models, service_state
from nacrad_service.store.data_folder import DataFolder


@dataclass(frozen=True)
class Condition:
    version: int
    damage: str | None


def condition_of(folder: DataFolder) -> Condition:
    with closing(sqlite3.connect(folder.database)) as db:
        version = migrations.version(db)
        found = db.execute("PRAGMA quick_check(1)").fetchone()[0]
    return Condition(version, None if found == "ok" else found)


def stored_models(folder: DataFolder) -> tuple[str | None, str | None]:
    """Return the checksums of the model that was last configured, and of the one last activated.

    A folder that is new, damaged or of an earlier format has neither.
    """
    if not folder.database.exists():
        return None, None
    with closing(sqlite3.connect(folder.database)) as db:
        try:
            return service_state.read(db, "configured"), models.last_activated(db)
        except sqlite3.DatabaseError:
            return None, None
