"""One walk through a lesion for each direction, which gives both its pairs and its runs.

The voxel behind is either of another level, which makes a pair, or of the same, which lengthens a
run. So one count for each voxel and direction is enough for both.
"""

import numpy as np

from nacrad.features.compiling import kernel, short, signed, unsigned
from nacrad.features.directions import Steps
from nacrad.features.entries import Entries, put
from nacrad.features.levels import Levels
from nacrad.imaging.volume import Array
from nacrad.refusal import Refusal

MAX_ENTRIES = 100_000_000


def pairs_and_runs(levels: Levels, steps: Steps) -> tuple[Entries, Entries]:
    """A matrix for each step: pairs by (higher level, lower level); runs by (level, length - 1)."""
    if steps not in levels.cache:
        lattice, top, longest = levels.lattice, levels.top, max(levels.lattice.mask.shape)
        sizes = [min(len(lattice.voxels), top * n) * len(steps) for n in (top // 2 + 1, longest)]
        if sum(sizes) > MAX_ENTRIES:
            raise Refusal(
                "too-large",
                f"{top} grey levels in {len(steps)} directions would need too much memory.",
                "Choose a larger binWidth or smaller distances.",
            )
        pairs, runs = (Entries.room(len(steps), size) for size in sizes)
        table = np.zeros((top + 1, top + longest + 1), np.uint32)
        _walk(levels.box, lattice.voxels, lattice.offsets(steps), table, pairs, runs)
        levels.cache[steps] = pairs, runs
    found: tuple[Entries, Entries] = levels.cache[steps]
    return found


@kernel
def _walk(
    box: Array, voxels: Array, offsets: Array, table: Array, pairs: Entries, runs: Entries
) -> None:
    top, width = table.shape[0] - 1, table.shape[1]
    columns, cells = np.zeros(len(box), np.uint16), table.ravel()
    rows = np.empty(len(voxels), np.uint32)
    for n in range(len(voxels)):
        rows[n] = box[voxels[n]] * width
    first, stop = signed(voxels[0]), signed(voxels[-1]) + 1
    for direction in range(len(offsets)):
        _look_behind(box, columns, first, stop, offsets[direction], short(top))
        for n in range(len(voxels)):
            cells[rows[n] + columns[voxels[n]]] += 1
        _empty(table, direction, pairs, runs)


@kernel
def _look_behind(box: Array, columns: Array, first: int, stop: int, offset: int, top: int) -> None:
    """The level behind each voxel; or if that is its own, `top` plus how many such lie behind."""
    for n in range(stop - first):
        at, behind = unsigned(first + n), unsigned(first - offset + n)
        longer = short(max(columns[behind], top) + 1)
        columns[at] = longer if box[behind] == box[at] else box[behind]


@kernel
def _empty(table: Array, direction: int, pairs: Entries, runs: Entries) -> None:
    top = table.shape[0] - 1
    pair, run = pairs.starts[direction], runs.starts[direction]
    for level in range(1, top + 1):
        at_least = alike = 0
        for other in range(top + 1):
            at_least += table[level, other]
        if at_least == 0:
            continue
        for other in range(1, level):
            count = table[level, other] + table[other, level]
            put(pairs, pair, level, other, count)
            pair += count > 0
        # Each run starts once, and has an n-th voxel if it is at least n long.
        behind = 0
        while at_least:
            longer = signed(table[level, unsigned(top + behind + 1)])
            put(runs, run, level, behind, at_least - longer)
            run += at_least > longer
            alike, at_least, behind = alike + longer, longer, behind + 1
        put(pairs, pair, level, level, alike)
        pair += alike > 0
    pairs.starts[direction + 1], runs.starts[direction + 1] = pair, run
    cells = table.ravel()
    for n in range(len(cells)):
        cells[n] = 0
