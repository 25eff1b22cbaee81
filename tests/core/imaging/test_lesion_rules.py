import random
from dataclasses import replace

import pytest

from nacrad import Refusal
from nacrad.imaging.segmentations.lesion_rules import (
    LesionCandidate,
    LesionLabels,
    one_for_each_breast,
    representative,
)
from nacrad.imaging.segmentations.segments import Segment

TUMOUR = Segment(1, "Tumour", None, None, None, "", "")


@pytest.mark.parametrize(
    ("chosen", "other"),
    [
        pytest.param(
            LesionCandidate(900, 10), LesionCandidate(800, 50), id="volume, not outlined area"
        ),
        pytest.param(
            LesionCandidate(None, 50), LesionCandidate(800, 10), id="a larger unmeasured outline"
        ),
        pytest.param(
            LesionCandidate(800, 10), LesionCandidate(None, 5), id="a smaller unmeasured outline"
        ),
        pytest.param(
            LesionCandidate(1, 0, "20200101"), LesionCandidate(9, 0, "20200601"), id="first scan"
        ),
        pytest.param(
            LesionCandidate(None, 0, "20200101"),
            LesionCandidate(9, 0, "20200601"),
            id="even if refused",
        ),
        pytest.param(
            LesionCandidate(9, 0, "20200101"), LesionCandidate(None, 0, "20200101"), id="sent again"
        ),
        pytest.param(
            LesionCandidate(9, is_usable=False), LesionCandidate(8), id="larger but unusable"
        ),
        pytest.param(LesionCandidate(9), LesionCandidate(9, is_usable=False), id="a lossy copy"),
        pytest.param(LesionCandidate(1), LesionCandidate(9, is_named=False), id="named or taken"),
    ],
)
def test_which_of_two_lesions_stands_for_the_patient(chosen, other):
    assert representative({"a": chosen, "b": other}) == "a"
    assert representative({"b": other, "a": chosen}) == "a"


def test_the_choice_never_depends_on_the_order():
    chance = random.Random(0)
    for _ in range(300):
        lesions = [
            LesionCandidate(
                chance.choice([None, chance.random()]), chance.random(), chance.choice("12")
            )
            for _ in range(chance.randint(1, 6))
        ]
        shuffled = chance.sample(lesions, len(lesions))
        assert representative({n: n for n in lesions}) == representative({n: n for n in shuffled})
    assert representative({}) is None


def test_each_breast_has_its_own_lesion_and_one_of_unknown_side_competes_in_both():
    def chosen(**volumes):
        sides = {"l": "left", "r": "right", "u": None}
        lesions = {name: LesionCandidate(v, breast=sides[name[0]]) for name, v in volumes.items()}
        return one_for_each_breast(lesions)

    assert chosen(l1=5, r1=9, l2=7, r2=1) == ["r1", "l2"]
    assert chosen(l1=9, r1=1, u=5) == ["l1", "u"]
    assert chosen(l1=5, r1=1, u=9) == ["u"]
    assert chosen() == []


def test_a_lesion_of_a_later_scan_stands_for_no_breast():
    first = LesionCandidate(5, scanned="20200101", breast="left")
    later = LesionCandidate(9, scanned="20200601", breast="right")
    assert one_for_each_breast({"first": first, "later": later}) == ["first"]


@pytest.mark.parametrize("written", ["[ROI*, 7]", "ROI*, 7", "\n  - roi*\n  - 7"])
def test_labels_are_read_as_the_service_reads_them(tmp_path, written):
    (config := tmp_path / "site.yaml").write_text(f"other_labels:\nlesion_labels: {written}\n")
    labels = LesionLabels.load(config)
    found = [labels.names_lesion(replace(TUMOUR, label=text)) for text in ("Roi 2", "7", "Skin")]
    assert found == [True, True, False]


def test_labels_that_are_no_list_are_refused(tmp_path):
    (config := tmp_path / "site.yaml").write_text("lesion_labels: {a: b}\n")
    with pytest.raises(Refusal, match="lesion_labels"):
        LesionLabels.load(config)
