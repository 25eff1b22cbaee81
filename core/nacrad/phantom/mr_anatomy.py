"""This module generates an MR phantom's voxels: part of a breast and a tumour, in each sequence."""

from dataclasses import dataclass, replace

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.geometry.reslicing import resliced
from nacrad.imaging.geometry.volume import Image
from nacrad.phantom.anatomy import centred, coordinates, lesion
from nacrad.phantom.patient import Patient

_DYNAMIC = centred((16, 48, 56), (1.4, 1.4, 3.0))
_T2 = centred((12, 60, 70), (1.15, 1.15, 4.0))
_ADC = centred((10, 32, 36), (2.2, 2.2, 5.0))
# Tumours are smaller than in CT, so that a study has few slices.
_SIZE = 0.6
_NOISE = 8


@dataclass(frozen=True)
class MrPhantom:
    phases: list[Image]  # before contrast, and three after
    t2: Image
    adc: Image  # in 1e-6 mm2/s
    mask: Array  # on the phases' grid


def for_mr(patient: Patient) -> Patient:
    return replace(patient, diameter=_SIZE * patient.diameter)


def breast(patient: Patient, treated: bool = False) -> MrPhantom:
    """Return the patient's MR phantom, before or after treatment.

    Responders' tumours enhance more strongly and more evenly, wash out, and are darker in T2 and
    ADC. Under treatment they shrink and fade. The scanner's gain differs from study to study.
    """
    random = np.random.default_rng([patient.seed, patient.number, 2, treated])
    # The groups overlap, so that a model's probabilities are not all 0 or 1.
    scatter = np.random.default_rng([patient.seed, patient.number, 3]).normal(0, 1.0)
    sign = float(np.clip((1 if patient.responded else -1) + scatter, -2, 2))
    shrunk = 0.72 - 0.13 * sign if treated else 1
    traits = replace(
        patient,
        diameter=max(patient.diameter * shrunk, 10),
        heterogeneity=0.5 * patient.heterogeneity - 0.7 * sign,
    )
    tumour = lesion(replace(traits, enhancement=0), _DYNAMIC.shape, _DYNAMIC.spacing)
    texture = (tumour.voxels - 70) / 100
    z, y, x = coordinates(_DYNAMIC)
    inside = np.broadcast_to(np.hypot(x / 37, (y - 14) / 45) <= 1, _DYNAMIC.shape)
    a, b, c = random.uniform(0, 7, 3)
    glands = np.sin(x / 4.5 + a) + np.sin(y / 3.7 + b) + np.sin((z + x / 2) / 5 + c)
    gland = (2 * glands - 1).clip(0, 1)

    def tissues(in_fat: float, in_gland: float, in_tumour: Array) -> Image:
        around = inside * (in_fat + (in_gland - in_fat) * gland)
        return Image.of(np.where(tumour.mask, in_tumour, around), _DYNAMIC)

    def scanned(image: Image, gain: float) -> Image:
        noisy = np.abs(image.voxels() + _NOISE * random.standard_normal(image.grid.shape))
        return Image.of((gain * noisy).round().clip(0, 4095).astype(np.uint16), image.grid)

    gain, faded = random.uniform(0.8, 1.25), 0.6 - 0.2 * sign if treated else 1
    uptake = faded * (1.4 + 0.25 * sign + 0.12 * patient.enhancement) * (1 + texture)
    curve = 0, 0.93 + 0.05 * sign, 0.95, 0.93 - 0.05 * sign
    phases = [
        scanned(tissues(120, 260 * (1 + 0.1 * n), 280 * (1 + share * uptake)), gain)
        for n, share in enumerate(curve)
    ]
    t2 = tissues(700, 380, (520 - 50 * sign + random.normal(0, 35)) * (1 + texture / 2))
    adc = tissues(500, 1700, (1000 - 90 * sign + random.normal(0, 70)) * (1 - texture / 3))
    return MrPhantom(
        phases, scanned(resliced(t2, _T2), gain), scanned(resliced(adc, _ADC), 1), tumour.mask
    )
