"""Sends the outbox to one destination, until it accepts."""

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
from nacrad_service.store.data_folder import result_path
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
        self._results, self._first_pause = database.folder.results, settings.retry_seconds
        self._down_since: float | None = None
        self.loop = Loop(f"delivery to {destination}", self._step, self._sender.interrupt)

    def _step(self) -> float:
        pending, now = self._outbox.pending(), time.time()
        due = [letter for letter in pending if letter.due <= now]
        if not due:
            return pending[0].due - now if pending else math.inf
        try:
            with self._sender.session() as send:
                for letter in due:
                    if self.loop.stopping or not self._deliver(letter, send):
                        break
        except Unreachable as problem:
            self._hold(due[0], str(problem))
        return 0

    def _deliver(self, letter: OutboxItem, send: Send) -> bool:
        """Whether the session can go on."""
        try:
            content = result_path(self._results, letter.result_uid, letter.form).read_bytes()
        except OSError:
            self._retry(letter, "the stored file cannot be read")
            return True
        try:
            with self._metrics.stage("send").time():
                problem = send(content)
        except Broken as broken:
            self._retry(letter, str(broken))
            return False
        if self._down_since is not None:
            self._outbox.release()
            self._down_since = None
        if problem:
            self._retry(letter, problem)
        else:
            self._outbox.mark_delivered(letter)
            self._metrics.deliveries.labels("delivered").inc()
            self._metrics.stage("outbox").observe(time.time() - letter.created)
            of_case(log, letter.case_id).info(": %s delivered to %s.", letter.form, self._name)
        return True

    def _retry(self, letter: OutboxItem, problem: str) -> None:
        pause = backoff(self._first_pause, letter.attempts)
        self._outbox.retry_at(letter, time.time() + pause, problem)
        self._note_failure(letter, problem, pause)

    def _hold(self, letter: OutboxItem, problem: str) -> None:
        """One attempt speaks for the whole outbox. The pause grows with the outage."""
        now = time.time()
        self._down_since = self._down_since or now
        pause = max(min(now - self._down_since, _LONGEST_PAUSE_IN_OUTAGE), self._first_pause)
        self._outbox.hold(now + pause, problem)
        self._note_failure(letter, problem, pause)

    def _note_failure(self, letter: OutboxItem, problem: str, pause: float) -> None:
        if not self.loop.stopping:
            self._metrics.deliveries.labels("failed").inc()
            of_case(log, letter.case_id).warning(
                ": %s not delivered to %s: %s. Trying again in %.3g s.",
                *(letter.form, self._name, problem, pause),
            )
