import numpy as np
from scipy import stats

from nacrad.phantom.anatomy import chest, lesion
from nacrad.phantom.patient import Patient
from support.command import nacrad, peer, run


def test_a_seed_gives_the_same_valid_study(tmp_path):
    for name in "ab":
        assert nacrad("phantoms", "--count", 1, "--seed", 5, "--out", tmp_path / name).ok
    a, b = (next((tmp_path / name).glob("*/ct/0018.dcm")) for name in "ab")
    assert a.read_bytes() == b.read_bytes()
    for path, kind in ((a, "CTImage"), (a.parents[1] / "seg.dcm", "Segmentation")):
        assert run(peer("dciodvfy"), path).stderr.split() == [kind]


def test_an_existing_folder_is_left_alone(tmp_path):
    (tmp_path / "outcomes.csv").write_text("mine")
    assert "already exists" in nacrad("phantoms", "--out", tmp_path).err
    assert (tmp_path / "outcomes.csv").read_text() == "mine"


def test_the_planted_signal_is_in_the_voxels():
    patients = [Patient.generate(3, number) for number in range(150)]
    phantoms = [lesion(patient, (20, 30, 30), (2.5, 2.5, 3.5)) for patient in patients]
    spreads = np.array([p.voxels[p.mask].std() for p in phantoms])
    responded = np.array([patient.responded for patient in patients])
    assert stats.mannwhitneyu(spreads[responded], spreads[~responded], alternative="less")[1] < 1e-3


def test_the_tumour_is_a_dense_mass_in_a_breast():
    phantom = chest(Patient.generate(3, 1))
    _, rows, columns = np.nonzero(phantom.mask)
    assert rows.mean() < phantom.mask.shape[1] / 3
    assert abs(columns.mean() - phantom.mask.shape[2] / 2) > 30
    assert 30 < phantom.voxels[phantom.mask].mean() < 110
