"""A window is the neighbourhood of a voxel, which a map treats as a small region."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.features.texture import directions
from nacrad.features.texture.directions import Steps
from nacrad.features.texture.levels import Levels
from nacrad.refusal import Refusal

# A batch of windows has about this many neighbours, so that its matrices stay in the cache.
_BATCH = 200_000
_MAX_NEIGHBOURS = 5_000_000


@dataclass(frozen=True)
class Windows:
    """In this batch, each window is a row of slots. The last stands for all that is outside it."""

    whole: Levels
    intensities: Array  # at each place of the lattice; NaN outside the region
    slots: Steps  # where each slot lies from the window's centre
    centres: Array  # flat indices in the lattice

    def _gather(self, box: Array) -> Array:
        offsets = np.append(self.whole.lattice.offsets(self.slots), 0)
        places = self.centres[:, None] + offsets
        places[:, -1] = 0  # a corner of the lattice's border
        return np.asarray(box.take(places))

    @functools.cached_property
    def levels(self) -> Array:
        return self._gather(self.whole.box)

    @property
    def values(self) -> Array:
        return self._gather(self.intensities)

    def ahead(self, steps: Steps) -> Array:
        """Return the slot that lies one step on, as [direction, slot]."""
        return _neighbour_slots(self.slots, steps)

    def around(self, steps: Steps) -> Array:
        """Return the slot that lies one step on, for each direction and then for each opposite."""
        return _neighbour_slots(self.slots, (*steps, *(tuple(-n for n in s) for s in steps)))


@functools.lru_cache(maxsize=8)
def _neighbour_slots(slots: Steps, steps: Steps) -> Array:
    """Return each slot's neighbours. The slots fill a box around the centre, in array order."""
    radii = np.max(slots, axis=0)
    moved = np.array(steps)[:, None] + slots
    found = np.ravel_multi_index(tuple((moved + radii).T), 2 * radii + 1, mode="clip").T
    return np.where((np.abs(moved) <= radii).all(axis=2), found, len(slots)).astype(np.uint32)


def batches(levels: Levels, centres: Array) -> list[Callable[[], Windows]]:
    """Return the windows around `centres`. Each batch is made on use, so few are in memory."""
    axes, radius = levels.settings.axes, levels.settings.window_radius
    sides = (range(-radius, radius + 1) if axis in axes else (0,) for axis in range(3))
    slots = tuple(itertools.product(*sides))
    neighbours = len(slots) * len(directions.steps(axes, levels.settings.distances))
    if neighbours > _MAX_NEIGHBOURS:
        raise Refusal("too-large", "A window is too large.", "Lower kernelRadius or distances.")
    intensities = np.full(len(levels.box), np.nan)
    intensities[levels.lattice.voxels] = levels.values
    count = min(len(centres) * neighbours // _BATCH + 1, len(centres))
    return [
        functools.partial(Windows, levels, intensities, slots, batch)
        for batch in np.array_split(centres, count)
    ]


Scope = Levels | Windows


def whole_of(scope: Scope) -> Levels:
    return scope.whole if isinstance(scope, Windows) else scope


def region_count(scope: Scope) -> int:
    return len(scope.centres) if isinstance(scope, Windows) else 1
