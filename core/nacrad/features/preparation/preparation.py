"""An image and its region go through these steps before any filter, in pyradiomics' order."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.features.parameters.settings import ExtractionSettings
from nacrad.features.preparation.standardisation import standardised
from nacrad.imaging.geometry.limits import check_segment
from nacrad.imaging.geometry.volume import Image, Region
from nacrad.refusal import Refusal


@dataclass(frozen=True)
class PreparedRegion:
    image: Image
    region: Region  # for intensities
    outline: Region  # for shape


def prepare(image: Image, region: Region, settings: ExtractionSettings) -> PreparedRegion:
    """Resample, crop and resegment a region, as the settings ask.

    `image` must be normalised already, because a lesion's regions share that step.
    """
    if settings.resampled_pixel_spacing:
        # SimpleITK is slow to load, so it is imported on use.
        from nacrad.features.preparation.resampling import resample

        resampled = resample(image, region, settings)
    else:
        resampled = None
    if resampled:
        image, region = resampled
    else:
        region = _on_image_grid(image, region, settings)
        # With nothing to interpolate, pyradiomics still crops, and filters then end there.
        if settings.pre_crop or settings.resampled_pixel_spacing:
            image, region = image.around(region, [settings.pad_distance] * 3)
    _check_size(region, settings)
    if settings.resegment_range is None:
        return PreparedRegion(image, region, region)
    kept = _resegmented(image, region, settings)
    _check_size(kept, settings)
    if settings.resegment_shape:
        return PreparedRegion(image, kept, kept)
    # pyradiomics measures the shape of the original mask, but within the resegmented one's box.
    box = Region(tuple(np.subtract(kept.start, region.start)), kept.mask).box
    return PreparedRegion(image, kept, Region(kept.start, region.mask[box].copy()))


def _on_image_grid(image: Image, region: Region, settings: ExtractionSettings) -> Region:
    if region.grid is None:
        return region
    from nacrad.features.preparation.resampling import moved

    return moved(region, image.grid, settings)


def for_shells(image: Image, region: Region, settings: ExtractionSettings) -> Region:
    """Return the region on the image's grid, where shells are grown.

    Settings that resample accept a mask on any grid, as correctMask does.
    """
    moving = settings.correct_mask or bool(settings.resampled_pixel_spacing)
    return _on_image_grid(image, region, settings.model_copy(update={"correct_mask": moving}))


def normalised(image: Image, lesion: Region, settings: ExtractionSettings) -> Image:
    """Rescale an image to its landmarks, and then to z-scores of the whole volume."""
    if settings.landmarks:
        image = standardised(image, lesion, settings.landmarks)
    if not settings.normalize:
        return image

    @functools.cache
    def statistics() -> tuple[float, float]:
        planes = (image.plane(z).astype(np.float64) for z in range(image.grid.shape[0]))
        sums, squares = zip(*((p.sum(), (p * p).sum()) for p in planes), strict=True)
        count, total = math.prod(image.grid.shape), math.fsum(sums)
        variance = (math.fsum(squares) - total * total / count) / (count - 1)
        if not variance > 0:
            raise Refusal(
                "invalid-voxels",
                "The image is flat or has NaN values, so it cannot be normalised.",
                "Check the image.",
            )
        return total / count, 1 / math.sqrt(variance)

    def plane(z: int) -> Array:
        mean, scale = statistics()
        values = (image.plane(z).astype(np.float64) - mean) * scale
        if limit := settings.remove_outliers:
            values = values.clip(-limit, limit)
        return values * settings.normalize_scale

    return Image(image.grid, np.dtype(np.float64), plane)


def _resegmented(image: Image, region: Region, settings: ExtractionSettings) -> Region:
    voxels, limits = image.take(region.indices()), sorted(settings.resegment_range or ())
    values = voxels[region.mask]
    if settings.resegment_mode == "relative":
        limits = [values.max() * limit for limit in limits]
    elif settings.resegment_mode == "sigma":
        limits = [values.mean() + values.std() * limit for limit in limits]
    kept = region.mask & (voxels >= limits[0])
    if len(limits) > 1:
        kept &= voxels <= limits[1]
    if not kept.any():
        raise _too_small("No voxel of the lesion lies within resegmentRange.", "Widen that range.")
    return Region.of(kept, region.start)


def _too_small(cause: str, remedy: str = "Outline the whole lesion.") -> Refusal:
    return Refusal("lesion-too-small", cause, remedy)


def _check_size(region: Region, settings: ExtractionSettings) -> None:
    check_segment(region.mask)
    dimensions = sum(size > 1 for size in region.mask.shape)
    if dimensions < settings.minimum_dimensions:
        form = ("a single voxel", "a line of voxels", "one voxel thick")[dimensions]
        raise _too_small(f"The lesion is {form}.")
    if settings.minimum_size and region.mask.sum() <= settings.minimum_size:
        raise _too_small(
            f"The lesion has no more voxels than minimumROISize, {settings.minimum_size}."
        )
