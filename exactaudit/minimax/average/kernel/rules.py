"""The lower bounds on a node's total, each with the reason that it is sound, and the guess that orders the queries.

A *window* is an interval of scores on the first axis that is as wide as the tolerance.
"""

import math

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import ZERO, at, highest_bit, inlined
from exactaudit.minimax.average.kernel.splits import side_word
from exactaudit.minimax.average.kernel.state import (
    BEST,
    BOUND,
    COUNT,
    LIVE,
    MASS,
    NONE,
    TICKS,
    WINDOWS,
    Scratch,
    Stack,
    Table,
)

# The queries that `estimate` adds to a side's mean for each doubling of its size. The bounds ignore that more
# hypotheses are harder to tell apart. A larger value favours even splits over low bounds.
SIZE_STRESS = 0.5


@inlined
def parts_bound(sides: Array) -> int:
    """A bound on an unsettled node from the two sides of any query, whether or not that query is a good one.

    Sound because the node's best strategy also serves each side, and asks at least one query of each hypothesis. So
    each side contributes at least its own total, and at least its mass.
    """
    return max(sides[0, BOUND], sides[0, MASS]) + max(sides[1, BOUND], sides[1, MASS])


@inlined
def subset_bound(stack: Stack, level: int, place: int, answer: int) -> int:
    """A bound on an unsettled side, from the sides of other queries that are subsets of it.

    Sound as `parts_bound` is: the subset contributes at least its own total, and the other members at least their mass.
    """
    count = stack.frames[at(level), COUNT]
    splits = stack.splits[at(level)]
    sides = stack.sides[at(level)]
    mass = sides[at(place), answer, MASS]
    first_outside = side_word(splits, place, 1 - answer, count, 0)
    surplus = 0
    for other in range(stack.frames[at(level), LIVE]):
        # A quick filter on the first word: the other query must give one answer to all members outside this side.
        shared = splits[0, other] & first_outside
        if shared == ZERO or shared == first_outside:  # noqa: SIM109
            for given in range(2):
                strays = ZERO
                for word in range((count + 63) >> 6):
                    outside = side_word(splits, place, 1 - answer, count, word)
                    strays |= outside & side_word(splits, other, given, count, word)
                if strays == ZERO:
                    surplus = max(surplus, sides[other, given, BOUND] - sides[other, given, MASS])
    stack.registers[TICKS] += stack.frames[at(level), LIVE] * 2
    return mass + surplus


@inlined
def fill_windows(table: Table, stack: Stack, scratch: Scratch, level: int, lanes: int) -> int:
    """Fill `scratch.held` for the first `lanes` sides in `scratch.lanes`, by dynamic programming from the last member.

    Among a side's hypotheses from the node's i-th member on, held[i, k] is the most mass that k windows can hold, and
    held[i, 0] is the whole mass. Of members with equal scores, only the first gets a row.

    The sides share the node's windows, so they are computed together in vector instructions. To fit 32 bits, the
    weights are shifted right, and the shift is returned. Rounding weights down only lowers a bound.
    """
    frame = stack.frames[at(level)]
    members = stack.members[at(level)]
    count = frame[COUNT]
    shift = max(0, highest_bit(at(frame[MASS])) - 29)
    held = scratch.held
    words = scratch.words
    masses = scratch.sums[0]  # [lane] the mass from `start` on
    inside = scratch.sums[1]  # [lane] the mass within the window that begins at `start`
    end = count  # the first member beyond that window
    last = count  # the row that was filled last
    held[at(count)] = 0
    masses[:] = 0
    for start in range(count - 1, -1, -1):
        if start == count - 1 or start & 31 == 31:  # load the next 32 members of each side
            for lane in range(lanes):
                place = scratch.lanes[lane] >> 1
                answer = scratch.lanes[lane] & 1
                words[lane] = side_word(stack.splits[at(level)], place, answer, count, start >> 6) >> at(start & 32)
        weight = np.int32(table.weights[at(members[start])] >> shift)
        bit = np.uint32(1 << (start & 31))
        for lane in range(lanes):
            masses[lane] += weight if words[lane] & bit else np.int32(0)
        if start and table.ranks[0, at(members[start - 1])] == table.ranks[0, at(members[start])]:
            continue
        while members[at(end - 1)] >= table.beyond[0, at(members[start])]:
            end -= 1
        # Either no window begins here (`later`), or one does and the others lie beyond it (`far`).
        own = held[at(start)]
        later = held[at(last)]
        far = held[at(end)]
        last = start
        for lane in range(lanes):
            mass = masses[lane]
            inside[lane] = mass - far[0, lane]
            own[0, lane] = mass
        for lane in range(lanes):
            own[1, lane] = max(later[1, lane], inside[lane])
        for windows in range(2, WINDOWS + 1):
            for lane in range(lanes):
                own[windows, lane] = max(later[windows, lane], np.int32(inside[lane] + far[windows - 1, lane]))
        stack.registers[TICKS] += 25
    stack.registers[TICKS] += 8 * count + 60 * lanes
    return shift


@inlined
def _huffman_total(masses: Array, leaves: int) -> int:
    """The total of a Huffman tree on the first `leaves` masses, which must be in rising order, and are overwritten.

    This is the two-queue method. The merged masses also rise, and their queue is masses[first:last], where leaves have
    already been taken.
    """
    leaf = first = total = 0
    for last in range(leaves - 1):
        merged = 0
        for _ in range(2):
            is_leaf = leaf < leaves and (first == last or masses[at(leaf)] < masses[at(first)])
            merged += masses[at(leaf if is_leaf else first)]
            leaf += is_leaf  # advances one of the two queues, without a branch
            first += 1 - is_leaf
        masses[last] = merged
        total += merged
    return total


@inlined
def window_bound(scratch: Scratch, lane: int) -> int:
    """A bound on a side: Huffman's total for the most uneven leaves that the windows allow.

    Sound because a leaf is settled, and so lies within one window. No k leaves can therefore hold more mass than k
    windows do, and Huffman's total only falls as mass moves to heavier leaves. Each further window adds no more mass
    than the one before, so the mass that WINDOWS windows leave over is cut into leaves no heavier than the last gain.
    """
    held = scratch.held[0, :, lane]
    leaves = scratch.leaves
    count = 0
    if held[WINDOWS] < held[0]:
        last_gain = held[WINDOWS] - held[WINDOWS - 1]
        left_over = held[0] - held[WINDOWS]
        count = (left_over - 1) // last_gain + 1
        leaves[0] = (left_over - 1) % last_gain + 1
        leaves[1:count] = last_gain
    for windows in range(WINDOWS, 0, -1):
        leaves[at(count)] = held[windows] - (held[windows - 1] if windows > 1 else 0)
        count += leaves[at(count)] > 0  # keeps only a leaf with some mass
    return _huffman_total(leaves, count)


@inlined
def estimate(side: Array) -> int:
    """A guess at a side's total, which orders the queries."""
    if side[BEST] != NONE:
        return side[BOUND]
    return side[BOUND] + int(SIZE_STRESS * side[MASS] * math.log2(side[COUNT]))
