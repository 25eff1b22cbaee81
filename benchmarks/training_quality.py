"""Measure how well the recipes rank patients in public tables, noise and planted signals."""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from nacrad.parallel import Workers
from nacrad.tables.table import read_table
from nacrad_training.cohort.cohort import Cohort
from nacrad_training.cohort.labels import LabelColumn
from nacrad_training.cohort.selection import Selection
from nacrad_training.estimators.introspection import used_columns, with_choices_frozen
from nacrad_training.recipes import RECIPES
from nacrad_training.recipes.design import Design, median_imputer
from nacrad_training.validation.cross_validation import trials_of
from nacrad_training.validation.folds import Trial
from nacrad_training.validation.running import Runner
from nacrad_training.validation.schemes import RepeatedKFold

RUNNER = Runner(Workers())
ISPY1_CLINICAL = ["age", "ERpos", "PgRpos", "Her2MostPos", "MRI LD Baseline"]
LABELS = np.repeat([0, 1], [35, 82])  # the lead paper's cohort
OTHER_PAPERS = "qct-boost", "two-step", "boruta-forest", "delta-forest"


def radmlbench_cohort(path):
    return Cohort.assemble([read_table(path)], Selection(LabelColumn("Target"), features=["*"]))


def validations(trials, seed=0, runner=RUNNER, repeats=3):
    scheme = RepeatedKFold(next(iter(trials.values())).labels, seed, repeats=repeats)
    outcomes = runner.run(trials, scheme)
    return {name: scheme.validation(outcome.folds) for name, outcome in outcomes.items()}


def baselines():
    """Return the baseline models. Each but the forest is tuned for AUC in three inner folds."""

    def tuned(grid, *steps):
        return GridSearchCV(make_pipeline(StandardScaler(), *steps), grid, scoring="roc_auc", cv=3)

    lasso = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
    return {
        "L2": tuned({"logisticregression__C": [1e-3, 1e-2, 0.1, 1]}, LogisticRegression(tol=1e-3)),
        "LASSO": tuned({"logisticregression__C": [0.03, 0.1, 0.3, 1]}, lasso),
        "ANOVA, SVM": tuned({"selectkbest__k": [5, 10, 20, 50]}, SelectKBest(), SVC()),
        "Forest": RandomForestClassifier(300, random_state=0),
    }


def lung_cohort(path):
    return Cohort.assemble([read_table(path)], Selection(LabelColumn("surv2yr")))


def table_aucs(cohort, runner=RUNNER):
    (trial,) = trials_of(cohort, RECIPES["auto"], 0).values()
    others = {
        name: replace(trial, estimator=make_pipeline(median_imputer(), other))
        for name, other in baselines().items()
    }
    return [found.auc for found in validations({"auto": trial, **others}, 0, runner).values()]


def auto_against_baselines(data, scratch):
    print(f"\n| Table | auto | {' | '.join(baselines())} |\n|---|---|---|---|---|---|")
    for folder, read in {"radmlbench": radmlbench_cohort, "lung-ct-cohorts": lung_cohort}.items():
        paths = sorted((data / "tables" / folder).glob("*.csv.gz"))
        rows = {path.name.split(".")[0]: table_aucs(read(path)) for path in paths}
        for name, aucs in (rows | {"Mean": np.mean(list(rows.values()), axis=0)}).items():
            print(f"| {name} | {' | '.join(f'{auc:.3f}' for auc in aucs)} |")


def clinical_is_not_drowned(data, scratch, runner=RUNNER):
    table = read_table(data / "tables/ispy1/ispy1_radiomics_pcr.csv")
    selection = Selection(LabelColumn("PCR"), clinical=ISPY1_CLINICAL, features=["*"])
    real = Cohort.assemble([table], selection)
    # Five features, spread over the table, move by 0.8 standard deviations in the responders.
    shifted = {n: real.values[n] + 0.8 * real.labels for n in real.imaging[::74]}
    cohorts = {"As it is": real, "Planted": replace(real, values=real.values | shifted)}
    names = list(real.variants())
    print(f"\n| I-SPY1 | Recipe | {' | '.join(names)} |\n|---|---|{'---|' * len(names)}")
    for name, cohort in cohorts.items():
        for recipe in ("auto", "logistic"):
            found = validations(trials_of(cohort, RECIPES[recipe], 0), 0, runner).values()
            print(f"| {name} | {recipe} | {' | '.join(f'{v.auc:.3f}' for v in found)} |")


def synthetic(recipe, seed, shift=0.0):
    """Return a trial on noise of the lead paper's shape.

    `shift` moves five features in the positive class.
    """
    matrix = np.random.default_rng(seed).normal(size=(len(LABELS), 858))
    matrix[:, :851:200] += shift * LABELS[:, None]
    return Trial(recipe.build(Design(851, 7, seed)), matrix, LABELS)


def noise_result(recipe, seed, runner=RUNNER, repeats=3):
    """Return the honest AUC, the verdict, the leaky control's AUC and the number of inputs used."""
    trial = synthetic(recipe, seed)
    fitted = trial.fit()
    leaky = replace(trial, estimator=with_choices_frozen(fitted))
    honest, control = validations({"honest": trial, "leaky": leaky}, seed, runner, repeats).values()
    return honest.auc, honest.beats_chance, control.auc, used_columns(fitted).sum()


def leak_row(name, runner=RUNNER):
    recipe, (seeds, repeats) = RECIPES[name], (5, 1) if name in OTHER_PAPERS else (10, 3)
    results = [noise_result(recipe, seed, runner, repeats) for seed in range(seeds)]
    auc, beats, control, kept = np.array(results).T
    (planted,) = validations({name: synthetic(recipe, 0, shift=1)}, 0, runner, repeats).values()
    return (
        f"| {name} | {auc.mean():.2f} | {beats.sum():.0f} of {seeds} | {control.mean():.2f} "
        f"| {kept.max():.0f} | {planted.auc:.2f} |"
    )


def leak_test(data, scratch):
    print("\n| Recipe | Noise | Beats chance | Leaky control | Most inputs | Planted |")
    print("|---|---|---|---|---|---|")
    for name in RECIPES:
        print(leak_row(name), flush=True)
    noise_of_other_papers()


def noise_of_other_papers():
    """Validate the other papers' recipes on all ten noise tables, without the leaky control."""
    print()
    for name in OTHER_PAPERS:
        found = [
            validations({name: synthetic(RECIPES[name], n)}, n, RUNNER, 1)[name] for n in range(10)
        ]
        auc, beats = np.mean([(each.auc, each.beats_chance) for each in found], axis=0)
        print(f"{name}: {auc:.2f}, beating chance on {10 * beats:.0f} of 10", flush=True)


def beats_chance_on_noise(name, seed, runner=RUNNER):
    return validations({name: synthetic(RECIPES[name], seed)}, seed, runner)[name].beats_chance


def false_verdicts(data, scratch, seeds=range(100, 150)):
    for name in ("auto", "logistic"):
        wrong = sum(beats_chance_on_noise(name, seed) for seed in seeds)
        print(f"{name} beats chance on {wrong} of {len(seeds)} noise tables")
