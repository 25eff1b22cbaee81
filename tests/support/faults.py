"""Phantoms that no model should answer for, and their rows as `nacrad extract` writes them."""

import json
from dataclasses import replace

import numpy as np

from nacrad.features.parameters import names
from nacrad.imaging.geometry.volume import Image, Region
from nacrad.phantom.anatomy import Phantom, centred, lesion
from nacrad.tables import columns


def offset(phantom, hounsfield):
    return replace(phantom, voxels=(phantom.voxels + hounsfield).clip(min=-1024))


def in_air(phantom):
    """The same contour, around nothing but air and the scanner's noise."""
    noise = np.random.default_rng(0).normal(-1000, 9, phantom.voxels.shape)
    return replace(phantom, voxels=noise.round().clip(min=-1024).astype(np.int16))


def thick_slices(phantom):
    """Each pair of slices as one."""
    voxels = (phantom.voxels[0::2] + phantom.voxels[1::2]) // 2
    x, y, z = phantom.grid.spacing
    return Phantom(centred(voxels.shape, (x, y, 2 * z)), voxels, phantom.mask[0::2])


def of_diameter(patient, diameter):
    """The tumour alone, on a grid like that of `chest`."""
    pixel = round(patient.random().uniform(1.3, 1.5), 3)
    shape = (2 * (diameter // 4) + 8, diameter + 16, diameter + 16)
    return lesion(replace(patient, diameter=diameter), shape, (pixel, pixel, 2.5))


FAULTS = {
    "200 HU more": lambda patient, phantom: offset(phantom, 200),
    "200 HU less": lambda patient, phantom: offset(phantom, -200),
    "contour in air": lambda patient, phantom: in_air(phantom),
    "doubled slices": lambda patient, phantom: thick_slices(phantom),
    "8 mm across": lambda patient, phantom: of_diameter(patient, 8),
    "120 mm across": lambda patient, phantom: of_diameter(patient, 120),
}


def row_of(patient, phantom, engine):
    features = engine.measure(Image.of(phantom.voxels, phantom.grid), Region.of(phantom.mask))
    volume = float(phantom.mask.sum() * np.prod(phantom.grid.spacing))
    return {
        **patient.record(),
        columns.MODALITY: "CT",
        **dict(zip(columns.SPACING, phantom.grid.spacing, strict=True)),
        **({} if names.VOLUME in features else {columns.VOLUME: volume}),
        columns.PARAMETERS: json.dumps(engine.document),
        **features,
    }
