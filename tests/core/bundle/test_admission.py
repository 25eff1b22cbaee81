"""Which images a bundle scores."""

from dataclasses import replace

import pytest

from nacrad import Refusal
from nacrad.bundle.admission import check_images
from nacrad.bundle.archive import read_archive
from nacrad.bundle.upgrade import contrast_since_format_3
from nacrad.imaging.placement.acquisition import Acquisition
from support.command import ROOT

SCAN = Acquisition("CT", "enhanced", "LPS", (1.0, 1.0, 2.0), "", "", "", False, None)


def code(manifest, **changes):
    try:
        check_images(replace(SCAN, **changes), manifest)
    except Refusal as refusal:
        return refusal.code
    return None


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_bundle_admits_ordinary_scans_that_may_be_enhanced(version):
    manifest = read_archive(ROOT / "tests" / "released" / f"bundle-{version}.zip").manifest
    trained = manifest.images["main"].training
    assert (trained.kind, trained.contrast) == (("ordinary",), ("enhanced", "unknown"))
    assert code(manifest) is code(manifest, contrast="unknown") is None
    assert code(manifest, contrast="unenhanced") == "other-contrast"
    assert code(manifest, kind="virtual non-contrast", contrast="unenhanced") == "other-kind"
    assert code(manifest, modality="MR") == "other-modality"
    assert code(manifest, lossy=True) == "lossy-images"
    assert code(manifest, orientation="PIR") == "other-orientation"


def test_a_model_of_clinical_values_takes_any_image():
    assert code(read_archive("ispy2-clinical").manifest, kind="iodine map") is None


def test_the_older_meaning_of_unenhanced():
    assert contrast_since_format_3(["unenhanced"]) == ("unenhanced", "unknown")
    assert contrast_since_format_3(["enhanced"]) == ("enhanced",)
    assert contrast_since_format_3([]) == ()
