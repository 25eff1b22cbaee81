"""A result accounts for each clinical value, and says truly what would improve it."""

import itertools
from dataclasses import replace

import pytest

from nacrad_service.analysis.score import score
from nacrad_service.clinical.entries import Chart, Entry
from nacrad_service.results import value_wording
from nacrad_service.results.replacing import supersedes
from nacrad_service.results.result import Result
from nacrad_service.settings.settings import Settings
from support.analyses import analysed
from support.studies import small

VALUES = {"er": "positive", "pr": "negative", "her2": "negative"}
VALUES |= {"tumour_size": "25", "grade": "2", "nodal_status": "1"}


@pytest.fixture(scope="module", params=["demo", "ispy2-clinical"])
def analysis(request):
    return analysed(small()[1], request.param)


def finding_with(analysis, names, *more):
    entries = [*(Entry("clinical", name, VALUES[name]) for name in names), *more]
    return score(analysis.measurement, analysis.model, Chart(entries), Settings()).chosen[0]


def test_a_value_is_called_used_only_if_it_is_and_each_promise_holds(analysis):
    promises = 0
    for flags in itertools.product([False, True], repeat=len(VALUES)):
        names = set(itertools.compress(VALUES, flags))
        found = finding_with(analysis, names)
        assert names <= {use.name for use in found.values}
        inputs = set(found.prediction.inputs) if found.prediction else set()
        inputs |= names & {"er", "pr"} if "hr" in inputs else set()
        assert {use.name for use in found.values if not use.unused} == inputs & {
            *VALUES,
            "hr",
            "age",
        }
        for step in found.improvements:
            better = finding_with(analysis, names | set(step.lacking)).prediction.variant
            assert (better.name, better.validation.auc) == (step.variant, step.auc)
            assert step.auc > found.prediction.variant.validation.auc
            promises += 1
    assert promises or not analysis.model.manifest.needs_images


def test_the_reasons_in_words():
    analysis = analysed(small()[1])

    def said(names, *more):
        found = finding_with(analysis, names, *more)
        return " ".join(value_wording.account(found.values, found.improvements))

    assert "Not used" not in said(VALUES)
    assert "would be" not in said(VALUES)
    equivocal = Entry("clinical", "her2", None, note="equivocal")
    assert "Not used: HER2 (it is equivocal)." in said(["er", "pr"], equivocal)
    assert "ER positive, PR negative (usable only together with HER2)" in said(["er", "pr"])
    old = replace(equivocal, value="positive", note="", date="2001-01-01")
    assert "HER2 (it is over 180 days from the scan)" in said(["er", "pr"], old)
    assert "ki67 (the model has no such input)" in said(VALUES, Entry("clinical", "ki67", "20"))


def test_a_model_of_hr_names_what_would_settle_it():
    analysis = analysed(small()[1], "ispy2-clinical")
    found = finding_with(analysis, ["pr", "her2"])
    assert "In place of hr, er and pr together will do." in found.reason.cause
    assert "HER2 negative, age 37 years (usable only together with ER)" in " ".join(
        value_wording.unused(found.values)
    )
    found = finding_with(analysis, ["er"], Entry("clinical", "her2", None, note="equivocal"))
    assert "ISH" in found.reason.remedy


@pytest.mark.parametrize(
    ("entry", "is_news"),
    [
        (Entry("clinical", "grade", "2"), True),
        (Entry("clinical", "her2", None, note="equivocal"), True),
        (Entry("clinical", "her2", "positive", date="2025-01-01"), False),
        (Entry("clinical", "ki67", "20"), False),
    ],
)
def test_which_entry_brings_a_new_result_though_the_probability_stays(entry, is_news):
    analysis = analysed(small()[1])
    without, with_it = (
        Result.of(score(analysis.measurement, analysis.model, Chart(entries), Settings())).record
        for entries in ([], [entry])
    )
    assert supersedes(with_it, without, VALUES, is_renewal=True) == is_news
    assert supersedes(without, with_it, VALUES, is_renewal=True)  # It was withdrawn.
