"""The service and its worker processes exchange these messages.

Files come back as bytes for the service to write, so that an orphaned worker can write nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nacrad import Refusal
from nacrad_service.results.record import MODEL_UNUSABLE
from nacrad_service.store.cases.case import Inputs
from nacrad_service.store.cases.queue import NewResult
from nacrad_service.store.cases.scores import CaseScore
from nacrad_service.store.cases.states import Renewal
from nacrad_service.store.data_folder import Files

# A bundle that the worker has loaded, the reason why it could not, or no model.
ModelChoice = Path | Refusal | None


def model_unusable(problem: Refusal) -> Refusal:
    return Refusal(MODEL_UNUSABLE, problem.cause, problem.remedy)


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
    retained_files: Files


@dataclass(frozen=True)
class Concluded:
    result: NewResult
    refusals: list[Refusal]  # for the log
    seconds: dict[str, float]  # by stage


@dataclass(frozen=True)
class Scored:
    scores: dict[str, list[CaseScore]]  # by model
    retained_files: Files
    sides: frozenset[str] | None = None  # of the breasts with a lesion, if the case was looked at


@dataclass(frozen=True)
class Cropped:
    retained_files: Files


@dataclass(frozen=True)
class Crashed:
    how: str
    weight: float = 1  # how much it adds to the case's count of crashes


Job = WarmUp | Load | Analyse | Score | Crop
Answer = Done | Unusable | Waiting | Unchanged | Concluded | Scored | Cropped | Crashed
