"""The kind of an image and its contrast, as its header tells them."""

import pytest
from pydicom import dcmread

from nacrad.imaging.dicom.contrast import contrast_of
from nacrad.imaging.dicom.frames import Frame, frames_of
from nacrad.imaging.dicom.image_kind import kind_of
from nacrad.imaging.dicom.slices import read_slices
from support.encodings import as_enhanced, item
from support.studies import outcomes, small

PARAMETERS = {"featureClass": {"firstorder": ["Mean"]}}
DERIVED = "DERIVED\\PRIMARY\\AXIAL\\"


def alone(**attributes):
    header = item(**attributes)
    return header, Frame(None, header, header)


def measured(folder, **attributes):
    study = small()[1]
    for image in study.images:
        image.update(attributes)
    (outcome,) = outcomes(study, folder, PARAMETERS)
    return outcome


@pytest.mark.parametrize(
    ("image_type", "description", "kind"),
    [
        ("ORIGINAL\\PRIMARY\\AXIAL\\CT_SOM5 SPI", "Thorax 1.0 Br40", "ordinary"),
        ("ORIGINAL\\PRIMARY\\AXIAL\\CT_SOM5 MON", "Monitoring", "ordinary"),
        (DERIVED + "CT_SOM5 MPR", "Thorax cor", "ordinary"),
        ("DERIVED\\SECONDARY\\REFORMATTED\\AVERAGE", "COR 3x3", "ordinary"),
        (DERIVED + "ENERGY_PROP_WT", "DE Thorax M_0.6", "ordinary"),
        ("", "Thorax vue axiale", "ordinary"),
        ("", "Thins for MIP", "ordinary"),
        ("", "Chest 80 ml iodine 100 kV", "ordinary"),
        (DERIVED + "CT_SOM5 MIP", "", "maximum projection"),
        ("DERIVED\\SECONDARY\\REFORMATTED\\AVERAGE", "AX_MIP_10", "maximum projection"),
        ("DERIVED\\SECONDARY\\REFORMATTED\\MIN IP", "", "minimum projection"),
        ("", "Lung MinIP", "minimum projection"),
        ("", "ThickMIP", "maximum projection"),
        ("DERIVED\\SECONDARY\\PJN", "", "projection"),
        (DERIVED + "SUBTRACTION", "", "subtraction"),
        (DERIVED + "VMI", "", "monoenergetic"),
        (DERIVED + "VMI", "MonoE 70keV[HU]", "monoenergetic 70 keV"),
        (DERIVED + "ME67KEV", "", "monoenergetic 67 keV"),
        ("", "Mono+ 40 keV MIP", "monoenergetic 40 keV, maximum projection"),
        ("", "Thorax VNC 70 keV", "virtual non-contrast"),
        ("", "Virtual Unenhanced", "virtual non-contrast"),
        (DERIVED + "MAT_REMOVED", "VNC", "virtual non-contrast"),
        (DERIVED + "MAT_REMOVED", "", "material removed"),
        (DERIVED + "MAT_SPECIFIC", "Iodine", "iodine map"),
        (DERIVED + "MAT_SPECIFIC", "Water (Iodine)", "material map"),
        ("", "Iodine no Water [mg/ml]", "iodine map"),
        (DERIVED + "EFF_ATOMIC_NUM", "", "atomic number map"),
        (DERIVED + "ELECTRON_DENSITY", "", "electron density map"),
    ],
)
def test_the_kind(image_type, description, kind):
    found = alone(ImageType=image_type, SeriesDescription=description, SliceThickness=3)
    assert kind_of(*found, "CT") == kind


def test_a_thick_average_is_a_slab():
    found = alone(ImageType="DERIVED\\SECONDARY\\REFORMATTED\\AVERAGE", SliceThickness=10)
    assert kind_of(*found, "CT") == "averaged slab"


def test_an_enhanced_ct_is_described_by_its_frames(tmp_path):
    study = as_enhanced(small()[1])
    (shared,) = study.images[0].SharedFunctionalGroupsSequence
    shared.CTImageFrameTypeSequence = [item(FrameType="DERIVED\\PRIMARY\\VOLUME\\NONE\\VMI")]
    shared.MultienergyCTCharacteristicsSequence = [item(MonoenergeticEnergyEquivalent=55.0)]
    shared.ContrastBolusUsageSequence = [item(ContrastBolusAgentAdministered="NO")]
    (row,) = outcomes(study, tmp_path, PARAMETERS)
    assert (row["image_kind"], row["contrast"]) == ("monoenergetic 55 keV", "unenhanced")


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"ImageType": DERIVED + "MAT_SPECIFIC", "RescaleType": "US"}, "material map"),
        ({"SeriesDescription": "Iodine map"}, "iodine map"),
        ({"RescaleType": "MGML"}, "MGML"),
        ({"RescaleType": "US", "MultienergyCTAcquisition": "YES"}, "unspecified unit"),
    ],
)
def test_values_that_are_not_hounsfield_units_are_refused(tmp_path, attributes, cause):
    refusal = measured(tmp_path, **attributes)
    assert refusal.code == "no-rescale"
    assert cause in refusal.cause


def test_values_in_hounsfield_units_are_measured(tmp_path):
    assert measured(tmp_path, RescaleType="US")["image_kind"] == "ordinary"
    row = measured(tmp_path, ImageType=DERIVED + "MAT_SPECIFIC", RescaleType="HU")
    assert row["image_kind"] == "material map"


AGENTS = {
    "enhanced": "Iohexol|ISOVUE300/100|APPLIED|IV|Non-ionic contrast|Oral & IV|OMNI 350 NO ORAL|"
    "Readi-Cat + Omnipaque|Ultravist 370 0,9% NaCl|no oral, Isovue",
    "unenhanced": "NO CONTRAST|nativ|ohne KM|SANS|WITHOUT|0|0 ml|Oral|NONE|NON-CONTRAST|W/O|"
    "oral contrast only|Gastrografin|ORAL, NO IV|sin contraste",
    "unknown": "|N/A|ANONYMIZED|-",
}


@pytest.mark.parametrize(
    ("agent", "contrast"), [(a, c) for c, agents in AGENTS.items() for a in agents.split("|")]
)
def test_the_agents_name(agent, contrast):
    assert contrast_of(*alone(ContrastBolusAgent=agent)) == contrast


@pytest.mark.parametrize(
    ("attributes", "contrast"),
    [
        ({}, "unknown"),
        ({"ContrastBolusRoute": "IV", "ContrastBolusVolume": 80}, "enhanced"),
        ({"ContrastBolusVolume": 80}, "enhanced"),
        ({"ContrastBolusVolume": "0.0"}, "unknown"),
        ({"ContrastBolusAgent": "APPLIED", "ContrastBolusVolume": 0}, "enhanced"),
        ({"ContrastBolusAgent": "Omnipaque", "ContrastBolusRoute": "Oral"}, "unenhanced"),
        ({"ContrastBolusAgent": "Omnipaque", "ContrastBolusRoute": "Oral & IV"}, "enhanced"),
        ({"ContrastBolusAgent": "Barium", "ContrastBolusVolume": 900}, "unenhanced"),
        ({"ContrastBolusAgent": "Barium", "ContrastBolusRoute": "Oral & IV"}, "enhanced"),
        ({"ContrastBolusAgent": "NONE", "ContrastBolusRoute": "IV"}, "unenhanced"),
        ({"ContrastBolusAgent": "NONE", "SeriesDescription": "Chest +C"}, "unknown"),
        ({"ContrastBolusAgentSequence": [item(CodeMeaning="Iohexol")]}, "enhanced"),
        ({"ContrastBolusAgent": "Iohexol", "SeriesDescription": "Thorax nativ"}, "unenhanced"),
        ({"ContrastBolusAgent": "Iohexol", "SeriesDescription": "PRE-CONTRAST"}, "unenhanced"),
        ({"ContrastBolusAgent": "Iohexol", "SeriesDescription": "W/ AND W/O CONTRAST"}, "enhanced"),
        ({"ContrastBolusAgent": "Gadovist", "SeriesDescription": "T1 without FS"}, "enhanced"),
        ({"SeriesDescription": "CHEST WITH CONTRAST"}, "enhanced"),
        ({"SeriesDescription": "CHEST W/O"}, "unenhanced"),
        ({"ContrastBolusAgent": "Imeron", "SeriesDescription": "Thorax nativ/KM"}, "enhanced"),
        ({"SeriesDescription": "No IV contrast, no oral contrast"}, "unenhanced"),
        ({"SeriesDescription": "C-SPINE"}, "unknown"),
        *(
            ({"SeriesDescription": words}, "unenhanced")
            for words in ("Plain", "Thorax blanco", "bez kontrastu", "胸部平扫", "単純")
        ),
        ({"SeriesDescription": "平扫+增强"}, "unknown"),
        ({"ContrastBolusAgent": "aucun"}, "unenhanced"),
        ({"StudyDescription": "CT CHEST WITH AND WITHOUT CONTRAST"}, "unknown"),
        ({"StudyDescription": "CT CHEST WITH CONTRAST"}, "unknown"),
        ({"StudyDescription": "CT CHEST WITHOUT IV CONTRAST"}, "unenhanced"),
    ],
)
def test_the_contrast(attributes, contrast):
    assert contrast_of(*alone(**attributes)) == contrast


def test_an_mr_phase_follows_the_same_reading(tmp_path):
    image = small()[1].images[0]
    image.SOPClassUID = "1.2.840.10008.5.1.4.1.1.4"
    for agent, volume, expected in [("ohne KM", None, False), ("", 14, True)]:
        image.ContrastBolusAgent, image.ContrastBolusVolume = agent, volume
        image.save_as(tmp_path / "image", enforce_file_format=True)
        assert read_slices(tmp_path / "image")[0].names_agent == expected


@pytest.mark.parametrize(
    ("folder", "contrast"),
    [("lidc-0001/ct", "enhanced"), ("sarcoma/STS_001/CT/dicom/image", "unknown")],
)
def test_real_scans(data, folder, contrast):
    header = dcmread(min((data / folder).glob("*.dcm")))
    (frame,) = frames_of(header)
    assert (kind_of(header, frame, "CT"), contrast_of(header, frame)) == ("ordinary", contrast)
