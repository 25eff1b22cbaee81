"""A new database starts from schema.sql, and then goes through any later steps."""

import secrets
import sqlite3
from importlib import resources

VERSION = 2  # of schema.sql, which a later format leaves as it is


def create(db: sqlite3.Connection) -> None:
    """Make the tables within the caller's transaction, which `executescript` would end."""
    script, statement = resources.files("nacrad_service.store") / "schema.sql", ""
    for line in script.read_text().splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            db.execute(statement)
            statement = ""
    db.execute("INSERT INTO facts VALUES ('pseudonym_key', ?)", [secrets.token_bytes(32)])
