"""One look at a case, in the worker process: a result, or what it waits for."""

import functools
from pathlib import Path

from nacrad import Refusal
from nacrad.bundle.archive import Archive
from nacrad.bundle.model import Model
from nacrad.imaging.slices import Slice, read_slice
from nacrad.imaging.volume import Image, Region
from nacrad.phantom.anatomy import lesion
from nacrad_service.analyst import NO_MODEL, Analyst
from nacrad_service.data_folder import report_path
from nacrad_service.findings import reason_codes
from nacrad_service.jobs import Concluded, Job, Unchanged, Waiting, model_unusable
from nacrad_service.location import Location, locate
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
    sample = lesion()
    # Loads or compiles every kernel now, so that the first case does not wait for it.
    Analyst(NO_MODEL, settings).engine.measure(
        Image.of(sample.voxels, sample.grid), Region.of(sample.mask)
    )
    return analyst, problem


def attempt(analyst: Analyst, job: Job) -> Waiting | Unchanged | Concluded:
    if job.failure:
        location = Location(job.seg, settled=True, refusal=job.failure)
    else:
        slices = [image for entry in job.images if (image := _slice(*entry))]
        location = locate(job.seg, slices, analyst.engine.margin)
    if location.lacking and not job.out_of_patience:
        return Waiting(location.lacking)
    if not location.settled and not job.quiet:
        return Waiting(None)
    analysis = analyst.analyse(location, clinical={})
    result = Result.of(analysis, job.previous_uid)
    if job.previous_uid and not result.says_more_than(report_path(job.results, job.previous_uid)):
        return Unchanged()
    result.write(job.results)
    codes = reason_codes(result.record)
    return Concluded(result.uid, analysis.outcome, codes, analysis.refusals(), location.settled)


@functools.lru_cache(maxsize=20_000)
def _slice(path: Path, checksum: str) -> Slice | None:
    """None for a file that has gone bad in the spool: the case then lacks that slice."""
    try:
        return read_slice(path)
    except Refusal:
        return None
