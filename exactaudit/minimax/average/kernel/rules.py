"""The bounds on a node's total, each with the reason that it is sound, and the order of queries."""

import math

from exactaudit.bits import Array
from exactaudit.compiling import at, inlined
from exactaudit.minimax.average.kernel.splits import ZERO, side_word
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

SIZE_STRESS = 0.5  # the bounds know nothing of how hard hypotheses are to tell apart, which grows with their number


@inlined
def parts_bound(sides: Array) -> int:
    """Any query's two sides bound an unsettled node, whether that query is a good one or not.

    Sound because the node's best strategy also serves each side, and asks each hypothesis at least once.
    """
    return max(sides[0, BOUND], sides[0, MASS]) + max(sides[1, BOUND], sides[1, MASS])


@inlined
def subset_bound(stack: Stack, level: int, place: int, answer: int) -> int:
    """For an unsettled side, from the other sides of its node that lie within it. Sound as `parts_bound` is."""
    count, splits, sides = stack.frames[at(level), COUNT], stack.splits[at(level)], stack.sides[at(level)]
    first, mass = side_word(splits, place, 1 - answer, count, 0), sides[at(place), answer, MASS]
    surplus = 0
    for other in range(stack.frames[at(level), LIVE]):
        shared = splits[0, other] & first
        if shared == ZERO or shared == first:  # noqa: SIM109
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
def _most_held(table: Table, members: Array, held: Array) -> None:
    """Set held[i, k] to the most mass that k windows on the first axis can hold, of the members from the i-th on."""
    beyond, weights, end, inside = table.beyond[0], table.weights, len(members), 0
    for windows in range(WINDOWS + 1):
        held[at(end), windows] = 0
    for start in range(len(members) - 1, -1, -1):
        inside += weights[at(members[at(start)])]
        while members[at(end - 1)] >= beyond[at(members[at(start)])]:
            end, inside = end - 1, inside - weights[at(members[at(end - 1)])]
        for windows in range(WINDOWS):
            held[at(start), windows + 1] = max(held[at(start + 1), windows + 1], inside + held[at(end), windows])


@inlined
def _huffman_total(masses: Array, leaves: int) -> int:
    """Of masses that rise. The merged ones rise too, so they queue up in the place of those that were taken."""
    leaf = first = total = 0
    for last in range(leaves - 1):
        merged = 0
        for _ in range(2):
            is_leaf = leaf < leaves and (first == last or masses[at(leaf)] < masses[at(first)])
            merged += masses[at(leaf if is_leaf else first)]
            leaf, first = leaf + is_leaf, first + 1 - is_leaf
        masses[last], total = merged, total + merged
    return total


@inlined
def window_bound(table: Table, members: Array, mass: int, scratch: Scratch) -> int:
    """Huffman's total for the most uneven leaves that the windows allow.

    Sound because a leaf lies within a window, so no k leaves hold more than k windows can, and Huffman's total only
    falls as mass moves to heavier leaves. Each further window adds no more than the one before.
    """
    _most_held(table, members, scratch.held)
    held, leaves, count = scratch.held[0], scratch.leaves, 0
    if held[WINDOWS] < mass:
        step, rest = held[WINDOWS] - held[WINDOWS - 1], mass - held[WINDOWS] - 1
        count, leaves[0] = rest // step + 1, rest % step + 1
        leaves[1:count] = step
    for windows in range(WINDOWS, 0, -1):
        leaves[at(count)] = held[windows] - held[windows - 1]
        count += leaves[at(count)] > 0
    return _huffman_total(leaves, count)


@inlined
def estimate(side: Array) -> int:
    """A guess at a side's total, which orders the queries."""
    return side[BOUND] + (int(SIZE_STRESS * side[MASS] * math.log2(side[COUNT])) if side[BEST] == NONE else 0)
