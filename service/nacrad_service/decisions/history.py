"""A case's history of results decides what the next one replaces, and what it must retract."""

from dataclasses import dataclass
from enum import StrEnum

from nacrad import Refusal
from nacrad_service.decisions.edition import Edition, Predecessor
from nacrad_service.decisions.subject import Subject

RETRACTED = "retracted"


def retraction(reason: str) -> Refusal:
    cause = f"The earlier result has been retracted: {reason.rstrip('.')}."
    return Refusal(RETRACTED, cause, "Do not use it.")


class Standing(StrEnum):
    CURRENT = "current"
    WITHHELD = "withheld"  # known to be wrong or damaged, and not yet replaced
    REPLACED = "replaced"


@dataclass(frozen=True)
class PastResult:
    uid: str
    case_id: int
    seg_uid: str
    subject: Subject
    number: int
    made: float
    outcome: str
    codes: frozenset[str]
    model: str | None
    standing: Standing
    checksums: dict[str, str]  # by form; a result of a data folder before format 4 has none

    @property
    def is_retraction(self) -> bool:
        return RETRACTED in self.codes

    def is_filed_with(self, subject: Subject) -> bool:
        """Tell whether a PACS shows this result beside one that names that patient and study.

        A refusal may be in the segmentation's study, and the study of an old result is not certain.
        """
        has_sure_study = self.checksums and (self.outcome != "refused" or self.is_retraction)
        is_elsewhere = has_sure_study and self.subject.study_uid != subject.study_uid
        return self.subject.is_same_patient(subject) and not is_elsewhere


@dataclass(frozen=True)
class History:
    case_id: int
    results: tuple[PastResult, ...]  # of the case or of its segmentations, the oldest first
    last_number: int  # in its study, where other cases may have results too
    last_made: float

    def unreplaced(self) -> list[PastResult]:
        own = (result for result in self.results if result.case_id == self.case_id)
        return [result for result in own if result.standing != Standing.REPLACED]

    def may_stand(self, subject: Subject) -> PastResult | None:
        """Return the result that can stay if a new analysis of this subject finds the same."""
        own = [result for result in self.unreplaced() if result.is_filed_with(subject)]
        if len(own) == 1 and own[0].standing == Standing.CURRENT and not self.misfiled(subject):
            return own[0]
        return None

    def misfiled(self, subject: Subject) -> list[PastResult]:
        """Return the last result of each other patient or study that needs a retraction."""
        latest = {
            (result.subject.patient_id, result.subject.study_uid): result
            for result in self.unreplaced()
            if not result.is_filed_with(subject)
            and not (result.is_retraction and result.standing == Standing.CURRENT)
        }
        return list(latest.values())

    def was_measured_for(self, subject: Subject) -> bool:
        own = (result for result in self.results if result.subject.is_same_patient(subject))
        return any(result.outcome != "refused" for result in own)

    def editions(self, subject: Subject, wall: float) -> list[Edition]:
        """Return an edition for the retraction of each `misfiled` result, and then the subject's.

        A retraction is the last word where it stands, and the new result does not replace it.
        """
        replaced = [
            [result for result in self.results if result.is_filed_with(other.subject)]
            for other in self.misfiled(subject)
        ]
        replaced.append(
            [r for r in self.results if r.is_filed_with(subject) or not r.is_retraction]
        )
        first = max(wall, self.last_made + 1)  # even if the clock has been set back
        return [
            Edition(self.last_number + 1 + place, first + place, tuple(map(_predecessor, results)))
            for place, results in enumerate(replaced)
        ]


def _predecessor(result: PastResult) -> Predecessor:
    return Predecessor(result.uid, result.subject.study_uid, result.number, result.made)
