"""The messages between the service and its worker process."""

from dataclasses import dataclass
from pathlib import Path

from nacrad import Refusal

MODEL_UNUSABLE = "model-unusable"


def model_unusable(problem: Refusal) -> Refusal:
    return Refusal(MODEL_UNUSABLE, problem.cause, problem.remedy)


@dataclass(frozen=True)
class Job:
    seg: Path
    images: list[tuple[Path, str]]
    results: Path
    previous_uid: str | None
    quiet: bool  # nothing has arrived for the quiet period
    out_of_patience: bool  # nor for so long that missing images are given up
    failure: Refusal | None  # report this, without analysing


@dataclass(frozen=True)
class Waiting:
    lacking: Refusal | None  # None: for the series to fall quiet


@dataclass(frozen=True)
class Unchanged:
    pass


@dataclass(frozen=True)
class Concluded:
    uid: str
    outcome: str
    codes: set[str]
    refusals: list[Refusal]
    settled: bool


@dataclass(frozen=True)
class Crashed:
    how: str
