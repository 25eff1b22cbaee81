"""A new database starts from schema.sql, and then goes through any later steps."""

import secrets
import sqlite3
from importlib import resources

from nacrad_service.store import service_state
from nacrad_service.store.connection import Connection

# A later format either leaves schema.sql as it is, or keeps a copy here for the step that needs it.
VERSION = 4


def create(db: Connection) -> None:
    run_script(db, "schema.sql")
    service_state.write(db, "generation", 1)
    service_state.write(db, "pseudonym_key", secrets.token_bytes(32))


def run_script(db: Connection, name: str) -> None:
    """Run a file of the store within the caller's transaction, which `executescript` would end."""
    statement = ""
    for line in (resources.files("nacrad_service.store") / name).read_text().splitlines(True):
        statement += line
        if sqlite3.complete_statement(statement):
            db.execute(statement, {"now": db.now})
            statement = ""


def set_aside(db: Connection) -> list[str]:
    """Put `old_` before the name of each table and drop its indexes. Return the new names."""
    own = "SELECT name FROM sqlite_master WHERE type = ? AND name NOT LIKE 'sqlite%'"
    for (index,) in db.execute(own, ["index"]).fetchall():
        db.execute(f"DROP INDEX {index}")
    tables = [name for (name,) in db.execute(own, ["table"])]
    for table in tables:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    return [f"old_{table}" for table in tables]
