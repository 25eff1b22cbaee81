"""The neighbourhoods of a batch of voxels, each of which a map treats as a small region."""

import functools
from dataclasses import dataclass

import numpy as np

from nacrad.features.directions import Steps
from nacrad.features.levels import Levels
from nacrad.imaging.volume import Array


@dataclass(frozen=True)
class Windows:
    """A window is a row of slots. Its last slot stands for all that is outside it."""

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
        """[direction, slot]: the slot one step on."""
        return _neighbour_slots(self.slots, steps)

    def around(self, steps: Steps) -> Array:
        """The same, for each direction and then for its opposite."""
        return _neighbour_slots(self.slots, (*steps, *(tuple(-n for n in s) for s in steps)))


@functools.lru_cache(maxsize=8)
def _neighbour_slots(slots: Steps, steps: Steps) -> Array:
    """The slots fill a box around the centre, in array order."""
    radii = np.max(slots, axis=0)
    moved = np.array(steps)[:, None] + slots
    found = np.ravel_multi_index(tuple((moved + radii).T), 2 * radii + 1, mode="clip").T
    return np.where((np.abs(moved) <= radii).all(axis=2), found, len(slots)).astype(np.uint32)


Scope = Levels | Windows


def whole_of(scope: Scope) -> Levels:
    return scope.whole if isinstance(scope, Windows) else scope


def region_count(scope: Scope) -> int:
    return len(scope.centres) if isinstance(scope, Windows) else 1
