"""When no case is due, a worker scores cases for the local figures, and crops their lesions."""

import logging

from nacrad_service.logs import of_case
from nacrad_service.settings.settings import Settings
from nacrad_service.store.cases import scores
from nacrad_service.store.cases.case import Case
from nacrad_service.store.cases.queue import TRIES
from nacrad_service.store.cases.scores import CaseScore
from nacrad_service.store.cases.states import State
from nacrad_service.store.database import Database
from nacrad_service.store.retention import Retention
from nacrad_service.workers.messages import Crashed, Crop, Cropped, Score, Scored
from nacrad_service.workers.slot import WorkerSlot

log = logging.getLogger(__name__)


class IdleWork:
    def __init__(self, slot: WorkerSlot, settings: Settings, database: Database) -> None:
        self._slot, self._database = slot, database
        self._retention = Retention(database, settings)

    def do_one(self) -> bool:
        """Score or crop one case, if any needs it.

        Scoring comes first, as it may need the images.
        """
        case = self._retention.next_to_crop() or scores.next_to_score(self._database)
        work = self._crop if case and case.scored == case.models.generation else self._score
        if case and self._slot.is_ready_for(case.models) and (crash := work(case)):
            of_case(log, case.id).error(": scoring or cropping it failed: %s.", crash.how)
            self._retention.count_crash(case, crash.weight)
        return case is not None

    def _score(self, case: Case) -> Crashed | None:
        active, slot = case.models, self._slot
        if case.retracted or case.state == State.FAILED:
            answer: object = Scored({}, {})
        elif case.crash_count >= TRIES:
            failed = [CaseScore(code="analysis-failed")]
            answer = Scored(dict.fromkeys(filter(None, [active.live, active.shadow]), failed), {})
        else:
            answer = slot.run(Score(case.inputs, slot.live(active), slot.choice(active.shadow)))
        if isinstance(answer, Scored):
            scores.note(self._database, case, answer.scores, answer.retained_files, answer.sides)
        return answer if isinstance(answer, Crashed) else None

    def _crop(self, case: Case) -> Crashed | None:
        if hopeless := case.crash_count >= TRIES:
            of_case(log, case.id).error(": its images go without a crop, which kept failing.")
        nothing = hopeless or case.inputs.is_purged or not case.inputs.images
        job = Crop(case.inputs, self._slot.live(case.models))
        answer = Cropped({}) if nothing else self._slot.run(job)
        if isinstance(answer, Cropped):
            self._retention.release_images(case, answer.retained_files)
        return answer if isinstance(answer, Crashed) else None
