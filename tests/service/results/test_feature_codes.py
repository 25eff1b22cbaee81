from pydicom import dcmread

from nacrad.features.parameters.parameters import Parameters
from nacrad_service.results.sr.feature_codes import name_and_unit
from nacrad_service.results.sr.feature_items import add_features
from support.encodings import item

MEAN = "original_firstorder_Mean"


def test_normalised_features_have_no_unit(tmp_path):
    def unit(parameters):
        group = item(ContentSequence=[item(ValueType="NUM")])
        container = item(ContentSequence=[group])
        report = item(SpecificCharacterSet="ISO_IR 192", ContentSequence=[container])
        add_features(report, container, group, {MEAN: 1.0}, "CT", parameters)
        report.save_as(tmp_path / "sr", implicit_vr=False, little_endian=True)
        (group,) = dcmread(tmp_path / "sr", force=True).ContentSequence[0].ContentSequence
        (value,) = group.ContentSequence[1].MeasuredValueSequence
        return value.MeasurementUnitsCodeSequence[0].CodeValue

    assert unit({}) == "[hnsf'U]"
    assert unit({"setting": {"normalize": True}}) == "1"
    assert unit({"setting": {"landmarks": list(range(11))}}) == "1"


def test_each_role_has_its_own_unit():
    roles = {"main": {}, "t2": {"sequence": "t2", "setting": {"normalize": True}}}
    rescaled = Parameters.load({"images": roles}).rescaled_roles()
    assert name_and_unit(MEAN, "MR", rescaled)[1].value == "[arb'U]"
    assert name_and_unit(f"role-t2_{MEAN}", "MR", rescaled)[1].value == "1"
    assert name_and_unit("role-t2_original_shape_VoxelVolume", "MR", rescaled)[1].value == "mm3"
