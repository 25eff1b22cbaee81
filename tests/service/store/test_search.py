"""A name or an ID is found however it is typed."""

import json
import random
import shutil
import sqlite3
import unicodedata
from contextlib import closing

import pytest

from nacrad_service.decisions.spelling import Spellings
from nacrad_service.store.derived.spellings import condition
from support.command import ROOT, nacrad

# Each name, with what finds it and no other.
NAMES = {
    "MÜLLER^ÄNNE": "Müller|muller|Mueller|aenne müller|üll|Müller, Ä.",
    "SCHROEDER^EVA": "Schröder|schroder|Schroeder",
    "KOHLER^UTE": "Köhler|Koehler",
    "ИВАНОВА^АЛЁНА": "Иванова|алена иванова",
    "SCHMIDT^ANNA": "Anna Schmidt|schmidt,anna|SCHMIDT^ANNA|schmi 4711",
    "WEIß-ØSTERGÅRD^ÆSA": "weiss|Weiß Østergård|ostergard|oestergaard-weiss|aesa",
    "WAŁĘSA^ĐURĐA": "walesa|Wałęsa|durda|djurdja",
    "O'BRIEN^MARY JO": "obrien|O'Brien|o brien|mary-jo|maryjo",
    "IŞIK^İPEK": "Iş\N{LATIN SMALL LETTER DOTLESS I}k|isik ipek",
    "ΠΑΠΑΔΟΠΟΥΛΟΣ": "Παπαδόπουλος",
    "Yamada^Tarou=山田^太郎=やまだ^たろう": "tarou yamada|山田|山田太郎|太郎 山田|ヤマダ|ﾔﾏﾀﾞ",
    "김^민지": "김민지|민지",
    "NGUYỄN^THỊ": "nguyen thi",
}


def finds(typed, name, *ids):
    fits, values = condition(typed)
    with closing(sqlite3.connect(":memory:")) as db:
        query = f"SELECT {fits} FROM (SELECT :names AS names, :ids AS ids)"
        return bool(db.execute(query, values | vars(Spellings.of(name, *ids))).fetchone()[0])


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_found_as_people_type_it(name):
    for typed in NAMES[name].split("|"):
        assert [other for other in NAMES if finds(typed, other, "4711")] == [name], typed


def test_any_case_order_and_normal_form_finds_a_name():
    chance = random.Random(0)
    for name in chance.choices(list(NAMES), k=300):
        words = name.replace("=", "^").split("^")
        words = chance.sample(words, chance.randint(1, len(words)))
        typed = chance.choice([" ", ", ", "-", "  "]).join(words)
        typed = chance.choice([str.lower, str.upper, str.title])(typed)
        assert finds(unicodedata.normalize(chance.choice(["NFC", "NFD"]), typed), name), typed


def test_ids_are_found_by_their_start_and_signs_find_nothing():
    for typed in (
        " 0012 345 ",
        "0012345",
        "12345",
        "012345",
        "00012345",
        "ab-7",
        "AB 77",
        "\N{ZERO WIDTH SPACE}0012",
    ):
        assert finds(typed, "DOE^JOHN", "00123 45", "AB77"), typed
    for typed in (
        "345",
        "000123",
        "000",
        "%",
        "_",
        "' OR 1 --",
        "",
        "Joe",
        "john smith",
        "\0",
        "a " * 128 + "z",
    ):
        assert not finds(typed, "DOE^JOHN", "00123 45", "AB77"), typed


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_upgraded_folder_is_searched_and_filtered(tmp_path, version):
    def listed(*arguments):
        return json.loads(nacrad("cases", "list", *arguments, "--json", "--data", tmp_path).out)

    shutil.unpack_archive(ROOT / "tests" / "released" / f"data-{version}.zip", tmp_path)
    everything = listed()["cases"]
    for case in everything:
        typed = ", ".join(reversed(case["patient_name"].upper().split("^")))
        assert case in listed(typed)["cases"]
        assert listed(f"Case {case['id']}")["cases"] == [case]
    lacking = listed("--filter", "lacks-outcome")["cases"]
    assert lacking == [case for case in everything if case["lacks_outcome"]]
    for case in everything:
        shown = json.loads(nacrad("cases", "show", case["id"], "--json", "--data", tmp_path).out)
        has_outcome = any(e["kind"] == "outcome" for e in shown["cases"][0]["clinical"])
        has_lesion = case["state"] in ("predicted", "measured")
        assert case["lacks_outcome"] == (has_lesion and not has_outcome)
    with closing(sqlite3.connect(tmp_path / "nacrad.sqlite")) as db:
        names = db.execute("SELECT patient_name, names FROM series WHERE expires").fetchall()
    assert all(name and spelled for name, spelled in names)
