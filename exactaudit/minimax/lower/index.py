"""Whether two hypotheses can share a leaf, answered by a tree index on a list of hypotheses.

The answers that lead to a leaf are labels on which its hypotheses agree. So a leaf that holds two hypotheses also holds
their *cube*: every hypothesis that agrees with them wherever the two agree. They can share a leaf only if that cube is
settled. A conflict among listed hypotheses is a conflict in the class, so a sample may stand in for the class.

Each node of the index splits its hypotheses by one point, and knows their common labels and their extreme scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.compiling import FULL, ONE, ZERO, at, bit_at, compiled, inlined, like, lowest_bit
from exactaudit.deadline import spend

LEAF_SIZE = 6  # hypotheses that are scanned, and not split any further
VOTERS = 15  # hypotheses on which a split's balance is judged
NONE = -1
START, STOP, CHILD, ENDS = range(4)  # The lowest and highest rank on an axis are at ENDS + 2·axis and the next column


class Index(NamedTuple):
    """A hypothesis is known by its place in `rows`. Its *rank* on an axis is its position when sorted by that score."""

    rows: Array  # in the order of the index's leaves, so neighbours tend to be alike
    origin: Array  # [hypothesis] its position in the list that was given
    rank: Array  # [hypothesis, axis]
    by_rank: Array  # [axis, rank] the hypothesis
    beyond: Array  # [axis, rank] the first higher rank that conflicts with it
    cubes: Array  # [node, all or any, word] the points that all its hypotheses label 1, and that any does
    nodes: Array  # [node, fact] its second child comes after its first
    stack: Array  # scratch space
    pair: Array  # the two hypotheses of the latest conflict
    ticks: Array


def bytes_per_hypothesis(size: int, axes: int) -> int:
    """At the peak of `new_index`, with the list that it is given."""
    return 40 * bits.words_for(size) + 30 + 50 * axes


def new_index(rows: Array, scores: Array, tolerances: Sequence[int]) -> Index:
    count, words = rows.shape
    order, nodes = _split(rows, len(tolerances))
    scores = scores[order]
    by_rank = np.ascontiguousarray(np.argsort(scores, axis=0, kind="stable").T, np.int32)
    rank = np.empty(scores.shape, np.int32)
    beyond = np.empty_like(by_rank)
    for axis, tolerance in enumerate(tolerances):
        rank[by_rank[axis], axis] = np.arange(count)
        rising = scores[by_rank[axis], axis]
        beyond[axis] = np.searchsorted(rising, rising + tolerance, "right")
    cubes = np.empty((len(nodes), 2, words), np.uint64)
    stack = np.empty(64 * words + 2, np.int32)
    pair, ticks = np.zeros(2, np.int64), np.zeros(1, np.int64)
    index = Index(rows[order], order, rank, by_rank, beyond, cubes, nodes, stack, pair, ticks)
    _summarise(index)
    spend(200_000 + count * (300 + 40 * words + 150 * len(tolerances)))
    return index


def any_index() -> Index:
    """An example for a signature."""
    words, ranks, whole = np.zeros((1, 1), np.uint64), np.zeros((1, 1), np.int32), np.zeros(1, np.int64)
    return Index(words, ranks[0], ranks, ranks, ranks, words[None], ranks, ranks[0], whole, whole)


@inlined
def _even_point(rows: Array, members: Array) -> int:
    """A point that splits these distinct hypotheses, as evenly as a few of them can tell."""
    voters = min(VOTERS, len(members))
    best, least_lead = NONE, voters + 1
    for word in range(rows.shape[1]):
        splitting = ZERO
        for voter in range(1, voters):
            splitting |= rows[members[voter * len(members) // voters], word] ^ rows[members[0], word]
        while splitting != ZERO and least_lead > 1:
            point = 64 * word + lowest_bit(splitting)
            splitting &= splitting - ONE
            ones = 0
            for voter in range(voters):
                ones += bit_at(rows[members[voter * len(members) // voters]], point)
            if abs(2 * ones - voters) < least_lead:
                best, least_lead = point, abs(2 * ones - voters)
    return best


@compiled("(u8[:, ::1], i8)")
def _split(rows: Array, axes: int) -> tuple[Array, Array]:
    """The order of the hypotheses, and the nodes without their ends. Each node comes before its children."""
    order = np.empty(len(rows), np.int32)
    for place in range(len(rows)):
        order[place] = place
    nodes = np.empty((2 * len(rows), ENDS + 2 * axes), np.int32)
    nodes[0, START], nodes[0, STOP] = 0, len(rows)
    node, count = 0, 1
    while node < count:
        start, stop = nodes[node, START], nodes[node, STOP]
        nodes[node, CHILD] = NONE
        if stop - start > LEAF_SIZE:
            point = _even_point(rows, order[start:stop])
            middle = start
            for place in range(start, stop):
                if bit_at(rows[order[place]], point):
                    order[place], order[middle] = order[middle], order[place]
                    middle += 1
            nodes[node, CHILD] = count
            nodes[count, START], nodes[count, STOP] = start, middle
            nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
            count += 2
        node += 1
    return order, nodes[:count]


@compiled(like(any_index()))
def _summarise(index: Index) -> None:
    nodes, cubes = index.nodes, index.cubes
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        for word in range(cubes.shape[2]):
            if child == NONE:
                all_ones, any_ones = FULL, ZERO
                for place in range(nodes[node, START], nodes[node, STOP]):
                    all_ones &= index.rows[place, word]
                    any_ones |= index.rows[place, word]
            else:
                all_ones = cubes[child, 0, word] & cubes[child + 1, 0, word]
                any_ones = cubes[child, 1, word] | cubes[child + 1, 1, word]
            cubes[node, 0, word], cubes[node, 1, word] = all_ones, any_ones
        for axis in range(len(index.beyond)):
            column = ENDS + 2 * axis
            if child == NONE:
                low, high = len(index.rows), 0
                for place in range(nodes[node, START], nodes[node, STOP]):
                    low, high = min(low, index.rank[place, axis]), max(high, index.rank[place, axis])
            else:
                low = min(nodes[child, column], nodes[child + 1, column])
                high = max(nodes[child, column + 1], nodes[child + 1, column + 1])
            nodes[node, column], nodes[node, column + 1] = low, high


@inlined
def is_between(rows: Array, hypothesis: int, one: int, other: int) -> bool:
    """Whether the hypothesis is in the cube of the other two."""
    outside = ZERO
    for word in range(rows.shape[1]):
        own = rows[at(hypothesis), word]
        outside |= (own ^ rows[at(one), word]) & (own ^ rows[at(other), word])
    return bool(outside == ZERO)


@inlined
def _is_settled_on(index: Index, axis: int, one: int, other: int) -> bool:
    rows, nodes, cubes, stack = index.rows, index.nodes, index.cubes, index.stack
    low = min(index.rank[one, axis], index.rank[other, axis])
    high = max(index.rank[one, axis], index.rank[other, axis])
    stack[0] = 0
    height, visited = 1, 0
    while height > 0 and high < index.beyond[axis, at(low)]:
        height -= 1
        visited += 1
        node = at(stack[at(height)])
        node_low, node_high = nodes[node, ENDS + 2 * axis], nodes[node, ENDS + 2 * axis + 1]
        if low <= node_low and node_high <= high:
            continue
        all_outside = any_outside = ZERO
        for word in range(rows.shape[1]):
            ones, not_zeros = rows[at(one), word] & rows[at(other), word], rows[at(one), word] | rows[at(other), word]
            all_outside |= (cubes[node, 0, word] & ~not_zeros) | (ones & ~cubes[node, 1, word])
            any_outside |= (cubes[node, 1, word] & ~not_zeros) | (ones & ~cubes[node, 0, word])
        if all_outside != ZERO:
            continue
        child = nodes[node, CHILD]
        if any_outside == ZERO:
            low, high = min(low, node_low), max(high, node_high)
        elif child != NONE:
            stack[at(height)], stack[at(height + 1)] = child, child + 1
            height += 2
        else:
            visited += 2
            for place in range(nodes[node, START], nodes[node, STOP]):
                if is_between(rows, place, one, other):
                    low, high = min(low, index.rank[at(place), axis]), max(high, index.rank[at(place), axis])
    index.ticks[0] += 10 + visited * (8 + rows.shape[1])
    index.pair[0], index.pair[1] = index.by_rank[axis, low], index.by_rank[axis, high]
    return bool(high < index.beyond[axis, low])


@inlined
def can_share_a_leaf(index: Index, one: int, other: int) -> bool:
    """If they cannot, `index.pair` is a conflict in their cube."""
    for axis in range(len(index.beyond)):  # noqa: SIM110
        if not _is_settled_on(index, axis, one, other):
            return False
    return True
