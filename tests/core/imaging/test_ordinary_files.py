"""DICOM files as exports and anonymisers leave them, and what lies beside them in a folder."""

import shutil

import numpy as np
import pytest
from pydicom import FileMetaDataset, dcmread, dcmwrite, uid
from pydicom.fileset import FileSet

from nacrad import Refusal
from nacrad.batch.case_sources import find_cases
from nacrad.imaging.discovery import discover
from support.encodings import as_rtstruct
from support.studies import everything, placed, small


def assert_is_read(phantom, *paths):
    (placement,) = placed(*paths)
    values = placement.image.take(placement.region.indices())[placement.region.mask]
    assert np.array_equal(values, phantom.voxels[phantom.mask])


@pytest.mark.parametrize("of_contours", [False, True])
@pytest.mark.parametrize("start", ["implicit", "explicit", "meta alone", "bare meta", "no syntax"])
def test_files_without_their_preamble_or_meta(tmp_path, start, of_contours):
    phantom, study = small()
    study = as_rtstruct(study, phantom) if of_contours else study
    for number, dataset in enumerate(everything(study)):
        path, dataset.file_meta = tmp_path / f"I{number}", FileMetaDataset()
        dataset.preamble = None if start in ("implicit", "explicit") else bytes(128)
        if start == "no syntax":
            dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
        elif dataset.preamble:
            dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dcmwrite(path, dataset, implicit_vr=start == "implicit", little_endian=True)
        if start == "meta alone":
            path.write_bytes(path.read_bytes()[132:])
    assert_is_read(phantom, tmp_path)


@pytest.mark.filterwarnings("ignore:Invalid value", "ignore:The value length")
@pytest.mark.parametrize("study_uid", ["f2c1a7be04d55c3a1b86e0f7d2c4a199", "1.2." + "3" * 70])
def test_a_hashed_or_long_study_uid(tmp_path, study_uid):
    phantom, study = small()
    for dataset in everything(study):
        dataset.StudyInstanceUID = study_uid
    study.write(tmp_path)
    assert_is_read(phantom, tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_files_are_passed_over_quietly(tmp_path):
    phantom, study = small()
    study.write(tmp_path)
    random = np.random.default_rng(1)
    starts = [b"", b"\x08\0\x05\0CS", b"\x08\0\0\0\x04\0\0\0", b"\x02\0\x10\0UI"]
    for number in range(40):
        (tmp_path / f"raw{number}").write_bytes(starts[number % 4] + random.bytes(number * 20))
    (tmp_path / "outcomes.xlsx").write_bytes(b"PK\x03\x04" + bytes(300))
    assert_is_read(phantom, tmp_path)


@pytest.mark.parametrize("name", ["b.zip", "b.TAR.GZ", "b.tar", "b.7z", "b.rar", "1.dcm.gz", "b"])
def test_an_archive_is_named(tmp_path, name):
    small()[1].write(tmp_path / "a")
    (tmp_path / name).write_bytes(b"PK\x03\x04" + bytes(300))
    for given, count in [(tmp_path, 1), (tmp_path / name, 0)]:
        cases, (failure,) = find_cases([given], None)
        assert (len(cases), failure.code) == (count, "packed-files")
        assert name in failure.cause


def test_a_dicomdir_stands_for_its_folder(tmp_path):
    phantom, study = small()
    files = FileSet()
    for dataset in everything(study):
        dataset.StudyID, dataset.StudyTime = "1", "120000"
        files.add(dataset)
    files.write(tmp_path)
    assert_is_read(phantom, tmp_path / "DICOMDIR")
    assert_is_read(phantom, tmp_path)


@pytest.mark.parametrize("keyword", ["BitsStored", "SOPClassUID"])
def test_a_missing_attribute_is_named(tmp_path, keyword):
    small()[1].write(tmp_path)
    image = dcmread(tmp_path / "ct" / "0001.dcm")
    del image[keyword]
    image.save_as(tmp_path / "ct" / "0001.dcm")
    (failure,) = discover([tmp_path]).failures
    assert f"it lacks {keyword}" in failure.cause


def test_a_folder_without_a_segmentation(tmp_path):
    small()[1].write(tmp_path)
    shutil.move(tmp_path / "seg.dcm", tmp_path / "._seg.dcm")
    with pytest.raises(Refusal, match="no-segmentation"):
        discover([tmp_path])
