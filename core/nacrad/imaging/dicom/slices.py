"""A slice is a CT or MR file, or one frame of it. Its pixels are decoded only when needed."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels.utils import pixel_array

from nacrad.arrays import Array
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom import image_kind, sequence_tags
from nacrad.imaging.dicom.frames import Frame, frames_of
from nacrad.imaging.dicom.plane import Plane
from nacrad.refusal import Refusal

MODALITIES: dict[str, str] = {
    uid.CTImageStorage: "CT",
    uid.EnhancedCTImageStorage: "CT",
    uid.LegacyConvertedEnhancedCTImageStorage: "CT",
    uid.MRImageStorage: "MR",
    uid.EnhancedMRImageStorage: "MR",
    uid.LegacyConvertedEnhancedMRImageStorage: "MR",
}
_LOSSLESS_SYNTAXES = (
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
)
# These transfer syntaxes can be decoded. They are in order of preference.
SYNTAXES = (
    *dicom.UNCOMPRESSED_SYNTAXES,
    *_LOSSLESS_SYNTAXES,
    uid.JPEG2000,
    uid.JPEGLSNearLossless,
    uid.JPEGBaseline8Bit,
)
_PHASE_OF_IMAGE = ("AcquisitionNumber", "TemporalPositionIdentifier", "EchoNumbers")
_PHASE_OF_FRAME = ("TemporalPositionIndex", "StackID")


@dataclass(frozen=True)
class Slice:
    path: Path
    uid: str
    frame: int | None  # its number in a multi-frame image
    sop_class: str
    series_uid: str
    study_uid: str
    frame_uid: str
    patient_key: str
    acquisition: str
    plane: Plane
    size: tuple[int, int]
    thickness: float | None
    stored_range: tuple[int, int]
    rescale: tuple[float, float] | None  # slope and intercept
    lossy: bool
    is_localizer: bool  # no part of a volume, but a segmentation may list it
    other_unit: str = ""  # why a CT's values are not in HU
    # The fields below tell roles apart. Except for the study's, they are read only from MR. Two
    # exports of one image may differ in them.
    study_date: str = field(default="", compare=False)
    study_description: str = field(default="", compare=False)
    description: str = field(default="", compare=False)  # of the series
    image_type: str = field(default="", compare=False)
    echo: str = field(default="", compare=False)
    names_agent: bool = field(default=False, compare=False)
    series_number: float | None = field(default=None, compare=False)
    acquisition_number: float | None = field(default=None, compare=False)
    instance_number: float | None = field(default=None, compare=False)
    temporal_position: float | None = field(default=None, compare=False)
    temporal_positions: float | None = field(default=None, compare=False)
    trigger_time: float | None = field(default=None, compare=False)
    time_of_day: float | None = field(default=None, compare=False)  # seconds

    def pixel_type(self) -> np.dtype[np.generic]:
        """Return the type that SimpleITK gives the rescaled values. Resampling truncates to it."""
        slope, intercept = self._slope_and_intercept()
        if not (slope.is_integer() and intercept.is_integer()):
            return np.dtype(np.float64)
        low, high = sorted(slope * value + intercept for value in self.stored_range)
        for size in (2, 4) if self.stored_range[1] > 255 else (1, 2, 4):
            dtype = np.dtype(f"{'u' if low >= 0 else 'i'}{size}")
            if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
                return dtype
        return np.dtype(np.float64)

    def pixels(self, dataset: Dataset, dtype: np.dtype[np.generic]) -> Array:
        """Decode the slice from its file's dataset. CT values are in Hounsfield units."""
        slope, intercept = self._slope_and_intercept()
        with dicom.decoding(dataset):
            dicom.check_pixel_length(dataset)
            stored = pixel_array(
                dataset, index=(self.frame or 1) - 1, decoding_plugin=dicom.decoder_for(dataset)
            )
        if stored.shape != self.size:
            raise dicom.unreadable("An image's pixel data is not one grey frame.")
        return np.asarray((stored * slope + intercept).astype(dtype))

    def _slope_and_intercept(self) -> tuple[float, float]:
        if self.other_unit:
            raise Refusal(
                "no-rescale",
                f"The CT's values are not in HU: {self.other_unit}.",
                "Outline the lesion on the ordinary CT series.",
            )
        if self.rescale is None and MODALITIES[self.sop_class] == "CT":
            raise Refusal(
                "no-rescale",
                "The CT's values are not known in HU: it lacks RescaleSlope or RescaleIntercept.",
                "Send the scanner's original series.",
            )
        return self.rescale or (1.0, 0.0)


def slices_of(header: Dataset, path: Path) -> list[Slice]:
    """Return the slices of a CT or MR image.

    Other kinds of object have none, and neither have screen captures and localizers without a
    position.
    """
    if dicom.text(header, "SOPClassUID") not in MODALITIES:
        return []
    try:
        return [_slice(header, frame, path) for frame in frames_of(header)]
    except Refusal:
        kind = dicom.text(header, "ImageType")
        placed = dicom.text(header, "ImagePositionPatient") or "NumberOfFrames" in header
        if "LOCALIZER" in kind or ("SECONDARY" in kind and not placed):
            return []
        raise


def _slice(header: Dataset, frame: Frame, path: Path) -> Slice:
    sop_class, bits = str(header.SOPClassUID), int(header.BitsStored)
    if not 1 <= bits <= 32:
        raise dicom.unreadable("BitsStored is not valid.")
    lowest = -(1 << bits - 1) if header.PixelRepresentation else 0
    scaling, content = map(
        frame.group, ("PixelValueTransformationSequence", "FrameContentSequence")
    )
    slope, intercept = (
        dicom.optional_number(scaling, f"Rescale{k}") for k in ("Slope", "Intercept")
    )
    phase = _PHASE_OF_FRAME if frame.number else _PHASE_OF_IMAGE
    syntax, flag = header.file_meta.TransferSyntaxUID, dicom.text(header, "LossyImageCompression")
    # Only JPEG 2000's general syntaxes can hold either kind; there the flag decides.
    lossless = syntax in _LOSSLESS_SYNTAXES or (
        syntax in uid.JPEG2000TransferSyntaxes and flag == "00"
    )
    return Slice(
        path=path,
        uid=dicom.uid_of(header, "SOPInstanceUID"),
        frame=frame.number,
        sop_class=sop_class,
        series_uid=dicom.uid_of(header, "SeriesInstanceUID"),
        study_uid=dicom.uid_of(header, "StudyInstanceUID"),
        frame_uid=dicom.text(header, "FrameOfReferenceUID"),
        patient_key=dicom.patient_key(header),
        acquisition=" ".join(dicom.text(content, keyword) for keyword in phase),
        plane=frame.plane(),
        size=dicom.matrix_size(header),
        thickness=dicom.optional_number(frame.group("PixelMeasuresSequence"), "SliceThickness"),
        stored_range=(lowest, lowest + (1 << bits) - 1),
        rescale=(slope, intercept) if slope and intercept is not None else None,
        other_unit=image_kind.other_unit(header, frame) if MODALITIES[sop_class] == "CT" else "",
        is_localizer="LOCALIZER" in dicom.text(header, "ImageType"),
        lossy=flag == "01" or (syntax.is_compressed and not lossless),
        **sequence_tags.of_study(header),
        **(sequence_tags.of_mr(header, frame) if MODALITIES[sop_class] == "MR" else {}),
    )


def read_slices(path: Path) -> list[Slice]:
    with dicom.reading("An image"):
        return slices_of(dicom.read(path, pixels=False), path)
