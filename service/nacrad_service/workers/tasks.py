"""A worker process loads models, analyses a case, scores it for the local figures, or crops it."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from nacrad import Refusal
from nacrad.bundle.model import Model
from nacrad.imaging.checks.assessment import breast_sides
from nacrad.imaging.discovery import discover
from nacrad.imaging.placement.stack import missing_slices
from nacrad.kernels import keep_scratch_memory
from nacrad.phantom.anatomy import lesion
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from nacrad_service.analysis import retained
from nacrad_service.analysis.findings import Analysis, Finding
from nacrad_service.analysis.locate import Location, outline_digest
from nacrad_service.analysis.measure import CaseMeasurer
from nacrad_service.analysis.measurement import CaseMeasurement
from nacrad_service.analysis.score import NO_MODEL, score
from nacrad_service.clinical.entries import Chart
from nacrad_service.decisions.edition import Edition, Predecessor
from nacrad_service.results.record import read_record
from nacrad_service.results.replacing import supersedes
from nacrad_service.results.result import Result
from nacrad_service.settings.settings import Settings
from nacrad_service.store.cases.queue import NewResult
from nacrad_service.store.cases.scores import CaseScore
from nacrad_service.store.data_folder import DataFolder, Files
from nacrad_service.workers import messages
from nacrad_service.workers.case_files import measurement_of, spooled_slices
from nacrad_service.workers.verification import verify


@dataclass(frozen=True)
class _Loaded:
    model: Model | Refusal
    measurer: CaseMeasurer


class TaskRunner:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._folder = settings, DataFolder(settings.data)
        tempfile.tempdir = str(self._folder.incoming)
        keep_scratch_memory()
        self._plain = CaseMeasurer.of(None, settings)
        self._models: dict[Path, _Loaded] = {}

    def warm_up(self) -> None:
        """Load or compile all that a case needs, so that the first case does not wait for it."""
        with tempfile.TemporaryDirectory() as scratch:
            Study.of(Patient.generate(0, 0), lesion()).write(Path(scratch))
            ((seg, slices),) = discover([Path(scratch)]).cases.items()
            measurement = self._plain.measure(self._plain.locate(seg, slices))
            Result.of(score(measurement, NO_MODEL, Chart(), self._settings)).render()

    def do(self, job: messages.Job) -> messages.Answer:
        match job:
            case messages.WarmUp():
                self.warm_up()
                return messages.Done()
            case messages.Load():
                return self._load(job)
            case messages.Analyse():
                return self._analyse(job)
            case messages.Score():
                return self._score(job)
            case messages.Crop():
                return self._crop(job)

    def _load(self, job: messages.Load) -> messages.Done | messages.Unusable:
        self._models = {path: held for path, held in self._models.items() if path in job.keep}
        try:
            self._models[job.bundle] = _Loaded(*verify(job.bundle, self._settings))
        except Refusal as refusal:
            return messages.Unusable(refusal)
        return messages.Done()

    def _loaded(self, model: messages.ModelChoice) -> _Loaded:
        return (
            self._models[model]
            if isinstance(model, Path)
            else _Loaded(model or NO_MODEL, self._plain)
        )

    def _analyse(self, job: messages.Analyse) -> messages.Answer:
        started, loaded = time.perf_counter(), self._loaded(job.model)
        source = self._source(job, loaded.measurer)
        if isinstance(source, messages.Waiting | messages.Unchanged):
            return source
        located = time.perf_counter()
        measurement = loaded.measurer.measure(source) if isinstance(source, Location) else source
        analysis = score(measurement, loaded.model, job.inputs.chart, self._settings)
        result = Result.of(
            analysis,
            Edition(
                replaces=(
                    Predecessor(
                        job.previous_uid, measurement.identity.attributes["StudyInstanceUID"], 1, 0
                    ),
                )
                if job.previous_uid
                else ()
            ),
        )
        kept = {} if job.failure else retained.measurement_file(measurement)
        if not self._is_news(result, job):
            return messages.Unchanged(kept)
        measured = time.perf_counter()
        new = NewResult(
            uid=result.uid,
            outcome=analysis.outcome,
            codes=result.record.codes,
            model=analysis.model.checksum if analysis.model else None,
            sides=analysis.sides,
            settled=not isinstance(source, Location) or source.settled,
            is_from_images=isinstance(source, Location),
            files=result.render()[0],
            retained_files=kept,
        )
        seconds = {
            "locate": located - started,
            "measure": measured - located,
            "render": time.perf_counter() - measured,
        }
        return messages.Concluded(new, [] if job.is_retraction else analysis.refusals(), seconds)

    def _is_news(self, result: Result, job: messages.Analyse) -> bool:
        """A result is also made anew if someone has deleted the record of the previous one."""
        if not job.previous_uid:
            return True
        old, model = (
            read_record(self._folder.result(job.previous_uid, "record")),
            result.analysis.model,
        )
        return old is None or supersedes(
            result.record,
            old,
            model.manifest.variables if model else (),
            is_retry=job.renewal == "retry",
            is_renewal=job.renewal is not None,
        )

    def _source(
        self, job: messages.Analyse, measurer: CaseMeasurer
    ) -> Location | CaseMeasurement | messages.Waiting | messages.Unchanged:
        """Return what to make the result from, or why none is to be made now."""
        inputs = job.inputs
        if job.failure:
            known = retained.stored(inputs.retained_folder) if job.is_retraction else None
            blank = known or measurer.measure(Location(inputs.seg, settled=True))
            return replace(blank, readings=(), refusal=job.failure)
        if inputs.is_purged:
            if (known := measurement_of(inputs, measurer, self._folder)) is None:
                return messages.Unchanged({})
            if known.outline == outline_digest(inputs.seg):
                return known
        location = measurer.locate(
            inputs.seg, spooled_slices(inputs, self._folder), inputs.other_segs
        )
        # A corrected outline is not to be laid on what is left of its images.
        if inputs.is_purged or (job.short and location.needs_whole_series):
            lacking = location.lacking or missing_slices()
            location = replace(location, settled=False, refusal=lacking, lesions={})
        # A result that depends on whole series cannot be settled by any number of images.
        arrivals = max(location.absent, 1) if measurer.engine.margin else None
        if location.lacking and not job.out_of_patience:
            return messages.Waiting(location.lacking, arrivals)
        return location if location.settled or job.ended else messages.Waiting(None, arrivals)

    def _score(self, job: messages.Score) -> messages.Scored:
        scores, files, sides = {}, Files(), None
        for choice, is_shadow in [(job.live, False), (job.shadow, True)]:
            loaded = self._loaded(choice)
            if is_shadow and not isinstance(loaded.model, Model):
                continue
            if (measurement := measurement_of(job.inputs, loaded.measurer, self._folder)) is None:
                continue
            if not retained.is_stored(job.inputs.retained_folder, measurement):
                files |= retained.measurement_file(measurement)
            if measurement.readings and not is_shadow:
                sides = breast_sides(measurement.assessments(self._settings.labels))
            if isinstance(loaded.model, Model):
                # A shadow is there to be judged, so it always answers.
                settings = self._settings.model_copy(
                    update={"allow_chance_level": True} if is_shadow else {}
                )
                analysis = score(measurement, loaded.model, job.inputs.chart, settings)
                scores[loaded.model.checksum] = _scores_of(analysis)
        return messages.Scored(scores, files, sides)

    def _crop(self, job: messages.Crop) -> messages.Cropped:
        slices, measurer = (
            spooled_slices(job.inputs, self._folder),
            self._loaded(job.model).measurer,
        )
        location = self._plain.locate(job.inputs.seg, slices)
        files = retained.crop_files(measurer, location, slices)
        measurement = self._plain.measure(location)
        files |= retained.picture_files(measurement)
        # The 851 set is kept too, as a later export or model is likeliest to want it.
        if not retained.is_stored(job.inputs.retained_folder, measurement):
            files |= retained.measurement_file(measurement)
        return messages.Cropped(files)


def _scores_of(analysis: Analysis) -> list[CaseScore]:
    """Return a score for each chosen lesion, or else one that says why there is none."""
    if analysis.chosen:
        return list(map(_score_of, analysis.chosen))
    reasons = analysis.refusal, *(finding.reason for finding in analysis.findings)
    return [CaseScore(code=next((reason.code for reason in reasons if reason), None))]


def _score_of(finding: Finding) -> CaseScore:
    code = finding.reason.code if finding.reason else None
    side, is_named = finding.assessment.side, finding.assessment.is_named
    if (measured := finding.measured) is None:
        return CaseScore(code=code, side=side)
    volume = 0 if finding.assessment.obstacle else measured.volume
    where = side, measured.scanned, volume, finding.shifts, is_named
    if (found := finding.prediction) is None:
        return CaseScore(None, None, None, code, *where)
    return CaseScore(found.probability, found.variant.name, found.is_positive, None, *where)
