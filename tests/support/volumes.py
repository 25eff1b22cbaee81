"""Random volumes and parameter files."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from nacrad.imaging.geometry.itk import to_itk
from nacrad.imaging.geometry.volume import Grid

PIXEL_TYPES = [np.int16, np.float32, np.float64, np.int32, np.uint16]
INTERPOLATORS = [
    *["sitkBSpline"] * 3, "sitkLinear", "sitkNearestNeighbor", "sitkGaussian", 2,
    "sitkLanczosWindowedSinc", "sitkHammingWindowedSinc",
]  # fmt: skip


def random_case(seed):
    """Any size and pixel type; smooth, noisy, terraced or flat; a blob or scattered voxels."""
    random = np.random.default_rng(seed)
    shape = random.integers([1, 6, 6], 20)
    voxels = ndimage.gaussian_filter(random.normal(size=shape), random.choice([0, 0.7, 2]))
    voxels = voxels * random.choice([5, 60, 200]) + random.choice([0, 40, -500])
    voxels = [np.full(shape, 37.0), (voxels / 100).round() * 100, *[voxels] * 4][seed % 6]
    dtype = PIXEL_TYPES[seed % 5]
    voxels = (np.abs(voxels) if dtype == np.uint16 else voxels).astype(dtype)
    field = ndimage.gaussian_filter(random.normal(size=shape), random.choice([0, 1, 3]))
    mask = field > np.quantile(field, random.choice([0.2, 0.6, 0.85]))
    grid = Grid(
        voxels.shape,
        tuple(random.uniform(0.6, 3, 3).round(random.choice([0, 1, 5]))),
        tuple(random.normal(size=3) * 100),
        sitk.VersorTransform((0, 0.6, 0.8), random.choice([0, 0.4])).GetMatrix(),
    )
    return to_itk(voxels, grid), to_itk(mask.astype(np.uint8), grid), random


def random_parameters(random):
    def pick(*options):
        return options[random.integers(len(options))]

    def some(chance, *groups):
        return {k: v for group in groups if random.random() < chance for k, v in group.items()}

    def texture(chance):
        return some(
            chance,
            {"binWidth": pick(10, 25, 40.5)},
            {"binCount": pick(1, 8, 33)},
            {"distances": pick([2], [1, 2], [1, 3])},
            {"weightingNorm": pick("manhattan", "euclidean", "infinity", "no_weighting")},
            {"gldm_a": pick(1, 3)},
            {"voxelArrayShift": 1000},
            {"force2D": True, "force2Ddimension": pick(0, 0, 1, 2)},
        )

    setting = texture(0.3) | some(
        0.25,
        {"normalize": True, "normalizeScale": pick(1, 100)} | some(0.5, {"removeOutliers": 1.5}),
        {
            "resampledPixelSpacing": random.choice([0, 1, 2, 1.3], 3).tolist(),
            "interpolator": pick(*INTERPOLATORS),
        },
        {"preCrop": True},
        {"padDistance": pick(0, 2, 10)},
        {"resegmentShape": pick(True, False)}
        | pick(
            {"resegmentRange": [-1, 1.5], "resegmentMode": "sigma"},
            {"resegmentRange": [0.1], "resegmentMode": "relative"},
            {"resegmentRange": [100, -510]},
        ),
        {"minimumROIDimensions": pick(1, 3), "minimumROISize": pick(1, 40)},
    )
    wavelet = some(
        0.5,
        {"wavelet": pick("haar", "db3", "sym4", "bior1.3", "coif2")},
        {"level": 2},
        {"start_level": 1},
    )
    images = {"Original": texture(0.1)} | some(
        0.35,
        {"Wavelet": texture(0.1) | wavelet},
        {"LoG": {"sigma": [1, pick(0.5, 2.5, 30.0)]}},
        {"Gradient": {"gradientUseSpacing": pick(True, False)}},
        *({name: {}} for name in ("Square", "SquareRoot", "Logarithm", "Exponential")),
    )
    families = {
        "shape": ["Compactness1", "Compactness2", "SphericalDisproportion"],
        "firstorder": ["StandardDeviation", "Mean"],
        "glcm": ["MCC"],
        "ngtdm": [],
    }
    return {"setting": setting, "imageType": images} | some(0.15, {"featureClass": families})
