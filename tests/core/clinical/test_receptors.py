"""Receptors are read as pathology writes them, or refused."""

import random
from contextlib import suppress

import pytest

from nacrad import Refusal
from nacrad.clinical import STANDARD
from nacrad.clinical.faults import CellFaults, bad_value
from nacrad.clinical.phrases import WrittenCell


def read(name, text, coding=None, ish=""):
    variable = STANDARD[name]
    found = variable.read([WrittenCell(text, coding), WrittenCell(ish, is_ish=True)])
    number, note = found or (None, "nothing")
    return note or ("unknown" if number is None else variable.canonical(number))


def each(**cells):
    return [(cell, expected) for expected, listed in cells.items() for cell in listed.split("|")]


ER = each(
    positive="90%|90 %|11%|10,5%|>90%|≥1%|>10%|80-90%|80% to 90%|5-20%|Positive (95%)|POS.|+|+++|1"
    "|Positive (95%, strong)|Positive - 95%|ER-positive|ER+|ER: pos, 70% of tumour cells|90%, 3+"
    "|weakly positive|Positive (80%, weak to moderate intensity)|Allred 5|Allred score: 8/8|7/8|5+2"
    "|Allred 5+3=8|3+5|Positive (Allred 4)|H-score 250|H score: 40/300|IRS 9|12/12|positiv|Positif"
    "|positivo|positiv (IRS 12, stark)|True|90|(+)|+ve|~90%|Positive, 90% (Allred 8)|95\uff05"
    "|ER-90%|positif à 90%|Quick score 7/8|90% positive cells",
    low="1%|5%|10%|1-10%|1\u20139 %|2,5%|low positive|Positive (low)|Positive (5%, weak)|2+1"
    "|Positive (<10%)|Low Positive (1-10%)|ER-low|Positive (Allred 3)",
    negative="0|0%|<1%|< 1 %|0,5%|less than 1%|neg (0%)|Negative (<1%, weak)|-|ER-|(-)|Allred 0"
    "|Allred 2|0/8|1+1|1+3|Negative (Allred 3)|H-score 0|IRS 0|negativ|Négatif|negativo|False|-ve"
    "|no staining|ER - negative|<1% positive cells|Negative (internal control positive)"
    "|Negative with positive internal control",
    equivocal="equivocal|Borderline",
    unknown="unknown|unbekannt",
)
ER_REFUSED = each(
    ambiguous="5|0.9|2|8|150|Allred 3|Allred 4|4/8|<5%|≤1%|0-5%|Negative (<10%)|H-score 2|IRS 2"
    "|weak|2+|Negative (5)",
    contradicts="Negative (90%)|Positive (0%)|Positive (<1%)|neg (5%)|low positive (50%)|+/-|-5%"
    "|Negative (Allred 7)|0%, strong|Positive (Allred 0)|pos/neg|90% (Allred 0)|ER-5%",
    **{
        "not a value": "not positive|non-negative|positiv?|postive|PR positive|110%|Allred 9|5+2=8"
        "|0+2|Allred 7/12|H-score 400|IRS 13|positive control|possible|Positive in DCIS|ER|%"
        "|Positive (95%) see comment|\u226e1%|1/2|Quick score 7|internal control positive"
        "|Negative (internal control negative)|Positive internal control negative"
    },
)
HER2 = each(
    positive="3+|3|+++|3+++|IHC 3+|Score 3|Positive (3+)|HER2+|HER2/neu positive|HER2-positive|+"
    "|2+ FISH amplified|2+, ISH positive|2+ (FISH+)|Equivocal (2+), FISH amplified|amplified|True"
    "|Positive (2+, SISH: amplified)|positive by FISH|3+ (90%)|2+ FISH-positive|positiv|HER2 3+"
    "|2+, FISH ratio 2,6, copy number 7.1|2+, ratio 1.4, 6.5 copies|2+ FISH amplified (ratio 3.1)"
    "|3+, FISH pending|2+ ISH group 3|HER2-3+|DAKO 3+|+3|2+ amp|2+ with amplification"
    "|2+ FISH (+)|2+, amplification detected|Equivocal (2+), positive by FISH"
    "|2+ (equivocal), amplified|Equivocal, FISH positive|IHC 2+ equivocal FISH amplified",
    negative="0|0+|1+|1 +|0-1+|0/1+|Score 1|IHC 1+|Negative (1+)|neg (0)|HER2-|HER2-low|ultralow"
    "|HER2-low (2+, ISH-)|2+ FISH non-amplified|2+, not amplified|2+/ISH-|2+ FISH - negative"
    "|2+ (FISH: no amplification)|2+, FISH negative for amplification|2+ unamplified|négatif|False"
    "|2+ nicht amplifiziert|2+ non amplifié|2+, ratio 2.2, copies 3.1|2+, ratio 1.3, copies 5"
    "|FISH negative (ratio 1.1)|2+, negative by FISH|HER2 - negative|2+ FISH-negative|IHC 0/1+"
    "|2+ FISH amplification negative|amp neg|Negative, FISH not done|+1|2+ keine Amplifikation"
    "|2+ niet geamplificeerd|2+, no amplification detected|amplification status: negative"
    "|2+ pas d'amplification|2+ amplification by FISH: not detected",
    equivocal="2+|2|++|Equivocal (2+)|IHC 2+, FISH pending|2+ ISH equivocal|borderline|score 2"
    "|2+, amplification by FISH pending|2+; amplification (FISH not done)|+2"
    "|Equivocal (2+), amplification indeterminate|2+ FISH amplification équivoque",
)
HER2_REFUSED = each(
    ambiguous="1|1.0|Positive (1)|Positive (2+)|Negative (2+)|2+ FISH ratio 2.1|ISH group 2"
    "|borderline amplification|2+ borderline amplified|2+ FISH amplified (equivocal)|(+)|HER2 (+)"
    "|2+ borderline (amplified)"
    "|IHC +|Negative, FISH pending|Negative (2+), FISH not done|Positive, FISH not done",
    contradicts="Positive (1+)|Negative (3+)|3+ FISH not amplified|1+ amplified|1+/2+|HER2-low 3+"
    "|Equivocal (3+)|Negative (2+, FISH amplified)|FISH amplified (ratio 1.1)|2-3+",
    **{
        "not a value": "4+|90%|1.5|not positive|2+ FISH|FISH|amplified?|HER 2+|3+ (5%)|ER positive"
        "|2+ amplification status"
    },
)


@pytest.mark.parametrize(("name", "cells"), [("er", ER), ("her2", HER2)])
def test_what_pathology_writes(name, cells):
    def outcome(cell):
        try:
            return read(name, cell)
        except Refusal as refusal:
            return refusal.cause

    assert [(cell, outcome(cell)) for cell, value in cells if outcome(cell) != value] == []


@pytest.mark.parametrize(
    ("name", "cell", "cause"),
    [*(("er", *pair) for pair in ER_REFUSED), *(("her2", *pair) for pair in HER2_REFUSED)],
)
def test_nothing_is_guessed(name, cell, cause):
    with pytest.raises(Refusal, match=cause):
        read(name, cell)


def test_only_er_has_a_low_category():
    assert [read("er", "5%"), read("pr", "5%")] == ["low", "positive"]


@pytest.mark.parametrize(
    ("name", "text", "coding", "expected"),
    [
        ("her2", "1", "status", "positive"),
        ("her2", "1", "score", "negative"),
        ("her2", "1+", "status", "negative"),
        ("er", "0.9", "fraction", "positive"),
        ("er", "0.1", "fraction", "low"),
        ("er", "0.9", "percent", "negative"),
        ("er", "<1", "percent", "negative"),
        ("er", "2", "allred", "negative"),
        ("er", "2", "percent", "low"),
        ("her2", "(+)", "status", "positive"),
        ("grade", "SBR II", None, "2"),
        ("grade", "G3 (3+3+2)", None, "3"),
        ("grade", "3/3", None, "3"),
        ("tumour_size", "25 mm x 18 mm", None, "25"),
        ("tumour_size", "3.5", "cm", "35"),
        ("tumour_size", "3.5", "mm", "3.5 mm"),
        ("tumour_size", "1,8 x 2,5 cm", None, "25"),
    ],
)
def test_a_declared_coding(name, text, coding, expected):
    assert read(name, text, coding) == expected


@pytest.mark.parametrize(
    ("score", "ish", "expected"),
    [
        ("2+", "amplified", "positive"),
        ("2+", "Positive", "positive"),
        ("2+", "non-amplified", "negative"),
        ("equivocal", "FISH neg", "negative"),
        ("2+", "not done", "equivocal"),
        ("2+", "unknown", "equivocal"),
        ("1+", "equivocal", "negative"),
        ("", "amplified", "positive"),
        ("2+", "amplification equivocal", "equivocal"),
        ("2+", "amplification", "positive"),
        ("2+", "(+)", "positive"),
        ("2+", "not indicated", "equivocal"),
        ("Negative", "not required", "negative"),
    ],
)
def test_an_ish_result_in_a_cell_of_its_own(score, ish, expected):
    assert read("her2", score, ish=ish) == expected


@pytest.mark.parametrize(
    ("score", "ish"), [("2+", "1"), ("2+", "2.4"), ("3+", "negative"), ("2+", "Y"), ("2+", "N")]
)
def test_a_doubtful_ish_result(score, ish):
    with pytest.raises(Refusal):
        read("her2", score, ish=ish)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("grade", "G2/3"), ("grade", "G1 (3+3+2)"), ("tumour_size", "2.5 cm x 18")],
)
def test_a_doubtful_grade_or_size(name, cell):
    with pytest.raises(Refusal):
        read(name, cell)


def test_doubt_about_the_deciding_test_is_never_positive():
    chance = random.Random(0)
    doubts = "equivocal|borderline|indeterminate|équivoque|grenzwertig|pending|awaited|not done|?"
    doubts += "|not performed|not indicated|not|no|non|negative|neg|not detected|keine|unknown"
    ish = "amplification|amp|amplified|FISH amplification|amplification by FISH|FISH amplified"
    ish += "|FISH positive|ISH+|positive by SISH|Amplifikation|amplification detected"
    staining = "positive|pos|+|90%|Allred 8|low positive|strong expression|90% positive cells"
    forms = "{0} {1}|{0}, {1}|{0} ({1})|{0}: {1}|{0} - {1}|{0}; {1}|{1} {0}|{1}-{0}"

    def one(listed):
        return chance.choice(listed.split("|"))

    for _ in range(6000):
        name = one("her2|her2|her2|er|pr|hr")
        said = one(forms).format(one(ish if name == "her2" else staining), one(doubts))
        cells = said, ""
        if name == "her2":
            score = one("2+|Equivocal (2+)|IHC 2+|")
            cells = chance.choice([(score, said), (f"{score}{one(', |; ')}{said}", "")])
        with suppress(Refusal):
            assert read(name, cells[0], ish=cells[1]) not in ("positive", "low"), cells


def test_a_word_and_a_percentage_are_read_only_if_they_agree():
    chance = random.Random(0)
    for _ in range(500):
        percent = round(chance.choice([1.5, 12, 100]) * chance.random(), 1)
        word, figure = chance.choice(["Positive", "neg"]), f"{percent:g}%"
        figure = figure.replace(".", chance.choice(".,"))
        cell = chance.choice(["{} ({})", "{}, {}", "{1} {0}", "ER {}: {}"]).format(word, figure)
        if (word == "neg") == (percent < 1):
            expected = "negative" if percent < 1 else "low" if percent <= 10 else "positive"
            assert read("er", cell) == expected
        else:
            with pytest.raises(Refusal, match="contradicts"):
                read("er", cell)


def test_an_unknown_word_anywhere_refuses_the_cell():
    chance = random.Random(0)
    for name, cells in ("er", ER), ("her2", HER2):
        for cell, _ in cells:
            words = cell.split()
            words.insert(chance.randint(0, len(words)), chance.choice(["maybe", "DCIS", "never"]))
            with pytest.raises(Refusal):
                read(name, " ".join(words))


def test_any_jumble_of_phrases_is_read_or_refused():
    chance, words = random.Random(0), " ".join(cell for cell, _ in ER + HER2).split()
    for _ in range(5000):
        cell = chance.choice(["", " ", "/"]).join(chance.choices(words, k=chance.randint(1, 4)))
        variable = chance.choice(list(STANDARD.values()))
        try:
            found = variable.read([WrittenCell(cell)])
        except Refusal:
            continue
        if found and found.number is not None:
            stored = variable.canonical(found.number)
            assert variable.read([WrittenCell(stored)]).number == found.number


def test_a_long_list_of_faults_is_bounded_and_hides_no_kind():
    faults = CellFaults("row", range(2, 50_002))
    for row in range(50_000):
        faults.add(row, "ER", bad_value(f"{row} is bad.", "Mend it."))
    faults.add(49_999, "PR", bad_value("It is odd.", "Check it."))
    with pytest.raises(Refusal) as raised:
        faults.refuse("Nothing was imported.")
    assert len(raised.value.cause) < 2000
    assert "Rows 32 to 50001, column ER: 49970 more cells" in raised.value.cause
    assert "Row 50001, column PR: It is odd. Check it." in raised.value.cause
