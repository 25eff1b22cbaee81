"""From phantom studies to a served prediction, with parameters and regions of one's own."""

import json

import pytest
from pydicom import dcmread

from nacrad.bundle.model import Model
from nacrad.tables.table import read_table
from support import reports
from support.cohorts import small_options
from support.command import nacrad
from support.studies import small

PARAMS = """
setting: {binCount: 16, normalize: true, resampledPixelSpacing: [2, 2, 2], distances: [1, 2]}
imageType: {Original: {}, LoG: {sigma: [2.0]}}
featureClass: {shape: [Sphericity], firstorder: [Mean, Variance], glcm: [Contrast]}
"""


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("cohort")
    for number in range(12):
        small(number)[1].write(tmp_path / "studies" / str(number))
    (tmp_path / "p.yaml").write_text(PARAMS)
    table = tmp_path / "t.csv"
    options = "--params", tmp_path / "p.yaml", "--region", "ring:4,band:6"
    assert nacrad("extract", tmp_path / "studies", *options, "--out", table).ok
    columns = read_table(table).columns
    labels = "".join(f"{patient},{n % 2}\n" for n, patient in enumerate(columns["patient_id"]))
    (tmp_path / "labels.csv").write_text(f"id,pcr\n{labels}")
    return tmp_path, columns


@pytest.mark.parametrize("recipe", ["auto", "ga-svm"])
def test_a_bundle_with_a_ring_and_a_band_serves_what_it_was_trained_on(extracted, tmp_path, recipe):
    (folder, columns), bundle = extracted, tmp_path / "bundle"
    trained = nacrad(
        "train", folder / "t.csv", folder / "labels.csv", "--label", "pcr",
        "--endpoint", "Responds", *small_options(recipe), "--jobs", 1, "--out", bundle,
    )  # fmt: skip
    assert trained.ok, trained.err

    model = Model.load(bundle)
    (variant,) = model.manifest.variants
    row = {item.name: float(columns[item.name][0]) for item in variant.inputs}
    assert variant.offered == 1 + 3 * 2 * 3
    if recipe == "auto":
        shells = {name: rule.shell_mm for name, rule in model.manifest.regions.items()}
        assert shells == {"lesion": None, "ring-4mm": (0, 4), "band-6mm": (-3, 3)}
    else:
        assert len(row) <= 10
    assert (
        json.loads((bundle / "reference" / "cases.json").read_text())["features"].keys()
        == row.keys()
    )

    serving = "--model", bundle, "--allow-chance-level", "--out", tmp_path / "out"
    assert nacrad("predict", folder / "studies" / "0", *serving).ok
    path = reports.only_one(tmp_path / "out")
    expected = model.predict(row, allow_chance=True).probability
    assert reports.probabilities(dcmread(path)) == [pytest.approx(expected, abs=1e-12)]
    measured = json.loads(path.with_suffix(".json").read_text())["segments"][0]["features"]
    assert {name: measured[name] for name in row} == row
