"""A journal keeps finished cases' rows beside the table, so that an interrupted run can resume."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from nacrad.files import make_folder
from nacrad.tables.table import Row


class Journal:
    """The journal has a line for each case: its fingerprint, a space, and its rows as JSON."""

    def __init__(self, table: Path) -> None:
        self.path = table.with_name(f"{table.name}.resume")

    def __enter__(self) -> Self:
        make_folder(self.path.parent)
        self._file = os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600), "r+b")
        self._places: dict[str, int] = {}
        end, self.had_rows = 0, False
        for line in self._file:
            if line.endswith(b"]\n"):
                self._places[line[:64].decode(errors="replace")] = end
                end += len(line)
                self.had_rows |= not line.endswith(b" []\n")
            else:
                break
        # An interruption can leave half a line.
        self._file.truncate(end)
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def add(self, key: str, rows: Iterable[Row]) -> None:
        self._places[key] = self._file.seek(0, os.SEEK_END)
        self._file.write(f"{key} {json.dumps(list(rows))}\n".encode())
        self._file.flush()

    def rows(self, key: str) -> list[Row]:
        self._file.seek(self._places[key])
        rows: list[Row] = json.loads(self._file.readline()[64:])
        return rows
