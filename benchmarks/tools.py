"""One tool, timed on request. It runs in the tool's own environment.

Started with the tool's name and a thread count, it reads the path of a case from each line of
standard input, runs the tool on it once and answers with the seconds that took.
"""

import os
import sys

TOOL, THREADS = sys.argv[1:]
for library in ("OMP", "OPENBLAS", "NUMBA", "PICTOLOGICS"):
    os.environ[f"{library}_NUM_THREADS"] = THREADS
os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = THREADS

import functools
import itertools
import logging
import tempfile
import time
import warnings

import numpy as np

MAPPED = ["JointEntropy", "Contrast"]
FAMILIES = ["glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
BANDS = ["".join(letters) for letters in itertools.product("LH", repeat=3)]


def box_of(mask, margin):
    """As quickly as nacrad finds it, so that no peer loses time here."""
    planes = np.flatnonzero(mask.reshape(len(mask), -1).max(axis=1))
    footprint = mask[planes[0] : planes[-1] + 1].max(axis=0)
    filled = planes, np.flatnonzero(footprint.max(axis=1)), np.flatnonzero(footprint.max(axis=0))
    return tuple(slice(int(axis[0]) - margin, int(axis[-1]) + 1 + margin) for axis in filled)


def itk_pair(case):
    import SimpleITK as sitk

    pair = [sitk.GetImageFromArray(case[name]) for name in ("image", "mask")]
    for image in pair:
        image.SetSpacing(case["spacing"].tolist())
    return pair


def cropped(case, run):
    (image, mask), labels = itk_pair(case), case["mask"]

    def timed():
        box = box_of(labels, 4)[::-1]
        return run(image[box], mask[box])

    return timed


def nacrad_set(case):
    import nacrad

    return functools.partial(nacrad.extract, *itk_pair(case))


def nacrad_maps(case):
    import nacrad

    return functools.partial(nacrad.maps, *itk_pair(case), [f"original_glcm_{n}" for n in MAPPED])


def pyradiomics_set(case):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    extractor = RadiomicsFeatureExtractor(additionalInfo=False)
    extractor.enableImageTypeByName("Wavelet")
    return cropped(case, extractor.execute)


def flash_maps(case):
    from flash_radiomics import RadiomicsFeatureExtractor

    extractor = RadiomicsFeatureExtractor(
        backend="cpu", num_threads=int(THREADS), binWidth=25, kernelRadius=1, additionalInfo=False
    )
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(glcm=MAPPED)
    # It always writes a file too; this keeps that off the disk where it can.
    folder = tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)

    def run(image, mask):
        path = f"{folder.name}/{time.time_ns()}.h5"
        return extractor.execute(image, mask, spatialMode=True, output_hdf5_path=path)

    return cropped(case, run)


def pictologics_set(case):
    """The nearest families, by its functions on the cropped image: its fastest use."""
    from pictologics import Image
    from pictologics.features import intensity, morphology, texture
    from pictologics.filters import wavelet_transform
    from pictologics.preprocessing import discretise_image

    volume, labels, spacing = case["image"], case["mask"], tuple(case["spacing"][::-1])

    def timed():
        box = box_of(labels, 4)
        image, mask = volume[box].astype(np.float64), labels[box].copy()
        inside = mask > 0
        found = morphology.calculate_morphology_features(Image(mask, spacing, (0, 0, 0)))
        for band in (None, *BANDS):
            derived = wavelet_transform(image, "coif1", 1, band, "periodic") if band else image
            values = derived[inside]
            lowest = values.min() // 25 * 25
            levels = discretise_image(derived, "FBS", mask, bin_width=25, min_val=lowest)
            count = int((values.max() - lowest) // 25) + 1
            features = intensity.calculate_intensity_features(values)
            features |= texture.calculate_all_texture_features(
                levels, mask, count, families=FAMILIES
            )
            found |= {f"{band}_{name}": value for name, value in features.items()}
        return found

    return timed


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    answers, sys.stdout = sys.stdout, sys.stderr
    prepared = functools.lru_cache(1)(lambda path: globals()[TOOL](dict(np.load(path))))
    for line in sys.stdin:
        run = prepared(line.strip())
        start = time.perf_counter()
        found = run()
        seconds = time.perf_counter() - start
        assert len(found) >= (800 if TOOL.endswith("_set") else len(MAPPED))
        print(seconds, file=answers, flush=True)


main()
