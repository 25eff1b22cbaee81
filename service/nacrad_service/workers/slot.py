"""A slot keeps one worker warm, with the models that the next case needs."""

import logging
from pathlib import Path

from nacrad import Refusal
from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.settings.settings import Settings
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.models import ActiveModels
from nacrad_service.workers.messages import (
    Answer,
    Crashed,
    Job,
    Load,
    ModelChoice,
    WarmUp,
    model_unusable,
)
from nacrad_service.workers.process import Worker, load_problem

log = logging.getLogger(__name__)


class WorkerSlot:
    def __init__(self, number: int, settings: Settings, metrics: Metrics) -> None:
        self.number, self._settings, self._metrics = number, settings, metrics
        self._worker, self._has_started = Worker(settings), False
        self._loaded: set[Path] = set()
        self._unusable: dict[Path, Refusal] = {}
        self._active: ActiveModels | None = None  # that the worker is ready for
        self._tried_in = 0
        self._starting: Worker | None = None  # the next worker, until it is warm

    @property
    def is_warm(self) -> bool:
        return self._worker.ready

    @property
    def is_ready(self) -> bool:
        return self.is_warm and self._active is not None

    @property
    def has_lost_worker(self) -> bool:
        return self._has_started and not self.is_warm

    @property
    def model_problem(self) -> Refusal | None:
        live = self._active and self.live(self._active)
        return live if isinstance(live, Refusal) else None

    def kill(self) -> None:
        self._worker.kill()
        if early := self._starting:
            early.kill()

    def verify_before_start(self, bundle: Path) -> None:
        """Verify a bundle in the process that then becomes the worker, which saves a start."""
        if problem := load_problem(self._next_worker().start(Load(bundle))):
            self.kill()
            raise problem

    def start(self) -> str | None:
        """Start a new worker. Return why that failed, if it did."""
        if self._has_started:
            log.warning("Worker %d has stopped, and is being replaced.", self.number)
            self._metrics.worker_restarts.inc()
        self._worker.kill()
        self._loaded, self._active = set(), None
        answer = (worker := self._next_worker()).start(WarmUp())
        self._worker, self._starting, self._has_started = worker, None, True
        return answer.how if isinstance(answer, Crashed) else None

    def _next_worker(self) -> Worker:
        if self._starting is None or not self._starting.ready:
            self._starting = Worker(self._settings)
        return self._starting

    def is_ready_for(self, active: ActiveModels) -> bool:
        return (
            self.is_warm
            and self._active is not None
            and self._active.generation == active.generation
        )

    def prepare(self, active: ActiveModels) -> None:
        """Load the active models.

        A bundle that fails is not tried again until the models change.
        """
        if active.generation != self._tried_in:
            self._unusable, self._tried_in = {}, active.generation
        wanted = [self._path(checksum) for checksum in (active.live, active.shadow) if checksum]
        self._loaded &= set(wanted)
        for path in wanted:
            if path in self._loaded or path in self._unusable or not self.is_warm:
                continue
            answer = self.run(Load(path, wanted))
            if isinstance(answer, Crashed) and answer.weight < 1:
                return  # Something else killed the worker.
            if problem := load_problem(answer):
                self._unusable[path] = model_unusable(problem)
            else:
                self._loaded.add(path)
        self._active = active

    def live(self, active: ActiveModels) -> ModelChoice:
        return model_unusable(active.problem) if active.problem else self.choice(active.live)

    def choice(self, checksum: str | None) -> ModelChoice:
        return self._unusable.get(path := self._path(checksum), path) if checksum else None

    def _path(self, checksum: str) -> Path:
        return DataFolder(self._settings.data).model(checksum)

    def run(self, job: Job) -> Answer:
        return self._worker.run(job)
