"""One CT or MR slice: its header, and its pixels when they are needed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from nacrad.imaging import dicom
from nacrad.imaging.plane import Plane
from nacrad.imaging.volume import Array
from nacrad.refusal import Refusal

MODALITIES: dict[str, str] = {uid.CTImageStorage: "CT", uid.MRImageStorage: "MR"}
LOSSLESS_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
)


@dataclass(frozen=True)
class Slice:
    path: Path
    uid: str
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

    @classmethod
    def of(cls, header: Dataset, path: Path) -> "Slice | None":
        """None for what is no part of a volume: other kinds of object, localizers, screens."""
        sop_class, kind = dicom.text(header, "SOPClassUID"), dicom.text(header, "ImageType")
        screen = "SECONDARY" in kind and not dicom.text(header, "ImagePositionPatient")
        if sop_class not in MODALITIES or "LOCALIZER" in kind or screen:
            return None
        bits = int(header.BitsStored)
        if not 1 <= bits <= 32:
            raise dicom.unreadable("BitsStored is not valid.")
        lowest = -(1 << bits - 1) if header.PixelRepresentation else 0
        slope, intercept = (dicom.optional_number(header, f"Rescale{k}") for k in _RESCALE)
        # US is "unspecified", which some scanners write for ordinary CT.
        if MODALITIES[sop_class] == "CT" and dicom.text(header, "RescaleType").upper() not in _HU:
            slope = None
        syntax = header.file_meta.TransferSyntaxUID
        flag = dicom.text(header, "LossyImageCompression")
        # Only JPEG 2000's general syntaxes can hold either kind; there the flag decides.
        either = syntax in uid.JPEG2000TransferSyntaxes and flag == "00"
        return cls(
            path=path,
            uid=str(header.SOPInstanceUID),
            sop_class=sop_class,
            series_uid=str(header.SeriesInstanceUID),
            study_uid=str(header.StudyInstanceUID),
            frame_uid=dicom.text(header, "FrameOfReferenceUID"),
            patient_key=dicom.patient_key(header),
            acquisition=dicom.text(header, "AcquisitionNumber"),
            plane=Plane(
                dicom.numbers(header, "ImagePositionPatient", 3),
                dicom.numbers(header, "ImageOrientationPatient", 6),
                dicom.numbers(header, "PixelSpacing", 2),
            ),
            size=dicom.matrix_size(header),
            thickness=dicom.optional_number(header, "SliceThickness"),
            stored_range=(lowest, lowest + (1 << bits) - 1),
            rescale=(slope, intercept) if slope and intercept is not None else None,
            lossy=flag == "01"
            or (syntax.is_compressed and syntax not in LOSSLESS_SYNTAXES and not either),
        )

    def pixel_type(self) -> np.dtype[np.generic]:
        """The type that SimpleITK gives the rescaled values. Resampling truncates to it."""
        slope, intercept = self._slope_and_intercept()
        if not (slope.is_integer() and intercept.is_integer()):
            return np.dtype(np.float64)
        low, high = sorted(slope * value + intercept for value in self.stored_range)
        for size in (2, 4) if self.stored_range[1] > 255 else (1, 2, 4):
            dtype = np.dtype(f"{'u' if low >= 0 else 'i'}{size}")
            if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
                return dtype
        return np.dtype(np.float64)

    def pixels(self, dtype: np.dtype[np.generic]) -> Array:
        """In Hounsfield units, for CT."""
        slope, intercept = self._slope_and_intercept()
        with dicom.reading("An image at the lesion"):
            dataset = dicom.read(self.path, pixels=True)
        with dicom.decoding(dataset):
            stored = dataset.pixel_array
        if stored.shape != self.size:
            raise dicom.unreadable("An image's pixel data is not one grey frame.")
        return np.asarray((stored * slope + intercept).astype(dtype))

    def _slope_and_intercept(self) -> tuple[float, float]:
        if self.rescale is None and MODALITIES[self.sop_class] == "CT":
            raise Refusal(
                "no-rescale",
                "The CT's values are not known in HU: it lacks RescaleSlope or RescaleIntercept, "
                "or has another RescaleType.",
                "Send the scanner's original series.",
            )
        return self.rescale or (1.0, 0.0)


_RESCALE = ("Slope", "Intercept")
_HU = ("", "HU", "US", "HOUNSFIELD UNIT", "HOUNSFIELD UNITS")


def read_slice(path: Path) -> Slice | None:
    with dicom.reading("An image"):
        return Slice.of(dicom.read(path, pixels=False), path)
