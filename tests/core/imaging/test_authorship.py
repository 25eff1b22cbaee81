"""Who made an outline, by the header of its SEG or RTSTRUCT."""

import pytest
from pydicom import Dataset, dcmread

from nacrad.imaging.segmentations.authorship import author_of, outliner_of


def dataset(**attributes):
    made = Dataset()
    made.update(attributes)
    return made


def seg(kind, algorithm="", **attributes):
    described = dataset(SegmentNumber=2, SegmentAlgorithmType=kind, SegmentAlgorithmName=algorithm)
    other = dataset(SegmentNumber=1, SegmentAlgorithmType="AUTOMATIC")
    return dataset(SegmentSequence=[other, described], **attributes)


def rtstruct(kind, **attributes):
    roi = dataset(ROINumber=2, ROIGenerationAlgorithm=kind)
    return dataset(StructureSetROISequence=[roi], **attributes)


@pytest.mark.parametrize(
    ("header", "author", "outliner"),
    [
        (seg("MANUAL", "Brush", ContentCreatorName="Roe^Ann^^"), "Roe Ann", "Roe Ann"),
        (seg("MANUAL", ContentCreatorName="=山田^花子"), "山田 花子", "山田 花子"),
        (seg("MANUAL", ContentCreatorName="^^", Manufacturer="Unspecified"), "", ""),
        (seg("MANUAL", ManufacturerModelName="http://a/b", Manufacturer="Q"), "", "a user of Q"),
        (seg("SEMIAUTOMATIC", "GrowCut"), "", "GrowCut (semi-automatic)"),
        (seg("AUTOMATIC", "Net", ContentCreatorName="Roe"), "Roe", "Net (automatic)"),
        (rtstruct("MANUAL", OperatorsName=["Roe", "Poe"], ReviewerName="Doe"), "Roe", "Roe"),
        (rtstruct("", OperatorsName="ANONYMOUS", ReviewerName="Doe"), "Doe", "Doe"),
        (rtstruct("", RTROIObservationsSequence=[dataset(ROIInterpreter="Poe")]), "Poe", "Poe"),
        (rtstruct("AUTOMATIC"), "", "software (automatic)"),
        (Dataset(), "", ""),
    ],
)
def test_the_person_the_algorithm_or_the_software(header, author, outliner):
    assert (author_of(header), outliner_of(header, 2)) == (author, outliner)


def test_ohif_names_only_its_tool(data):
    header = dcmread(data / "seg-viewers" / "ohif" / "save1.dcm")
    assert (author_of(header), outliner_of(header, 1)) == ("", "a user of OHIF Brush")
