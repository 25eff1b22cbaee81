"""The SQLite database, which the service shares with the commands that look after it."""

import queue
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import resources

from nacrad import Refusal
from nacrad.files import make_folder
from nacrad_service.store.data_folder import DataFolder

FORMAT_VERSION = 2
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
            if version(self._writer) < FORMAT_VERSION:
                lock = None if locked else folder.lock()
                self._upgrade()
                if lock:
                    lock.release()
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

    def _upgrade(self) -> None:
        """In one transaction, so a crash leaves the folder as it was."""
        schema = resources.files(__package__).joinpath("schema.sql").read_text()
        with self._writer as db:
            if version(db):
                from nacrad_service.store.migrations import from_version_1 as migration

                db.executescript(f"BEGIN IMMEDIATE; {migration.SET_ASIDE} {schema}")
                migration.from_version_1(db, self.folder)
            else:
                db.executescript(f"BEGIN IMMEDIATE; {schema}")
            db.execute("INSERT INTO facts VALUES ('pseudonym_key', ?)", [secrets.token_bytes(32)])
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """On disk when it ends. It excludes other processes too, so it also guards files."""
        with self._write_lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view, which does not hold up the intake."""
        reader = self._readers.get()
        try:
            with reader:
                reader.execute("BEGIN")
                yield reader
        finally:
            self._readers.put(reader)

    def scrub(self) -> bool:
        """Empties the write-ahead log, where deleted rows linger. False if it was busy."""
        with self._write_lock:
            return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def close(self) -> None:
        # Put back closed, so that a thread that was left behind gets an error and does not hang.
        for reader in [self._readers.get() for _ in range(_READERS)]:
            reader.close()
            self._readers.put(reader)
        with self._write_lock:
            self._writer.close()


def version(connection: sqlite3.Connection) -> int:
    found = int(connection.execute("PRAGMA user_version").fetchone()[0])
    if found > FORMAT_VERSION:
        raise Refusal(
            "data-version",
            f"The data folder has format version {found}; this nacrad reads {FORMAT_VERSION}.",
            "Upgrade nacrad.",
        )
    return found


@contextmanager
def opened(folder: DataFolder, *, create: bool = False) -> Iterator[Database]:
    """For commands, whether or not the service is running."""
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
