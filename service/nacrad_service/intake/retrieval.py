"""Asks the PACS how many images a waiting case should have, and fetches those that do not come."""

import logging
import math
import sqlite3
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
from nacrad_service.store.cases.case import Case, fetch
from nacrad_service.store.cases.states import State
from nacrad_service.store.database import Database
from nacrad_service.store.received import spool

log = logging.getLogger(__name__)


def next_ask(case: Case, lacks_images: bool, settings: Settings) -> float | None:
    """When to ask the PACS about a case that has to wait, if that is not arranged already."""
    if not settings.retrieve_from or not (lacks_images or case.needs_one_series):
        return None
    all_are_here = case.ask_due is not None and len(case.inputs.images) == case.expected != 0
    if all_are_here or (not case.asks and case.expected is None and case.ask_due is None):
        return time.time()
    if lacks_images and case.ask_due is None:  # The PACS may itself still be receiving them.
        return time.time() + backoff(settings.retrieve_seconds, case.asks)
    return None


class Retriever:
    def __init__(
        self,
        peer: DicomPeer,
        settings: Settings,
        database: Database,
        metrics: Metrics,
        on_news: Callable[[], None],
    ) -> None:
        self._peer, self._archive, self._settings = peer, PacsClient(peer, settings), settings
        self._database, self._metrics, self._on_news = database, metrics, on_news
        self.loop = Loop("retrieval", self._step, self._archive.link.interrupt)

    def _step(self) -> float:
        with self._database.reading() as db:
            case = db.execute(
                "SELECT * FROM cases WHERE ask_due IS NOT NULL ORDER BY ask_due LIMIT 1"
            ).fetchone()
        if case is None or case["ask_due"] > time.time():
            return case["ask_due"] - time.time() if case else math.inf
        try:
            with self._archive.open() as pacs:
                self._ask(pacs, case)
        except Unreachable as problem:
            if not self.loop.stopping:
                self._failed(case, str(problem))
        return 0

    def _ask(self, pacs: Conversation, case: sqlite3.Row) -> None:
        key, study = case["source_key"], case["source_study"]
        with self._database.reading() as db:
            found = db.execute("SELECT study_uid FROM series WHERE uid = ?", [key]).fetchone()
        study = found[0] if found else study
        offered = pacs.image_series(study) if study and key else {}
        # A frame of reference is no query key, and a model with roles needs several series.
        names_series = case["source_is_series"] and case["scope"] == "series"
        series = {uid: count for uid, count in offered.items() if uid == key or not names_series}
        count = next(iter(series.values()), 0) if names_series else None
        with self._database.reading() as db:
            held, now_case = spool.count_images(db, key), fetch(db, case["id"])
        if now_case is None:
            return
        growing = case["growing"] or case["expected"] not in (None, count)
        news = {"expected": count, "growing": growing}
        silent_at = now_case["last_input"] + self._settings.retrieve_seconds
        if count and held >= count:
            is_complete = held == count and not growing
            self._note(case, news, None, now_case["revision"] if is_complete else None)
        elif not names_series and held and now_case["state"] in (State.PREDICTED, State.MEASURED):
            self._note(case, news, None)
        elif time.time() < silent_at:
            self._note(case, news, silent_at)  # The rest may be on its way.
        elif not series:
            self._note(case, news, None, problem="it does not have the series")
        else:
            self._note(case, news, case["ask_due"])
            self._fetch(pacs, case, study, list(series), count, growing)

    def _fetch(
        self,
        pacs: Conversation,
        case: sqlite3.Row,
        study: str,
        series: list[str],
        count: int | None,
        growing: bool,
    ) -> None:
        of_case(log, case["id"]).info(": fetching its images from %s.", self._peer)
        with self._metrics.stage("retrieve").time():
            for uid in series:
                pacs.move(study, uid)
        self._metrics.retrievals.labels("fetched").inc()
        with self._database.transaction() as db:
            held, after = spool.count_images(db, case["source_key"]), fetch(db, case["id"])
            audit.note_case(db, audit.SERVICE, "fetched", case["id"], f"from {self._peer}")
        if after is None:
            return
        if not held:
            self._note(case, {"expected": 0}, None, problem="what it sent is not the series")
        elif count and (held > count or (growing and held == count)):
            self._note(case, {"growing": True}, time.time() + self._settings.retrieve_seconds)
        elif case["scope"] != "series" or not case["source_is_series"]:
            self._note(case, {}, None, after["revision"] if case["scope"] != "patient" else None)
        else:
            # Fewer than its count can have come, if it counts objects that are no images.
            self._note(case, {"expected": held}, None, None if growing else after["revision"])

    def _note(
        self,
        case: sqlite3.Row,
        news: dict[str, object],
        ask_due: float | None,
        complete_revision: int | None = None,
        problem: str | None = None,
    ) -> None:
        news = news | {
            "ask_due": ask_due,
            "complete_revision": complete_revision,
            "ask_problem": problem,
        }
        assignments = ", ".join(f"{name} = :{name}" for name in news)
        with self._database.transaction() as db:
            db.execute(
                f"""UPDATE cases SET {assignments},
                    asks = asks + (:ask_due IS NULL),
                    due = iif(state IN ('waiting', 'analysing'), :now, due)
                WHERE id = :id""",
                news | {"id": case["id"], "now": time.time()},
            )
        if problem:
            of_case(log, case["id"]).warning(": no images from %s: %s.", self._peer, problem)
        self._on_news()

    def _failed(self, case: sqlite3.Row, problem: str) -> None:
        pause = backoff(self._settings.retry_seconds, case["asks"])
        with self._database.transaction() as db:
            db.execute(
                """UPDATE cases SET asks = asks + 1, ask_problem = ?,
                    ask_due = iif(ask_due IS NULL, NULL, ?) WHERE id = ?""",
                [problem, time.time() + pause, case["id"]],
            )
        self._metrics.retrievals.labels("failed").inc()
        of_case(log, case["id"]).warning(
            ": its images cannot be fetched from %s: %s. Trying again in %g s.",
            *(self._peer, problem, pause),
        )
