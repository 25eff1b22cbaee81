"""The messages between the service and its worker processes."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nacrad import Refusal

MODEL_UNUSABLE = "model-unusable"


def model_unusable(problem: Refusal) -> Refusal:
    return Refusal(MODEL_UNUSABLE, problem.cause, problem.remedy)


class SpooledImage(NamedTuple):
    series_uid: str
    uid: str
    header: str | None


@dataclass(frozen=True)
class Analyse:
    seg: Path
    images: list[SpooledImage]
    previous_uid: str | None
    ended: bool  # the PACS has no more images, or none has come for the quiet period
    short: bool  # the PACS has images that are not here
    out_of_patience: bool  # missing images are given up
    failure: Refusal | None  # report this, without analysing


@dataclass(frozen=True)
class Crop:
    seg: Path
    images: list[SpooledImage]


@dataclass(frozen=True)
class Waiting:
    lacking: Refusal | None  # None: for the series to end
    arrivals: int | None  # the fewest images that could settle it; None if only that end can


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
    files: dict[str, bytes]  # written by the service, so that an orphaned worker can write nothing
    seconds: dict[str, float]  # by stage


@dataclass(frozen=True)
class Cropped:
    files: dict[str, bytes]


@dataclass(frozen=True)
class Crashed:
    how: str
    strikes: float = 1


Job = Analyse | Crop
Answer = Waiting | Unchanged | Concluded | Cropped | Crashed
