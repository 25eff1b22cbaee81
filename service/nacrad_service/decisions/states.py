"""A case is always in one of these states."""

from enum import StrEnum


class State(StrEnum):
    WAITING = "waiting"  # for images, for the series to end, or for a worker
    ANALYSING = "analysing"
    PREDICTED = "predicted"
    MEASURED = "measured"
    REFUSED = "refused"
    FAILED = "failed"  # not even a refusal could be written


ENDED = (State.PREDICTED, State.MEASURED, State.REFUSED, State.FAILED)
