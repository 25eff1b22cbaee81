"""The result must be the same however the folds are run, and after an interruption."""

import json
import re

import pytest
from distributed import LocalCluster

from nacrad_training.validation.folds import Trial
from support.cohorts import changed, cohort_rows, figures, small_options, written
from support.command import NACRAD, Background, nacrad


def command(folder, out, *options, rows=None):
    (table,) = written(folder, rows or cohort_rows())
    return "train", table, "--label", "pcr", "--repeats", 1, "--out", folder / out, *options


def model(folder, out, *options):
    found = figures(*command(folder, out, *options))
    return found["variants"], (folder / out / "imaging.onnx").read_bytes()


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=1, threads_per_worker=2, dashboard_address="127.0.0.1:0"
    ) as running:
        yield running


@pytest.mark.parametrize("name", ["auto", "ga-svm"])
def test_the_seed_alone_decides_the_model(tmp_path, cluster, name):
    recipe = small_options(name)
    alone = model(tmp_path, "a", *recipe, "--jobs", 1)
    assert model(tmp_path, "b", *recipe, "--jobs", 2) == alone
    before = cluster.scheduler.n_tasks
    assert model(tmp_path, "c", *recipe, "--scheduler", cluster.scheduler_address) == alone
    assert cluster.scheduler.n_tasks > before
    assert model(tmp_path, "d", *recipe, "--jobs", 1, "--seed", 1)[1] != alone[1]


def test_a_killed_run_resumes_to_the_same_result(tmp_path):
    options = "--recipe", "ga-svm", "--set", "generations=10,runs=1", "--repeats", 3, "--jobs", 1
    killed = Background(*NACRAD, *command(tmp_path, "m", *options))
    try:
        killed.wait_for(r"Fitting: \d+ of 16, about \d+ (s|min) left")
    finally:
        killed.process.kill()
        killed.process.wait()
    with (tmp_path / "m.resume").open("a") as journal:
        journal.write("half a line")
    resumed = nacrad(*command(tmp_path, "m", *options), "--json")
    assert re.search(r"Resuming after \d+ of 15 folds", resumed.err)
    assert not (tmp_path / "m.resume").exists()
    assert json.loads(resumed.out)["variants"] == model(tmp_path, "whole", *options)[0]


@pytest.mark.parametrize(
    ("options", "rows", "resumes"),
    [
        ([], None, True),
        (["--seed", 1], None, False),
        (["--set", "trees=9"], None, False),
        ([], changed(pcr=lambda row: row["pcr"] ^ (row["patient_id"] < "002")), False),
        ([], changed(original_glrlm_GrayLevelVariance=lambda row: 0.5), False),
    ],
)
def test_folds_of_another_analysis_are_not_reused(tmp_path, monkeypatch, options, rows, resumes):
    def interrupt(_):
        raise KeyboardInterrupt

    # Each run stops at the final fit, which comes after its folds.
    monkeypatch.setattr(Trial, "fit", interrupt)
    usual = *small_options("auto"), "--jobs", 1
    assert not nacrad(*command(tmp_path, "m", *usual)).ok
    second = nacrad(*command(tmp_path, "m", *usual, *options, rows=rows))
    assert ("Resuming after 5 of 5" in second.err) == resumes
    assert "Validating" in second.err
