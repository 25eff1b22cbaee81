"""What a worker does when no case is due: scoring cases aside, and cropping their lesions."""

import logging

from nacrad_service.logs import of_case
from nacrad_service.settings.settings import Settings
from nacrad_service.store.cases import scores
from nacrad_service.store.cases.case import Case
from nacrad_service.store.cases.queue import TRIES
from nacrad_service.store.cases.states import State
from nacrad_service.store.database import Database
from nacrad_service.store.retention import Retention
from nacrad_service.workers.messages import CaseScore, Crashed, Crop, Cropped, Score, Scored
from nacrad_service.workers.slot import WorkerSlot

log = logging.getLogger(__name__)


class IdleWork:
    def __init__(self, post: WorkerSlot, settings: Settings, database: Database) -> None:
        self._post, self._database = post, database
        self._retention = Retention(database, settings)

    def do_one(self) -> bool:
        """A case is scored before it is cropped, since that may need its images."""
        case = self._retention.next_to_crop() or scores.next_to_score(self._database)
        work = self._crop if case and case.scored == case.lineup.generation else self._score
        if case and self._post.is_ready_for(case.lineup) and (crash := work(case)):
            of_case(log, case.id).error(": scoring or cropping it failed: %s.", crash.how)
            self._retention.strike(case, crash.strikes)
        return case is not None

    def _score(self, case: Case) -> Crashed | None:
        lineup, post = case.lineup, self._post
        if case.retracted or case.state == State.FAILED:
            answer: object = Scored({}, {})
        elif case.strikes >= TRIES:
            failed = CaseScore(code="analysis-failed")
            answer = Scored(dict.fromkeys(filter(None, [lineup.live, lineup.shadow]), failed), {})
        else:
            answer = post.run(Score(case.inputs, post.live(lineup), post.choice(lineup.shadow)))
        if isinstance(answer, Scored):
            scores.note(self._database, case, answer)
        return answer if isinstance(answer, Crashed) else None

    def _crop(self, case: Case) -> Crashed | None:
        if hopeless := case.strikes >= TRIES:
            of_case(log, case.id).error(": its images go without a crop, which kept failing.")
        nothing = hopeless or case.inputs.is_purged or not case.inputs.images
        job = Crop(case.inputs, self._post.live(case.lineup))
        answer = Cropped({}) if nothing else self._post.run(job)
        if isinstance(answer, Cropped):
            self._retention.let_go(case, answer.keepsakes)
        return answer if isinstance(answer, Crashed) else None
