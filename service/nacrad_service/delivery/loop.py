"""A delivery loop sends the outbox to one destination, and tries until that accepts it."""

import logging
import math
import time

from nacrad_service.delivery.senders import Broken, Send, sender_for
from nacrad_service.logs import of_case
from nacrad_service.loop import Loop, backoff
from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.network.associations import Unreachable
from nacrad_service.settings.peers import Destination
from nacrad_service.settings.settings import Settings
from nacrad_service.store.database import Database
from nacrad_service.store.outbox import Outbox, OutboxItem

log = logging.getLogger(__name__)

_LONGEST_PAUSE_IN_OUTAGE = 60.0


class DeliveryLoop:
    def __init__(
        self, destination: Destination, settings: Settings, database: Database, metrics: Metrics
    ) -> None:
        self._name, self._sender = str(destination), sender_for(destination, settings)
        self._outbox, self._metrics = Outbox(database, self._name), metrics
        self._folder, self._first_pause = database.folder, settings.retry_seconds
        self._down_since: float | None = None
        self.loop = Loop(f"delivery to {destination}", self._step, self._sender.interrupt)

    def _step(self) -> float:
        pending, now = self._outbox.pending(), time.time()
        due = [item for item in pending if item.due <= now]
        if not due:
            return pending[0].due - now if pending else math.inf
        try:
            with self._sender.session() as send:
                for item in due:
                    if self.loop.stopping or not self._deliver(item, send):
                        break
        except Unreachable as problem:
            self._hold(due[0], str(problem))
        return 0

    def _deliver(self, item: OutboxItem, send: Send) -> bool:
        """Send one file, and tell whether the connection can be used for the next."""
        try:
            content = self._folder.result(item.result_uid, item.form).read_bytes()
        except OSError:
            self._retry(item, "the stored file cannot be read")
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
            self._metrics.stage("outbox").observe(time.time() - item.created)
            of_case(log, item.case_id).info(": %s delivered to %s.", item.form, self._name)
        return True

    def _retry(self, item: OutboxItem, problem: str) -> None:
        pause = backoff(self._first_pause, item.attempts)
        self._outbox.retry_at(item, time.time() + pause, problem)
        self._note_failure(item, problem, pause)

    def _hold(self, item: OutboxItem, problem: str) -> None:
        """Delay the whole outbox, for a pause that grows with the outage."""
        now = time.time()
        self._down_since = self._down_since or now
        pause = max(min(now - self._down_since, _LONGEST_PAUSE_IN_OUTAGE), self._first_pause)
        self._outbox.hold(now + pause, problem)
        self._note_failure(item, problem, pause)

    def _note_failure(self, item: OutboxItem, problem: str, pause: float) -> None:
        if not self.loop.stopping:
            self._metrics.deliveries.labels("failed").inc()
            of_case(log, item.case_id).warning(
                ": %s not delivered to %s: %s. Trying again in %.3g s.",
                *(item.form, self._name, problem, pause),
            )
