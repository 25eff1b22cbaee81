"""A connection to the database carries the time of its transaction.

Waiting and retention are measured in *running time*, which passes only while the service runs. So
no step of the machine's clock, while it runs or between two starts, shortens or lengthens a period.
The database holds the last reading. The service goes on from there, and commands take it as it is.
"""

import sqlite3
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Value = TypeVar("_Value", bound="DataclassInstance")

LARGEST_NUMBER = 1 << 62  # SQLite takes no integer that is much larger.


class Connection(sqlite3.Connection):
    now: float  # in running time
    wall: float  # the date, in seconds since 1970
    wall_offset: float  # which turns a running time that is near `now` into a date


def value_of(kind: type[_Value], row: sqlite3.Row) -> _Value:
    """Fill a dataclass from the row's columns of the same names."""
    return kind(**{field.name: row[field.name] for field in fields(kind)})
