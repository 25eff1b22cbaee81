"""Validating and fitting each variant of a cohort, and writing the bundle."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from nacrad import Refusal, columns, phantom
from nacrad.bundle.archive import Archive, write_archive
from nacrad.bundle.manifest import (
    LESION,
    MAIN_IMAGE,
    Input,
    Label,
    Manifest,
    Provenance,
    RegionRule,
    Variant,
)
from nacrad.bundle.model import Model
from nacrad.features import names, shells
from nacrad_training import evaluation, summary
from nacrad_training.cohort import Cohort
from nacrad_training.conversion import to_graph
from nacrad_training.extraction import image_role, stated_or_recorded
from nacrad_training.recipes import RECIPES
from nacrad_training.reference_cases import reference_cases

_SOFTWARE = ("nacrad", "numpy", "scikit-learn", "skl2onnx", "onnxruntime")


@dataclass(frozen=True)
class Plan:
    """What the researcher states about a model."""

    name: str
    label: str
    version: str = "1"
    recipe: str = "logistic"
    seed: int = 0
    endpoint: str | None = None
    site: str | None = None
    modality: str | None = None
    params: Path | None = None

    def __post_init__(self) -> None:
        if self.recipe not in RECIPES:
            known = ", ".join(RECIPES)
            raise Refusal("bad-option", f"There is no recipe {self.recipe}.", f"Choose: {known}.")
        try:
            TypeAdapter(tuple[Label, Label]).validate_python((self.name, self.version))
        except ValidationError as error:
            raise Refusal(
                "bad-option",
                "A name or version must be 1 to 64 characters on one line, without a backslash.",
                "Correct --name or --version.",
            ) from error


def train(
    cohort: Cohort, plan: Plan, out: Path, progress: Callable[[str], object] = len
) -> tuple[Manifest, str]:
    """Returns the manifest and the bundle's checksum."""
    image = image_role(cohort, plan.params, plan.modality)
    site = stated_or_recorded(cohort, columns.SITE, plan.site)
    for note in cohort.notes:
        progress(note)
    variants, fitted, files = [], {}, {}
    for name, inputs in cohort.variants().items():
        progress(f"Validating the {name} variant: {len(cohort.labels)} x {len(inputs)}.")
        matrix, recipe = cohort.matrix(inputs), RECIPES[plan.recipe](plan.seed)
        variant = Variant(
            name=name,
            graph=f"{name}.onnx",
            inputs=tuple(_input(item, cohort, image.modality) for item in inputs),
            threshold=evaluation.threshold(cohort.labels),
            base_rate=float(cohort.labels.mean()),
            validation=evaluation.cross_validate(recipe, matrix, cohort.labels, plan.seed),
        )
        variants.append(variant)
        fitted[name] = recipe.fit(matrix, cohort.labels)
        files[variant.graph] = to_graph(fitted[name], matrix)

    # A bare 0 or 1 would mean nothing in a report.
    classes = ("no", "yes") if cohort.classes == ("0", "1") else cohort.classes
    manifest = Manifest(
        name=plan.name,
        version=plan.version,
        endpoint=(plan.endpoint or "").strip() or None,
        negative_class=classes[0],
        positive_class=classes[1],
        site=site,
        images={MAIN_IMAGE: image},
        regions=_regions(variants),
        clinical=tuple(cohort.variables.values()),
        variants=tuple(variants),
        provenance=_provenance(cohort, plan),
    )
    files |= reference_cases(manifest, fitted, cohort).files()
    files["report.txt"] = summary.report(manifest).encode()
    # A bundle that would not load is never written.
    Model(Archive(manifest, files, checksum=""))
    return manifest, write_archive(out, manifest, files)


def _input(name: str, cohort: Cohort, modality: str | None) -> Input:
    values = cohort.values[name]
    span = float(np.nanmin(values)), float(np.nanmax(values))
    if variable := cohort.variables.get(name):
        return Input(
            name=name,
            source="clinical",
            type=variable.type,
            unit=variable.unit,
            training_range=span,
        )
    if feature := names.parse(name):
        return Input(
            name=name,
            source="feature",
            image=MAIN_IMAGE,
            region=feature.region or LESION,
            feature=str(feature._replace(region=None)),
            unit=names.unit(feature, modality),
            training_range=span,
        )
    return Input(name=name, source="column", training_range=span)


def _regions(variants: list[Variant]) -> dict[str, RegionRule]:
    used = {item.region for variant in variants for item in variant.inputs if item.region}
    shelled = {name: RegionRule(shell_mm=shells.bounds(name)) for name in sorted(used - {LESION})}
    return {LESION: RegionRule(), **shelled}


def _provenance(cohort: Cohort, plan: Plan) -> Provenance:
    return Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        recipe=plan.recipe,
        seed=plan.seed,
        label=plan.label,
        table_checksums=tuple(
            hashlib.sha256(table.path.read_bytes()).hexdigest() for table in cohort.patients.tables
        ),
        software={name: version(name) for name in _SOFTWARE},
        trained_on_phantoms=phantom.MANUFACTURER in cohort.distinct(columns.MANUFACTURER),
    )
