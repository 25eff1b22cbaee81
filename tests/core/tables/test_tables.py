import gzip
import math

import pytest

from nacrad import Refusal, clinical
from nacrad.tables.table import read_table

CLEAN = "id,size,er\n007,1.5,pos\n8,22.25,neg\n"


def read(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(tmp_path / name)
    return {
        name: [table.plain(cell) for cell in table.columns[table.find(name)]]
        for name in ("id", "size", "er")
    }


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("id,size", "ID,Size"),
        "\ufeff" + CLEAN,
        "Cohort of 2024\n\n" + CLEAN,
        "Cohort of 2024,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_ways_of_saving(tmp_path, text):
    expected = {"id": ["007", "8"], "size": ["1.5", "22.25"], "er": ["pos", "neg"]}
    assert read(tmp_path, text) == expected


def test_gzip(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz") == read(tmp_path, CLEAN)


def test_excel(data):
    table = read_table(data / "tables" / "ispy2" / "ISPY2-Imaging-Cohort-1-Clinical-Data.xlsx")
    assert len(table.lines) == 985
    assert all(patient.isdigit() for patient in table.columns["Patient_ID"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        (CLEAN + "9,1,5,neg\n", "row 4 has 4 cells"),
        (CLEAN + "9,1", "row 4 has 2 cells"),
        ("id,size,er,er\n1,2,3,4\n", "two columns are named er"),
        ("id,size,Er,ER\n1,2,3,4\n", "call them 'Er' and 'ER'"),
        ("id;size;er\n1;2,5;pos\n2;1.234;pos\n", "'1.234' is ambiguous"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_refusals(tmp_path, content, cause):
    with pytest.raises(Refusal, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        ("ER", " Positive", 1),
        ("HER2 status", "HER2-", 0),
        ("PgR", "+", 1),
        ("Nottingham grade", "III", 3),
        ("grade", "G2", 2),
        ("nodal_status", "cN1", 1),
        ("Tumor size", "52.5", 52.5),
        ("her2", "equivocal", math.nan),
        ("nodal_status", "NX", math.nan),
    ],
)
def test_clinical_spellings(column, cell, value):
    variable = clinical.STANDARD[clinical.variable_name(column)]
    assert variable.parse(cell) == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize(("name", "cell"), [("her2", "1"), ("age", "430"), ("grade", "4")])
def test_clinical_values_are_not_guessed(name, cell):
    with pytest.raises(Refusal, match=name):
        clinical.STANDARD[name].parse(cell)
