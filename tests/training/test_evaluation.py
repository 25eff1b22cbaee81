import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from nacrad import Refusal
from nacrad_training import conversion
from nacrad_training.evaluation import cross_validate
from nacrad_training.recipes import RECIPES

LABELS = np.repeat([0, 1], [20, 40])


def noise(seed):
    return np.random.default_rng(seed).normal(size=(60, 300))


def selecting(seed):
    """Would score about 0.9 on noise if its selection saw the test patients."""
    return make_pipeline(SelectKBest(k=10), LogisticRegression())


@pytest.mark.parametrize("recipe", [selecting, *RECIPES.values()])
def test_noise_scores_at_chance(recipe):
    found = [cross_validate(recipe(seed), noise(seed), LABELS, seed) for seed in range(5)]
    assert np.mean([validation.auc for validation in found]) == pytest.approx(0.5, abs=0.1)
    assert sum(validation.beats_chance for validation in found) <= 1


def test_a_known_signal_gets_its_auc():
    labels = np.repeat([0, 1], 400)
    matrix = np.random.default_rng(0).normal(size=(800, 3))
    matrix[:, 0] += labels
    found = cross_validate(RECIPES["logistic"](0), matrix, labels, 0)
    # Two normal distributions one standard deviation apart.
    assert found.metrics["auc"].low < 0.760 < found.metrics["auc"].high < 0.85
    assert found.beats_chance


def test_export_fails_unless_the_graph_agrees(monkeypatch):
    matrix = noise(0)[:, :5]
    fitted = RECIPES["logistic"](0).fit(matrix, LABELS)
    assert conversion.to_graph(fitted, matrix)
    honest = fitted.predict_proba(matrix)
    monkeypatch.setattr(type(fitted[-1]), "predict_proba", lambda *_: honest + 1e-4)
    with pytest.raises(Refusal, match="export-mismatch"):
        conversion.to_graph(fitted, matrix)
