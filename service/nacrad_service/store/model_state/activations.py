"""Each change of the live model adds a row, and no row is ever changed. The last row is live."""

from dataclasses import dataclass

from nacrad_service.store.connection import Connection


@dataclass(frozen=True)
class Activation:
    checksum: str | None  # None stands for no model.
    is_rollback: bool = False
    time: float | None = None  # These two were not kept before format 4.
    actor: str | None = None


def add(db: Connection, checksum: str | None, actor: str, is_rollback: bool) -> None:
    db.execute(
        "INSERT INTO activations (checksum, is_rollback, time, actor) VALUES (?, ?, ?, ?)",
        [checksum, is_rollback, db.wall, actor],
    )


def live(db: Connection) -> str | None:
    row = db.execute("SELECT checksum FROM activations ORDER BY id DESC LIMIT 1").fetchone()
    return row[0] if row else None


def newest(db: Connection, limit: int = -1) -> list[Activation]:
    rows = db.execute(
        "SELECT checksum, is_rollback, time, actor FROM activations ORDER BY id DESC LIMIT ?",
        [limit],
    )
    return [Activation(checksum, bool(is_rollback), *rest) for checksum, is_rollback, *rest in rows]


def rollback_target(db: Connection) -> Activation | None:
    """Return what a rollback would go back to, or None if no activation is left to undo.

    Each rollback undoes the last activation that still stands.
    """
    standing = [Activation(None)]
    for change in reversed(newest(db)):
        if change.is_rollback:
            standing.pop()
        else:
            standing.append(change)
    return standing[-2] if len(standing) > 1 else None
