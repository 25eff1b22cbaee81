"""The service shares one SQLite database with the commands that look after it."""

import queue
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

from nacrad import Refusal
from nacrad.files import make_folder
from nacrad_service.store import migrations
from nacrad_service.store.data_folder import DataFolder

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

# Other packages pass connections to the store's functions, and catch its errors, by these names.
Connection = sqlite3.Connection
DatabaseError = sqlite3.Error

_Value = TypeVar("_Value", bound="DataclassInstance")
_BUSY_SECONDS = 30
_READERS = 4


class Database:
    def __init__(self, folder: DataFolder, *, locked: bool) -> None:
        """`locked` says that the caller holds the folder's lock, which an upgrade needs."""
        self.folder = folder
        folder.database.touch(mode=0o600)
        self._write_lock = threading.Lock()
        self._readers: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        try:
            self._writer = self._connect()
            if migrations.version(self._writer) < migrations.FORMAT_VERSION:
                with ExitStack() as held:
                    if not locked:
                        held.callback(folder.lock().release)
                    migrations.upgrade(self._writer, folder)
            self._writer.execute("PRAGMA foreign_keys = ON")
            for _ in range(_READERS):
                self._readers.put(self._connect())
        except sqlite3.DatabaseError as error:
            raise Refusal(
                "damaged-data",
                f"{folder.database} cannot be opened: {error}.",
                "Restore it from a backup.",
            ) from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.folder.database,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.row_factory = sqlite3.Row
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """The changes are on disk when this ends.

        It excludes other processes, so it guards files too.
        """
        with self._write_lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Yield one consistent view, which does not hold up the intake."""
        reader = self._readers.get()
        try:
            with reader:
                reader.execute("BEGIN")
                yield reader
        finally:
            self._readers.put(reader)

    def scrub(self) -> bool:
        """Empty the write-ahead log, where deleted rows linger. Return False if it was busy."""
        with self._write_lock:
            return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def close(self) -> None:
        # Put back closed, so that a thread that was left behind gets an error and does not hang.
        for reader in [self._readers.get() for _ in range(_READERS)]:
            reader.close()
            self._readers.put(reader)
        with self._write_lock:
            self._writer.close()


def value_of(kind: type[_Value], row: sqlite3.Row) -> _Value:
    """Fill a dataclass from the row's columns of the same names."""
    return kind(**{field.name: row[field.name] for field in fields(kind)})


@contextmanager
def opened(folder: DataFolder, *, create: bool = False) -> Iterator[Database]:
    """Open the database for a command, whether or not the service is running."""
    if create:
        make_folder(folder.root)
    elif not folder.database.exists():
        raise Refusal(
            "no-data", f"{folder.root} is not a data folder.", "Name one with --data or --config."
        )
    with closing(Database(folder, locked=False)) as database:
        try:
            yield database
        except sqlite3.DatabaseError as error:
            raise Refusal(
                "damaged-data", f"{folder.database}: {error}.", "Run `nacrad doctor`."
            ) from error
