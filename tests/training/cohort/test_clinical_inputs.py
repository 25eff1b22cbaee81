"""Training reads receptors as the service does."""

import numpy as np
import pytest

from nacrad import Refusal
from support.cohorts import QUICKLY, assembled, changed, cohort_rows, figures, written
from support.command import nacrad


def table(folder, columns):
    count = len(next(iter(columns.values())))
    rows = [row | {k: v[n] for k, v in columns.items()} for n, row in enumerate(cohort_rows(count))]
    return written(folder, rows)


@pytest.mark.parametrize(
    ("columns", "codings", "expected"),
    [
        ({"ER": ["Positive (95%)", "<1%", "5%", "Allred 0"]}, {}, [1, 0, 1, 0]),
        ({"ER Allred": [2, 8]}, {}, [0, 1]),
        ({"HER2": [0, 1, ""]}, {}, [0, 1, np.nan]),
        ({"HER2": [0, 1, 2, 3]}, {"her2": "score"}, [0, 0, np.nan, 1]),
        ({"HER2": ["1+", "2+", "2+"], "FISH": ["", "amplified", "neg"]}, {}, [0, 1, 0]),
        ({"Tumour size (cm)": [3.5, 2]}, {}, [35, 20]),
    ],
)
def test_values(tmp_path, columns, codings, expected):
    cohort = assembled(table(tmp_path, columns), clinical=list(columns)[:1], codings=codings)
    (name,) = cohort.variables
    np.testing.assert_equal(cohort.values[name], expected)


def test_an_ish_result_that_is_the_label_is_no_input(tmp_path):
    paths = table(tmp_path, {"HER2": ["1+", "2+", "3+"], "FISH": [0, 1, 1]})
    found = assembled(paths, "FISH", clinical=["HER2"]).values["her2"]
    np.testing.assert_equal(found, [0, np.nan, 1])


def test_every_bad_cell_is_listed(tmp_path):
    columns = {"HER2": [1, 1, 3], "ER": ["90%", "Allred 3", "postive"]}
    with pytest.raises(Refusal) as raised:
        assembled(table(tmp_path, columns), clinical=list(columns))
    assert [line.partition(":")[0] for line in raised.value.cause.splitlines()] == [
        "Patients 000, 001, column HER2",
        "Patient 001, column ER",
        "Patient 002, column ER",
    ]


def test_the_commands_heed_codings_and_headings(tmp_path):
    def scores(heading):
        rows = changed(
            **{heading: lambda row: 3 if int(row["patient_id"]) % 10 in (1, 3, 4, 5) else 1}
        )
        return written(tmp_path, rows, name=heading)[0]

    bundle, options = tmp_path / "b", ("--label=pcr", "--clinical=her2", *QUICKLY)
    assert "--coding" in nacrad("train", scores("her2"), *options, "--out", bundle).err
    assert nacrad("train", scores("her2"), *options, "--coding=her2=score", "--out", bundle).ok
    declared = figures("evaluate", bundle, scores("HER2"), "--coding=her2=score")
    assert figures("evaluate", bundle, scores("HER2 IHC"))["auc"] == declared["auc"]
