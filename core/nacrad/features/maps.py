"""Voxel-wise maps: each voxel gets the features of the small window around it."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nacrad.features import directions, families, filters
from nacrad.features.lattice import Lattice
from nacrad.features.levels import Levels
from nacrad.features.native import NativeEngine
from nacrad.features.preparation import normalised
from nacrad.features.windows import Windows
from nacrad.imaging.volume import Array, Grid, Image, Region
from nacrad.refusal import Refusal

MAX_VALUES = 500_000_000
# A batch of windows has about this many neighbours, so that its matrices stay in the cache.
_BATCH = 200_000
_MAX_NEIGHBOURS = 5_000_000


@dataclass(frozen=True)
class FeatureMap:
    """On the region's box, widened by the window's radius."""

    name: str
    grid: Grid
    mask: Array
    values: Array


def feature_maps(engine: NativeEngine, image: Image, lesion: Region) -> Iterator[FeatureMap]:
    """Of the engine's features, which must not be shapes."""
    options = engine.parameters.voxel_setting
    image = normalised(image, engine.parameters.setting)
    for region, wanted in engine.wanted.items():
        prepared = engine.prepare(image, lesion, region)
        near, inner = prepared.image.around(prepared.region, [options.kernel_radius] * 3)
        mask = np.zeros(near.grid.shape, np.bool_)
        mask[inner.box] = inner.mask
        if mask.size * len(engine.names) > MAX_VALUES:
            raise Refusal("too-large", "These maps would need over 4 GB.", "Ask for fewer at once.")
        # The voxels that windows may hold, and that decide the grey levels.
        corner = tuple(np.subtract(prepared.region.start, inner.start).tolist())
        support = Region(corner, mask if options.masked_kernel else np.ones_like(mask))
        images = [engine.images[name] for name in wanted if name]
        reach = max(options.kernel_radius, *(max(i.settings.distances) for i in images))
        lattice = Lattice(support.mask, reach)
        for name, read in filters.readers(prepared.image, support, images).items():
            levels = Levels.of(read(), lattice, engine.images[name].settings, near.grid.spacing)
            batches = _batches(levels, lattice.places(mask), options.kernel_radius, wanted[name])
            parts = engine.run(batches, large=True)
            for feature in parts[0]:
                values = np.full(mask.shape, options.init_value)
                values[mask] = np.concatenate([part[feature] for part in parts])
                yield FeatureMap(feature, near.grid, mask, values)


def _batches(
    levels: Levels, centres: Array, radius: int, wanted: families.Wanted
) -> list[Callable[[], dict[str, Array]]]:
    axes, distances = levels.settings.axes, levels.settings.distances
    sides = (range(-radius, radius + 1) if axis in axes else (0,) for axis in range(3))
    slots = tuple(itertools.product(*sides))
    neighbours = len(slots) * len(directions.steps(axes, distances))
    if neighbours > _MAX_NEIGHBOURS:
        raise Refusal("too-large", "A window is too large.", "Lower kernelRadius or distances.")
    intensities = np.full(len(levels.box), np.nan)
    intensities[levels.lattice.voxels] = levels.values

    def describe(batch: Array) -> dict[str, Array]:
        found = families.describe(Windows(levels, intensities, slots, batch), wanted)
        return {name: values.copy() for name, values in found.items()}

    count = min(len(centres) * neighbours // _BATCH + 1, len(centres))
    return [functools.partial(describe, batch) for batch in np.array_split(centres, count)]
