"""What a worker process does: load models, look at a case, score it aside, and crop it."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from nacrad import Refusal
from nacrad.bundle.model import Model
from nacrad.imaging.discovery import discover
from nacrad.imaging.slices import Slice
from nacrad.imaging.stack import missing_slices
from nacrad.phantom.anatomy import lesion
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from nacrad_service import jobs
from nacrad_service.analysis import keepsakes
from nacrad_service.analysis.findings import Analysis, lesion_sides, reason_codes
from nacrad_service.analysis.location import Location, outline_digest
from nacrad_service.analysis.measurement import Measurement
from nacrad_service.analysis.measuring import Measurer
from nacrad_service.analysis.scoring import NO_MODEL, score
from nacrad_service.clinical.entries import Chart
from nacrad_service.jobs import Inputs
from nacrad_service.result import Result
from nacrad_service.settings import Settings
from nacrad_service.store.data_folder import DataFolder, record_path
from nacrad_service.store.instance import noted_slices
from nacrad_service.verification import verify


@dataclass(frozen=True)
class _Loaded:
    model: Model | Refusal
    measurer: Measurer


class Bench:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._folder = settings, DataFolder(settings.data)
        tempfile.tempdir = str(self._folder.incoming)
        self._plain = Measurer.of(None, settings)
        self._models: dict[Path, _Loaded] = {}

    def rehearse(self) -> None:
        """Loads or compiles all that a case needs, so that the first one does not wait for it."""
        with tempfile.TemporaryDirectory() as scratch:
            Study.of(Patient.generate(0, 0), lesion()).write(Path(scratch))
            ((seg, slices),) = discover([Path(scratch)]).cases.items()
            measurement = self._plain.measure(self._plain.locate(seg, slices))
            Result.of(score(measurement, NO_MODEL, Chart(), self._settings)).render()

    def do(self, job: jobs.Job) -> jobs.Answer:
        match job:
            case jobs.Rehearse():
                self.rehearse()
                return jobs.Done()
            case jobs.Load():
                return self._load(job)
            case jobs.Analyse():
                return self._analyse(job)
            case jobs.Score():
                return self._score(job)
            case jobs.Crop():
                return self._crop(job)

    def _load(self, job: jobs.Load) -> jobs.Done | jobs.Unusable:
        self._models = {path: held for path, held in self._models.items() if path in job.keep}
        try:
            self._models[job.bundle] = _Loaded(*verify(job.bundle, self._settings))
        except Refusal as refusal:
            return jobs.Unusable(refusal)
        return jobs.Done()

    def _loaded(self, model: jobs.ModelChoice) -> _Loaded:
        return (
            self._models[model]
            if isinstance(model, Path)
            else _Loaded(model or NO_MODEL, self._plain)
        )

    def _analyse(self, job: jobs.Analyse) -> jobs.Answer:
        started, loaded = time.perf_counter(), self._loaded(job.model)
        source = self._source(job, loaded.measurer)
        if isinstance(source, jobs.Waiting | jobs.Unchanged):
            return source
        located = time.perf_counter()
        measurement = loaded.measurer.measure(source) if isinstance(source, Location) else source
        analysis = score(measurement, loaded.model, job.inputs.chart, self._settings)
        result = Result.of(analysis, job.previous_uid)
        kept = {} if job.failure else keepsakes.measurement_file(measurement)
        previous = job.previous_uid and record_path(self._folder.results, job.previous_uid)
        if previous and not result.says_more_than(previous, job.renewal):
            return jobs.Unchanged(kept)
        measured = time.perf_counter()
        return jobs.Concluded(
            uid=result.uid,
            outcome=analysis.outcome,
            codes=reason_codes(result.record),
            model=analysis.model.checksum if analysis.model else None,
            sides=lesion_sides(result.record),
            refusals=[] if job.is_retraction else analysis.refusals(),
            settled=not isinstance(source, Location) or source.settled,
            is_from_images=isinstance(source, Location),
            files=result.render()[0],
            keepsakes=kept,
            seconds={
                "locate": located - started,
                "measure": measured - located,
                "render": time.perf_counter() - measured,
            },
        )

    def _source(
        self, job: jobs.Analyse, measurer: Measurer
    ) -> Location | Measurement | jobs.Waiting | jobs.Unchanged:
        """What to make the result from, or why none is to be made now."""
        inputs = job.inputs
        if job.failure:
            known = keepsakes.stored(inputs.keepsakes) if job.is_retraction else None
            blank = known or measurer.measure(Location(inputs.seg, settled=True))
            return replace(blank, readings=(), refusal=job.failure)
        if inputs.is_purged:
            if (known := measurement_of(inputs, measurer, self._folder)) is None:
                return jobs.Unchanged({})
            if known.outline == outline_digest(inputs.seg):
                return known
        location = measurer.locate(inputs.seg, _slices(inputs, self._folder), inputs.other_segs)
        # A corrected outline is not to be laid on what is left of its images.
        if inputs.is_purged or (job.short and location.needs_whole_series):
            lacking = location.lacking or missing_slices()
            location = replace(location, settled=False, refusal=lacking, lesions={})
        # A result that depends on whole series cannot be settled by any number of images.
        arrivals = max(location.absent, 1) if measurer.engine.margin else None
        if location.lacking and not job.out_of_patience:
            return jobs.Waiting(location.lacking, arrivals)
        return location if location.settled or job.ended else jobs.Waiting(None, arrivals)

    def _score(self, job: jobs.Score) -> jobs.Scored:
        scores, files = {}, jobs.Files()
        for choice, is_shadow in [(job.live, False), (job.shadow, True)]:
            loaded = self._loaded(choice)
            if is_shadow and not isinstance(loaded.model, Model):
                continue
            if (measurement := measurement_of(job.inputs, loaded.measurer, self._folder)) is None:
                continue
            if not (job.inputs.keepsakes / f"{measurement.digest}.json").exists():
                files |= keepsakes.measurement_file(measurement)
            if isinstance(loaded.model, Model):
                # A shadow is there to be judged, so it always answers.
                settings = self._settings.model_copy(
                    update={"allow_chance_level": True} if is_shadow else {}
                )
                analysis = score(measurement, loaded.model, job.inputs.chart, settings)
                scores[loaded.model.checksum] = _score_of(analysis)
        return jobs.Scored(scores, files)

    def _crop(self, job: jobs.Crop) -> jobs.Cropped:
        slices, measurer = _slices(job.inputs, self._folder), self._loaded(job.model).measurer
        location = self._plain.locate(job.inputs.seg, slices)
        files = keepsakes.crop_files(measurer, location, slices)
        measurement = self._plain.measure(location)
        # The 851 set too, which any later export or model is likeliest to want.
        return jobs.Cropped(
            files | keepsakes.picture_files(measurement) | keepsakes.measurement_file(measurement)
        )


def measurement_of(inputs: Inputs, measurer: Measurer, folder: DataFolder) -> Measurement | None:
    """Of a case that has its result: as stored, else from its images, else from its crops."""
    if found := keepsakes.stored(inputs.keepsakes, measurer.engine.digest):
        return found
    if inputs.is_purged:
        return keepsakes.from_crops(inputs.keepsakes, measurer)
    return measurer.measure(measurer.locate(inputs.seg, _slices(inputs, folder), inputs.other_segs))


def _slices(inputs: Inputs, folder: DataFolder) -> list[Slice]:
    return [
        image
        for series, uid, header in (*inputs.images, *inputs.other_images)
        for image in noted_slices(folder.spooled(series, uid), header)
    ]


def _score_of(analysis: Analysis) -> jobs.CaseScore:
    finding = analysis.chosen
    reasons = [f.reason for f in ([finding] if finding else analysis.findings)]
    code = next((reason.code for reason in (analysis.refusal, *reasons) if reason), None)
    if finding is None or (measured := finding.measured) is None:
        return jobs.CaseScore(code=code)
    where = finding.segment.side, measured.scanned, measured.volume, finding.shifts
    if (found := finding.prediction) is None:
        return jobs.CaseScore(None, None, None, code, *where)
    return jobs.CaseScore(found.probability, found.variant.name, found.is_positive, None, *where)
