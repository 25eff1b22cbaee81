"""One look at a case, in a worker process: a result, or what it waits for."""

import tempfile
import time
from pathlib import Path

from nacrad import Refusal
from nacrad.bundle.archive import Archive
from nacrad.bundle.model import Model
from nacrad.imaging.discovery import discover
from nacrad.imaging.slices import Slice
from nacrad.imaging.stack import missing_slices
from nacrad.phantom.anatomy import lesion
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from nacrad_service.analyst import NO_MODEL, Analyst
from nacrad_service.crops import crop_lesions
from nacrad_service.findings import reason_codes
from nacrad_service.jobs import (
    Analyse,
    Answer,
    Concluded,
    Crop,
    Cropped,
    Job,
    Unchanged,
    Waiting,
    model_unusable,
)
from nacrad_service.location import Location
from nacrad_service.result import Result
from nacrad_service.settings import Settings
from nacrad_service.store.data_folder import DataFolder, record_path
from nacrad_service.store.instance import noted_slices


def prepare(bundle: Archive | Refusal | None, settings: Settings) -> tuple[Analyst, Refusal | None]:
    """A warm analyst, and what is wrong with the bundle, if anything."""
    tempfile.tempdir = str(DataFolder(settings.data).incoming)
    try:
        model = Model(bundle) if isinstance(bundle, Archive) else bundle
    except Refusal as refusal:
        model = refusal
    problem = model if isinstance(model, Refusal) else None
    analyst = Analyst(model_unusable(problem) if problem else model or NO_MODEL, settings)
    _rehearse(Analyst(NO_MODEL, settings))
    return analyst, problem


def _rehearse(analyst: Analyst) -> None:
    """Loads or compiles all that a case needs, so that the first one does not wait for it."""
    with tempfile.TemporaryDirectory() as scratch:
        Study.of(Patient.generate(0, 0), lesion()).write(Path(scratch))
        ((seg, slices),) = discover([Path(scratch)]).cases.items()
        Result.of(analyst.analyse(analyst.locate(seg, slices), clinical={})).render()


def attempt(analyst: Analyst, job: Job, settings: Settings) -> Answer:
    folder = DataFolder(settings.data)
    if isinstance(job, Crop):
        return Cropped(crop_lesions(analyst, job.seg, _slices(job, folder)))
    started = time.perf_counter()
    location = _locate(analyst, job, folder)
    # A result that depends on the whole series cannot be settled by any number of images.
    arrivals = max(location.absent, 1) if analyst.engine.margin else None
    if location.lacking and not job.out_of_patience:
        return Waiting(location.lacking, arrivals)
    if not location.settled and not job.ended:
        return Waiting(None, arrivals)
    located = time.perf_counter()
    analysis = analyst.analyse(location, clinical={})
    result = Result.of(analysis, job.previous_uid)
    if job.previous_uid and not result.says_more_than(
        record_path(folder.results, job.previous_uid)
    ):
        return Unchanged()
    measured = time.perf_counter()
    files, _ = result.render()
    seconds = {
        "locate": located - started,
        "measure": measured - located,
        "render": time.perf_counter() - measured,
    }
    codes, refusals = reason_codes(result.record), analysis.refusals()
    return Concluded(
        result.uid, analysis.outcome, codes, refusals, location.settled, files, seconds
    )


def _locate(analyst: Analyst, job: Analyse, folder: DataFolder) -> Location:
    if job.failure:
        return Location(job.seg, settled=True, refusal=job.failure)
    location = analyst.locate(job.seg, _slices(job, folder))
    if job.short and location.needs_whole_series and not location.lacking:
        return Location(job.seg, settled=False, refusal=missing_slices(), absent=location.absent)
    return location


def _slices(job: Job, folder: DataFolder) -> list[Slice]:
    return [
        image
        for series, uid, header in job.images
        for image in noted_slices(folder.spooled(series, uid), header)
    ]
