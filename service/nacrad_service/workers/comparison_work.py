"""A segmentation that shares its images with others is compared with them before it has a case."""

import logging
from collections.abc import Callable

from nacrad_service.decisions.schedule import TRIES
from nacrad_service.settings.settings import Settings
from nacrad_service.store.database import Database
from nacrad_service.store.received import grouping, segmentations
from nacrad_service.store.received.segmentations import OutlineComparison
from nacrad_service.workers.messages import Compare, Compared, Crashed
from nacrad_service.workers.slot import WorkerSlot

log = logging.getLogger(__name__)


class ComparisonWork:
    def __init__(self, slot: WorkerSlot, settings: Settings, database: Database) -> None:
        self._slot, self._database, self._quiet_seconds = slot, database, settings.quiet_seconds
        self._crashes = 0.0

    def do_one(self, is_stopping: Callable[[], bool]) -> bool:
        """Compare two segmentations, or group those that have been compared, if any need it."""
        with self._database.reading() as db:
            if not (waiting := segmentations.ungrouped(db)):
                return False
        with self._database.transaction() as db:
            pair = grouping.try_grouping(db, self._database.folder, waiting[0], self._quiet_seconds)
        if pair is None:
            return True
        answer = self._slot.run(Compare(pair[0].path, pair[1].path))
        if isinstance(answer, Crashed):
            if is_stopping():
                return True
            log.error("Comparing two segmentations failed: %s.", answer.how)
            self._crashes += answer.weight
            if self._crashes < TRIES:
                return True
        # Two that cannot be compared each get a case, which then names the cause.
        found = (
            answer.found
            if isinstance(answer, Compared)
            else (OutlineComparison(), OutlineComparison())
        )
        self._crashes = 0
        with self._database.transaction() as db:
            segmentations.note_comparison(db, pair, found)
        return True
