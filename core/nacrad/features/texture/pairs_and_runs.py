"""One walk through a lesion in each direction gives both its pairs and its runs.

The voxel behind is either of another level, which makes a pair, or of the same, which lengthens a
run. So one count for each voxel and direction is enough for both.
"""

import numpy as np

from nacrad.arrays import Array
from nacrad.features.texture.directions import Steps
from nacrad.features.texture.levels import Levels
from nacrad.features.texture.matrices import Entries, put
from nacrad.kernels import inlined, kernel, short, signed, unsigned
from nacrad.refusal import Refusal

MAX_ENTRIES = 50_000_000
_PIECE = 64


def pairs_and_runs(levels: Levels, steps: Steps) -> tuple[Entries, Entries]:
    """Return a matrix of pairs and a matrix of runs for each step.

    Pairs are counted by (higher level, lower level), and runs by (level, length - 1).
    """
    if steps not in levels.cache:
        lattice, top, longest = levels.lattice, levels.top, max(levels.lattice.mask.shape)
        sizes = [min(len(lattice.voxels), top * n) * len(steps) for n in (top // 2 + 1, longest)]
        if sum(sizes) > MAX_ENTRIES:
            raise Refusal(
                "too-large",
                f"{top} grey levels in {len(steps)} directions would need too much memory.",
                "Choose a larger binWidth or smaller distances.",
            )
        pairs, runs = (Entries.allocate(len(steps), size) for size in sizes)
        tables = np.zeros((4, top + 1, top + longest + 1), np.uint32)
        _walk(
            levels.box, lattice.voxels, lattice.offsets(steps), lattice.plane, tables, pairs, runs
        )
        levels.cache[steps] = pairs, runs
    found: tuple[Entries, Entries] = levels.cache[steps]
    return found


@kernel
def _walk(
    box: Array,
    voxels: Array,
    offsets: Array,
    plane: int,
    tables: Array,
    pairs: Entries,
    runs: Entries,
) -> None:
    """Count the pairs and runs in every direction.

    Four directions are counted at a time where possible, because a counter that was just raised is
    slow to raise again.
    """
    top, width = short(tables.shape[1] - 1), tables.shape[2]
    columns, cells = np.zeros((4, len(box)), np.uint16), tables.reshape(4, -1)
    direction = 0
    while direction < len(offsets):
        together = 1 if (len(offsets) - direction) % 4 else 4
        for k in range(together):
            _look_behind(box, voxels, columns[k], offsets[direction + k], plane, top)
        if together == 4:
            _count_four(box, voxels, columns, cells, width)
        else:
            for at in voxels:
                cells[0, unsigned(box[at] * width + columns[0, at])] += 1
        for k in range(together):
            _drain_table(tables[k], direction + k, pairs, runs)
        direction += together


@kernel
def _count_four(box: Array, voxels: Array, columns: Array, cells: Array, width: int) -> None:
    for n in range(len(voxels)):
        at = voxels[n]
        row = unsigned(box[at] * width)
        a, b, c, d = columns[0, at], columns[1, at], columns[2, at], columns[3, at]
        cells[0, row + a] += 1
        cells[1, row + b] += 1
        cells[2, row + c] += 1
        cells[3, row + d] += 1


@kernel
def _look_behind(
    box: Array, voxels: Array, columns: Array, offset: int, plane: int, top: int
) -> None:
    """Write the level of the voxel behind each voxel into `columns`.

    If that is the voxel's own level, write `top` plus the number of such voxels behind it.
    """
    if offset == 1:
        # This cannot vectorise, so it keeps to the region, and uses masks for branches.
        alike = unsigned(0)
        for at in voxels:
            other = unsigned(box[unsigned(at - 1)])
            same = unsigned(0) - unsigned(other == box[at])
            alike = (alike + unsigned(1)) & same
            columns[at] = (unsigned(top) + alike) & same | other & ~same
        return
    first, stop = signed(voxels[0]), signed(voxels[-1]) + 1
    if 2 * offset > plane or plane < 16 * _PIECE:
        _look_along(box, columns, first, stop - first, offset, top)
        return
    # What was just stored is slow to read back, so for steps within a plane the planes alternate.
    # A plane's first `offset` places are border, and its last piece may repeat some of the next's.
    for within in range(offset, plane, _PIECE):
        for start in range(first // plane * plane + within, stop, plane):
            _look_along(box, columns, start, _PIECE, offset, top)


@inlined
def _look_along(box: Array, columns: Array, start: int, count: int, offset: int, top: int) -> None:
    for n in range(count):
        here, behind = unsigned(start + n), unsigned(start - offset + n)
        level, longer = box[behind], short(max(columns[behind], top) + 1)
        columns[here] = longer if level == box[here] else level


@kernel
def _drain_table(table: Array, direction: int, pairs: Entries, runs: Entries) -> None:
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
