import shutil
import sqlite3
from contextlib import closing

import pytest

from nacrad_service.store import migrations
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.database import opened
from support.command import ROOT


def folder_of(version, tmp_path):
    if version:
        shutil.unpack_archive(ROOT / "tests" / "released" / f"data-{version}.zip", tmp_path)
    return DataFolder(tmp_path)


def with_a_further_step(monkeypatch, step):
    monkeypatch.setattr(migrations, "_STEPS", (*migrations._STEPS, step))
    monkeypatch.setattr(migrations, "FORMAT_VERSION", migrations.FORMAT_VERSION + 1)


def dump(folder):
    with closing(sqlite3.connect(folder.database)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


@pytest.mark.parametrize(("version", "cases"), [(0, 0), (1, 3), (2, 2), (3, 1)])
def test_a_folder_goes_once_through_each_step_that_it_lacks(tmp_path, monkeypatch, version, cases):
    folder = folder_of(version, tmp_path)
    with_a_further_step(monkeypatch, lambda db, _: db.execute("ALTER TABLE cases ADD COLUMN later"))
    for _ in range(2):
        with opened(folder, create=True) as database, database.reading() as db:
            assert len(db.execute("SELECT later, patient_id FROM cases").fetchall()) == cases
            assert migrations.version(db) == migrations.FORMAT_VERSION


def test_a_step_that_fails_leaves_the_folder_as_it_was_and_unlocked(tmp_path, monkeypatch):
    folder = folder_of(1, tmp_path)
    before = dump(folder)
    with_a_further_step(monkeypatch, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError), opened(folder):
        pass
    assert dump(folder) == before
    folder.lock().release()
