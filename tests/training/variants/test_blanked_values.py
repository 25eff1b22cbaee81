"""On I-SPY1 with values blanked at random, predictions are compared with those of 0.2.0.

With `pytest -s`, this prints the table in docs/training.md.
"""

import math
from contextlib import suppress

import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from nacrad import Refusal
from nacrad.bundle.model import Model
from nacrad.bundle.receptors import hormone_receptor
from nacrad.tables.table import read_table
from support.cohorts import assembled, figures, written
from support.command import ROOT

RATES, SEEDS = (0, 0.1, 0.3, 0.5), range(10)
CLINICAL = ["age", "ERpos", "PgRpos", "Her2MostPos"]
FORMS = {"share": ".0%", "auc": ".3f", "brier": ".3f", "ratio": ".2f", "slope": ".2f"}
BEFORE = "combined", "imaging", "clinical"


@pytest.fixture(scope="module")
def cross_validated(data, tmp_path_factory):
    """Return the cohort, and for each patient a bundle that was made without her."""
    path, folder = data / "tables/ispy1/ispy1_radiomics_pcr.csv", tmp_path_factory.mktemp("ispy1")
    cohort = assembled([path], "PCR", clinical=CLINICAL, features=["*"])
    columns = read_table(path).columns
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    rows = {row["SUBJECTID"]: row for row in rows}
    ids, models = np.array(cohort.patients.ids), {}
    options = "--label=PCR", "--features=*", "--clinical", ",".join(CLINICAL), "--jobs=1"
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(ids, cohort.labels)
    for fold, (train, test) in enumerate(folds):
        tables, out = written(folder, [rows[n] for n in ids[train]]), folder / str(fold)
        figures("train", *tables, *options, "--set=trees=10", "--repeats=1", "--out", out)
        models |= dict.fromkeys(test, Model.load(out))
    return cohort, [models[n] for n in range(len(ids))]


@pytest.fixture(scope="module")
def shipped(data):
    cohort = assembled(list(data.glob("tables/ispy1/*.xlsx")), "PCR", clinical=CLINICAL)
    return cohort, [Model.load(ROOT / "models" / "ispy2-clinical")] * len(cohort.labels)


def blanked(cohort, rate, seed):
    random = np.random.default_rng(seed)
    values = cohort.values | {
        name: np.where(random.random(len(cohort.labels)) < rate, math.nan, cohort.values[name])
        for name in cohort.variables
    }
    for row in np.column_stack(list(values.values())).tolist():
        found = dict(zip(values, row, strict=True))
        yield found | {"hr": hormone_receptor(found["er"], found["pr"])}


def today(model, values, allow_chance):
    with suppress(Refusal):
        return model.predict(values, allow_chance=allow_chance).probability
    return math.nan


def before(model, values, allow_chance):
    """Choose as 0.2.0 did, among the variants that it made."""
    for variant in sorted(model.manifest.variants, key=lambda v: -v.validation.auc):
        if variant.name in BEFORE and (allow_chance or variant.validation.beats_chance):
            row = np.array([[values[item.name] for item in variant.inputs]])
            if np.isfinite(row).all():
                return model.probabilities(variant, row)[0]
    return math.nan


def quality(truth, found, base_rates):
    """Return the figures. In AUC and Brier score, the base rate stands in for no prediction."""
    given = np.isfinite(found)
    filled = np.where(given, found, base_rates)
    slope = LogisticRegression(C=1e9).fit(logit(found[given])[:, None], truth[given]).coef_[0, 0]
    return {
        "share": given.mean(),
        "auc": roc_auc_score(truth, filled),
        "brier": np.mean((filled - truth) ** 2),
        "ratio": truth[given].sum() / found[given].sum(),
        "slope": slope,
    }


@pytest.mark.parametrize(
    ("setting", "allow_chance"),
    [("cross_validated", False), ("cross_validated", True), ("shipped", False)],
)
def test_predictions_stay_calibrated_and_are_no_worse(request, setting, allow_chance):
    cohort, models = request.getfixturevalue(setting)
    for rate in RATES:
        seeds = SEEDS if rate else [0]
        cases = [c for seed in seeds for c in zip(models, blanked(cohort, rate, seed), strict=True)]
        truth = np.tile(cohort.labels, len(seeds))
        base_rates = [model.manifest.variants[0].base_rate for model, _ in cases]
        found = [np.array([f(*case, allow_chance) for case in cases]) for f in (today, before)]
        new, old = (quality(truth, each, base_rates) for each in found)
        cells = (f"{new[name]:{form}} ({old[name]:{form}})" for name, form in FORMS.items())
        print(f"\n| {rate:.0%} | {' | '.join(cells)} |", end="")

        assert np.isfinite(found[0][np.isfinite(found[1])]).all()
        assert 0.75 < new["ratio"] < 1.25
        # A variant that did not beat chance has no slope to keep.
        assert 0.7 < new["slope"] < 1.6 or (allow_chance and old["slope"] < new["slope"] < 1)
        # The choice between two variants that are about as good can fall either way.
        assert new["auc"] > old["auc"] - 0.01
        assert new["brier"] < old["brier"] + 0.001
        if rate >= 0.3:
            assert new["auc"] > old["auc"]
            assert new["brier"] < old["brier"]
            assert allow_chance or new["share"] > old["share"] + 0.03
