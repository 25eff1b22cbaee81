"""Keeps one worker warm, hands it each case that is due, and records what came of it."""

import logging
import math
import time
from collections.abc import Callable

from nacrad import Refusal
from nacrad.bundle.archive import Archive
from nacrad_service.jobs import (
    MODEL_UNUSABLE,
    Analyse,
    Concluded,
    Crashed,
    Crop,
    Cropped,
    Unchanged,
    Waiting,
)
from nacrad_service.logs import of_case
from nacrad_service.loop import Loop
from nacrad_service.metrics import Metrics
from nacrad_service.retrieval import next_ask
from nacrad_service.settings import Settings
from nacrad_service.store.cases import Case, Cases
from nacrad_service.store.database import Database
from nacrad_service.store.retention import Retention
from nacrad_service.worker import Worker

log = logging.getLogger(__name__)

_TRIES = 3
_FAILED = Refusal(
    "analysis-failed",
    "The analysis kept crashing, or running out of time or memory.",
    "Check the service's log, and export the study again.",
)
_SERIES_END = "More slices may come."


class Dispatcher:
    """The first of them also speaks for the model, and crops lesions when it has nothing to do."""

    def __init__(
        self,
        number: int,
        bundle: Archive | Refusal | None,
        settings: Settings,
        database: Database,
        metrics: Metrics,
        on_change: Callable[[], None],
    ) -> None:
        self._number, self._bundle, self._settings = number, bundle, settings
        self._cases = Cases(database, settings.destinations)
        self._retention = Retention(database, settings)
        self._metrics, self._on_change = metrics, on_change
        self._started = time.time()
        self._unfinished: Case | None = None
        self.worker = Worker(bundle, settings)
        self._has_started = False
        self.loop = Loop(f"analysis in worker {number}", self._step, lambda: self.worker.kill())

    @property
    def has_lost_worker(self) -> bool:
        return self._has_started and not self.worker.ready

    def _step(self) -> float:
        if self._unfinished:  # The disk was full, say.
            self._cases.interrupt(self._unfinished)
            self._unfinished = None
        if not self.worker.ready:
            self._start_worker()
            return 0 if self.worker.ready else math.inf
        wait = (math.inf if (due := self._cases.next_due()) is None else due) - time.time()
        if wait <= 0 and not self.loop.stopping and (case := self._cases.claim()):
            self._unfinished = case
            self._analyse(case)
            self._unfinished = None
            self._on_change()
            return 0
        if self._number == 1 and (case := self._retention.next_to_crop()):
            self._crop(case)
            return 0
        return wait

    def _start_worker(self) -> None:
        if self._has_started:
            log.warning("Worker %d has stopped, and is being replaced.", self._number)
            self._metrics.worker_restarts.inc()
        self.worker.kill()
        self.worker = Worker(self._bundle, self._settings)
        failure = self.worker.start()
        self._has_started = True
        if failure:
            if not self.loop.stopping:
                log.error("Worker %d did not start: %s.", self._number, failure)
        elif self._number > 1:
            log.info("Worker %d is warm.", self._number)
        elif problem := self.worker.model_problem:
            log.error("%s Until then, cases get measurements only.", problem)
        elif isinstance(self._bundle, Archive):
            name, version = self._bundle.manifest.name, self._bundle.manifest.version
            self._metrics.model.labels(name, version, self._bundle.checksum).set(1)
            self._cases.reopen(MODEL_UNUSABLE)
            log.info("Ready, with model %s, version %s.", name, version)
        else:
            log.info("Ready. No model is active, so cases get measurements only.")

    def _analyse(self, case: Case) -> None:
        now, case_log = time.time(), of_case(log, case.id)
        # Time for which the service was down is no sign that the sender has finished.
        since = max(case.last_input, self._started)
        quiet_at = since + self._settings.quiet_seconds
        give_up_at = max(quiet_at, since + self._settings.patience_seconds)
        asks = self._settings.retrieve_from is not None
        to_come = max((case.expected or 0) - len(case.images), 0) if asks else 0
        job = Analyse(
            seg=case.seg,
            images=case.images,
            previous_uid=case.result_uid,
            ended=case.is_complete or now >= quiet_at,
            short=to_come > 0,
            out_of_patience=now >= give_up_at,
            failure=_FAILED if case.strikes >= _TRIES else None,
        )
        match Unchanged() if case.is_purged else self.worker.run(job):
            case Waiting(lacking, arrivals):
                lacks = lacking.cause if lacking else _SERIES_END
                if lacks != case.lacks:
                    case_log.info(" is waiting: %s", lacking or lacks)
                counts = [count for count in (arrivals, to_come) if count]
                ask_at = next_ask(case, lacking is not None, self._settings)
                until = give_up_at if lacking and job.ended else quiet_at
                self._cases.wait(case, lacks, until, min(counts, default=None), ask_at)
            case Unchanged():
                self._cases.confirm(case)
                case_log.info(": its result stands.")
            case Concluded() as result:
                self._conclude(case, result, now)
            case Crashed() if self.loop.stopping:
                self._cases.interrupt(case)
            case Crashed(how, strikes):
                case_log.error(": the analysis failed: %s.", how)
                self._metrics.crashes.inc()
                self._cases.interrupt(case, strikes, give_up=bool(job.failure) and strikes >= 1)

    def _conclude(self, case: Case, result: Concluded, started: float) -> None:
        with self._metrics.stage("save").time():
            if not self._cases.conclude(case, result):
                return
        self._on_change()
        self._metrics.analysis_seconds.observe(time.time() - started)
        queued = started - max(case.due, self._started)
        for stage, seconds in {"queue": queued, **result.seconds}.items():
            self._metrics.stage(stage).observe(seconds)
        self._metrics.results.labels(result.outcome).inc()
        for code in result.codes:
            self._metrics.refusals.labels(code).inc()
        case_log = of_case(log, case.id)
        for refusal in result.refusals:
            case_log.warning(": %s", refusal)
        reasons = f" ({', '.join(sorted(result.codes))})" if result.codes else ""
        case_log.info(": %s%s.", result.outcome, reasons)

    def _crop(self, case: Case) -> None:
        hopeless = case.strikes >= _TRIES
        if hopeless:
            of_case(log, case.id).error(": its images go without a crop, which kept failing.")
        nothing = hopeless or case.is_purged or not case.images
        match Cropped({}) if nothing else self.worker.run(Crop(case.seg, case.images)):
            case Cropped(files):
                self._retention.let_go(case, files)
                self._on_change()
            case Crashed(how, strikes) if not self.loop.stopping:
                of_case(log, case.id).error(": cropping its lesions failed: %s.", how)
                self._retention.strike(case, strikes)
