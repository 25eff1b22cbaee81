"""Each published method is followed from phantom DICOM to the report that a PACS receives."""

import pytest

from nacrad.bundle.model import Model
from nacrad.phantom.mr_anatomy import for_mr
from nacrad.phantom.mr_study import MrStudy
from nacrad.phantom.patient import Patient
from nacrad.tables.table import to_csv
from nacrad_training.validation.cross_validation import trial_of
from support import reports
from support.cohorts import assembled, small_options, small_recipe
from support.command import nacrad
from support.studies import small

PATIENTS = 12


def studies(name, number):
    if name == "qct-boost":
        return [small(number)[1]]
    patient = for_mr(Patient.generate(7, number))
    visits = (False, True) if name == "delta-forest" else (False,)
    return [MrStudy.of(patient, treated) for treated in visits]


@pytest.mark.parametrize("name", ["qct-boost", "two-step", "boruta-forest", "delta-forest"])
def test_the_report_has_the_trained_estimators_probability(name, tmp_path, serve, pacs):
    # The last patient has no outcome, so she is new to the model.
    everyone = [studies(name, number) for number in range(1, PATIENTS + 2)]
    for number, own in enumerate(everyone):
        for visit, study in enumerate(own):
            study.write(tmp_path / "studies" / f"{number}-{visit}")
    tables, bundle = [tmp_path / "features.csv", tmp_path / "outcomes.csv"], tmp_path / "bundle"
    extracted = nacrad(
        "extract", tmp_path / "studies", "--params", name, "--jobs=1", "--out", tables[0]
    )
    assert extracted.ok, extracted.err
    ids = [own[0].seg.PatientID for own in everyone]
    tables[1].write_bytes(to_csv({"id": i, "pcr": n % 2} for n, i in enumerate(ids[:-1])))
    trained = nacrad(
        "train", *tables, "--label=pcr", *small_options(name), "--repeats=1", "--folds=3",
        "--jobs=1", "--endpoint=Responds", "--site=breast", "--out", bundle,
    )  # fmt: skip
    assert trained.ok, trained.err
    assert Model.load(bundle).manifest.provenance.recipe == name

    cohort, measured = assembled(tables), assembled(tables[:1], label=None)
    fitted = trial_of(cohort, small_recipe(name), cohort.imaging, 0).fit()
    probabilities = fitted.predict_proba(measured.matrix(cohort.imaging))[:, 1]
    expected = dict(zip(measured.patients.ids, probabilities, strict=True))

    # She, and the patient least like her, so that no constant could pass.
    other = max(ids, key=lambda patient: abs(expected[patient] - expected[ids[-1]]))
    assert abs(expected[other] - expected[ids[-1]]) > 1e-4
    node = serve("--model", bundle, "--allow-chance-level")
    for patient in (ids[-1], other):
        own = everyone[ids.index(patient)]
        assert set(node.send([d for study in own for d in (*study.images, study.seg)])) == {0}
        for report in [pacs.next() for _ in own]:  # one for each segmentation
            assert report.PatientID == patient
            assert reports.probabilities(report) == [pytest.approx(expected[patient], abs=1e-6)]
