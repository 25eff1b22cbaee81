"""The messages between the service and its worker processes.

Files come back as bytes for the service to write, so that an orphaned worker can write nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from nacrad import Refusal
from nacrad_service.clinical.entries import Chart

MODEL_UNUSABLE, RETRACTED = "model-unusable", "retracted"
# Why the live model may replace another's result: new clinical values, or the operator's wish.
Renewal = Literal["values", "retry"]
Files = dict[str, bytes]
# A bundle that the worker has loaded, the reason why it could not, or no model.
ModelChoice = Path | Refusal | None


def model_unusable(problem: Refusal) -> Refusal:
    return Refusal(MODEL_UNUSABLE, problem.cause, problem.remedy)


class SpooledImage(NamedTuple):
    series_uid: str
    uid: str
    header: str | None


@dataclass(frozen=True)
class Inputs:
    seg: Path
    images: Sequence[SpooledImage]  # that could be its source
    other_images: Sequence[SpooledImage]  # of its study or patient, for a model that needs them
    other_segs: Sequence[Path]
    chart: Chart
    keepsakes: Path
    is_purged: bool  # fewer images are here than its result was made from


@dataclass(frozen=True)
class WarmUp:
    pass


@dataclass(frozen=True)
class Load:
    bundle: Path
    keep: Sequence[Path] = ()  # of those loaded before


@dataclass(frozen=True)
class Analyse:
    inputs: Inputs
    model: ModelChoice
    previous_uid: str | None
    ended: bool  # the PACS has no more images, or none has come for the quiet period
    short: bool  # the PACS has images that are not here
    out_of_patience: bool  # missing images are given up
    failure: Refusal | None  # report this, without analysing
    is_retraction: bool
    renewal: Renewal | None


@dataclass(frozen=True)
class Score:
    inputs: Inputs
    live: ModelChoice
    shadow: ModelChoice


@dataclass(frozen=True)
class Crop:
    inputs: Inputs
    model: ModelChoice


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Unusable:
    problem: Refusal


@dataclass(frozen=True)
class Waiting:
    lacking: Refusal | None  # None: for the series to end
    arrivals: int | None  # the fewest images that could settle it; None if only that end can


@dataclass(frozen=True)
class Unchanged:
    keepsakes: Files


@dataclass(frozen=True)
class Concluded:
    uid: str
    outcome: str
    codes: set[str]
    model: str | None
    sides: str
    refusals: list[Refusal]  # for the log
    settled: bool
    is_from_images: bool
    files: Files
    keepsakes: Files
    seconds: dict[str, float]  # by stage


@dataclass(frozen=True)
class CaseScore:
    probability: float | None = None
    variant: str | None = None
    positive: bool | None = None
    code: str | None = None  # why there is no probability
    side: str | None = None
    scanned: str = ""
    size: float = 0
    shifts: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Scored:
    scores: dict[str, CaseScore]  # by model
    keepsakes: Files


@dataclass(frozen=True)
class Cropped:
    keepsakes: Files


@dataclass(frozen=True)
class Crashed:
    how: str
    strikes: float = 1


Job = WarmUp | Load | Analyse | Score | Crop
Answer = Done | Unusable | Waiting | Unchanged | Concluded | Scored | Cropped | Crashed
