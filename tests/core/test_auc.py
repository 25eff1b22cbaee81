import numpy as np
import pytest

from nacrad import Refusal
from nacrad.auc import auc_with_interval


def test_against_every_pair_of_patients():
    random = np.random.default_rng(0)
    truth = random.random(80) < 0.3
    scores = (random.normal(size=80) + truth).round(1)
    wins = (np.sign(scores[truth, None] - scores[~truth]) + 1) / 2
    error = np.sqrt(sum(wins.mean(a).var(ddof=1) / wins.shape[1 - a] for a in (0, 1)))
    found = auc_with_interval(truth.astype(int).tolist(), scores.tolist())
    expected = wins.mean() + np.array([0, -1.959964, 1.959964]) * error
    assert [found["value"], found["low"], found["high"]] == pytest.approx(expected)


def test_a_perfect_ranking_is_surer_of_more_patients():
    found = [auc_with_interval([0] * n + [1] * n, range(2 * n)) for n in (1, 3, 50)]
    assert all(each["value"] == each["high"] == 1 for each in found)
    assert 0 <= found[0]["low"] < found[1]["low"] < 0.8 < found[2]["low"] < 1


@pytest.mark.parametrize(("truth", "scores"), [([], []), ([1, 1], [0, 1]), ([0, 1], [0, np.nan])])
def test_there_is_no_auc(truth, scores):
    with pytest.raises(Refusal, match="An AUC needs"):
        auc_with_interval(truth, scores)
