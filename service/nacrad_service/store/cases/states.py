"""One table holds the states of a case and its moves between them. No other code writes a state."""

import sqlite3
from enum import StrEnum
from typing import Literal

# An analysis that a user brought about may replace another model's result: it follows new clinical
# values, or a retry.
Renewal = Literal["values", "retry"]


class State(StrEnum):
    WAITING = "waiting"  # for images, for the series to end, or for a worker
    ANALYSING = "analysing"
    PREDICTED = "predicted"
    MEASURED = "measured"
    REFUSED = "refused"
    FAILED = "failed"  # not even a refusal could be written


class Event(StrEnum):
    START = "start"
    LACK = "lack"  # something that it needs has yet to come
    INTERRUPT = "interrupt"  # its worker or the service stopped
    GIVE_UP = "give up"
    RETRY = "retry"
    # A result was made, or the one that it has was found to stand.
    PREDICTED = "predicted"
    MEASURED = "measured"
    REFUSED = "refused"


ENDED = (State.PREDICTED, State.MEASURED, State.REFUSED, State.FAILED)

TRANSITIONS: dict[tuple[State, Event], State] = {
    **{(state, Event.START): State.ANALYSING for state in (State.WAITING, *ENDED)},
    **{(state, Event.RETRY): State.WAITING for state in (State.WAITING, *ENDED)},
    (State.ANALYSING, Event.RETRY): State.ANALYSING,
    (State.ANALYSING, Event.LACK): State.WAITING,
    (State.ANALYSING, Event.INTERRUPT): State.WAITING,
    (State.ANALYSING, Event.GIVE_UP): State.FAILED,
    (State.ANALYSING, Event.PREDICTED): State.PREDICTED,
    (State.ANALYSING, Event.MEASURED): State.MEASURED,
    (State.ANALYSING, Event.REFUSED): State.REFUSED,
}


def move(db: sqlite3.Connection, case: sqlite3.Row, event: Event, **columns: object) -> None:
    """Make the transition, and set these columns with it."""
    columns["state"] = TRANSITIONS[case["state"], event]
    assignments = ", ".join(f"{name} = :{name}" for name in columns)
    db.execute(f"UPDATE cases SET {assignments} WHERE id = :id", columns | {"id": case["id"]})
