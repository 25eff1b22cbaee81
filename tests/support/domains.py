"""A manifest's knowledge of its training data, without the time that training takes."""

from collections import Counter
from dataclasses import replace

import numpy as np

from nacrad.bundle.applicability import check_applicability
from nacrad.bundle.archive import read_archive
from nacrad.features.parameters import names
from nacrad.imaging.roles.role import MAIN
from nacrad.tables import columns
from nacrad.tables.table import read_table
from nacrad_training.cohort.cohort import Cohort
from nacrad_training.cohort.selection import Selection
from nacrad_training.export.manifest.extraction import image_role
from nacrad_training.export.manifest.manifests import input_of, regions_of
from nacrad_training.workflows.evaluate import refusals_of
from support.command import ROOT

_DEMO = read_archive(ROOT / "models" / "demo").manifest


def manifests_of(cohort, selections):
    """As `train` writes one for a model that selected each list of inputs."""
    image = image_role(cohort, None, None)
    inputs = {name: input_of(name, cohort, None) for name in set().union(*selections)}
    for selected in selections:
        chosen = {"name": "imaging", "inputs": tuple(inputs[name] for name in selected)}
        variants = (_DEMO.variants[0].model_copy(update=chosen),)
        changes = {"images": {MAIN: image}, "regions": regions_of(variants)}
        yield _DEMO.model_copy(update={"variants": variants, **changes})


def drawn(inputs, sizes, seed=0):
    """A random selection of each size; all of the inputs for None."""
    random = np.random.default_rng(seed)
    return [random.permutation(inputs)[:size].tolist() for size in sizes]


def withheld(manifest, rows):
    """The count of each refusal's code among rows of `faults.row_of`."""
    codes = Counter()
    for row in rows:
        features = {name: value for name, value in row.items() if isinstance(value, float)}
        features.setdefault(names.VOLUME, row.get(columns.VOLUME))
        refusal = check_applicability(manifest, features, [row[n] for n in columns.SPACING]).refusal
        codes.update([refusal.code] if refusal else [])
    return codes


def real_cohort(path):
    """A table of lung-ct-cohorts or radmlbench, with today's name for the volume."""
    table = read_table(path)
    renamed = {
        name.replace("shape_Volume", "shape_VoxelVolume"): cells
        for name, cells in table.columns.items()
    }
    is_lung = "surv2yr" in renamed
    selection = Selection(
        None, features=["*"], exclude=["surv2yr", "logit_*"] if is_lung else ["Target"]
    )
    return Cohort.assemble([replace(table, columns=renamed)], selection)


def part_of(cohort, rows):
    values = {name: found[rows] for name, found in cohort.values.items()}
    return replace(cohort, patients=cohort.patients.subset(rows), values=values)


def share_withheld(cohort, trained, selections):
    """Of the other rows, by a model of each selection that was trained on the rows `trained`."""
    others = part_of(cohort, np.setdiff1d(np.arange(len(cohort.labels)), trained))
    own = part_of(cohort, trained)
    # As in training, a column without values is no input.
    selections = [[n for n in each if np.isfinite(own.values[n]).any()] for each in selections]
    return [
        np.mean([refusal is not None for refusal in refusals_of(manifest, others)])
        for manifest in manifests_of(own, selections)
    ]
