"""The compiled enumeration of the cells of an arrangement. `listing.py` explains the method, and drives it."""

from typing import Any, NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.compiling import FULL, ONE, ZERO, at, bit_at, bit_of, compiled, inlined, like, lowest_bit
from exactaudit.problem.enumerating import SLICE_TICKS, Progress

ROUNDING = 2.0**-49  # bounds the relative error of one entry's two products, difference and scaling, with room to spare
UNDERFLOW = 1e-290  # bounds what those operations can lose to underflow
LOOKUPS = 16  # in the trie at once

# What the deepest flat does next.
LOAD = 0  # wait for the driver to give its exact coordinates
OPEN = 1  # record its first cell
CUT = 2  # go to the next plane that cuts it


class Flats(NamedTuple):
    """The stack of flats. The flat at level j lies in j planes, and has rank − j dimensions."""

    answered: int  # the first so many planes must have every cell on their positive side
    registers: Array  # the level of the deepest flat, and what it does next
    coordinates: Array  # [level, dimension, plane] the planes' normals in some basis of the flat, as floats
    error: Array  # [level] a bound on the error of each coordinate. If it is 0, they are exact integers
    largest: Array  # [level] a bound on their absolute values
    pivot: Array  # [level] the pivot that gave the coordinates, which divides the next level's
    cutting: Array  # [level, word] the planes that do not contain the flat
    positive: Array  # [level, word] the planes that have the flat's first cell on their positive side
    waiting: Array  # [level, word] the planes that are still to be added
    plane: Array  # [level] the plane that is being added
    first_cell: Array  # [level] the row at which the flat's cells start
    root: Array  # [level] the root of the trie of its cells
    found: Array  # [leaf or parent, lane] scratch space for look-ups in a trie


def new_flats(size: int, rank: int, answered: int) -> Flats:
    levels, words = rank + 1, bits.words_for(size)
    return Flats(
        answered=answered,
        registers=np.array([0, LOAD]),
        coordinates=np.zeros((levels, rank, 64 * words)),
        error=np.zeros(levels),
        largest=np.zeros(levels),
        pivot=np.ones(levels),
        cutting=np.zeros((levels, words), np.uint64),
        positive=np.zeros((levels, words), np.uint64),
        waiting=np.zeros((levels, words), np.uint64),
        plane=np.zeros(levels, np.int64),
        first_cell=np.zeros(levels, np.int64),
        root=np.zeros(levels, np.int64),
        found=np.zeros((2, LOOKUPS), np.int64),
    )


@inlined
def _before(plane: int, word: int) -> Any:
    """The bits of this word that stand for earlier planes."""
    if word != plane >> 6:
        return FULL if word < plane >> 6 else ZERO
    return bit_of(plane) - ONE


@inlined
def _eliminate(flats: Flats, level: int, size: int) -> None:
    """The coordinates of the next level, by one step of fraction-free (Bareiss) elimination.

    From exact integers that step gives integers. If its error is under a half, rounding makes them exact again.
    """
    old, new = flats.coordinates[level], flats.coordinates[level + 1]
    dimensions, plane = len(old) - level, flats.plane[level]
    chosen = 0
    for dimension in range(1, dimensions):
        if abs(old[dimension, plane]) > abs(old[chosen, plane]):
            chosen = dimension
    pivot, scale = old[chosen, plane], 1 / flats.pivot[level]
    old_error, largest = flats.error[level], flats.largest[level]
    error = 2 * old_error * (abs(pivot) + largest + old_error) + ROUNDING * abs(pivot) * largest + UNDERFLOW
    error = error * abs(scale) * (1 + ROUNDING) + UNDERFLOW
    is_exact = old_error == 0 and error < 0.5
    largest = 0.0
    for target in range(dimensions - 1):
        source = target + (target >= chosen)
        factor = old[source, plane]
        for other in range(size):
            value = (old[source, at(other)] * pivot - old[chosen, at(other)] * factor) * scale
            new[target, at(other)] = np.rint(value) if is_exact else value
        if dimensions > 2:  # the coordinates on a line are never eliminated
            for other in range(size):
                largest = max(largest, abs(new[target, at(other)]))
    flats.error[level + 1] = 0.0 if is_exact else error
    flats.largest[level + 1] = largest
    flats.pivot[level + 1] = pivot


@inlined
def _read_signs(flats: Flats, level: int) -> bool:
    """Fill `cutting` and `positive` from each plane's first coordinate that is not 0. False if a sign is in doubt."""
    coordinates, error = flats.coordinates[level], flats.error[level]
    added = flats.plane[level - 1]  # this plane contains the flat by construction
    for word in range(flats.cutting.shape[1]):
        unknown = flats.cutting[level - 1, word]
        if word == added >> 6:
            unknown ^= bit_of(added)
        cutting = positive = ZERO
        for dimension in range(len(coordinates) - level):
            above = below = ZERO
            for bit in range(64):
                value = coordinates[dimension, at(64 * word + bit)]
                above |= np.uint64(value > error) << np.uint64(bit)
                below |= np.uint64(value < -error) << np.uint64(bit)
            positive |= above & unknown
            cutting |= (above | below) & unknown
            unknown &= ~cutting
            if unknown == ZERO:
                break
            if error != 0:
                return False
        flats.cutting[level, word] = cutting
        flats.positive[level, word] = positive
    return True


@inlined
def _open(flats: Flats, level: int, rows: Array, count: int) -> int:
    """Record the flat's first cell, and return the new count of rows.

    A flat that lies in an earlier plane has no cells. That plane has either been added already, or it is an answer,
    which every cell must satisfy strictly.
    """
    flats.first_cell[level] = count
    flats.root[level] = ~count
    end = flats.plane[level - 1] if level > 0 else 64 * rows.shape[1]
    if len(flats.coordinates[level]) - level == 1:  # all the planes cut a line at the same place
        end = min(end, flats.answered)
    flip = ZERO if bit_at(flats.positive[level], 0) else FULL  # the opposite cell spares one step for the first answer
    lies_in_earlier = False
    for word in range(rows.shape[1]):
        cutting = flats.cutting[level, word]
        rows[count, word] = (flats.positive[level, word] ^ flip) & cutting
        flats.waiting[level, word] = cutting & _before(end, word)
        if level > 0:
            containing = flats.cutting[level - 1, word] & ~cutting
            # Those planes add no more cells. But an answer among them may still rule the only cell out.
            flats.waiting[level - 1, word] &= ~containing | _before(flats.answered, word)
            lies_in_earlier |= containing & _before(flats.plane[level - 1], word) != ZERO
    return count if lies_in_earlier else count + 1


@inlined
def _next_plane(flats: Flats, level: int, rows: Array) -> int:
    """The next plane to add, or −1. An answer that the flat's only cell satisfies already is skipped."""
    for word in range(rows.shape[1]):
        while flats.waiting[level, word] != ZERO:
            plane = 64 * word + lowest_bit(flats.waiting[level, word])
            flats.waiting[level, word] &= flats.waiting[level, word] - ONE
            if plane >= flats.answered or not bit_at(rows[flats.first_cell[level]], plane):
                return plane
    return -1


@inlined
def _push_off(flats: Flats, level: int, rows: Array, cell: int, old: int, target: int) -> None:
    """Move a cell of the next level's flat off the planes that contain it, to the side on which `old` does not lie."""
    for word in range(rows.shape[1]):
        containing = flats.cutting[level, word] & ~flats.cutting[level + 1, word]
        rows[target, word] = rows[cell, word] | (containing & ~rows[old, word])


@inlined
def _look_up(flats: Flats, root: int, rows: Array, trie: Array) -> None:
    """Find the leaf of each row. The rows go down the trie together, so that their reads of memory overlap."""
    nodes, parents = flats.found[0], flats.found[1]
    for lane in range(len(rows)):
        nodes[lane] = root
        parents[lane] = -1
    is_open = root >= 0
    while is_open:
        all_signs = -1
        for lane in range(len(rows)):
            node = nodes[at(lane)]
            inner = at(max(node, root))  # a finished lane reads the root, which spares a branch
            child = np.int64(trie[inner, at(bit_at(rows[at(lane)], trie[inner, 2]))])
            parents[at(lane)] = node if node >= 0 else parents[at(lane)]
            nodes[at(lane)] = child if node >= 0 else node
            all_signs &= nodes[at(lane)]
        is_open = all_signs >= 0


@inlined
def _absorb(flats: Flats, level: int, rows: Array, trie: Array, count: int) -> int:
    """Turn the cells of the next level's finished flat into cells of this one, and return the new count of rows.

    Each new cell also adds the node of the same index to the trie: its two children, and then its plane. A child is
    a node, or the complement of a cell's index.
    """
    plane, first, start = flats.plane[level], flats.first_cell[level], flats.first_cell[level + 1]
    if plane < flats.answered:  # the new cell replaces the old one. With no new cell, no cell satisfies the answers
        if count == start:
            return first
        _push_off(flats, level, rows, start, first, first)
        return first + 1
    for batch in range(start, count, LOOKUPS):
        cells = min(LOOKUPS, count - batch)
        _look_up(flats, flats.root[level], rows[batch : batch + cells], trie)
        for lane in range(cells):
            cell = batch + lane
            leaf, parent = flats.found[0, lane], flats.found[1, lane]
            _push_off(flats, level, rows, cell, ~leaf, cell)
            new_side = bit_at(rows[cell], plane)
            trie[cell, new_side] = ~cell
            trie[cell, 1 - new_side] = leaf
            trie[cell, 2] = plane
            if parent < 0:
                flats.root[level] = cell
            else:
                trie[parent, bit_at(rows[cell], trie[parent, 2])] = cell
    return count


@compiled(like(new_flats(1, 1, 1), 0, np.zeros((1, 3), np.int32), np.full((1, 1), ZERO), 0))
def advance(flats: Flats, size: int, trie: Array, rows: Array, count: int) -> Progress:
    """Go on until the rows are full, the slice of work is used up, or a flat has to be loaded."""
    level, step = flats.registers
    ticks = 0
    finished = False
    while step != LOAD and count < len(rows) and ticks < SLICE_TICKS and not finished:
        if step == OPEN:
            count = _open(flats, level, rows, count)
            step = CUT
        plane = _next_plane(flats, level, rows) if count > flats.first_cell[level] else -1
        if plane >= 0:
            flats.plane[level] = plane
            _eliminate(flats, level, size)
            level += 1
            step = OPEN if _read_signs(flats, level) else LOAD
            ticks += 60 + size * (1 + len(flats.coordinates[level]) - level) // 3
        elif level > 0:
            ticks += 50 * (count - flats.first_cell[level])
            level -= 1
            count = _absorb(flats, level, rows, trie, count)
        else:
            finished = True
    flats.registers[0] = level
    flats.registers[1] = step
    return Progress(count, ticks, finished)
