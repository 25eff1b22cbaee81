"""This module deletes spooled files whose rows have gone. Repeating a sweep finishes it."""

from nacrad_service.store.connection import Connection
from nacrad_service.store.data_folder import DataFolder


def delete_instance(db: Connection, folder: DataFolder, series_uid: str, uid: str) -> None:
    db.execute("DELETE FROM instances WHERE series_uid = ? AND uid = ?", [series_uid, uid])
    sweep_series(db, folder, series_uid)


def sweep_series(db: Connection, folder: DataFolder, series_uid: str) -> None:
    """Delete the series' files that have no row, and then the series if nothing is left."""
    rows = db.execute("SELECT uid FROM instances WHERE series_uid = ?", [series_uid])
    kept, place = {f"{uid}.dcm" for (uid,) in rows}, folder.series(series_uid)
    for path in place.iterdir() if place.exists() else ():
        if path.name not in kept:
            path.unlink()
    if not kept:
        if place.exists():
            place.rmdir()
        db.execute("DELETE FROM series WHERE uid = ?", [series_uid])
