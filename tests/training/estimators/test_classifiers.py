"""Each classifier is compared with scikit-learn's or a worked example, and with its own graph."""

from typing import get_args

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, VotingClassifier
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from nacrad.bundle.graph import Graph
from nacrad_training import estimators
from nacrad_training.estimators.base import Classifier, inner_folds
from nacrad_training.estimators.trees.forest import BaggedForest
from nacrad_training.estimators.trees.growth import LEAF
from nacrad_training.export.onnx.conversion import to_graph
from nacrad_training.recipes.design import Design
from nacrad_training.recipes.qct_boost import Voter
from nacrad_training.recipes.two_step import Classifiers
from support.cohorts import sample, small_recipe

seeds = pytest.mark.parametrize("seed", range(3))


@seeds
@pytest.mark.parametrize(("columns", "depth"), [(5, 2), (1, None)])
def test_the_tree_is_scikit_learns(seed, columns, depth):
    # Deep trees on several columns meet ties, which each breaks at random.
    (matrix, labels), new = sample(seed, 300, columns), sample(9, 500, columns)[0]
    matrix = matrix.round(2)
    expected = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(matrix, labels)
    found = estimators.DecisionTree(depth).fit(matrix, labels)
    assert found.decision_function(new) == pytest.approx(expected.predict_proba(new)[:, 1] - 0.5)


@seeds
def test_boosted_trees_are_scikit_learns(seed):
    (matrix, labels), new = sample(seed, 400, 4), sample(9, 500, 4)[0]
    tree = DecisionTreeClassifier(max_depth=2)
    expected = AdaBoostClassifier(tree, n_estimators=25, learning_rate=0.1, random_state=0)
    found = estimators.BoostedTrees(25, 0.1, 2).fit(matrix, labels).decision_function(new)
    assert 2 * found == pytest.approx(expected.fit(matrix, labels).decision_function(new))
    assert len(set(found)) > 10


def test_boosting_stops_at_a_perfect_stage():
    matrix, labels = sample(0, shift=20)
    fitted = estimators.BoostedTrees().fit(matrix, labels)
    assert len(fitted.trees_.starts) == 2
    assert fitted.decision_function(matrix).tolist() == (2 * labels - 1).tolist()


class AverageWeightSVC(SVC):
    def fit(self, X, y, sample_weight):
        return super().fit(X, y, sample_weight * len(y))


@seeds
def test_boosted_machines_are_scikit_learns(seed):
    (matrix, labels), new = sample(seed, 60, 2, share=0.5), sample(9, 500, 2)[0]
    machine = AverageWeightSVC(C=0.9, gamma=1.85, tol=1e-6)
    expected = AdaBoostClassifier(machine, n_estimators=6, learning_rate=0.3).fit(matrix, labels)
    found = estimators.BoostedSVC(6, 0.3, 0.9, 1.85).fit(matrix, labels)
    weights = expected.estimator_weights_
    assert found.stage_weights_ == pytest.approx(weights / weights.sum())
    # The two solvers stop within a tolerance, so a row on a boundary can fall either way.
    assert (
        np.isclose(2 * found.decision_function(new), expected.decision_function(new)).mean() > 0.98
    )


def test_the_forest_is_scikit_learns_up_to_chance():
    (matrix, labels), new = sample(0, 150, 9, shift=1.5), sample(1, 200, 9)[0]
    expected = RandomForestClassifier(400, oob_score=True, random_state=0).fit(matrix, labels)
    found = estimators.RandomForest(4000).fit(matrix, labels)
    gaps = found.decision_function(new) + 0.5 - expected.predict_proba(new)[:, 1]
    assert np.abs(gaps).mean() < 0.02
    assert found.feature_importances_ == pytest.approx(expected.feature_importances_, abs=0.015)
    missed = BaggedForest.grow(matrix, labels, 4000, np.random.default_rng(0)).out_of_bag_scores()
    assert np.abs(missed + 0.5 - expected.oob_decision_function_[:, 1]).mean() < 0.03


def test_permutation_scores_equal_a_plain_loops_up_to_chance():
    (matrix, labels), random = sample(0, 100, 4, shift=1.5), np.random.default_rng(0)
    forest = RandomForestClassifier(200, random_state=0).fit(matrix, labels)
    losses = np.zeros((200, 4))
    for number, drawn in enumerate(forest.estimators_samples_):
        tree, missed = forest[number], np.setdiff1d(range(100), drawn)
        for column in range(4):
            shuffled = matrix[missed]
            shuffled[:, column] = random.permutation(shuffled[:, column])
            right = [tree.predict(rows) == labels[missed] for rows in (matrix[missed], shuffled)]
            losses[number, column] = right[0].mean() - right[1].mean()
    expected = losses.mean(axis=0) / losses.std(axis=0) * np.sqrt(200)
    found = BaggedForest.grow(matrix, labels, 200, random).permutation_z(random)
    assert expected[0] > 12
    assert found == pytest.approx(expected, abs=3.5)


def test_a_forest_keeps_to_its_depth():
    trees = estimators.RandomForest(10, max_depth=2).fit(*sample(0, 300)).trees_
    assert np.add.reduceat(trees.column == LEAF, trees.starts[:-1]).max() == 4


@seeds
def test_neighbours_are_scikit_learns(seed):
    taught, new = sample(seed), sample(9)[0]
    expected = KNeighborsClassifier().fit(*taught).predict_proba(new)[:, 1]
    found = estimators.NearestNeighbours().fit(*taught).decision_function(new)
    assert found + 0.5 == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_naive_bayes_gives_the_base_rate_if_no_column_varies():
    fitted = estimators.FlooredGaussianNB().fit(np.zeros((4, 2)), [0, 0, 0, 1])
    assert fitted.predict_proba([[0, 0], [1, 0]])[:, 1] == pytest.approx([0.25, 0.25])


def test_neighbours_that_tie_all_vote():
    fitted = estimators.NearestNeighbours(2).fit([[0], [1], [1], [-1], [5]], [1, 0, 0, 0, 1])
    assert fitted.decision_function([[0]]).tolist() == [1 / 4 - 0.5]


def test_the_network_learns_what_no_line_can():
    matrix = np.random.default_rng(0).normal(size=(400, 2))
    labels = matrix.prod(axis=1) > 0
    fitted = estimators.NeuralNetwork().fit(matrix[:150], labels[:150])
    assert fitted.score(matrix[150:], labels[150:]) > 0.9


def test_the_hybrid_calls_what_most_members_call():
    taught, new = sample(0), sample(1, 300)[0]
    members = [SVC(), GaussianNB(), estimators.DecisionTree()]
    expected = VotingClassifier([(str(n), m) for n, m in enumerate(members)]).fit(*taught)
    assert (estimators.MedianVote(members).fit(*taught).predict(new) == expected.predict(new)).all()
    assert expected.transform(new).std(axis=1).any()


class Remembering(Classifier):
    """Call a row positive if it was not among the training rows."""

    def _learn(self, matrix, labels):
        self.rows_, self.labels_ = matrix, labels

    def _score(self, matrix):
        return np.where(np.isin(matrix[:, 0], self.rows_[:, 0]), -1.0, 1.0)


def test_each_voter_gets_the_doubled_minority_and_a_bootstrap_of_the_majority():
    matrix, labels = sample(0, 72, share=56 / 72)
    fitted = estimators.BalancedVote(Remembering(), 200).fit(matrix, labels)
    assert {tuple(np.bincount(voter.labels_)) for voter in fitted.voters_} == {(32, 32)}
    (few,) = {frozenset(voter.rows_[voter.labels_ == 0, 0]) for voter in fitted.voters_}
    assert len(few) == 32
    assert few > set(matrix[labels == 0, 0])
    shares = fitted.decision_function(matrix) + 0.5
    assert not shares[labels == 0].any()
    assert shares[labels == 1].mean() == pytest.approx((55 / 56) ** 32, abs=0.01)


def test_oversampling_balances_the_classes():
    fitted = estimators.Oversampled(Remembering()).fit(*sample(0, 80, share=0.25)).fitted_
    assert np.bincount(fitted.labels_).tolist() == [60, 60]


@pytest.mark.parametrize("folds", [4, None])
def test_the_best_classifier_has_the_best_held_out_f1(folds):
    matrix, labels = sample(0, 40, share=0.5, shift=2)
    members = [SVC(gamma=9), GaussianNB()]
    fitted = estimators.BestClassifier(members, folds).fit(matrix, labels)
    splits = inner_folds(labels, folds, 0) if folds else LeaveOneOut()
    calls = [
        cross_val_predict(estimators.Oversampled(m), matrix, labels, cv=splits) for m in members
    ]
    assert fitted.f1s_ == pytest.approx([f1_score(labels, c, average="macro") for c in calls])
    assert isinstance(fitted.fitted_, GaussianNB)


@pytest.mark.parametrize(
    ("name", "classifier"),
    [("qct-boost", c) for c in get_args(Voter)] + [("two-step", c) for c in get_args(Classifiers)],
)
@pytest.mark.parametrize("is_coarse", [False, True])
def test_every_classifier_learns_and_its_graph_agrees(name, classifier, is_coarse):
    (matrix, labels), (new, truth) = (sample(s, n, 3, shift=2.5) for s, n in ((0, 60), (1, 300)))
    if is_coarse:
        matrix, new = (matrix > 1) * 1.0, (new > 1) * 1.0
    else:
        matrix[0, 1] = new[0, 1] = 1e9
    recipe = small_recipe(name).with_settings({"classifier": classifier})
    fitted = recipe.build(Design(2, 1)).fit(matrix, labels)
    expected = fitted.predict_proba(new)[:, 1]
    assert Graph(to_graph(fitted, matrix)).probabilities(new) == pytest.approx(expected, abs=1e-6)
    assert roc_auc_score(truth, expected) > 0.75
