"""One look at a case, in the worker process: a result, or what it waits for."""

import functools
import tempfile
from pathlib import Path

from nacrad import Refusal
from nacrad.bundle.archive import Archive
from nacrad.bundle.model import Model
from nacrad.imaging.discovery import discover
from nacrad.imaging.slices import Slice, read_slices
from nacrad.phantom.anatomy import lesion
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from nacrad_service.analyst import NO_MODEL, Analyst
from nacrad_service.data_folder import record_path
from nacrad_service.findings import reason_codes
from nacrad_service.jobs import Concluded, Job, Unchanged, Waiting, model_unusable
from nacrad_service.location import Location
from nacrad_service.result import Result
from nacrad_service.settings import Settings


def prepare(bundle: Archive | Refusal | None, settings: Settings) -> tuple[Analyst, Refusal | None]:
    """A warm analyst, and what is wrong with the bundle, if anything."""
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


def attempt(analyst: Analyst, job: Job) -> Waiting | Unchanged | Concluded:
    if job.failure:
        location = Location(job.seg, settled=True, refusal=job.failure)
    else:
        slices = [image for entry in job.images for image in _slices(*entry)]
        location = analyst.locate(job.seg, slices)
    if location.lacking and not job.out_of_patience:
        return Waiting(location.lacking)
    if not location.settled and not job.quiet:
        return Waiting(None)
    analysis = analyst.analyse(location, clinical={})
    result = Result.of(analysis, job.previous_uid)
    if job.previous_uid and not result.says_more_than(record_path(job.results, job.previous_uid)):
        return Unchanged()
    result.write(job.results)
    codes = reason_codes(result.record)
    return Concluded(result.uid, analysis.outcome, codes, analysis.refusals(), location.settled)


@functools.lru_cache(maxsize=20_000)
def _slices(path: Path, checksum: str) -> list[Slice]:
    """None for a file that has gone bad in the spool: the case then lacks that slice."""
    try:
        return read_slices(path)
    except Refusal:
        return []
