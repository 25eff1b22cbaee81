"""This module records how a cohort's features were extracted, and from what images."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np

from nacrad import Refusal
from nacrad.bundle.applicability import SLICE_SPACING
from nacrad.bundle.manifest import ImageRole, Span, TrainingImages
from nacrad.features.parameters import names
from nacrad.features.parameters.parameters import Parameters
from nacrad.imaging.dicom.image_kind import ORDINARY
from nacrad.tables import columns
from nacrad_training.cohort.cohort import Cohort
from nacrad_training.cohort.notes import few
from nacrad_training.cohort.scans import RecordedScan, scans_of
from nacrad_training.export.manifest.distributions import distributions_of

_ROUNDING = 1e-6
_ORIENTATION = re.compile("[LPSRAI]{3}")


def image_role(cohort: Cohort, params: Path | None, modality: str | None) -> ImageRole:
    parameters, described = _parameters(cohort, params), TrainingImages()
    # Only `nacrad extract` is known to mean these columns as the service does.
    if cohort.distinct(columns.PARAMETERS):
        scans = scans_of(cohort.patients)
        described = TrainingImages(
            kind=_kinds(cohort, scans),
            contrast=tuple(sorted({name for scan in scans for name in scan.contrasts} - {""})),
            orientation=tuple(filter(_ORIENTATION.fullmatch, cohort.distinct(columns.ORIENTATION))),
            kernel=cohort.distinct(columns.KERNEL),
            pixel_spacing=_span(cohort, *columns.SPACING[:2]),
            slice_spacing=_span(cohort, columns.SPACING[2]),
        )
    modality = stated_or_recorded(cohort, columns.MODALITY, modality and modality.upper())
    distributions = distributions_of(cohort, parameters, modality)
    if parameters and cohort.imaging and SLICE_SPACING not in distributions:
        cohort.notes.say(
            "The table records no slice spacing, so the model cannot tell an unusual one."
        )
    return ImageRole(
        modality=modality,
        parameters=parameters.document() if parameters else None,
        training=described.model_copy(update={"gauges": distributions}),
    )


def _kinds(cohort: Cohort, scans: list[RecordedScan]) -> tuple[str, ...]:
    kinds = Counter(scan.kind for scan in scans if scan.kind)
    if len(kinds) > 1 and cohort.imaging:
        counted = [f'"{kind}" ({count})' for kind, count in kinds.most_common()]
        raise Refusal(
            "mixed-kinds",
            f"The table mixes kinds of image, whose features cannot be compared: {few(counted)}.",
            f"Keep the rows with one value of {columns.IMAGE_KIND}, or train a model for each.",
        )
    return tuple(sorted(kinds)) or (ORDINARY,)


def stated_or_recorded(cohort: Cohort, column: str, stated: str | None) -> str | None:
    recorded = cohort.distinct(column) if cohort.distinct(columns.PARAMETERS) else ()
    is_mixed = column == columns.MODALITY and len(recorded) > 1
    if stated and recorded and (is_mixed or stated not in recorded):
        expected = f"only {stated}" if is_mixed else stated
        raise Refusal(
            "bad-option",
            f"The table's {column} is {few(recorded)}, not {expected}.",
            "Correct the option or the table.",
        )
    return stated or (recorded[0] if len(recorded) == 1 else None)


def _span(cohort: Cohort, *spacings: str) -> Span | None:
    try:
        values = [float(cell) for name in spacings for cell in cohort.distinct(name)]
    except ValueError:
        return None
    return (min(values), max(values)) if values else None


def check_same_extraction(cohort: Cohort, role: ImageRole) -> None:
    """Refuse a table that records other parameters than the bundle's."""
    recorded = _parameters(cohort, None)
    if recorded and role.parameters and not Parameters.load(role.parameters).agrees_with(recorded):
        raise Refusal(
            "mixed-parameters",
            "The table was extracted with other parameters than the model's.",
            "Extract it again, with those in the bundle's manifest.",
        )


def _parameters(cohort: Cohort, params: Path | None) -> Parameters | None:
    stated = Parameters.load(params) if params else None
    recorded = cohort.distinct(columns.PARAMETERS)
    try:
        found = [Parameters.load(dict(json.loads(document))) for document in recorded]
    except (ValueError, TypeError, Refusal):
        if stated or len(recorded) > 1:
            raise _mixed() from None
        cohort.notes.say("The table's extraction parameters are not ones that nacrad can serve.")
        return None
    found += [stated] if stated else []
    if not found:
        return None
    if not all(found[-1].agrees_with(other) for other in found):
        raise _mixed()
    # A column that is no feature is an input of its own kind, unless --params claims the table.
    claimed = [name for name in cohort.imaging if stated or names.parse(name)]
    _check_names(claimed, found[-1])
    _check_values(claimed, cohort)
    return found[-1]


def _mixed() -> Refusal:
    return Refusal(
        "mixed-parameters",
        "The table's rows, or the table and --params, have different extraction parameters.",
        "Extract every patient with one parameter file.",
    )


def _check_names(claimed: list[str], parameters: Parameters) -> None:
    regions = {feature.region for feature in map(names.parse, claimed) if feature}
    produced = {str(name) for region in regions for name in parameters.features(region)}
    if foreign := [name for name in claimed if name not in produced]:
        raise Refusal(
            "unknown-feature",
            f"The extraction parameters would not produce {few(foreign)}.",
            "Choose other columns with --features, or correct the parameters.",
        )


def _check_values(claimed: list[str], cohort: Cohort) -> None:
    for feature in filter(None, map(names.parse, claimed)):
        name, (low, high) = str(feature), names.possible_range(feature)
        values = cohort.values[name]
        impossible = values[(values < low - _ROUNDING) | (values > high + _ROUNDING)]
        if len(impossible):
            raise Refusal(
                "impossible-value",
                f"{name} cannot be {impossible[np.abs(impossible).argmax()]:.4g}: the table was "
                "scaled, or comes from software that defined the feature differently.",
                "Extract the features again, or leave this one out with --features.",
            )
