"""What a researcher would write: SimpleITK, highdicom and default pyradiomics, study by study."""

import logging
import sys
from pathlib import Path

import highdicom as hd
import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

logging.getLogger("radiomics").setLevel(logging.ERROR)


def measure(study, wavelet=True):
    extractor = RadiomicsFeatureExtractor()
    extractor.enableImageTypeByName("Wavelet", bool(wavelet))
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(reader.GetGDCMSeriesFileNames(study / "ct"))
    reader.MetaDataDictionaryArrayUpdateOn()
    image = reader.Execute()
    uids = [reader.GetMetaData(z, "0008|0018").strip("\0 ") for z in range(image.GetDepth())]
    pixels = hd.seg.segread(study / "seg.dcm").get_pixels_by_source_instance(
        uids, ignore_spatial_locations=True, assert_missing_frames_are_empty=True
    )
    mask = sitk.GetImageFromArray(pixels[..., 0].astype(np.uint8))
    mask.CopyInformation(image)
    return extractor.execute(image, mask)


if __name__ == "__main__":
    for study in map(Path, sys.argv[1:]):
        assert len(measure(study)) > 851
