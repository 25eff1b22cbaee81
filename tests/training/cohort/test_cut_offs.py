import pytest

from nacrad import Refusal
from nacrad.bundle.model import Model
from nacrad.clinical.measures import cut_off_in
from nacrad_training.cohort.cut_offs import CutOff
from support.cohorts import QUICKLY, assembled, changed, cohort_rows, figures, written
from support.command import nacrad


def cohort(folder, cells, least):
    rows = [row | {"marker": c} for row, c in zip(cohort_rows(len(cells)), cells, strict=True)]
    return assembled(written(folder, rows), CutOff("marker", least))


@pytest.mark.parametrize(
    ("least", "negative", "positive"),
    [
        (10, ["0", "9.9", "9,5 %", "<1%", "< 10", "1-5%"], ["10", "10%", ">90%", "≥10", "10%-20%"]),
        (14, ["13", "<=13"], ["14.0", "1e2"]),
        (2, ["0", "1+"], ["2+", "2++", "3+", "3"]),
        (3, ["0", "2+"], ["3+++"]),
        (0.1, ["0.05"], ["0.1", "1"]),
    ],
)
def test_a_patient_is_positive_from_the_cut_off_upwards(tmp_path, least, negative, positive):
    found = cohort(tmp_path, [*negative, "", "equivocal", *positive], least)
    assert found.labels.tolist() == [0] * len(negative) + [1] * len(positive)
    assert cut_off_in(found.classes) == least


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["0", "5-15%"], "either side of 10"),
        (["0", "<=10"], "either side of 10"),
        (["0", ">1%"], "either side of 10"),
        (["0", "positive"], "is not a number"),
        (["0", "5+"], "either side of 10"),
        (["0", "1,200"], "is not a number"),
        (["0", "inf"], "is not a number"),
        (["0.05", "0.9"], "look like fractions"),
    ],
)
def test_a_value_that_does_not_settle_the_class_is_refused(tmp_path, cells, cause):
    with pytest.raises(Refusal, match=cause):
        cohort(tmp_path, cells, 10)


def test_a_bundle_states_its_cut_off_and_is_evaluated_by_it(tmp_path):
    def table(seed):
        rows = changed(cohort_rows(seed=seed), ki67=lambda row: f"{[5 + seed, 14][row['pcr']]}%")
        return written(tmp_path, rows, name=str(seed))[0]

    training = "train", table(0), "--label=ki67", *QUICKLY, "--out", tmp_path / "b"
    assert "by itself" in nacrad(*training, "--cut-off=14", "--positive=14%").err
    assert "one class only" in nacrad(*training, "--cut-off=15").err
    assert figures(*training, "--cut-off=14")["positives"] == 30
    assert Model.load(tmp_path / "b").manifest.positive_class == "14 or more"
    assert figures("evaluate", tmp_path / "b", table(1))["auc"] > 0.9


def test_equivocal_her2_can_be_left_out(tmp_path):
    rows = changed(her2=lambda row: ["1+", "3+", "2+", "3+", "0", "2+"][int(row["patient_id"]) % 6])
    options = "--label=her2", "--cut-off=3", "--missing=2+", *QUICKLY, "--out", tmp_path / "b"
    found = figures("train", *written(tmp_path, rows), *options)
    assert (found["patients"], found["positives"]) == (40, 20)
