"""Which values apply to a lesion, and tables as people save them."""

import json
import random
from datetime import date

import pytest

from nacrad import Refusal
from nacrad_service.clinical.dates import parse_date
from nacrad_service.clinical.entries import Chart, Entry
from nacrad_service.clinical.selection import context_of, outcomes_of
from support.command import nacrad

SCAN = "20260301"


def er(value="positive", name="er", entered="2026-03-01", **where):
    return Entry("clinical", name, value, entered=entered, **where)


@pytest.mark.parametrize(
    ("entries", "side", "expected"),
    [
        ([er()], None, "positive"),
        ([er(side="left")], "left", "positive"),
        ([er(side="left")], "right", None),
        ([er(side="left")], None, None),
        ([er(), er(name="pr", side="left"), er(name="her2", side="right")], "left", None),
        ([er(date="2025-09-02")], None, "positive"),
        ([er(date="2025-09-01")], None, None),
        ([er(entered="2024-01-01")], None, None),
        ([er(entered="2027-01-01")], None, "positive"),
        ([er("negative", date="2026-02-20"), er(date="2026-01-05")], None, "negative"),
        ([er(date="2026-01-05"), er(None, date="2026-02-20")], None, None),
        ([er(entered="2026-03-09"), er("negative", date="2026-02-20")], None, "negative"),
        ([er("negative", date="2026-02-20"), er()], None, "positive"),
        ([er(date="2026-07-01"), er("2026-03-10", "treatment_start")], None, None),
    ],
)
def test_what_applies(entries, side, expected):
    context = context_of(Chart(entries), side, SCAN, 180)
    assert context.summary().get("er") == expected
    assert expected or context.unused


@pytest.mark.parametrize(
    ("start", "scan", "treated"),
    [
        ("2026-02-28", SCAN, True),
        ("2026-03-01", SCAN, False),
        ("2026-03-02", "", True),
        (None, SCAN, False),
    ],
)
def test_the_start_of_treatment(start, scan, treated):
    assert context_of(Chart([er(start, "treatment_start")]), None, scan, 180).is_treated == treated


@pytest.mark.parametrize(
    ("values", "expected"),
    [(("positive", None), "positive"), (("negative", None), None), (("negative",) * 2, "negative")],
)
def test_hormone_receptor_is_negative_only_if_both_are(values, expected):
    entries = [er(value, name) for name, value in zip(("er", "pr"), values, strict=True)]
    assert context_of(Chart(entries), None, SCAN, 180).summary().get("hr") == expected


def test_an_undated_value_is_not_carried_back_past_a_scan_of_years_later():
    chart = Chart([er(entered="2030-01-01")], last_scan="20291220")
    assert context_of(chart, None, SCAN, 180).summary() == {}
    assert context_of(chart, None, "20291220", 180).summary()["er"] == "positive"


def test_saying_a_value_again_makes_it_stand_again(tmp_path):
    def changed(text):
        (tmp_path / "t.csv").write_text(f"id,side,her2\n{text}")
        return nacrad(
            "clinical", "import", tmp_path / "t.csv", "--data", tmp_path
        ).out.splitlines()[1][0]

    steps = ["1,left,pos\n1,right,neg", "1,left,pos\n1,right,neg", "1,,neg", "1,left,pos"]
    assert [changed(step) for step in steps] == ["2", "0", "1", "1"]


def test_an_outcome_of_the_other_breast_or_an_earlier_treatment():
    def outcome(**where):
        return outcomes_of(Chart([Entry("outcome", "pcr", "1", **where)]), "left", SCAN).summary()

    assert outcome(side="left", date="2027-01-01") == {"pcr": "1"}
    assert outcome(side="right") == outcome(date="2020-01-01") == {}


def test_a_date_is_read_rightly_or_refused():
    chance, refused = random.Random(0), 0
    spellings = "%F|%Y%m%d|%Y/%m/%d|%d.%m.%Y|%d/%m/%Y|%m/%d/%Y|%D|%d-%b-%y|%B %d, %Y|%F %T"
    for _ in range(2000):
        day, spelling = (
            date.fromordinal(chance.randint(730_200, 739_900)),
            chance.choice(spellings.split("|")),
        )
        try:
            assert parse_date(day.strftime(spelling)) == day
        except Refusal:
            refused += 1
            assert day.day <= 12 or spelling == "%D"
            assert spelling[:3] in ("%d/", "%m/", "%D")
    assert refused


def imported(tmp_path, text, *options, name="t.csv"):
    data = tmp_path / str(len(list(tmp_path.iterdir())))
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    result = nacrad("clinical", "import", tmp_path / name, *options, "--data", data)
    shown = [nacrad("clinical", "show", id, "--data", data).out.split() for id in ("007", "B")]
    return result, json.dumps(shown)


CLEAN = """patient_id,side,date,er,her2,tumour_size,pcr
007,left,2026-01-03,positive,equivocal,21.5,1
B,right,2026-02-13,negative,,30,0
"""


@pytest.mark.parametrize(
    "text",
    [
        "Tumour board\n\nMRN;Laterality;Biopsy date;ER;HER2 status;Tumor size;pCR\n"
        "007;L;03.01.2026;+;Equivocal;21,5;yes\n\nB;R;13.02.2026;neg;NA;30;no\n",
        "ID\tSide\tDate\tER\tHER2\tTumour size\tPCR\tAge\r\n"
        "007\tLeft\t1/3/2026\t1\tequivocal\t21.5\t1.0\t44\r\n"
        "B\tRIGHT\t2/13/2026\t0\t\t30\t0\t51\r\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (clean, expected), (result, found) = imported(tmp_path, CLEAN), imported(tmp_path, text)
    assert clean.ok, clean.err
    assert result.ok, result.err
    assert found == expected
    assert "21.5" in found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,her2\n007,1\nB,3\n", "Row 2, column her2: '1' is ambiguous"),
        ("id,her2\n007,Negative\nB,-\n", "a dash could mean"),
        ("ID,MRN,er\n1,007,+\n", "Choose one with --id"),
        ("id,er\n007,+\n007,-\n", "another er"),
        ("id,date,er\n007,03/04/2026,+\n", "day first or month first"),
        ("id,date,er\n007,2999-01-01,+\n", "future"),
        ("id,side,er\n007,both,+\n", "not a side"),
        ("id,er,ER status\n007,+,-\n", "are both er"),
        ("id,tumour_size\n007,2.1\nB,3\n", "centimetres"),
        ("id,er\n007,+\n,-\n", "no patient ID"),
        ("name,er\nA,+\n", "--id"),
        ("id,colour\n007,red\n", "--clinical"),
    ],
)
def test_one_bad_cell_imports_nothing(tmp_path, text, cause):
    result, found = imported(tmp_path, text)
    assert not result.ok
    assert cause in result.err
    assert "table" not in found


def test_the_ispy2_workbook(data, tmp_path):
    (path,) = (data / "tables" / "ispy2").glob("*Clinical*.xlsx")
    command = "clinical", "import", path, "--data", tmp_path
    assert "declare the coding of her2" in nacrad(*command).err
    result = nacrad(*command, "--coding", "her2=status")
    assert "hr, her2, pcr (outcome) of 985 patients" in result.out
    assert "0 values are new" in nacrad(*command, "--coding", "HER2=status").out
