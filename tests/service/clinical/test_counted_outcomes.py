"""Each model's own rule makes an outcome's class, in its local figures and after an export."""

from nacrad_service.clinical.entries import Entry, PatientKey
from nacrad_service.commands.options import shell_user
from nacrad_service.monitoring.model_performance import against_outcomes
from nacrad_service.store import clinical, models
from nacrad_training.cohort.cut_offs import CutOff
from nacrad_training.cohort.labels import LabelColumn, ResponseGrades
from support.cohorts import assembled
from support.command import nacrad
from support.network import case, until
from support.studies import everything, small


def test_outcomes_count_however_they_were_entered(serve, pacs, tmp_path):
    node, data, studies = (
        serve("--model", "demo"),
        tmp_path / "data",
        [small(n)[1] for n in (1, 2, 3)],
    )
    for study in studies:
        node.send(everything(study))
    assert all(pacs.next() for _ in studies)
    ids = [study.seg.PatientID for study in studies]
    until(lambda: all(case(data, id)["scores"] for id in ids))
    node.stop()
    rows = "ER,HER2,tumour_size", "5%,1+,40", "<1%,3+,40", "90%,0,8 mm"
    measures = "Ki 67,Shrinkage,After,Responder", "10%,35,25,no", "18,10,20,no", "30-40%,,8 mm,yes"
    lines = map(",".join, zip(("id", *ids), rows, measures, strict=True))
    (tmp_path / "t.csv").write_text("\n".join(lines))
    named = "--outcome=Ki 67,Shrinkage,After,Responder"
    assert nacrad("clinical", "import", tmp_path / "t.csv", named, "--data", data).ok

    with shell_user(None, data) as user, user.database.transaction() as db:
        # An older data folder holds yes and no as 1 and 0.
        older = zip(ids, ("1", "0", "yes"), strict=True)
        clinical.store(
            db, [(PatientKey(i, ""), Entry("outcome", "response", v)) for i, v in older], ""
        )
        (demo,) = models.summaries(db)

        def counted(label, negative, positive, **graded):
            model = {"label": label, "negative_class": negative, "positive_class": positive}
            found = against_outcomes(db, demo | model | {"response_columns": graded or None})
            return found["unseen"]["positives"], found["unseen"]["patients"], found["other_values"]

        assert counted("response", "no", "yes") == (2, 3, 0)
        assert counted("ki67", "below 14", "14 or more") == (2, 3, 0)
        assert counted("Ki-67", "below 20", "20 or more") == (1, 3, 0)
        assert counted("ki67", "below 35", "35 or more") == (0, 2, 1)
        grades = "response grade from x", "non-responder", "responder"
        # The first patient's response and responder contradict each other.
        assert counted(*grades) == (1, 2, 1)
        assert counted(*grades, size=["shrinkage"], cellularity=None) == (2, 3, 0)
        assert counted(*grades, size=["Tumor size", "after"], cellularity=None) == (2, 3, 0)

    table = tmp_path / "out.csv"
    assert nacrad("cases", "export", "--out", table, "--data", data).ok
    for rule, labels in [
        (LabelColumn("response"), [0, 1, 1]),
        (CutOff("ki67", 20), [0, 0, 1]),
        (ResponseGrades(["shrinkage"]), [0, 1]),
        (ResponseGrades(["tumour_size", "after"]), [0, 1, 1]),
    ]:
        assert sorted(assembled([table], rule).labels) == labels
    values = assembled([table], "response", clinical=["er", "her2", "tumour_size"]).values
    found = zip(values["er"], values["her2"], values["tumour_size"], strict=True)
    assert sorted(found) == [(0, 1, 40), (1, 0, 8), (1, 0, 40)]
