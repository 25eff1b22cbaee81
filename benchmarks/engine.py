"""The 851 set against cropped pyradiomics, one thread each, in one run.

uv run --extra pyradiomics python benchmarks/engine.py
"""

import os

for variable in ("OMP", "OPENBLAS", "NUMBA"):
    os.environ[f"{variable}_NUM_THREADS"] = "1"

import logging
import math
import statistics
import time
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

import nacrad
from nacrad.imaging.itk import to_itk
from nacrad.imaging.volume import Region
from nacrad.phantom.anatomy import lesion
from nacrad.phantom.patient import Patient

SHAPE, SPACING = (120, 512, 512), (0.8, 0.8, 2.5)
ROUNDS = 7


def main():
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    extractor = RadiomicsFeatureExtractor(additionalInfo=False)
    extractor.enableImageTypeByName("Wavelet")

    def cropped_pyradiomics(image, mask):
        region = Region.of(sitk.GetArrayViewFromImage(mask).view(bool))
        box = tuple(slice(a - 4, b + 4) for a, b in zip(region.start, region.stop, strict=True))
        return extractor.execute(image[box[::-1]], mask[box[::-1]])

    print("| Tumour | Voxels | Cropped pyradiomics | nacrad | Ratio |\n|---|---|---|---|---|")
    for centimetres in (2, 5, 10):
        # The generator squashes a tumour by a tenth, on average.
        patient = replace(Patient.generate(0, centimetres), diameter=11 * centimetres)
        phantom = lesion(patient, SHAPE, SPACING)
        pair = [to_itk(a, phantom.grid) for a in (phantom.voxels, phantom.mask.astype(np.uint8))]
        theirs, ours = cropped_pyradiomics(*pair), nacrad.extract(*pair)
        assert len(ours) == 851
        assert all(math.isclose(ours[n], theirs[n], rel_tol=1e-6, abs_tol=1e-9) for n in theirs)
        seconds = {cropped_pyradiomics: [], nacrad.extract: []}
        for _ in range(ROUNDS):
            for tool, times in seconds.items():
                start = time.perf_counter()
                tool(*pair)
                times.append(time.perf_counter() - start)
        slow, fast = (statistics.median(times) * 1000 for times in seconds.values())
        print(
            f"| {centimetres} cm | {phantom.mask.sum():,} | {slow:.0f} ms | {fast:.1f} ms "
            f"| {slow / fast:.0f} |"
        )


if __name__ == "__main__":
    main()
