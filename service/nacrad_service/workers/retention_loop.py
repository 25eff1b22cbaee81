"""The retention loop deletes what has outlived its period."""

import logging
import time

from nacrad_service.loop import Loop
from nacrad_service.settings.settings import Settings
from nacrad_service.store.database import Database
from nacrad_service.store.retention import DAY, Retention

log = logging.getLogger(__name__)

_LONGEST_ROUND_SECONDS = 60


class RetentionLoop:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._retention, self._next_round = Retention(database, settings), 0.0
        periods = (
            settings.keep_images_days,
            settings.keep_unclaimed_days,
            settings.keep_results_days,
        )
        self._pause = min(_LONGEST_ROUND_SECONDS, *(days * DAY / 10 for days in periods))
        self.loop = Loop("clean-up", self._step)

    def _step(self) -> float:
        if time.monotonic() >= self._next_round:
            if series := self._retention.purge_series():
                log.info("Purged the images of %d series.", series)
            if cases := self._retention.expire_cases():
                log.info("Erased %d cases that had had their time.", cases)
            if not series and not cases:
                self._next_round = time.monotonic() + max(self._pause, 0.05)
        return self._next_round - time.monotonic()
