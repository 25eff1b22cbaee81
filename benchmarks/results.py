"""Building a result's report and card, as the warm service does."""

import statistics
import time
from dataclasses import replace

from nacrad.bundle.model import Model
from nacrad.imaging.dicom.files import silence_libraries
from nacrad.imaging.discovery import discover
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from nacrad_service.analysis.measure import CaseMeasurer
from nacrad_service.analysis.score import NO_MODEL, score
from nacrad_service.clinical.entries import Chart, Entry
from nacrad_service.results.result import Result
from nacrad_service.settings.settings import Settings

CLINICAL = {"er": 0, "pr": 0, "her2": 1, "grade": 3, "nodal_status": 1, "tumour_size": 35}


def rendering(data, scratch):
    silence_libraries()
    Study.of(Patient.generate(2, 1)).write(scratch)
    lidc = [data / "lidc-0001" / "ct", data / "lidc-0001" / "seg" / "reader1.dcm"]
    cases = {
        "A phantom's prediction, with 107 features": ([scratch], Model.load("demo"), False),
        "LIDC, with all 851 features": (lidc, NO_MODEL, True),
        "A sarcoma's RTSTRUCT of 31 slices": ([data / "sarcoma/STS_001/CT"], NO_MODEL, False),
    }
    print("\n| Result | Report and card |\n|---|---|")
    for name, (paths, model, everything) in cases.items():
        measurer = CaseMeasurer.of(getattr(model, "manifest", None), Settings.load())
        ((seg, slices),) = discover(paths).cases.items()
        entries = [Entry("clinical", name, str(value)) for name, value in CLINICAL.items()]
        analysis = score(
            measurer.measure(measurer.locate(seg, slices)), model, Chart(entries), Settings.load()
        )
        seconds = []
        for _ in range(8):
            start = time.perf_counter()
            Result.of(replace(analysis, all_features=everything)).render()
            seconds.append(time.perf_counter() - start)
        print(f"| {name} | {statistics.median(seconds[1:]) * 1000:.0f} ms |")
