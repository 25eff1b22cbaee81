"""Each input is tested against the label as in the lead paper, with Bonferroni's correction."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import stats

from nacrad.arrays import Array
from nacrad_training.cohort.cohort import Cohort
from nacrad_training.validation.inference import ALPHA


@dataclass(frozen=True)
class Association:
    name: str
    test: str
    p_value: float
    adjusted: float  # for the number of clinical variables, or of imaging features


def associations(cohort: Cohort) -> list[Association]:
    """Return the test of each input, strongest first.

    The tests describe the cohort, and no recipe sees them.
    """
    positive = cohort.labels == 1
    discrete = [name for name, variable in cohort.variables.items() if variable.type != "number"]
    tested = {name: _counts_test(cohort.values[name], positive) for name in discrete}
    if numbers := [name for name in cohort.values if name not in tested]:
        tested |= dict(zip(numbers, _mean_tests(cohort.rows(numbers), positive), strict=True))
    found = []
    for name, (test, p_value) in tested.items():
        family = len(cohort.variables if name in cohort.variables else cohort.imaging)
        found.append(Association(name, test, p_value, min(p_value * family, 1.0)))
    return sorted(found, key=lambda association: (association.adjusted, association.p_value))


def _counts_test(values: Array, positive: Array) -> tuple[str, float]:
    known = ~np.isnan(values)
    counts = stats.contingency.crosstab(values[known], positive[known]).count
    if min(counts.shape) < 2:
        return "chi-squared", 1.0
    result = stats.chi2_contingency(counts, correction=False)
    if counts.shape == (2, 2) and result.expected_freq.min() < 5:
        return "Fisher's exact", float(stats.fisher_exact(counts).pvalue)
    return "chi-squared", float(result.pvalue)


def _mean_tests(matrix: Array, positive: Array) -> list[tuple[str, float]]:
    """Apply Student's t-test to each column, or Welch's if Levene's finds unequal variances."""
    groups = [matrix[positive], matrix[~positive]]
    # A constant or nearly empty column has no test, and gets a p of 1.
    with warnings.catch_warnings(category=RuntimeWarning, action="ignore"):
        # For two groups, Levene's test is a t-test of the distances from the median.
        distances = [np.abs(group - np.nanmedian(group, axis=0)) for group in groups]
        unequal = _t_test(distances, pooled=True) < ALPHA
        p_values = np.where(unequal, _t_test(groups, pooled=False), _t_test(groups, pooled=True))
    p_values[np.isnan(p_values) | (np.nanmin(matrix, axis=0) == np.nanmax(matrix, axis=0))] = 1
    tests = np.where(unequal, "Welch's t", "Student's t")
    return list(zip(tests.tolist(), p_values.tolist(), strict=True))


def _t_test(groups: list[Array], pooled: bool) -> Array:
    moments = [
        moment
        for group in groups
        for moment in (np.nanmean(group, 0), np.nanstd(group, 0, ddof=1), np.isfinite(group).sum(0))
    ]
    return np.asarray(stats.ttest_ind_from_stats(*moments, equal_var=pooled).pvalue)
