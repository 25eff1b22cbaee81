"""The retriever asks the PACS how many images a case has, and fetches those that do not come."""

import logging
import math
import time
from collections.abc import Callable

from nacrad_service.intake.query import Conversation, PacsClient
from nacrad_service.logs import of_case
from nacrad_service.loop import Loop, backoff
from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.network.associations import Unreachable
from nacrad_service.settings.peers import DicomPeer
from nacrad_service.settings.settings import Settings
from nacrad_service.store import audit
from nacrad_service.store.cases import retrieval
from nacrad_service.store.cases.retrieval import PacsCount, RetrievalState
from nacrad_service.store.cases.states import State
from nacrad_service.store.database import Database
from nacrad_service.store.received import spool

log = logging.getLogger(__name__)


class Retriever:
    def __init__(
        self,
        peer: DicomPeer,
        settings: Settings,
        database: Database,
        metrics: Metrics,
        on_news: Callable[[], None],
    ) -> None:
        self._peer, self._client, self._settings = peer, PacsClient(peer, settings), settings
        self._database, self._metrics, self._on_news = database, metrics, on_news
        self.loop = Loop("retrieval", self._step, self._client.link.interrupt)

    def _step(self) -> float:
        with self._database.reading() as db:
            case = retrieval.first_to_ask(db)
        if case is None:
            return math.inf
        if (wait := (case.ask_due or 0) - time.time()) > 0:
            return wait
        try:
            with self._client.open() as pacs:
                self._ask(pacs, case)
        except Unreachable as problem:
            if not self.loop.stopping:
                self._failed(case, str(problem))
        return 0

    def _ask(self, pacs: Conversation, case: RetrievalState) -> None:
        key, names_series = case.source_key, case.needs_one_series
        with self._database.reading() as db:
            study = retrieval.study_of(db, case)
        offered = pacs.image_series(study) if study and key else {}
        series = {uid: count for uid, count in offered.items() if uid == key or not names_series}
        count = next(iter(series.values()), 0) if names_series else None
        with self._database.reading() as db:
            held, now_case = spool.count_images(db, key), retrieval.state_of(db, case.id)
        if now_case is None:
            return
        growing = case.growing or case.expected not in (None, count)
        news: PacsCount = {"expected": count, "growing": growing}
        silent_at = now_case.last_input + self._settings.retrieve_seconds
        if count and held >= count:
            is_complete = held == count and not growing
            self._note(case, news, None, now_case.revision if is_complete else None)
        elif not names_series and held and now_case.state in (State.PREDICTED, State.MEASURED):
            self._note(case, news, None)
        elif time.time() < silent_at:
            self._note(case, news, silent_at)  # The rest may be on its way.
        elif not series:
            self._note(case, news, None, problem="it does not have the series")
        else:
            self._note(case, news, case.ask_due)
            self._fetch(pacs, case, study, list(series), count, growing)

    def _fetch(
        self,
        pacs: Conversation,
        case: RetrievalState,
        study: str,
        series: list[str],
        count: int | None,
        growing: bool,
    ) -> None:
        of_case(log, case.id).info(": fetching its images from %s.", self._peer)
        with self._metrics.stage("retrieve").time():
            for uid in series:
                pacs.move(study, uid)
        self._metrics.retrievals.labels("fetched").inc()
        with self._database.transaction() as db:
            held, after = spool.count_images(db, case.source_key), retrieval.state_of(db, case.id)
            audit.note_case(db, audit.SERVICE, "fetched", case.id, f"from {self._peer}")
        if after is None:
            return
        if not held:
            self._note(case, {"expected": 0}, None, problem="what it sent is not the series")
        elif count and (held > count or (growing and held == count)):
            self._note(case, {"growing": True}, time.time() + self._settings.retrieve_seconds)
        elif not case.needs_one_series:
            self._note(case, {}, None, after.revision if case.scope != "patient" else None)
        else:
            # Fewer than its count can have come, if it counts objects that are no images.
            self._note(case, {"expected": held}, None, None if growing else after.revision)

    def _note(
        self,
        case: RetrievalState,
        news: PacsCount,
        ask_due: float | None,
        complete_revision: int | None = None,
        problem: str | None = None,
    ) -> None:
        with self._database.transaction() as db:
            retrieval.note_answer(db, case.id, news, ask_due, complete_revision, problem)
        if problem:
            of_case(log, case.id).warning(": no images from %s: %s.", self._peer, problem)
        self._on_news()

    def _failed(self, case: RetrievalState, problem: str) -> None:
        pause = backoff(self._settings.retry_seconds, case.asks)
        with self._database.transaction() as db:
            retrieval.note_failure(db, case.id, problem, time.time() + pause)
        self._metrics.retrievals.labels("failed").inc()
        of_case(log, case.id).warning(
            ": its images cannot be fetched from %s: %s. Trying again in %g s.",
            *(self._peer, problem, pause),
        )
