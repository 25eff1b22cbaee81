"""`nacrad predict`: the service's analysis, from files to files."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydicom import dcmread

from nacrad import Refusal, clinical
from nacrad.bundle.model import Model
from nacrad.bundle.serving import check_servable
from nacrad.files import write_atomically
from nacrad.imaging import dicom
from nacrad.imaging.discovery import discover
from nacrad_service.analyst import NO_MODEL, Analyst
from nacrad_service.report.reading import describe
from nacrad_service.result import Result
from nacrad_service.settings import Settings
from nacrad_service.store.data_folder import result_path


def predict_files(
    paths: Sequence[Path], settings: Settings, assignments: Sequence[str], out: Path
) -> Iterator[str | Refusal]:
    """Writes each segmentation's result. Yields each report as text, and each failure."""
    model = Model.load(settings.model) if settings.model else None
    if model:
        check_servable(model.manifest)
    values = _clinical_values(assignments, model)
    analyst, found = Analyst(model or NO_MODEL, settings), discover(paths)
    if values and len(set(map(_patient_id, found.cases))) > 1:
        raise Refusal(
            "bad-option",
            "--clinical describes one patient, and the files hold several.",
            "Predict each patient separately.",
        )
    yield from found.failures
    for seg, slices in found.cases.items():
        analysis = analyst.analyse(analyst.locate(seg, slices), values)
        try:
            result = Result.of(analysis)
        except Refusal as refusal:
            yield refusal.about(seg)
            continue
        (files, page), path = result.render(), result_path(out, result.uid, "report")
        for name, content in files.items():
            write_atomically(out / name, content)
        page.save(picture := io.BytesIO(), "PNG", compress_level=3)
        write_atomically(
            result_path(out, result.uid, "card").with_suffix(".png"), picture.getvalue()
        )
        if analysis.outcome != "refused":
            yield f"{describe(dcmread(path))}\nReport on {seg}: {path}\n"
        yield from (refusal.about(seg) for refusal in analysis.refusals())


def _patient_id(seg: Path) -> str:
    with dicom.reading(str(seg)):
        return dicom.patient_key(dicom.read(seg, pixels=False))


def _clinical_values(assignments: Sequence[str], model: Model | None) -> dict[str, float]:
    variables = clinical.STANDARD | (model.manifest.variables if model else {})
    values = {}
    for assignment in assignments:
        column, separator, cell = assignment.partition("=")
        name = clinical.variable_name(column)
        if not separator or name not in variables or name in values:
            raise Refusal(
                "bad-option",
                f"--clinical {assignment} is not understood.",
                f"Write NAME=VALUE, once for any of: {', '.join(variables)}.",
            )
        values[name] = variables[name].parse(cell)
    return {name: value for name, value in values.items() if not math.isnan(value)}
