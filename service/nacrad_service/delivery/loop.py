"""A delivery loop brings one destination from what it has acknowledged to what is current."""

import logging
import math

from nacrad_service.delivery.senders import Broken, DicomSender, Send, WebSender
from nacrad_service.logs import of_case
from nacrad_service.loop import Loop, backoff
from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.network.associations import Unreachable
from nacrad_service.settings.settings import Settings
from nacrad_service.store import damage
from nacrad_service.store.database import Database
from nacrad_service.store.results.files import sound_file
from nacrad_service.store.results.outbox import Outbox, OutboxItem

log = logging.getLogger(__name__)

_LONGEST_PAUSE_IN_OUTAGE = 60.0


class DeliveryLoop:
    def __init__(
        self,
        name: str,
        sender: DicomSender | WebSender,
        settings: Settings,
        database: Database,
        metrics: Metrics,
    ) -> None:
        self._name, self._sender, self._metrics = name, sender, metrics
        self._database, self._outbox = database, Outbox(database, name)
        self._first_pause = settings.retry_seconds
        self._down_since: float | None = None
        self.loop = Loop(f"delivery to {name}", self.step, sender.interrupt)

    def step(self) -> float:
        pending, now = self._outbox.pending(), self._database.now()
        due = [item for item in pending if item.due <= now]
        if not due:
            return pending[0].due - now if pending else math.inf
        item = None
        try:
            with self._sender.session() as send:
                for item in due:
                    if self.loop.stopping or not self._deliver(item, send):
                        break
        except Unreachable as problem:
            pause = self._pause_in_outage()
            self._outbox.hold(item, pause, str(problem))
            self._note_failure(item or due[0], str(problem), pause)
        return 0

    def _deliver(self, item: OutboxItem, send: Send) -> bool:
        """Send one file if it is still owed, and tell whether the connection can take the next."""
        if (result := self._outbox.offer(item)) is None:
            return True
        if (content := sound_file(self._database.folder, result, item.form)) is None:
            self._outbox.mark_damaged(item, what := damage.of_result(item.form))
            of_case(log, item.case_id).error(": %s It is being made again.", what)
            return True
        try:
            with self._metrics.stage("send").time():
                problem = send(content)
        except Broken as broken:
            self._retry(item, str(broken))
            return False
        if self._down_since is not None:
            self._outbox.release()
            self._down_since = None
        if problem:
            self._retry(item, problem)
        else:
            self._outbox.mark_delivered(item)
            self._metrics.deliveries.labels("delivered").inc()
            self._metrics.stage("outbox").observe(self._database.now() - item.queued)
            of_case(log, item.case_id).info(": %s delivered to %s.", item.form, self._name)
        return True

    def _retry(self, item: OutboxItem, problem: str) -> None:
        pause = backoff(self._first_pause, item.attempts)
        self._outbox.retry(item, pause, problem)
        self._note_failure(item, problem, pause)

    def _pause_in_outage(self) -> float:
        """The pause grows with the outage."""
        now = self._database.now()
        self._down_since = self._down_since or now
        return max(min(now - self._down_since, _LONGEST_PAUSE_IN_OUTAGE), self._first_pause)

    def _note_failure(self, item: OutboxItem, problem: str, pause: float) -> None:
        if not self.loop.stopping:
            self._metrics.deliveries.labels("failed").inc()
            of_case(log, item.case_id).warning(
                ": %s not delivered to %s: %s. Trying again in %.3g s.",
                *(item.form, self._name, problem, pause),
            )
