"""Hands each case that is due to a worker, and records what came of it."""

import logging
import math
import time
from collections.abc import Callable

from nacrad import Refusal
from nacrad.bundle.servable import PHANTOM_NOTICE
from nacrad_service.intake.retrieval import next_ask
from nacrad_service.logs import of_case
from nacrad_service.loop import Loop
from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.settings.settings import Settings
from nacrad_service.store import models
from nacrad_service.store.cases.case import Case
from nacrad_service.store.cases.queue import TRIES, CaseQueue
from nacrad_service.store.database import Database
from nacrad_service.workers.idle_work import IdleWork
from nacrad_service.workers.messages import (
    MODEL_UNUSABLE,
    RETRACTED,
    Analyse,
    Concluded,
    Crashed,
    Unchanged,
    Waiting,
)
from nacrad_service.workers.slot import WorkerSlot

log = logging.getLogger(__name__)

_FAILED = Refusal(
    "analysis-failed",
    "The analysis kept crashing, or running out of time or memory.",
    "Check the service's log, and export the study again.",
)
_SERIES_END = "More slices may come."


class Dispatcher:
    """The first of them also speaks for the models, and does the chores."""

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
        self.post = WorkerSlot(number, settings, metrics)
        self._chores = IdleWork(self.post, settings, database) if number == 1 else None
        self.loop = Loop(f"analysis in worker {number}", self._step, self.post.kill)

    def _step(self) -> float:
        if self._unfinished:  # The disk was full, say.
            self._cases.interrupt(self._unfinished)
            self._unfinished = None
        if not self.post.is_warm and (failure := self.post.fill()):
            if not self.loop.stopping:
                log.error("Worker %d did not start: %s.", self.post.number, failure)
            return math.inf
        with self._database.reading() as db:
            lineup = models.lineup(db)
        if not self.post.is_ready_for(lineup):
            self.post.prepare(lineup)
            if self.post.is_ready_for(lineup):
                self._announce(lineup)
            return 0
        wait = (math.inf if (due := self._cases.next_due()) is None else due) - time.time()
        if wait > 0:
            return 0 if self._chores and self._chores.do_one() else wait
        if not self.loop.stopping and (case := self._cases.claim(lineup.generation)):
            self._unfinished = case
            self._analyse(case)
            self._unfinished = None
            self._on_change()
        return 0

    def _announce(self, lineup: models.ActiveModels) -> None:
        if not self._chores:
            log.info("Worker %d is warm.", self.post.number)
            return
        with self._database.reading() as db:
            live = models.summary_of(db, lineup.live) if lineup.live else None
        if isinstance(problem := self.post.choice(lineup.shadow), Refusal):
            log.error("The shadow model scores nothing. %s", problem)
        if self.post.model_problem:
            log.error("%s Until then, cases get measurements only.", self.post.model_problem)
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
            model=self.post.live(case.lineup),
            previous_uid=case.result_uid,
            ended=case.is_complete or now >= (give_up_at if unanswered else quiet_at),
            short=to_come > 0,
            out_of_patience=now >= give_up_at,
            failure=_failure(case),
            is_retraction=case.retracted is not None,
            renewal=case.renewal,
        )
        match self.post.run(job):
            case Waiting(lacking, arrivals):
                lacks = lacking.cause if lacking else _SERIES_END
                if lacks != case.lacks:
                    case_log.info(" is waiting: %s", lacking or lacks)
                fewest = min(filter(None, (arrivals, to_come)), default=None)
                until = quiet_at if now < quiet_at else give_up_at
                self._cases.wait(
                    case, lacks, until, fewest, next_ask(case, bool(lacking), settings)
                )
            case Unchanged(keepsakes):
                self._cases.confirm(case, keepsakes)
                case_log.info(": its result stands.")
            case Concluded() as result:
                self._conclude(case, result, now)
            case Crashed() if self.loop.stopping:
                self._cases.interrupt(case)
            case Crashed(how, strikes):
                case_log.error(": the analysis failed: %s.", how)
                self._metrics.crashes.inc()
                self._cases.interrupt(case, strikes, give_up=case.strikes >= TRIES and strikes >= 1)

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


def _failure(case: Case) -> Refusal | None:
    if case.retracted:
        cause = f"The earlier result has been retracted: {case.retracted.rstrip('.')}."
        return Refusal(RETRACTED, cause, "Do not use it.")
    return _FAILED if case.strikes >= TRIES else None
