"""Each selector is compared with scikit-learn's, a slow and obvious twin, or a worked example."""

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
from nacrad_training.estimators.selection.information import quantile_levels
from support.cohorts import sample

seeds = pytest.mark.parametrize("seed", range(3))


def graded(seed, patients=60, columns=8):
    """Three columns predict the label, one is coarse, and one nearly copies the first."""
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

    def criterion(column):
        shared = [mutual_info_score(levels[column], levels[other]) for other in order]
        return round(mutual_info_score(levels[column], labels) - np.mean(shared or [0]), 9)

    for _ in range(6):
        order.append(max((column for column in range(8) if column not in order), key=criterion))
    assert estimators.MrmrSelector(6).fit(matrix, labels).order_ == order


@seeds
def test_cfs_finds_the_best_of_all_subsets(seed):
    matrix, labels = graded(seed, 300, 6)
    levels = [*quantile_levels(matrix, 4).T, labels]
    shared = np.array([[normalized_mutual_info_score(a, b) for a in levels] for b in levels])

    def criterion(subset):
        return shared[-1, subset].sum() / np.sqrt(shared[np.ix_(subset, subset)].sum())

    subsets = (list(s) for size in range(1, 7) for s in itertools.combinations(range(6), size))
    best, fitted = max(subsets, key=criterion), estimators.CfsSelector().fit(matrix, labels)
    assert (kept(fitted), fitted.subset_score_) == (best, pytest.approx(criterion(best)))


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


@seeds
def test_culling_keeps_only_the_columns_that_matter_together(seed):
    matrix = np.random.default_rng(seed).normal(size=(200, 4))
    labels = matrix[:, 1] * matrix[:, 3] > 0
    assert kept(estimators.CullingSelector(random_state=seed).fit(matrix, labels)) == [1, 3]


def test_culling_drops_nothing_unless_that_raises_the_auc():
    matrix, labels = sample(0, columns=3)
    fitted = estimators.CullingSelector().fit(matrix + 20 * labels[:, None], labels)
    assert (kept(fitted), fitted.auc_) == ([0, 1, 2], 1)


def test_culling_drops_noise_and_keeps_the_signal():
    fitted = estimators.CullingSelector().fit(*sample(0, 100, 8, shift=1.5))
    assert fitted.get_support()[0]
    assert len(kept(fitted)) < 8


@pytest.mark.parametrize(("rounds", "confirmed"), [(8, False), (9, True)])
def test_boruta_confirms_a_column_only_once_its_hits_are_significant(rounds, confirmed):
    # With three columns, n hits in n rounds have a corrected p of 3 / 2^n: below 0.01 from n = 9.
    fitted = estimators.BorutaSelector(rounds=rounds).fit(*sample(0, columns=3, shift=4))
    assert fitted.hits_[0] == rounds
    assert fitted.confirmed_.tolist() == [confirmed, False, False]


@pytest.mark.parametrize(("rounds", "expected"), [(8, [0, 1, 2]), (60, [0])])
def test_boruta_keeps_noise_until_it_has_the_evidence_to_reject_it(rounds, expected):
    fitted = estimators.BorutaSelector(rounds=rounds).fit(*sample(0, columns=3, shift=4))
    assert kept(fitted) == expected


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
def test_forward_selection_stops_when_only_noise_is_left(seed):
    matrix, labels = sample(seed, 300, 8, share=0.5, shift=0)
    matrix[:, [2, 5]] += 1.5 * labels[:, None]
    # Every further column would blur the distances between neighbours.
    selector = estimators.BootstrapForwardSelector(estimators.NearestNeighbours(), 6)
    fitted = selector.fit(matrix * [5, 5, 1, 5, 5, 1, 5, 5], labels)
    assert kept(fitted) == [2, 5]
    assert 0.85 < fitted.aucs_[1] < 0.96  # the true model's AUC is 0.93


@seeds
def test_forward_selection_is_not_fooled_by_a_classifier_that_memorises(seed):
    matrix, labels = sample(seed, 300, 4, share=0.5, shift=0)
    fitted = estimators.BootstrapForwardSelector(estimators.DecisionTree(), 4).fit(matrix, labels)
    assert fitted.aucs_ == pytest.approx([0.5] * 4, abs=0.1)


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
