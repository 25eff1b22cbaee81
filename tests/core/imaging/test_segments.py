import pytest

from nacrad.imaging.segmentations.segments import Code, Segment

TISSUE = Code("85756007", "SCT", "Tissue")
MASS = Code("M-03000", "SRT", "Mass")


def segment(label, type_=TISSUE, region=None):
    return Segment(1, label, None, type_, region, "", "")


@pytest.mark.parametrize(
    "label",
    [
        "Tumour",
        "tumor_1",
        "GTV-1",
        "Left LESION",
        "adenocarcinoma",
        "Peripheral mass",
        "Necrotic tumour",
        "Tumour no. 1",
        "Rim-enhancing mass",
        *("GTVt", "iGTV", "GTVprimary", "BreastTumor", "L-GTV", "Tumor_c40", "Tumeur", "Läsion"),
        *("Lesión", "Mammakarzinom", "Tumor without necrosis", "Mass behind nipple"),
        *("Tumour with clip", "Axillary tail mass", "Mass near axilla", "Mass abutting muscle"),
        *("Mass, spiculated margin", "Tumour, node positive", "Primary tumour (non-metastatic)"),
        *("Masse glande mammaire", "Tumeur prolongement axillaire", "Tumor axillärer Ausläufer"),
    ],
)
def test_labels_of_tumours(label):
    assert segment(label).is_tumour


@pytest.mark.parametrize(
    "label",
    [
        "Segment_1",
        "Breast",
        "Tumor bed",
        "peri-tumour",
        "Masseter",
        "Breast-GTV",
        "GTV+5mm",
        "GTV_LN",
        "non-tumour",
    ],
)
def test_labels_of_other_things(label):
    assert not segment(label).is_tumour


@pytest.mark.parametrize(
    "label",
    [
        *("Axillary mass", "GTVsb", "GTVn", "Lumpectomy", "Seroma", "Fibroadenoma lesion"),
        *("Lymphknoten", "Skin", "Clip", "Implant", "Fibroglandular tissue", "Zyste"),
        *("Fibroadénome", "Hämatom", "Sérome", "Lit tumoral", "CTVp", "PTVboost", "SLN"),
        *("Satellite lesion", "Breast without tumour", "Node near tumour"),
    ],
)
def test_a_label_that_names_something_else_overrules_the_code(label):
    nodes = "Axillary mass", "GTVn", "Lymphknoten", "SLN", "Node near tumour"
    assert segment(label, MASS).contrary_word
    assert segment(label, MASS).is_node == (label in nodes)


@pytest.mark.parametrize(
    "label", ["Segment 1", "IDC", "Target 1", "肿瘤", "Left breast - GTV", "IDC with clip"]
)
def test_an_unknown_label_is_left_to_the_images(label):
    assert (segment(label).is_tumour, segment(label).contrary_word) == (False, None)


def test_the_code_of_a_secondary_neoplasm_is_not_the_primary_tumour():
    assert not segment("Tumour", Code("14799000", "SCT", "Neoplasm, Secondary")).is_tumour


def test_a_code_marks_a_tumour_unless_the_label_denies_it():
    assert segment("Segment_1", MASS).is_tumour
    assert not segment("Axillary lymph node", MASS).is_tumour


@pytest.mark.parametrize(
    ("region", "site"),
    [
        (Code("T-28000", "SRT", "Lunge"), "lung"),
        (Code("76365002", "SCT", "Upper outer quadrant of breast"), "breast"),
        (Code("10200004", "SCT", "Liver"), "liver"),
        (Code("51185008", "SCT", "Chest"), None),
        (Code("51185008", "SCT", "Thoracic structure"), None),
        (Code("416775004", "SCT", "Chest, Abdomen and Pelvis"), None),
        (Code("87784001", "SCT", "Soft tissue"), None),
        (Code("78904004", "SCT", "Chest wall"), "chest wall"),
        (None, None),
    ],
)
def test_sites(region, site):
    assert segment("Tumour", region=region).site == site


def test_a_label_names_the_site_where_no_code_does():
    assert segment("Liver tumour").site == "liver"
    assert segment("Hepatic lesion").site == "liver"


@pytest.mark.parametrize(
    ("label", "region", "side"),
    [
        ("GTV_L", None, "left"),
        ("Rt breast mass", None, "right"),
        ("Tumour", Code("44029006", "SCT", "Left lung"), "left"),
        ("Right tumour", Code("80248007", "SCT", "Left breast"), None),
        ("Tumour", None, None),
        *(
            (label, None, None)
            for label in ("Tumor_R1", "Lesion L1", "Lesion L 2", "Tumour pre-RT")
        ),
        *((label, None, None) for label in ("Läsion", "Lésion", "RT GTV", "l'IDC")),
        *((label, None, "right") for label in ("Läsion rechts", "Lésion sein droit", "右乳肿瘤")),
        *((label, None, "left") for label in ("L-GTV", "LeftTumour", "Tumor links")),
        *((label, None, "left") for label in ("Tumor li", "LtBreast", "Tumor linkerborst")),
        *((label, None, None) for label in ("Mass left of clip", "Tumeur de l\u2019aréole")),
    ],
)
def test_sides(label, region, side):
    assert segment(label, region=region).side == side
