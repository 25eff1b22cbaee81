"""The SQLite database: its schema, and transactions that are on disk when they end."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nacrad import Refusal

FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE instances (
    uid TEXT PRIMARY KEY,
    is_image INTEGER NOT NULL,
    series_uid TEXT NOT NULL,
    frame_uid TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    received REAL NOT NULL
);
CREATE INDEX instances_by_series ON instances (series_uid);
CREATE INDEX instances_by_frame ON instances (frame_uid);

CREATE TABLE cases (
    id INTEGER PRIMARY KEY,
    seg_uid TEXT NOT NULL UNIQUE,
    source_key TEXT NOT NULL,  -- the series or frame of reference of its images
    state TEXT NOT NULL DEFAULT 'waiting',  -- then predicted, measured, refused or failed
    reason TEXT,  -- codes, separated by spaces
    revision INTEGER NOT NULL DEFAULT 0,  -- counts arrivals
    last_input REAL NOT NULL,
    due REAL,  -- when to look at it next
    crashes INTEGER NOT NULL DEFAULT 0,
    result_uid TEXT
);
CREATE INDEX cases_by_source ON cases (source_key);
CREATE INDEX cases_by_state ON cases (state);
CREATE INDEX cases_by_due ON cases (due) WHERE due IS NOT NULL;

CREATE TABLE results (
    uid TEXT PRIMARY KEY,
    case_id INTEGER NOT NULL REFERENCES cases,
    replaces TEXT REFERENCES results,
    created REAL NOT NULL
);
CREATE INDEX results_by_case ON results (case_id);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    result_uid TEXT NOT NULL REFERENCES results,
    form TEXT NOT NULL,  -- report or card
    destination TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL,
    delivered REAL,
    UNIQUE (result_uid, form, destination)
);
CREATE INDEX outbox_pending ON outbox (destination, due) WHERE delivered IS NULL;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Database:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(path, check_same_thread=False)
        try:
            (version,) = self._connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise Refusal(
                    "data-version",
                    f"The data folder has format version {version}; this nacrad reads "
                    f"{FORMAT_VERSION}.",
                    "Upgrade nacrad.",
                )
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                + ("" if version else _SCHEMA)
            )
        except sqlite3.DatabaseError as error:
            raise Refusal(
                "damaged-data", f"{path} cannot be opened: {error}.", "Restore it from a backup."
            ) from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()
