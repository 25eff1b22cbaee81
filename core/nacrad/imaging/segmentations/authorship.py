"""The header of a SEG or an RTSTRUCT may say who, or what, made its outlines."""

from pydicom import Dataset

from nacrad.imaging.dicom.files import optional_items, optional_text

# Software writes these where it was told no name.
_PLACEHOLDERS = {"unknown", "unspecified", "anonymous", "anonymized", "anonymised", "none", "n/a"}


def author_of(header: Dataset) -> str:
    """Return the person that the header names, with the family name first, or an empty string.

    A reviewer comes last, because approving an outline does not change who drew it.
    """
    observations = optional_items(header, "RTROIObservationsSequence")
    names = (
        _stated(header, "ContentCreatorName"),
        _stated(header, "OperatorsName"),
        *(_stated(observation, "ROIInterpreter") for observation in observations),
        _stated(header, "ReviewerName"),
    )
    return next(filter(None, names), "")


def outliner_of(header: Dataset, segment_number: int) -> str:
    """Return who outlined a segment: the person, the algorithm, or else the software.

    An outline that a machine made alone is never put down to the person who saved it.
    """
    kind, algorithm = _method(header, segment_number)
    author = author_of(header)
    software = _stated(header, "ManufacturerModelName")
    # dcmqi gives the address of its source code as its model.
    if not software or "/" in software:
        software = _stated(header, "Manufacturer")
    tool = algorithm or software
    if is_automatic(header, segment_number):
        return f"{tool or 'software'} (automatic)"
    if kind == "SEMIAUTOMATIC" and (author or tool):
        return f"{author or tool} (semi-automatic)"
    return author or (tool and f"a user of {tool}")


def is_automatic(header: Dataset, segment_number: int) -> bool:
    return _method(header, segment_number)[0] == "AUTOMATIC"


def _method(header: Dataset, segment_number: int) -> tuple[str, str]:
    """Return the type and the name of the segment's algorithm."""
    for sequence, number, kind, name in (
        ("SegmentSequence", "SegmentNumber", "SegmentAlgorithmType", "SegmentAlgorithmName"),
        (
            "StructureSetROISequence",
            "ROINumber",
            "ROIGenerationAlgorithm",
            "ROIGenerationDescription",
        ),
    ):
        for item in optional_items(header, sequence):
            if optional_text(item, number).lstrip("0") == str(segment_number):
                return _stated(item, kind).upper(), _stated(item, name)
    return "", ""


def _stated(dataset: Dataset, keyword: str) -> str:
    """Return an attribute's first value in words, without the separators of a person's name."""
    first = optional_text(dataset, keyword).split("\\")[0]
    words = " ".join(first.strip("=").split("=")[0].replace("^", " ").split())
    return "" if words.casefold() in _PLACEHOLDERS else words
