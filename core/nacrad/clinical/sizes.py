"""This module reads sizes in millimetres, for `tumour_size` and for the measures of response."""

import re
from collections.abc import Iterable, Sequence

from nacrad.clinical.phrases import Coding, Unreadable
from nacrad.clinical.spans import NUMBER, bare_number
from nacrad.clinical.words import plain

# A bare size below this many millimetres could as well be in centimetres.
SMALL_SIZE = 10
_SIZE = re.compile(
    rf"{NUMBER}(?: ?x ?{NUMBER}){{0,2}} ?([cm]m)?|{NUMBER} ?([cm]m)(?: ?x ?{NUMBER} ?\2){{1,2}}"
)


def millimetres(cell: str, coding: str | None, remedy: str = "") -> float | None:
    """Return the largest of up to three diameters, as in 25 x 18 mm."""
    value, unit = bare_number(cell), coding
    if size := _SIZE.fullmatch(plain(cell)):
        value, unit = max(map(float, re.findall(NUMBER, size[0]))), size[1] or size[2] or coding
    if value is None:
        return None
    if not unit and 0 < value < SMALL_SIZE:
        raise Unreadable(
            "is ambiguous: it could be in millimetres or in centimetres",
            f"Write mm or cm after it{remedy}.",
        )
    return round(value * 10, 9) if unit == "cm" else value


def _small_and_large(cells: Iterable[str]) -> tuple[list[float], list[float]]:
    sizes = list(filter(None, map(bare_number, cells)))
    return [s for s in sizes if s < SMALL_SIZE], [s for s in sizes if s >= SMALL_SIZE]


def column_unit(cells: Iterable[str]) -> Coding | None:
    """Small sizes are millimetres among larger ones, unless only they have decimals."""
    small, large = _small_and_large(cells)
    stand_out = not all(map(float.is_integer, small)) and all(map(float.is_integer, large))
    return "mm" if len(large) > len(small) and not stand_out else None


def shared_unit(before: Sequence[str], after: Sequence[str]) -> Coding | None:
    """Return a unit for bare sizes that look alike before and after. Any gives the right ratio."""
    (small, large), (small_after, large_after) = map(_small_and_large, (before, after))
    cells = [*before, *after]
    if len(small) <= len(large):
        return column_unit(cells) if large_after else None
    has_unit = any(re.search("[cm]m", plain(cell)) for cell in cells)
    return None if has_unit or len(large_after) > len(small_after) else "cm"
