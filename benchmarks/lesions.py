"""The 851 set and voxel maps against their peers, on real CT."""

import itertools
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import SimpleITK as sitk

HERE = Path(__file__).parent
ROUNDS = 7
# (z, y, x) in LIDC-IDRI-0001: even soft tissue with few grey levels, and the nodule with lung,
# vessels and ribs around it, which has many.
CENTRES = {"liver": (24, 250, 150), "lung": (89, 366, 316)}
PEERS = {
    "pictologics": ("3.12", ["pictologics==0.9.0"]),
    "flash": (
        "3.11",
        [
            "flash-radiomics==1.0.0",
            "numpy",
            "h5py",
            "SimpleITK",
            "pykwalify",
            "PyWavelets",
            "scipy",
            "scikit-image",
            "scikit-learn",
            "trimesh",
        ],
    ),
}


def python_of(tool):
    """A peer that conflicts with nacrad gets an environment of its own, which is kept."""
    name = tool.partition("_")[0]
    if name not in PEERS:
        return sys.executable
    folder, (version, packages) = HERE / ".peers" / name, PEERS[name]
    if not folder.exists():
        print(f"Installing {name}. pictologics then compiles for some minutes.", file=sys.stderr)
        subprocess.run(["uv", "venv", "-q", "--no-project", "-p", version, folder], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "-p", folder, *packages], check=True)
    return folder / "bin" / "python"


def write_cases(data, scratch):
    """Lobed masks of each size, drawn into the real CT."""
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(data / "lidc-0001" / "ct")
    ct = sitk.ReadImage(files)
    image, spacing = sitk.GetArrayFromImage(ct), np.array(ct.GetSpacing())
    cases = {}
    for (place, centre), size in itertools.product(CENTRES.items(), (2, 5, 10)):
        axes = zip(image.shape, centre, spacing[::-1], strict=True)
        z, y, x = np.ix_(*((np.arange(n) - at) * step / (5 * size) for n, at, step in axes))
        mask = x * x + y * y + z * z <= 1 + 0.15 * np.sin(5 * x) * np.cos(4 * y + 3 * z)
        path = scratch / f"{place}{size}.npz"
        np.savez(path, image=image, mask=mask.astype(np.uint8), spacing=spacing)
        cases[f"{size} cm, {place}", int(mask.sum())] = path
    return cases


def compare(tools, cases):
    """Prints a table. The tools take turns, so that a slow moment of the machine hits them all."""
    ours, *peers = (tool.partition("_")[0] for tool in tools)
    heads = ["Lesion", "Voxels", "Threads", ours, *(h for p in peers for h in (p, "Ratio"))]
    print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    for threads in (1, 2):
        with ExitStack() as stack:
            commands = ([python_of(t), HERE / "tools.py", t, str(threads)] for t in tools)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            running = [stack.enter_context(subprocess.Popen(c, **pipes)) for c in commands]
            for (name, voxels), path in cases.items():
                rounds = [[_once(tool, path) for tool in running] for _ in range(ROUNDS + 1)]
                own, *others = (1000 * statistics.median(t) for t in zip(*rounds[1:], strict=True))
                cells = [cell for ms in others for cell in (f"{ms:.1f} ms", f"{ms / own:.1f}")]
                print(f"| {name} | {voxels:,} | {threads} | {own:.1f} ms | {' | '.join(cells)} |")


def _once(tool, path):
    # Lets the previous tool's idle threads stop spinning.
    time.sleep(0.2)
    print(path, file=tool.stdin, flush=True)
    return float(tool.stdout.readline())


def feature_set(data, scratch):
    compare(["nacrad_set", "pictologics_set", "pyradiomics_set"], write_cases(data, scratch))


def maps(data, scratch):
    compare(["nacrad_maps", "flash_maps"], write_cases(data, scratch))
