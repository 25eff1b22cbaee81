"""NIfTI and NRRD masks that other programs have resampled, scaled or layered."""

import struct

import numpy as np
import pytest
import SimpleITK as sitk

import nacrad
from nacrad.imaging.geometry.itk import to_itk
from support.studies import small

PHANTOM = small()[0]
IMAGE = to_itk(PHANTOM.voxels, PHANTOM.grid)
MASK = to_itk(PHANTOM.mask.astype(np.uint8), PHANTOM.grid)
FLOATS = sitk.Cast(MASK, sitk.sitkFloat64)
PARAMETERS = {"featureClass": {"firstorder": ["Mean", "Energy"]}}


def test_rounding_errors_lose_no_voxel():
    expected = nacrad.extract(IMAGE, MASK, PARAMETERS)
    noisy = sitk.Resample(FLOATS, FLOATS, sitk.Transform(), sitk.sitkBSpline)
    for mask in (noisy, FLOATS * 0.9999999, sitk.Cast(FLOATS, sitk.sitkFloat32)):
        assert nacrad.extract(IMAGE, mask, PARAMETERS) == expected


def test_fractions_are_refused_with_their_cause():
    shifted = sitk.Resample(FLOATS, sitk.TranslationTransform(3, (0.2, 0.2, 0.5)), sitk.sitkLinear)
    two_labels = FLOATS * 2
    two_labels[:3, :3, :3] = 1
    for mask, cause in [(shifted, "interpolation"), (two_labels * 0.99, "scaled")]:
        with pytest.raises(nacrad.Refusal, match=rf"{cause}.*\[fractional-mask\]"):
            nacrad.extract(IMAGE, mask, PARAMETERS)


@pytest.mark.parametrize("channel", [0, 1])
def test_a_layered_mask_is_read_as_by_pyradiomics(radiomics, tmp_path, channel):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    path, setting = tmp_path / "mask.seg.nrrd", {"label_channel": channel, "additionalInfo": False}
    sitk.WriteImage(sitk.Compose([MASK, sitk.BinaryErode(MASK)]), path)
    parameters = PARAMETERS | {"setting": setting}
    expected = RadiomicsFeatureExtractor(parameters).execute(IMAGE, str(path))
    for engine in ("nacrad", "pyradiomics"):
        found = nacrad.extract(IMAGE, path, parameters, engine=engine)
        assert found == pytest.approx({name: float(value) for name, value in expected.items()})


def test_a_nifti_that_is_out_of_square_is_refused_for_its_orientation(tmp_path):
    sitk.WriteImage(IMAGE, path := tmp_path / "image.nii")
    content = bytearray(path.read_bytes())
    struct.pack_into("<h", content, 252, 0)  # Without a qform, the sform counts.
    struct.pack_into("<f", content, 284, 0.01)
    path.write_bytes(content)
    with pytest.raises(nacrad.Refusal, match="orientation whose axes are not at right angles"):
        nacrad.extract(path, MASK)
