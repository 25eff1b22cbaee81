import json

import numpy as np
import pytest

from nacrad import Refusal
from nacrad.bundle.model import Model
from nacrad.features.names import FAMILIES
from nacrad.tables import read_table, to_csv
from nacrad_training.cohort import Cohort, Selection
from nacrad_training.recipes import logistic
from support.command import nacrad

FEATURES = [f"original_glrlm_{name}" for name in FAMILIES["glrlm"][:4]]
SERVABLE = ["--endpoint", "Responds", "--site", "Breast", "--modality", "ct"]


def cohort_rows(count=60):
    random = np.random.default_rng(0)
    return [
        {
            "patient_id": f"{number:03d}",
            "pcr": (label := number % 2),
            **{name: random.uniform(0.1, 0.5) + 0.2 * label for name in FEATURES},
            "ER status": random.choice(["Positive", "neg", ""], p=[0.45, 0.45, 0.1]),
            "histology": random.choice(["IDC", "ILC", "other"]),
            "size_after_treatment": 10 - 9 * label,
        }
        for number in range(count)
    ]


@pytest.fixture
def train(tmp_path):
    def run(*options, tables=None, label="pcr", out="bundle"):
        paths = []
        for number, rows in enumerate(tables or [cohort_rows()]):
            paths.append(tmp_path / f"table{number}.csv")
            paths[-1].write_bytes(to_csv(rows))
        return nacrad("train", *paths, "--label", label, "--out", tmp_path / out, *options)

    return run


def changed(**columns):
    return [[row | {k: v(row) for k, v in columns.items()} for row in cohort_rows()]]


def test_three_variants_whose_graphs_equal_the_estimator(train, tmp_path):
    result = train("--clinical", "er status,histology", "--json", out="model.zip")
    model = Model.load(tmp_path / "model.zip")
    combined, imaging, clinical = model.manifest.variants
    assert json.loads(result.out)["auc"] == combined.validation.auc > 0.9
    assert [item.name for item in imaging.inputs] == FEATURES
    assert [(i.name, i.type) for i in clinical.inputs] == [
        ("er", "binary"),
        ("histology", "category"),
    ]
    assert imaging.validation.beats_chance
    assert not clinical.validation.beats_chance

    selection = Selection("pcr", clinical=["ER status", "histology"])
    cohort = Cohort.assemble([read_table(tmp_path / "table0.csv")], selection)
    names = [item.name for item in combined.inputs]
    expected = (
        logistic(0).fit(cohort.matrix(names), cohort.labels).predict_proba(cohort.matrix(names))
    )
    assert np.isnan(cohort.rows(names)).any()
    assert model.probabilities(combined, cohort.rows(names)) == pytest.approx(expected[:, 1])


def test_joined_shuffled_tables_give_the_same_result(train):
    rows = cohort_rows()
    features = [{key: row[key] for key in ("patient_id", *FEATURES)} for row in rows]
    labels = [{"MRN": row["patient_id"], "PCR": row["pcr"]} for row in cohort_rows(62)[::-1]]
    alone, joined = train("--json", out="a"), train("--json", tables=[features, labels], out="b")
    assert json.loads(joined.out)["variants"] == json.loads(alone.out)["variants"]
    assert "060, 061" in joined.err


def test_the_largest_tumour_stands_for_its_patient(tmp_path):
    rows = [
        row | {"original_shape_VoxelVolume": volume, "is_tumour": tumour}
        for row in cohort_rows()
        for volume, tumour in [(10, "yes"), (30, "yes"), (900, "no")]
    ]
    (tmp_path / "t.csv").write_bytes(to_csv(rows))
    cohort = Cohort.assemble([read_table(tmp_path / "t.csv")], Selection("pcr"))
    assert cohort.values["original_shape_VoxelVolume"].tolist() == [30] * 60


def test_lesions_in_other_organs_are_left_out_as_in_serving(tmp_path):
    rows = [
        row
        | {"original_shape_VoxelVolume": volume, "body_site": site, "extraction_parameters": "{}"}
        for row in cohort_rows()
        for volume, site in [(30, "breast"), (900, "liver")]
    ]
    (tmp_path / "t.csv").write_bytes(to_csv(rows))
    tables = [read_table(tmp_path / "t.csv")]
    cohort = Cohort.assemble(tables, Selection("pcr", site="breast"))
    assert cohort.values["original_shape_VoxelVolume"].tolist() == [30] * 60
    with pytest.raises(Refusal, match="several organs"):
        Cohort.assemble(tables, Selection("pcr"))


def test_one_patient_under_two_ids_counts_once(train):
    copies = [row | {"patient_id": f"copy {row['patient_id']}"} for row in cohort_rows()]
    result = train("--json", tables=[cohort_rows() + copies])
    assert json.loads(result.out)["patients"] == 60
    assert "has the same features: copy 000" in result.err
    twins = [copies[0] | {"patient_id": "COPY 000"}]
    assert "differ only in case" in train(tables=[copies + twins], out="other").err


def test_feature_names_in_another_case_or_punctuation(tmp_path):
    rows = [{k.upper().replace("_", " "): v for k, v in row.items()} for row in cohort_rows()]
    (tmp_path / "t.csv").write_bytes(to_csv(rows))
    assert Cohort.assemble([read_table(tmp_path / "t.csv")], Selection("pcr")).imaging == FEATURES


def test_the_positive_class_is_the_one_named(train, tmp_path):
    tables = changed(pcr=lambda row: ["Poor", "Good"][row["pcr"]])
    assert "--positive" in train(tables=tables).err
    assert train("--positive", "poor", tables=tables).ok
    model = Model.load(tmp_path / "bundle")
    assert model.manifest.positive_class == "Poor"
    assert model.predict(dict.fromkeys(FEATURES, 0.2)).probability > 0.9


def test_a_bundle_is_served_only_with_its_parameters(train, tmp_path):
    assert "cannot be served: it was trained without extraction" in train(*SERVABLE, out="a").out
    refused = nacrad("predict", tmp_path, "--model", tmp_path / "a", "--out", tmp_path / "out")
    assert "unservable-bundle" in refused.err
    (tmp_path / "p.yaml").write_text("setting: {binWidth: 10}")
    result = train(*SERVABLE, "--params", tmp_path / "p.yaml", "--json", out="b")
    assert json.loads(result.out)["servable"]
    role = Model.load(tmp_path / "b").manifest.images["main"]
    assert (role.modality, role.parameters["setting"]) == ("CT", {"binWidth": 10})


@pytest.mark.parametrize(
    ("options", "tables", "cause"),
    [
        (["--clinical", "nothing"], None, "column nothing"),
        (["--clinical", "PCR"], None, "is the label"),
        (["--features", "wavelet*"], None, "matches wavelet"),
        (["--features", "histology"], None, "for patient 000"),
        (["--id", "nobody"], None, "column nobody"),
        (["--recipe", "magic"], None, "no recipe magic"),
        (["--name", "a\\b"], None, "backslash"),
        ([], changed(pcr=lambda row: int(row["patient_id"]) % 3), "exactly two"),
        ([], changed(pcr=lambda row: int(row["patient_id"] < "003")), "smaller class has 3"),
        ([], [cohort_rows() + changed(pcr=lambda row: 1)[0][:1]], "all of patient 000"),
        (["--clinical", "tumor_size"], changed(tumor_size=lambda row: 5.2), "centimetres"),
        (["--clinical", "her2"], changed(her2=lambda row: "2+"), r"'2+' is not a value of her2"),
        (
            [],
            changed(
                extraction_parameters=lambda r: json.dumps({"setting": {"binWidth": 5 + r["pcr"]}})
            ),
            "different extraction parameters",
        ),
    ],
)
def test_refusals(train, tmp_path, options, tables, cause):
    result = train(*options, tables=tables)
    assert not result.ok
    assert cause in result.err
    assert not (tmp_path / "bundle").exists()


def test_an_existing_bundle_is_never_overwritten(train, tmp_path):
    (tmp_path / "old.zip").write_text("mine")
    assert "already exists" in train(out="old.zip").err
    assert (tmp_path / "old.zip").read_text() == "mine"


@pytest.mark.parametrize(
    ("feature", "cause"),
    [
        ("original_shape_Elongation", "original_shape_Elongation cannot be"),
        ("original_shape_Compactness1", "would not produce original_shape_Compactness1"),
        ("square_glcm_Contrast", "would not produce square_glcm_Contrast"),
    ],
)
def test_an_old_table_is_checked_against_the_parameters(data, tmp_path, feature, cause):
    (tmp_path / "p.yaml").write_text("setting: {resampledPixelSpacing: [3, 3, 3]}")
    result = nacrad(
        "train", data / "tables" / "lung-ct-cohorts" / "HarvardRT.csv.gz", "--label", "surv2yr",
        "--features", feature, "--params", tmp_path / "p.yaml", "--out", tmp_path / "b",
    )  # fmt: skip
    assert cause in result.err
