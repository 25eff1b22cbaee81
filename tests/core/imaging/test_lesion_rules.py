import random
from dataclasses import replace

import pytest

from nacrad import Refusal
from nacrad.imaging.segmentations.lesion_rules import LesionCandidate, LesionLabels, representative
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


def test_only_lesions_that_may_lie_in_a_breast_give_it_a_side():
    def sides(*labels, **site):
        return LesionLabels(**site).breast_sides(replace(TUMOUR, label=text) for text in labels)

    assert sides("Tumour left", "Right breast mass") == {"left", "right"}
    assert sides("Tumour left", "Right lung nodule", "Right node") == {"left"}
    assert sides("Tumour left", "ROI right", lesion_labels=["roi*"]) == {"left", "right"}


@pytest.mark.parametrize("written", ["[ROI*, 7]", "ROI*, 7", "\n  - roi*\n  - 7"])
def test_labels_are_read_as_the_service_reads_them(tmp_path, written):
    (config := tmp_path / "site.yaml").write_text(f"other_labels:\nlesion_labels: {written}\n")
    labels = LesionLabels.load(config)
    found = [labels.is_lesion(replace(TUMOUR, label=text)) for text in ("Roi 2", "7", "Skin")]
    assert found == [True, True, False]


def test_labels_that_are_no_list_are_refused(tmp_path):
    (config := tmp_path / "site.yaml").write_text("lesion_labels: {a: b}\n")
    with pytest.raises(Refusal, match="lesion_labels"):
        LesionLabels.load(config)
