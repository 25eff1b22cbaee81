"""This module reads clinical values, for training and for each way into the service alike."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict

from nacrad.refusal import Refusal

# These take back what was known. Equivocal is missing, never negative.
_WITHDRAWALS = {"equivocal", "unknown"}
_NOT_YET = {"pending", "awaited", "tbd", "not done", "not available", "not assessed"}
UNSTATED = {"", "na", "n/a", "#n/a", "nan", "null", "?", ".", "missing", *_WITHDRAWALS}
# A value can be awaited. Its side or its date cannot, so only `UNSTATED` leaves those out.
MISSING = UNSTATED | _NOT_YET
_BINARY = {
    **dict.fromkeys(("1", "1.0", "+", "+ve", "pos", "positive", "yes", "y", "true"), 1.0),
    **dict.fromkeys(("0", "0.0", "-", "-ve", "neg", "negative", "no", "n", "false"), 0.0),
}


class Variable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    description: str
    type: Literal["number", "binary", "ordinal", "category"]
    unit: str | None = None  # UCUM
    valid: tuple[float, float] | None = None
    categories: tuple[str, ...] = ()  # in lower case; the value is the index

    def parse(self, cell: str) -> float:
        """Return the value as a number, or NaN if it is missing. A size may end in mm or cm."""
        spelling = cell.strip().casefold()
        is_missing = spelling in MISSING or spelling in _NOT_ASSESSED.get(self.name, ())
        if is_missing and spelling not in self.categories:
            return math.nan
        value = self._value(spelling)
        low, high = self.valid or (-math.inf, math.inf)
        if value is None or not math.isfinite(value) or not low <= value <= high:
            raise bad_value(f"{cell!r} is not a value of {self.name}.", f"Give {self._expected()}.")
        return value

    def canonical(self, cell: str) -> str | None:
        """Return the value in one spelling, which `parse` reads back, or None if it is missing."""
        if math.isnan(value := self.parse(cell)):
            return None
        return self.show(value) if self.type in ("binary", "category") else f"{value:.12g}"

    def show(self, value: float) -> str:
        if self.type == "binary":
            return "positive" if value else "negative"
        if self.type == "category":
            return self.categories[int(value)]
        return f"{value:g} {_UNIT_WORDS.get(self.unit, self.unit)}".strip()

    def _value(self, spelling: str) -> float | None:
        if self.type == "binary":
            return _BINARY.get(spelling.removeprefix(self.name).strip())
        if self.type == "category":
            return self.categories.index(spelling) if spelling in self.categories else None
        if self.type == "ordinal":
            stage = _STAGE.fullmatch(spelling)
            return float(stage[1] or len(stage[2])) if stage else None
        if self.unit == "mm" and (size := _SIZE.fullmatch(spelling)):
            return float(size[1]) * (10 if size[2] == "c" else 1)
        return _number(spelling)

    def _expected(self) -> str:
        if self.type == "binary":
            return "positive or negative (pos, neg, +, -, 1 and 0 also do)"
        if self.type == "category":
            return f"one of: {', '.join(self.categories)}"
        span = f" from {self.valid[0]:g} to {self.valid[1]:g}" if self.valid else ""
        return f"a number{span} {_UNIT_WORDS.get(self.unit, self.unit)}".strip()


_UNIT_WORDS = {None: "", "a": "years"}
_STAGE = re.compile(r"(?:grade|g|c?n)? ?(?:(\d)(?:\.0|[abc])?|(i{1,3}))")
_SIZE = re.compile(r"(\d+\.?\d*) ?([cm])m")
_NOT_ASSESSED = {"grade": ("gx", "x"), "nodal_status": ("nx", "cnx", "x")}

STANDARD = {
    variable.name: variable
    for variable in (
        Variable(name="er", description="Oestrogen receptor", type="binary"),
        Variable(name="pr", description="Progesterone receptor", type="binary"),
        Variable(name="hr", description="Hormone receptor", type="binary"),
        Variable(name="her2", description="HER2", type="binary"),
        Variable(name="age", description="Age", type="number", unit="a", valid=(10, 110)),
        Variable(
            name="tumour_size", description="Tumour size", type="number", unit="mm", valid=(1, 400)
        ),
        Variable(name="grade", description="Nottingham grade", type="ordinal", valid=(1, 3)),
        Variable(name="nodal_status", description="Clinical N stage", type="ordinal", valid=(0, 3)),
    )
}
_OTHER_NAMES = {
    "er": ("erstatus", "erpos", "estrogenreceptor", "oestrogenreceptor"),
    "pr": ("prstatus", "prpos", "pgr", "pgrpos", "progesteronereceptor"),
    "hr": ("hrstatus", "hrpos", "hrpositive", "hormonereceptor", "hormonereceptorstatus"),
    "her2": ("her2status", "her2pos", "her2mostpos", "her2neu"),
    "age": ("ageyears", "patientage", "ageatdiagnosis", "ageatscreening"),
    "tumour_size": ("tumoursize", "tumorsize", "tumoursizemm", "tumorsizemm"),
    "grade": ("nottinghamgrade", "tumourgrade", "tumorgrade"),
    "nodal_status": ("nodalstatus", "nstage", "cn"),
}


def bad_value(cause: str, remedy: str) -> Refusal:
    return Refusal("bad-clinical-value", cause, remedy)


def is_withdrawal(cell: str) -> bool:
    return cell.strip().casefold() in _WITHDRAWALS


def says_nothing(cell: str) -> bool:
    """Tell whether a cell neither gives a value nor takes one back."""
    return cell.strip().casefold() in MISSING and not is_withdrawal(cell)


def variable_name(column: str) -> str:
    """Return the standard name for any of its usual spellings, and another name in lower case."""
    letters = re.sub(r"[\W_]", "", column.casefold())
    standard = (name for name, others in _OTHER_NAMES.items() if letters in (name, *others))
    return next(standard, column.strip().casefold())


def binary_value(spelling: str) -> float | None:
    """Return 1 or 0 for the usual spellings of positive and negative."""
    return _BINARY.get(spelling.strip().casefold())


def canonical_class(value: object) -> str:
    """Return the one spelling of an outcome's class. `Yes`, `pos` and `1.0` all give `1`."""
    spelling = str(value).strip().casefold().removesuffix(".0")
    binary = binary_value(spelling)
    return spelling if binary is None else f"{binary:g}"


def check_millimetres(variable: Variable, cells: Iterable[str]) -> None:
    """Refuse sizes without a unit if most are below 10, as they may then be in centimetres."""
    if variable.unit != "mm":
        return
    sizes = [size for size in map(_number, cells) if size is not None and math.isfinite(size)]
    if sum(size < 10 for size in sizes) <= sum(size >= 10 for size in sizes):
        return
    if len(sizes) == 1:
        size = f"{sizes[0]:g}"
        cause = f"A {variable.name} of {size} could be in centimetres."
        raise bad_value(cause, f"Write {size} mm or {size} cm.")
    raise Refusal(
        "bad-value",
        f"Most values of {variable.name} are below 10, so they look like centimetres.",
        "Give millimetres, or write mm or cm after each.",
    )


def check_dashes(columns: Mapping[str, Iterable[str]]) -> None:
    """Refuse a table's dashes unless they stand beside a plus. Beside words, one may mean no value.

    A column of nothing but dashes passes if another of these columns uses a plus.
    """
    spelt = {
        column: {cell.strip().casefold() for cell in cells} - MISSING
        for column, cells in columns.items()
    }
    uses_plus = any("+" in spellings for spellings in spelt.values())
    for column, spellings in spelt.items():
        if "-" in spellings and "+" not in spellings and (len(spellings) > 1 or not uses_plus):
            raise bad_value(
                f"In the column {column}, a dash could mean negative or no value.",
                "Write negative, or leave the cell empty.",
            )


def _number(spelling: str) -> float | None:
    try:
        return float(spelling)
    except ValueError:
        return None
