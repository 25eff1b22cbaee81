"""`nacrad predict` runs the service's analysis on files, and writes its results as files."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError
from pydicom import dcmread

from nacrad import Refusal, clinical
from nacrad.bundle.model import Model
from nacrad.files import write_atomically
from nacrad.imaging.discovery import discover
from nacrad.kernels import keep_scratch_memory
from nacrad.refusal import problems
from nacrad_service.analysis.measure import CaseMeasurer
from nacrad_service.analysis.score import NO_MODEL, score
from nacrad_service.clinical.entries import (
    TREATMENT_START,
    Chart,
    Entry,
    names_to_enter,
)
from nacrad_service.clinical.statement import Statement
from nacrad_service.results.result import Result
from nacrad_service.results.sr.reading import describe
from nacrad_service.settings.settings import Settings
from nacrad_service.store.data_folder import result_name
from nacrad_service.workers.verification import verify


def predict_files(
    paths: Sequence[Path], settings: Settings, assignments: Sequence[str], out: Path
) -> Iterator[str | Refusal]:
    """Write each segmentation's result. Yield each report as text, and each failure."""
    keep_scratch_memory()
    model, measurer = (
        verify(settings.model, settings)
        if settings.model
        else (None, CaseMeasurer.of(None, settings))
    )
    entries, found = _entries(assignments, model), discover(paths)
    if entries and len(set(map(id, found.records.values()))) > 1:
        raise Refusal(
            "bad-option",
            "--clinical describes one patient, and the files hold several.",
            "Predict each patient separately.",
        )
    yield from found.failures
    for seg, slices in found.cases.items():
        if measurer.engine.parameters.roles:
            slices = found.slices_of_patient(seg)
        try:
            measurement = measurer.measure(
                measurer.locate(seg, slices, found.records[seg].segmentations)
            )
            result = Result.of(
                analysis := score(measurement, model or NO_MODEL, Chart(entries), settings)
            )
        except Refusal as refusal:
            yield refusal.about(seg)
            continue
        (files, page), path = result.render(), out / result_name(result.uid, "report")
        for form, content in files.items():
            write_atomically(out / result_name(result.uid, form), content)
        page.save(picture := io.BytesIO(), "PNG", compress_level=3)
        write_atomically(
            (out / result_name(result.uid, "card")).with_suffix(".png"), picture.getvalue()
        )
        if analysis.outcome != "refused":
            yield f"{describe(dcmread(path))}\nReport on {seg}: {path}\n"
        yield from (refusal.about(seg) for refusal in analysis.refusals())


def _entries(assignments: Sequence[str], model: Model | None) -> list[Entry]:
    variables = clinical.STANDARD | (model.manifest.variables if model else {})
    values: dict[str, str] = {}
    for assignment in assignments:
        column, separator, cell = assignment.partition("=")
        name = clinical.variable_name(column)
        if not separator or name not in (*variables, TREATMENT_START) or name in values:
            raise Refusal(
                "bad-option",
                f"--clinical {assignment} is not understood.",
                f"Write NAME=VALUE, once for any of: {', '.join(names_to_enter(variables))}.",
            )
        values[name] = cell
    try:
        statement = Statement.model_validate({"values": values})
    except ValidationError as error:
        cause = f"--clinical is not valid ({problems(error)})."
        raise Refusal("bad-option", cause, "Correct it.") from error
    return statement.entries(variables, "supplied")
