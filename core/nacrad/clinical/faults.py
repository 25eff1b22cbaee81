"""This module gathers the cells that cannot be read, so that one refusal lists them all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nacrad.refusal import Refusal

_CODE = "bad-clinical-value"
_CAUSES_SHOWN = 30  # for each column and kind of fault
_KINDS_SHOWN = 200
_PLACES_SHOWN = 100
_QUOTED = 60


def bad_value(cause: str, remedy: str) -> Refusal:
    return Refusal(_CODE, cause, remedy)


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= _QUOTED else f"{cell[:_QUOTED]}...")


class BadCells(Refusal):
    """This refusal also names the columns with a fault, so that a form can mark its fields."""

    columns: Sequence[str] = ()


class CellFaults:
    """`places` names each row, as a `noun` such as "row". A lone statement needs no name."""

    def __init__(self, noun: str = "", places: Sequence[object] = (), part: str = "column") -> None:
        self._noun, self._places, self._part = noun, places, part
        self._codes: set[str] = set()
        self._count = 0
        # The rows, by column and remedy, and then by cause.
        self._rows: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(dict)

    def __len__(self) -> int:
        return self._count

    def add(self, row: int, column: str, refusal: Refusal) -> None:
        self._codes.add(refusal.code)
        self._count += 1
        self._rows[column, refusal.remedy].setdefault(refusal.cause, []).append(row)

    @contextmanager
    def at(self, row: int, column: str) -> Iterator[None]:
        """Note a refusal as that cell's fault, and go on."""
        try:
            yield
        except Refusal as refusal:
            self.add(row, column, refusal)

    def refuse(self, remedy: str, title: str = "") -> None:
        """Raise one refusal for all the faults, if there are any."""
        if not self._rows:
            return
        kinds = list(self._rows.items())
        lines = [line for kind, causes in kinds[:_KINDS_SHOWN] for line in self._of(*kind, causes)]
        if rest := kinds[_KINDS_SHOWN:]:
            rows = [row for _, causes in rest for found in causes.values() for row in found]
            lines.append(
                f"{self._where(rows, f'{rest[0][0][0]} and others')}: {len(rows)} more faults."
            )
        code = min(self._codes) if len(self._codes) == 1 else _CODE
        refusal = BadCells(code, "\n".join([f"{title}:", *lines] if title else lines), remedy)
        refusal.columns = [column for column, _ in self._rows]
        raise refusal

    def _of(self, column: str, remedy: str, causes: dict[str, list[int]]) -> list[str]:
        listed, column = list(causes.items()), column[:_QUOTED]
        lines = [f"{self._where(rows, column)}: {cause}" for cause, rows in listed[:_CAUSES_SHOWN]]
        if rest := [row for _, rows in listed[_CAUSES_SHOWN:] for row in rows]:
            lines.append(f"{self._where(rest, column)}: {len(rest)} more cells of this kind.")
        return [*lines[:-1], f"{lines[-1]} {remedy}"]

    def _where(self, rows: list[int], column: str) -> str:
        if not self._noun:
            return column
        places = [self._places[row] for row in sorted(set(rows))]
        runs = _runs(places)
        more = f" and others, {len(places)} in all" if len(runs) > _PLACES_SHOWN else ""
        noun = self._noun.capitalize() + "s" * (len(places) > 1)
        return f"{noun} {', '.join(runs[:_PLACES_SHOWN])}{more}, {self._part} {column}"


def _runs(places: Sequence[object]) -> list[str]:
    """Write three or more numbers that follow each other as a range."""
    runs: list[list[object]] = []
    for place in places:
        if runs and isinstance(place, int) and runs[-1][-1] == place - 1:
            runs[-1].append(place)
        else:
            runs.append([place])
    return [f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
