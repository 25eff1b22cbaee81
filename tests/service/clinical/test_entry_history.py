"""An entry that is withdrawn counts for nothing, by whichever way it was withdrawn."""

import random
from dataclasses import replace

import pytest

from nacrad import Refusal
from nacrad_service.clinical.entries import TREATMENT_START, Entry, PatientKey
from nacrad_service.clinical.selection import context_of, outcomes_of
from nacrad_service.store import clinical
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.database import opened
from support import reports
from support.command import nacrad
from support.network import case, password, until
from support.studies import everything, small

HER, OTHER = PatientKey("her", ""), PatientKey("other", "")
SCAN = "20260301"


@pytest.fixture
def db(tmp_path):
    with opened(DataFolder(tmp_path), create=True) as database, database.transaction() as db:
        yield db


def give(db, *entries, patient=HER):
    return clinical.store(db, [(patient, entry) for entry in entries], "test").changed


def applying(db, patient=HER):
    chart = clinical.chart_of(db, patient).with_sides(["left"])
    return context_of(chart, "left", SCAN, 1e5).summary(), outcomes_of(
        chart, "left", SCAN
    ).summary()


def any_entry(chance):
    side, day = (
        chance.choice([None, "left", "right"]),
        chance.choice([None, "2026-02-01", "2026-03-02"]),
    )
    return chance.choice(
        [
            Entry(
                "clinical",
                chance.choice(["er", "pr"]),
                chance.choice(["positive", "negative"]),
                side,
                day,
            ),
            Entry("clinical", "er", None, side, day, note="equivocal"),
            Entry("outcome", "pcr", chance.choice(["yes", "no"]), side, day),
            Entry("clinical", TREATMENT_START, chance.choice(["2026-02-15", "2026-04-01"])),
        ]
    )


def test_a_withdrawn_entry_is_as_if_it_had_never_been_made(db):
    chance, mattered = random.Random(0), 0
    for trial in range(300):
        slipped, careful = PatientKey(f"{trial}", "A"), PatientKey(f"{trial}", "B")
        for _ in range(6):
            give(db, any_entry(chance), patient=slipped)
        history, before = clinical.entries_of(db, slipped), applying(db, slipped)
        slip = chance.choice(history)
        for entry in history:
            if entry != slip:
                give(db, entry, patient=careful)
        assert clinical.withdraw(db, slip.id, "test").changed == 1
        assert applying(db, slipped) == applying(db, careful)
        assert len(clinical.entries_of(db, slipped)) == len(history)
        mattered += applying(db, slipped) != before
    assert mattered > 50


def test_giving_the_same_entries_again_changes_nothing(db):
    chance = random.Random(1)
    for trial in range(300):
        patient = PatientKey(f"{trial}", "")
        for _ in range(4):
            entries = [any_entry(chance) for _ in range(3)]
            entries[0] = replace(entries[0], value=None, note="")
            entries = {entry.key: entry for entry in entries}.values()
            give(db, *entries, patient=patient)
            assert give(db, *entries, patient=patient) == 0


@pytest.mark.parametrize(
    "slip",
    [
        Entry("clinical", "her2", "positive", "right"),
        Entry("outcome", "pcr", "no", "right"),
        Entry("clinical", "er", "negative", date="2026-02-20"),
        Entry("clinical", TREATMENT_START, "2026-01-15"),
    ],
    ids=["side", "outcome's side", "date", "start"],
)
def test_unknown_takes_a_slip_back(db, slip):
    give(db, Entry("clinical", "er", "positive", date="2026-02-01"), Entry("outcome", "pcr", "yes"))
    right = {"er": "positive", "hr": "positive"}, {"pcr": "yes"}
    give(db, slip)
    assert applying(db) != right
    assert give(db, replace(slip, value=None)) == 1
    assert applying(db) == right


@pytest.mark.parametrize("side", [None, "left"])
@pytest.mark.parametrize("had_its_own", [False, True])
def test_unknown_also_sets_aside_a_value_whose_date_it_leaves_open(db, side, had_its_own):
    if had_its_own:
        give(db, Entry("clinical", "her2", "positive", side))
    give(db, Entry("clinical", "her2", "positive", "left", "2026-02-01"))
    give(db, Entry("clinical", "her2", None, side))
    assert applying(db) == ({}, {})


def test_a_tables_unknown_takes_back_only_what_came_from_a_table(db):
    unknown = Entry("clinical", "her2", None, source="the table registry.csv")
    give(db, replace(unknown, value="negative"))
    assert (give(db, unknown), applying(db)[0]) == (1, {})
    give(db, Entry("clinical", "her2", "positive", source="entered by ann"))
    assert (give(db, unknown), applying(db)[0]) == (0, {"her2": "positive"})


def test_a_correction_keeps_its_place_and_cannot_be_made_twice(db):
    for value in ("1", "2"):
        give(db, Entry("clinical", "grade", value))
    first, second = clinical.entries_of(db, HER)
    clinical.correct(db, first.id, replace(first, value="3"), "test")
    assert applying(db)[0] == {"grade": "2"}
    clinical.withdraw(db, second.id, "test")
    assert applying(db)[0] == {"grade": "3"}
    with pytest.raises(Refusal, match="was corrected on"):
        clinical.correct(db, first.id, first, "test")


def test_slips_are_undone_by_command_and_by_the_api(serve, pacs, tmp_path):
    node, data, (_, study) = serve("--model", "ispy2-clinical"), tmp_path / "data", small()
    key, patient = password(data, role="clinician"), study.seg.PatientID

    def enter(**statement):
        assert node.api(key, "/clinical", {"patient_id": patient, **statement})[0] == 200
        return node.api(key, f"/clinical?patient_id={patient}")[1]["entries"][-1]["id"]

    def exported():
        until(lambda: not case(data, 1)["out_of_date"])
        assert nacrad("cases", "export", "--out", tmp_path / "t.csv", "--data", data).ok
        return (tmp_path / "t.csv").read_text()

    enter(values={"hr": "positive", "her2": "negative"}, outcomes={"pcr": "yes"})
    node.send(everything(study))
    right, table = reports.probabilities(pacs.next()), exported()
    side = case(data, 1)["results"][0]["predictions"][0]["side"]

    slip = enter(values={"grade": 2}, side={"left": "right", "right": "left"}[side])
    assert reports.codes(pacs.next()) == ["missing-inputs"]
    assert exported() != table
    assert "no entry 99" in nacrad("clinical", "withdraw", slip, 99, "--data", data).err
    said = nacrad("clinical", "withdraw", slip, "--data", data).out
    assert f"grade 2 of patient {patient}, was withdrawn" in said
    assert (reports.probabilities(pacs.next()), exported()) == (right, table)

    slip = enter(values={"treatment_start": "2019-02-01"})
    assert reports.codes(pacs.next()) == ["after-treatment"]
    assert (
        "as the value"
        in nacrad("clinical", "correct", slip, "--date", "2020-02-01", "--data", data).err
    )
    assert nacrad("clinical", "correct", slip, "--value", "2020-02-01", "--data", data).ok
    assert reports.probabilities(pacs.next()) == right
    assert node.api(key, f"/clinical/{slip}", {"value": "2020-03-01"}, "PATCH")[0] == 409

    slip = enter(values={"her2": "positive"}, date="2019-12-01")
    assert reports.probabilities(pacs.next()) != right
    assert node.api(key, f"/clinical/{slip}", {"date": "2009-12-01"}, "PATCH")[1]["cases"] == [1]
    assert reports.probabilities(pacs.next()) == right
    history = node.api(key, f"/clinical?patient_id={patient}&history=true")[1]["entries"]
    assert [entry["name"] for entry in history if entry["withdrawn"]] == [
        "grade",
        TREATMENT_START,
        "her2",
    ]
    assert "corrected on" in nacrad("clinical", "show", patient, "--data", data).out


def test_a_value_that_came_while_no_model_was_live_asks_for_a_retry(serve, pacs, tmp_path):
    node, data, (_, study) = serve("--model", "demo"), tmp_path / "data", small()
    node.send(everything(study))
    pacs.next()
    assert nacrad("model", "activate", "--none", "--data", data).ok
    (tmp_path / "t.csv").write_text(f"id,er,ki67\n{study.seg.PatientID},90%,20")
    assert nacrad("clinical", "import", tmp_path / "t.csv", "--clinical", "ki67", "--data", data).ok
    node.wait_for("its result stands")
    assert {entry["name"]: entry["unused"] for entry in case(data, 1)["clinical"]} == {
        "er": "the result was made without it; a retry scores the case again",
        "ki67": "the model has no such input",
    }
