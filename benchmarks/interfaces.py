"""Each command and endpoint, on a small input and on one ten times as large."""

import os
import shutil
import time

import joblib
import numpy as np
from sklearn.linear_model import LogisticRegression

from commands import NACRAD, copy_study, lengthen, timed
from nacrad.features.parameters.parameters import Parameters
from nacrad.tables.table import to_csv
from node import storescu
from node_load import fill_record
from support.command import ROOT
from support.network import Node, Pacs, password, until
from support.studies import copies

SCALES = (1, 10)
OLD_BUNDLE = ROOT / "tests" / "released" / "bundle-1.zip"


def table(rows):
    print("\n| Call | Small input | Small | Ten times that |\n|---|---|---|---|")
    for (name, size), (small, large) in rows.items():
        print(f"| `{name}` | {size} | {small:.3f} s | {large:.3f} s |")


def site(folder, pacs, studies):
    """A running service with so many real cases, each of its own patient."""
    node, write = Node(folder / "data", model="demo", send_to=pacs.address, workers=2), copies()
    key = password(folder / "data", role="admin")
    for number in range(studies):
        paths = write(number, folder / "in")
        for path in paths:
            path.write_bytes(path.read_bytes().replace(b"PHANTOM-7-000", b"P%012d" % number))
        storescu(node.dicom_port, paths)
    node.wait_for("card delivered", studies)
    until(lambda: node.api(key, "/status")[1]["unscored"] == 0)
    return node, key


def write_tables(folder, scale):
    features = [str(name) for name in Parameters.load().features(None) if "glrlm" in str(name)]
    random, labels = np.random.default_rng(scale), np.arange(100 * scale) % 2
    for name in ("train", "other"):
        matrix = random.normal(size=(len(labels), len(features)))
        matrix[:, 0] += labels
        rows = (
            {"id": f"{name}{n}", "label": int(labels[n]), **dict(zip(features, row, strict=True))}
            for n, row in enumerate(matrix.tolist())
        )
        (folder / f"{name}.csv").write_bytes(to_csv(rows))
    joblib.dump(LogisticRegression().fit(matrix, labels), folder / "pipeline.joblib")
    rows = (
        {"id": f"X{n}", "er": n % 2, "her2_pos": n % 3 % 2, "pcr": n % 2}
        for n in range(2000 * scale)
    )
    (folder / "clinical.csv").write_bytes(to_csv(rows))


def commands(data, scratch):
    rows, pacs = {}, Pacs()
    for scale in SCALES:
        (folder := scratch / str(scale)).mkdir()
        node, _ = site(folder, pacs, 4 * scale)
        node.stop()
        write_tables(folder, scale)
        at, label = ("--data", folder / "data"), ("--label", "label")
        model, other = folder / "model", folder / "other.csv"
        calls = {
            ("phantoms", "4 studies"): ("--count", 4 * scale, "--out", folder / "cohort"),
            ("extract", "4 studies"): (folder / "cohort", "--out", folder / "features.csv"),
            ("predict", "4 studies"): (folder / "cohort", "--model", "demo", "--out", folder / "r"),
            ("maps", "4 studies"): (
                folder / "cohort",
                "--feature",
                "original_glcm_Contrast",
                "--out",
                folder / "m",
            ),
            ("landmarks", "4 studies"): (folder / "cohort", "--out", folder / "landmarks.yaml"),
            ("train", "100 x 144"): (folder / "train.csv", *label, "--out", model),
            ("evaluate", "100 x 144"): (model, other),
            ("compare", "100 x 144"): (
                other,
                *label,
                "--recipe",
                "logistic,lasso-svm",
                "--repeats",
                1,
                "--out",
                folder / "c.html",
            ),
            ("model import", "100 x 144"): (
                folder / "pipeline.joblib",
                other,
                *label,
                "--features",
                "*glrlm*",
                "--out",
                folder / "imported",
            ),
            ("cases export", "4 cases"): ("--out", folder / "export.csv", *at),
            ("clinical import", "2,000 patients"): (folder / "clinical.csv", *at),
            ("cases list", "10,000 cases"): at,
            ("cases show", "10,000 cases"): (1, *at),
            ("cases retry", "10,000 cases"): (1, *at),
            ("cases retract", "10,000 cases"): (2, "--reason", "None", *at),
            ("cases delete", "10,000 cases"): (f"P{3:012d}3", "--yes", *at),
            ("audit", "10,000 cases"): at,
            ("model show", "10,000 cases"): at,
            ("model activate", "10,000 cases"): (OLD_BUNDLE, *at),
            ("model rollback", "10,000 cases"): at,
            ("doctor", "10,000 cases"): ("--dicom-port", 0, "--http-port", 0, *at),
        }
        for (name, size), arguments in calls.items():
            if name == "cases list":
                fill_record(folder / "data", 10_000 * scale)
            rows.setdefault((name, size), []).append(timed(NACRAD, *name.split(), *arguments))
        shutil.rmtree(folder)
    pacs.stop()
    table(rows)


def endpoints(data, scratch):
    rows, pacs = {}, Pacs()
    for scale in SCALES:
        node, key = site(folder := scratch / str(scale), pacs, 2)
        fill_record(folder / "data", 10_000 * scale)
        study = lengthen(copy_study(data, folder / "study", scale), 133 * scale)
        files = [path.read_bytes() for path in (study / "ct").iterdir()]
        values = [{"patient_id": f"X{n}", "values": {"er": "pos"}} for n in range(1000 * scale)]
        cases = "10,000 cases"
        calls = {
            ("POST /dicom-web/studies", "133 slices"): (node.stow, files, key),
            ("POST /clinical", "1,000 patients"): (node.api, key, "/clinical", values),
            **{(f"GET {path}", cases): (node.get, path) for path in ("/readyz", "/metrics")},
            **{
                (f"GET {path}", cases): (node.api, key, path)
                for path in (
                    "/status",
                    "/cases?q=phantom",
                    "/cases/1",
                    "/cases/1/card",
                    "/models/demo",
                )
            },
            ("POST /cases/1/retry", cases): (node.api, key, "/cases/1/retry", {}),
            ("POST /models", cases): (node.api, key, "/models", OLD_BUNDLE.read_bytes()),
            ("DELETE /live", cases): (node.api, key, "/live", None, "DELETE"),
            ("POST /rollback", cases): (node.api, key, "/rollback", {}),
        }
        for name, (call, *arguments) in calls.items():
            os.sync()
            start = time.perf_counter()
            status, answer = call(*arguments)
            assert status < 300, answer
            rows.setdefault(name, []).append(time.perf_counter() - start)
        node.stop()
        shutil.rmtree(folder)
    pacs.stop()
    table(rows)
