"""Each selector against scikit-learn, a slow and obvious twin, or a worked example."""

import itertools

import numpy as np
import pytest
from sklearn.feature_selection import RFE, RFECV, chi2, f_classif
from sklearn.linear_model import ElasticNet, Lasso
from sklearn.metrics import (
    f1_score,
    mutual_info_score,
    normalized_mutual_info_score,
    roc_auc_score,
)
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import minmax_scale, scale
from sklearn.tree import DecisionTreeClassifier

from nacrad_training import estimators
from nacrad_training.estimators.base import inner_folds
from nacrad_training.estimators.scores import auc_632_plus, macro_f1, rounded_auc
from nacrad_training.estimators.selection.aggregating import aggregated
from nacrad_training.estimators.selection.forward_bootstrap import bootstrap_splits
from nacrad_training.estimators.selection.information import quantile_levels
from nacrad_training.estimators.trees.forest import Bagged
from support.cohorts import sample

seeds = pytest.mark.parametrize("seed", range(3))


def graded(seed, patients=60, columns=8):
    """Three columns tell the label, one is coarse, and one nearly copies the first."""
    matrix, labels = sample(seed, patients, columns, share=0.4, shift=1.5)
    matrix[:, 1:3] += np.outer(labels, [1.2, 0.9])
    matrix[:, 3], matrix[:, 4] = matrix[:, 3].round(), matrix[:, 0] + 0.2 * matrix[:, 4]
    return scale(matrix), labels


def kept(selector):
    return selector.get_support(indices=True).tolist()


def plain_gini(matrix, labels):
    for column in matrix.T:
        stump = DecisionTreeClassifier(max_depth=1).fit(column[:, None], labels).tree_
        yield stump.impurity @ (stump.n_node_samples * [1, -1, -1]) / len(labels)


def plain_relief(matrix, labels):
    scaled, scores = minmax_scale(matrix), 0
    for own, row in enumerate(scaled):
        others = sorted(set(range(len(labels))) - {own}, key=lambda n: abs(scaled[n] - row).sum())
        hits = [n for n in others if labels[n] == labels[own]][:5]
        misses = [n for n in others if labels[n] != labels[own]][:5]
        scores += abs(scaled[misses] - row).mean(axis=0) - abs(scaled[hits] - row).mean(axis=0)
    return scores / len(labels)


def plain_information(matrix, labels):
    return [mutual_info_score(c, labels) / np.log(2) for c in quantile_levels(matrix, 4).T]


@seeds
@pytest.mark.parametrize(
    ("selector", "oracle"),
    [
        (
            estimators.ChiSquaredSelector,
            lambda matrix, labels: chi2(minmax_scale(matrix), labels)[0],
        ),
        (estimators.FisherSelector, lambda m, labels: f_classif(m, labels)[0] / (len(labels) - 2)),
        (estimators.GiniSelector, plain_gini),
        (estimators.ReliefFSelector, plain_relief),
        (estimators.InformationSelector, plain_information),
    ],
)
def test_a_filter_keeps_the_best_scores(seed, selector, oracle):
    matrix, labels = graded(seed)
    expected, fitted = np.array(list(oracle(matrix, labels))), selector(3).fit(matrix, labels)
    assert fitted.scores_ == pytest.approx(expected)
    assert expected[fitted.order_] == pytest.approx(np.sort(expected)[:-4:-1])
    assert kept(fitted) == sorted(fitted.order_)


@seeds
def test_mrmr_follows_its_definition(seed):
    matrix, labels = graded(seed)
    levels, order = quantile_levels(matrix, 4).T, []

    def merit(column):
        shared = [mutual_info_score(levels[column], levels[other]) for other in order]
        return round(mutual_info_score(levels[column], labels) - np.mean(shared or [0]), 9)

    for _ in range(6):
        order.append(max((column for column in range(8) if column not in order), key=merit))
    assert estimators.MrmrSelector(6).fit(matrix, labels).order_ == order


@seeds
def test_cfs_finds_the_best_of_all_subsets(seed):
    matrix, labels = graded(seed, 300, 6)
    levels = [*quantile_levels(matrix, 4).T, labels]
    shared = np.array([[normalized_mutual_info_score(a, b) for a in levels] for b in levels])

    def merit(subset):
        return shared[-1, subset].sum() / np.sqrt(shared[np.ix_(subset, subset)].sum())

    subsets = (list(s) for size in range(1, 7) for s in itertools.combinations(range(6), size))
    best, fitted = max(subsets, key=merit), estimators.CfsSelector().fit(matrix, labels)
    assert (kept(fitted), fitted.merit_) == (best, pytest.approx(merit(best)))


@seeds
def test_lasso_elimination_is_scikit_learns(seed):
    matrix, labels = graded(seed, columns=20)
    alpha = 0.2 * np.abs(matrix.T @ labels).max() / len(labels)
    ranking = RFE(Lasso(alpha), n_features_to_select=1).fit(matrix, labels).ranking_
    found = estimators.LassoEliminationSelector(4).fit(matrix, labels).order_
    assert found == ranking.argsort()[:4].tolist()


@seeds
def test_the_elastic_net_keeps_the_weights_of_the_best_penalty(seed):
    matrix, labels = graded(seed, columns=20)
    alphas = np.abs(matrix.T @ labels).max() / len(labels) / 0.5 * np.geomspace(1, 0.05, 20)
    folds = inner_folds(labels, 3, 0)
    search = GridSearchCV(
        ElasticNet(), {"alpha": alphas}, scoring="neg_mean_squared_error", cv=folds
    )
    expected = np.flatnonzero(search.fit(matrix, labels).best_estimator_.coef_).tolist()
    assert kept(estimators.ElasticNetSelector(0.5, 3).fit(matrix, labels)) == expected


@seeds
def test_recursive_elimination_is_scikit_learns(seed):
    (matrix, labels), forest = graded(seed), estimators.RandomForest(32)
    expected = RFECV(forest, cv=inner_folds(labels, 4, 0), scoring="roc_auc").fit(matrix, labels)
    found = estimators.EliminationSelector(forest, share=0, folds=4).fit(matrix, labels)
    aucs = expected.cv_results_["mean_test_score"]
    assert list(found.aucs_.values()) == pytest.approx(aucs, abs=0.005)
    assert kept(found) == kept(expected)


def test_culling_follows_the_best_removal_until_none_helps(monkeypatch):
    aucs = {"0123": 0.7, "012": 0.72, "013": 0.75, "01": 0.75, "13": 0.8, "1": 0.8, "0": 0.99}

    def auc(_, matrix, labels):
        return aucs.get("".join(f"{value:g}" for value in matrix[0]), 0.5)

    monkeypatch.setattr(estimators.CullingSelector, "_auc", auc)
    assert kept(estimators.CullingSelector().fit([range(4)] * 2, [0, 1])) == [1, 3]


def test_culling_drops_noise_and_keeps_the_signal():
    fitted = estimators.CullingSelector().fit(*sample(0, 100, 8, shift=1.5))
    assert fitted.get_support()[0]
    assert len(kept(fitted)) < 8


def test_borutas_test_on_known_hits(monkeypatch):
    widths = []

    def scores(forest, _):
        """Column 0 always beats the shadows, 1 does in turn, and 2 never does."""
        widths.append(forest.matrix.shape[1])
        return np.r_[2, 2 * (len(widths) % 2), np.zeros(widths[-1] - 3), 1]

    monkeypatch.setattr(Bagged, "permutation_z", scores)
    fitted = estimators.BorutaSelector(trees=1, rounds=20).fit(*sample(0, columns=3))
    # 3 / 2^9 is the first below 0.01. There are never fewer than five shadows.
    assert widths == [3 + 5] * 9 + [2 + 5] * 11
    assert fitted.hits_.tolist() == [20, 10, 0]
    assert (fitted.confirmed_.tolist(), kept(fitted)) == ([True, False, False], [0, 1])


@seeds
def test_boruta_confirms_all_relevant_columns_even_redundant_ones(seed):
    fitted = estimators.BorutaSelector(random_state=seed).fit(*graded(seed, 200, 40))
    assert fitted.confirmed_[[0, 1, 2, 4]].all()
    assert fitted.rejected_.sum() >= 32


@pytest.mark.parametrize(
    ("apparent", "out_of_bag", "expected"),
    [
        (1.0, 0.75, 0.80637),  # overfitting 0.5, so the weight is 0.632 / 0.816
        (0.9, 0.3, 0.5),
        (0.7, 0.8, 0.7632),  # none, so it is 0.632
        (0.5, 0.5, 0.5),
    ],
)
def test_the_632_plus_auc(apparent, out_of_bag, expected):
    assert auc_632_plus(apparent, out_of_bag) == pytest.approx(expected, abs=1e-5)


@seeds
def test_the_quick_figures_are_scikit_learns(seed):
    matrix, labels = sample(seed)
    scores = matrix[:, 0].round()
    assert rounded_auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))
    assert macro_f1(labels, scores > 0) == pytest.approx(
        f1_score(labels, scores > 0, average="macro")
    )


@seeds
def test_forward_selection_keeps_the_best_start_of_the_ranking(seed):
    (matrix, labels), bayes = graded(seed), GaussianNB()
    order, splits = (
        estimators.MrmrSelector(5).fit(matrix, labels).order_,
        bootstrap_splits(labels, 6, 0),
    )
    assert all(
        len(drawn) == 60 and {*drawn} ^ {*missed} == {*range(60)} for drawn, missed in splits
    )

    def area(rows, train=slice(None), test=slice(None)):
        bayes.fit(rows[train], labels[train])
        return roc_auc_score(labels[test], bayes.predict_proba(rows[test])[:, 1])

    starts = [matrix[:, order[:size]] for size in range(1, 6)]
    aucs = [auc_632_plus(area(m), np.mean([area(m, *split) for split in splits])) for m in starts]
    fitted = estimators.BootstrapForwardSelector(GaussianNB(), 5, 6).fit(matrix, labels)
    assert fitted.aucs_ == pytest.approx(aucs)
    assert kept(fitted) == sorted(order[: np.argmax(aucs) + 1])


def test_ranks_merge_by_best_place_and_then_by_how_often():
    assert aggregated([[4, 2, 0], [7, 4, 1], [7, 3, 1], [7, 3, 2]]) == [7, 4, 3, 2, 1, 0]


def test_the_ranker_that_serves_the_judges_best_wins():
    # The label is the product of two signs, which only ReliefF can see.
    matrix = np.random.default_rng(0).normal(size=(200, 8))
    labels = matrix[:, 3] * matrix[:, 6] > 0
    rankers = [estimators.FisherSelector(), estimators.ReliefFSelector(), estimators.CfsSelector()]
    judges = [GaussianNB(), estimators.NearestNeighbours()]
    fitted = estimators.AggregatingSelector(rankers, judges, [1, 2, 4], bypass=1).fit(
        matrix, labels
    )
    assert fitted.winner_ == (rankers[1], 2)
    assert kept(fitted) == [3, 6, 7]
