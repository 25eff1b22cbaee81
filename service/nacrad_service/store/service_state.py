"""The service keeps these single values between starts."""

import sqlite3
from typing import Any, Literal

Name = Literal[
    "generation",  # counts the changes of the live and the shadow model
    "shadow",  # the shadow model's checksum
    "configured",  # the checksum of the bundle that the setting `model` named at the last start
    "problem",  # why that bundle is damaged, as JSON
    "pseudonym_key",
]


def read(db: sqlite3.Connection, name: Name) -> Any:
    row = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return row and row[0]


def write(db: sqlite3.Connection, name: Name, value: object) -> None:
    db.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])
