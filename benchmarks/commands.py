"""The command line as whole processes: a cohort, a long series, and starting up."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from pydicom import dcmread

NACRAD = Path(sys.executable).with_name("nacrad")
STUDIES, TIMED_BY_SCRIPT = 100, 3
# Every UID of the study's CT holds this, so replacing it gives a copy UIDs of its own.
UID_PART = b"6279.6001"


def timed(*command, threads=None, **variables):
    if threads:
        names = ("OMP", "OPENBLAS", "NUMBA")
        variables |= {f"{name}_NUM_THREADS": threads for name in names}
        variables["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = threads
    env = os.environ | {name: str(value) for name, value in variables.items()}
    start = time.perf_counter()
    subprocess.run([str(part) for part in command], env=env, check=True, capture_output=True)
    return time.perf_counter() - start


def peak_megabytes(*command):
    """From a small process in between: a child's figure starts at its parent's size."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    arguments = [sys.executable, "-c", script, *map(str, command)]
    return int(subprocess.run(arguments, check=True, capture_output=True).stdout) / 1024


def copy_study(data, folder, number):
    source = data / "lidc-0001"
    (folder / "ct").mkdir(parents=True)
    targets = {path: folder / "ct" / path.name for path in (source / "ct").iterdir()}
    for path, target in (targets | {source / "seg" / "reader1.dcm": folder / "seg.dcm"}).items():
        target.write_bytes(path.read_bytes().replace(UID_PART, b"6279.%d" % (7000 + number)))
    seg = dcmread(folder / "seg.dcm")
    seg.SOPInstanceUID, seg.SeriesInstanceUID = f"2.25.1{number}", f"2.25.2{number}"
    seg.save_as(folder / "seg.dcm", enforce_file_format=True)
    return folder


def cohort(data, scratch):
    studies = [copy_study(data, scratch / "cohort" / str(n), n) for n in range(STUDIES)]
    script = Path(__file__).with_name("plain_script.py")
    print(f"\n| Threads | Script, scaled to {STUDIES} | nacrad | Ratio |\n|---|---|---|---|")
    for threads in (1, 2):
        imports = timed(sys.executable, script, threads=threads)
        few = timed(sys.executable, script, *studies[:TIMED_BY_SCRIPT], threads=threads)
        slow = imports + (few - imports) * STUDIES / TIMED_BY_SCRIPT
        options = "--jobs", threads, "--out", scratch / "cohort.csv"
        fast = timed(NACRAD, "extract", scratch / "cohort", *options, threads=threads)
        assert len((scratch / "cohort.csv").read_text().splitlines()) == STUDIES + 1
        print(f"| {threads} | {slow:.0f} s | {fast:.1f} s | {slow / fast:.0f} |")
    shutil.rmtree(scratch / "cohort")


def lengthen(study, count):
    """With copies of its top slice, above it."""
    top, first = dcmread(study / "ct" / "1-001.dcm"), len(list((study / "ct").iterdir()))
    top.ImagePositionPatient[2] += 2.5 * (first - 133)
    for number in range(first, count):
        top.ImagePositionPatient[2] += 2.5
        top.SOPInstanceUID = f"{top.SeriesInstanceUID[:40].rstrip('.')}.{number}"
        top.save_as(study / "ct" / f"more-{number}.dcm", enforce_file_format=True)
    return study


def memory(data, scratch):
    study = copy_study(data, scratch / "long", 0)
    print("\n| Slices | Time | Peak memory |\n|---|---|---|")
    for count in (150, 1500):
        lengthen(study, count)
        command = NACRAD, "extract", study, "--out", scratch / "long.csv"
        seconds, megabytes = timed(*command), peak_megabytes(*command)
        print(f"| {count:,} | {seconds:.1f} s | {megabytes:.0f} MB |")
    shutil.rmtree(study)


def start_up(data, scratch):
    study = copy_study(data, scratch / "one", 0)
    extract = NACRAD, "extract", study, "--out", scratch / "one.csv"
    maps = NACRAD, "maps", study, "--feature", "original_glcm_JointEntropy", "--out", scratch / "m"
    cache = {"NUMBA_CACHE_DIR": scratch / "kernels"}
    print("\n| Command | Time |\n|---|---|")
    print(f"| The first `extract`, which compiles | {timed(*extract, **cache):.1f} s |")
    for name, command in {
        "`extract` on one study": extract,
        "`maps` of one feature": maps,
        "`--help`": (NACRAD, "--help"),
    }.items():
        seconds = statistics.median(timed(*command, **cache) for _ in range(7))
        print(f"| {name} | {seconds:.2f} s |")
