"""A dispatcher hands each case that is due to its worker, and records what came of it."""

import logging
import math
import time
from collections.abc import Callable

from nacrad import Refusal
from nacrad.bundle.servable import PHANTOM_NOTICE
from nacrad_service.logs import of_case
from nacrad_service.loop import Loop
from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.results.record import MODEL_UNUSABLE, RETRACTED
from nacrad_service.settings.settings import Settings
from nacrad_service.store import models
from nacrad_service.store.cases.case import Case
from nacrad_service.store.cases.queue import TRIES, CaseQueue
from nacrad_service.store.cases.retrieval import next_ask
from nacrad_service.store.database import Database
from nacrad_service.workers.idle_work import IdleWork
from nacrad_service.workers.messages import Analyse, Concluded, Crashed, Unchanged, Waiting
from nacrad_service.workers.slot import WorkerSlot

log = logging.getLogger(__name__)

_FAILED = Refusal(
    "analysis-failed",
    "The analysis kept crashing, or running out of time or memory.",
    "Check the service's log, and export the study again.",
)
_SERIES_END = "More slices may come."


class Dispatcher:
    """The first dispatcher also logs the state of the models, and does the idle work."""

    def __init__(
        self,
        number: int,
        settings: Settings,
        database: Database,
        metrics: Metrics,
        on_change: Callable[[], None],
    ) -> None:
        self._settings, self._database = settings, database
        self._cases = CaseQueue(database, settings.destinations)
        self._metrics, self._on_change = metrics, on_change
        self._started = time.time()
        self._unfinished: Case | None = None
        self.slot = WorkerSlot(number, settings, metrics)
        self._idle_work = IdleWork(self.slot, settings, database) if number == 1 else None
        self.loop = Loop(f"analysis in worker {number}", self._step, self.slot.kill)

    def _step(self) -> float:
        if self._unfinished:  # The disk was full, say.
            self._cases.interrupt(self._unfinished)
            self._unfinished = None
        if not self.slot.is_warm and (failure := self.slot.start()):
            if not self.loop.stopping:
                log.error("Worker %d did not start: %s.", self.slot.number, failure)
            return math.inf
        with self._database.reading() as db:
            active = models.active(db)
        if not self.slot.is_ready_for(active):
            self.slot.prepare(active)
            if self.slot.is_ready_for(active):
                self._announce(active)
            return 0
        wait = (math.inf if (due := self._cases.next_due()) is None else due) - time.time()
        if wait > 0:
            return 0 if self._idle_work and self._idle_work.do_one() else wait
        if not self.loop.stopping and (case := self._cases.claim(active.generation)):
            self._unfinished = case
            self._analyse(case)
            self._unfinished = None
            self._on_change()
        return 0

    def _announce(self, active: models.ActiveModels) -> None:
        if not self._idle_work:
            log.info("Worker %d is warm.", self.slot.number)
            return
        with self._database.reading() as db:
            live = models.summary_of(db, active.live) if active.live else None
        if isinstance(problem := self.slot.choice(active.shadow), Refusal):
            log.error("The shadow model scores nothing. %s", problem)
        if self.slot.model_problem:
            log.error("%s Until then, cases get measurements only.", self.slot.model_problem)
        elif live:
            self._cases.reopen(MODEL_UNUSABLE)
            if live["demo"]:
                log.warning(PHANTOM_NOTICE)
            log.info("Ready, with model %s.", models.title(live))
        else:
            log.info("Ready. No model is active, so cases get measurements only.")

    def _analyse(self, case: Case) -> None:
        now, case_log, settings = time.time(), of_case(log, case.id), self._settings
        # Time for which the service was down is no sign that the sender has finished.
        since = max(case.last_input, self._started)
        quiet_at = since + settings.quiet_seconds
        give_up_at = max(quiet_at, since + settings.patience_seconds)
        to_come, unanswered = 0, False
        if settings.retrieve_from:
            to_come = max((case.expected or 0) - len(case.inputs.images), 0)
            unanswered = bool(case.ask_due or next_ask(case, False, settings))
        job = Analyse(
            inputs=case.inputs,
            model=self.slot.live(case.models),
            previous_uid=case.result_uid,
            ended=case.is_complete or now >= (give_up_at if unanswered else quiet_at),
            short=to_come > 0,
            out_of_patience=now >= give_up_at,
            failure=_failure(case),
            is_retraction=case.retracted is not None,
            renewal=case.renewal,
        )
        match self.slot.run(job):
            case Waiting(lacking, arrivals):
                lacks = lacking.cause if lacking else _SERIES_END
                if lacks != case.lacks:
                    case_log.info(" is waiting: %s", lacking or lacks)
                fewest = min(filter(None, (arrivals, to_come)), default=None)
                until = quiet_at if now < quiet_at else give_up_at
                self._cases.wait(
                    case, lacks, until, fewest, next_ask(case, bool(lacking), settings)
                )
            case Unchanged(retained_files):
                self._cases.confirm(case, retained_files)
                case_log.info(": its result stands.")
            case Concluded() as concluded:
                self._conclude(case, concluded, now)
            case Crashed() if self.loop.stopping:
                self._cases.interrupt(case)
            case Crashed(how, weight):
                case_log.error(": the analysis failed: %s.", how)
                self._metrics.crashes.inc()
                give_up = case.crash_count >= TRIES and weight >= 1
                self._cases.interrupt(case, weight, give_up)

    def _conclude(self, case: Case, concluded: Concluded, started: float) -> None:
        result = concluded.result
        with self._metrics.stage("save").time():
            if not self._cases.conclude(case, result):
                return
        self._on_change()
        self._metrics.analysis_seconds.observe(time.time() - started)
        queued = started - max(case.due, self._started)
        for stage, seconds in {"queue": queued, **concluded.seconds}.items():
            self._metrics.stage(stage).observe(seconds)
        self._metrics.results.labels(result.outcome).inc()
        for code in result.codes:
            self._metrics.refusals.labels(code).inc()
        case_log = of_case(log, case.id)
        for refusal in concluded.refusals:
            case_log.warning(": %s", refusal)
        reasons = f" ({', '.join(sorted(result.codes))})" if result.codes else ""
        case_log.info(": %s%s.", result.outcome, reasons)


def _failure(case: Case) -> Refusal | None:
    if case.retracted:
        cause = f"The earlier result has been retracted: {case.retracted.rstrip('.')}."
        return Refusal(RETRACTED, cause, "Do not use it.")
    return _FAILED if case.crash_count >= TRIES else None
