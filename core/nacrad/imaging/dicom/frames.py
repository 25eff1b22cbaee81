"""A DICOM object has frames, and functional groups describe each of them."""

from dataclasses import dataclass

from pydicom import Dataset

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.plane import Plane
from nacrad.refusal import Refusal

MAX_FRAMES = 50_000


@dataclass(frozen=True)
class Frame:
    number: int | None  # from 1; None in an object without functional groups
    own: Dataset
    shared: Dataset

    def group(self, keyword: str) -> Dataset:
        """Return one of the frame's functional groups.

        A single-frame image has the attributes of every group at its top level.
        """
        if self.number is None:
            return self.own
        items: list[Dataset] = self.own.get(keyword) or self.shared.get(keyword) or [Dataset()]
        return items[0]

    def items(self, keyword: str) -> list[Dataset]:
        """Return every item of a descriptive functional group."""
        return dicom.optional_items(self.own, keyword) or dicom.optional_items(self.shared, keyword)

    def attribute_sets(self, header: Dataset) -> list[Dataset]:
        """Return the header, and the groups in which a converted series keeps its attributes."""
        kinds = ("Shared", "PerFrame") if self.number else ()
        groups = (self.items(f"Unassigned{kind}ConvertedAttributesSequence") for kind in kinds)
        return [header, *(item for items in groups for item in items)]

    def plane(self) -> Plane:
        return Plane(
            dicom.numbers(self.group("PlanePositionSequence"), "ImagePositionPatient", 3),
            dicom.numbers(self.group("PlaneOrientationSequence"), "ImageOrientationPatient", 6),
            dicom.numbers(self.group("PixelMeasuresSequence"), "PixelSpacing", 2),
        )


def frames_of(dataset: Dataset) -> list[Frame]:
    count = int(dataset.get("NumberOfFrames") or 1)
    if count > MAX_FRAMES:
        raise Refusal(
            "too-large",
            f"The file has over {MAX_FRAMES:,} frames.",
            "Export only the series or the segments that show the lesion.",
        )
    if "PerFrameFunctionalGroupsSequence" not in dataset and count == 1:
        return [Frame(None, dataset, dataset)]
    shared = (dataset.get("SharedFunctionalGroupsSequence") or [Dataset()])[0]
    groups = dataset.get("PerFrameFunctionalGroupsSequence") or ()
    if len(groups) != count:
        raise dicom.unreadable("The file does not describe each of its frames.")
    return [Frame(number, own, shared) for number, own in enumerate(groups, 1)]
