"""Hands each case that is due to the worker, and records what came of it."""

import logging
import time
from collections.abc import Callable

from nacrad import Refusal
from nacrad.bundle.archive import Archive
from nacrad_service.cases import Case, Cases
from nacrad_service.data_folder import DataFolder
from nacrad_service.jobs import MODEL_UNUSABLE, Concluded, Crashed, Job, Unchanged, Waiting
from nacrad_service.loop import Loop
from nacrad_service.metrics import Metrics
from nacrad_service.settings import Settings
from nacrad_service.worker import Worker

log = logging.getLogger(__name__)

_TRIES = 3
_WATCH_SECONDS = 1.0  # how soon an idle worker's death is noticed
_FAILED = Refusal(
    "analysis-failed",
    f"The analysis crashed or ran out of time {_TRIES} times.",
    "Check the service's log, and export the study again.",
)


class Dispatcher:
    def __init__(
        self,
        bundle: Archive | Refusal | None,
        settings: Settings,
        cases: Cases,
        metrics: Metrics,
        on_result: Callable[[], None],
    ) -> None:
        self._bundle, self._settings, self._cases = bundle, settings, cases
        self._metrics, self._on_result = metrics, on_result
        self._destinations = {str(destination) for destination in settings.send_to}
        self._started = time.time()
        self.worker = Worker(bundle, settings)
        self.loop = Loop("analysis", self._step)

    def stop(self) -> None:
        self.loop.stop(lambda: self.worker.kill())
        self.worker.kill()

    def _step(self) -> float:
        if not self.worker.ready:
            self._start_worker()
        case, now = self._cases.next(), time.time()
        if case is None or case.due > now:
            return min(case.due - now, _WATCH_SECONDS) if case else _WATCH_SECONDS
        # Time for which the service was down is no sign that the sender has finished.
        since = max(case.last_input, self._started)
        quiet_at = since + self._settings.quiet_seconds
        give_up_at = max(quiet_at, since + self._settings.patience_seconds)
        job = Job(
            seg=case.seg,
            images=self._cases.images(case),
            results=DataFolder(self._settings.data).results,
            previous_uid=case.result_uid,
            quiet=now >= quiet_at,
            out_of_patience=now >= give_up_at,
            failure=_FAILED if case.crashes >= _TRIES else None,
        )
        match self.worker.run(job):
            case Waiting(lacking):
                self._wait(case, lacking, give_up_at if lacking else quiet_at)
            case Unchanged():
                self._cases.confirm(case, self._destinations)
                self._on_result()
                log.info("Case %d: its result stands.", case.id)
            case Concluded() as concluded:
                self._metrics.analysis_seconds.observe(time.time() - now)
                self._conclude(case, concluded)
            case Crashed(how) if not self.loop.stopping:
                log.error("Case %d: the analysis failed: %s.", case.id, how)
                self._metrics.crashes.inc()
                self._cases.note_crash(case, give_up=job.failure is not None)
        return 0

    def _start_worker(self) -> None:
        self.worker.kill()
        self.worker = Worker(self._bundle, self._settings)
        self.worker.start()
        if problem := self.worker.model_problem:
            log.error("%s Until then, cases get measurements only.", problem)
        elif isinstance(self._bundle, Archive):
            manifest = self._bundle.manifest
            self._metrics.model.labels(manifest.name, manifest.version, self._bundle.checksum).set(
                1
            )
            self._cases.reopen(MODEL_UNUSABLE)
            log.info("Ready, with model %s, version %s.", manifest.name, manifest.version)
        else:
            log.info("Ready. No model is active, so cases get measurements only.")

    def _wait(self, case: Case, lacking: Refusal | None, until: float) -> None:
        reason = lacking.code if lacking else "series-not-quiet"
        if reason != case.reason and case.result_uid is None:
            log.info("Case %d is waiting: %s", case.id, lacking or "more slices may come.")
        self._cases.postpone(case, until, reason)

    def _conclude(self, case: Case, result: Concluded) -> None:
        if self._cases.conclude(
            case, result.uid, result.outcome, result.codes, result.settled, self._destinations
        ):
            self._on_result()
            self._metrics.results.labels(result.outcome).inc()
            for code in result.codes:
                self._metrics.refusals.labels(code).inc()
            for refusal in result.refusals:
                log.warning("Case %d: %s", case.id, refusal)
            reasons = f" ({', '.join(sorted(result.codes))})" if result.codes else ""
            log.info("Case %d: %s%s.", case.id, result.outcome, reasons)
