"""Local search for a large *fooling set*: hypotheses of which no two can share a leaf.

A random candidate joins the set if it can share a leaf with no member. If it can share one with exactly one member, it
takes that member's place, so that the set drifts until there is room for another. The invariant is that the members
are a fooling set after every step.
"""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import at, compiled, inlined, like, popcount, random_below
from exactaudit.minimax.lower.index import NONE, Index, any_index, can_share_a_leaf


class FoolingSet(NamedTuple):
    size: Array  # one entry
    ranks: Array  # [member] on the first axis, rising
    rows: Array  # [member]
    distance: Array  # [member] scratch space
    random: Array  # the generator's state


def new_set(index: Index, capacity: int, rng: np.random.Generator) -> FoolingSet:
    return FoolingSet(
        size=np.zeros(1, np.int64),
        ranks=np.zeros(capacity, np.int64),
        rows=np.zeros((capacity, index.rows.shape[1]), np.uint64),
        distance=np.zeros(capacity, np.int64),
        random=rng.integers(1, 1 << 63, 1, np.uint64),
    )


@inlined
def _first_from(values: Array, least: int) -> int:
    """The first place at which rising values are at least this."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        if values[at(middle)] < least:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _sharers(index: Index, fooling: FoolingSet, candidate: int) -> tuple[int, int]:
    """How many members can share a leaf with the candidate, counted up to 2, and the last of them.

    Near members are the likeliest to, so they are tried first.
    """
    rank, ranks = index.rank[candidate, 0], fooling.ranks[: fooling.size[0]]
    first = _first_from(ranks, _first_from(index.beyond[0], rank + 1))
    last = _first_from(ranks, index.beyond[0, rank])
    nearest, furthest = 1 << 62, 0
    for member in range(first, last):
        distance = 0
        for word in range(fooling.rows.shape[1]):
            distance += popcount(fooling.rows[at(member), word] ^ index.rows[at(candidate), word])
        fooling.distance[at(member)] = distance
        nearest, furthest = min(nearest, distance), max(furthest, distance)
    index.ticks[0] += 200 + (last - first) * (1 + fooling.rows.shape[1])
    if nearest == 0:  # it is a member already
        return 2, NONE
    count, sharer = 0, NONE
    while nearest <= furthest:
        reach = nearest + 1 + nearest // 3
        index.ticks[0] += last - first
        for member in range(first, last):
            is_due = nearest <= fooling.distance[at(member)] <= reach
            if is_due and can_share_a_leaf(index, candidate, index.by_rank[0, ranks[member]]):
                count, sharer = count + 1, member
                if count == 2:
                    return count, sharer
        nearest = reach + 1
    return count, sharer


@inlined
def _put(index: Index, fooling: FoolingSet, candidate: int, place: int) -> None:
    """Overwrite the member at this place, and keep the members sorted."""
    rank = index.rank[candidate, 0]
    while True:
        if place > 0 and fooling.ranks[place - 1] > rank:
            neighbour = place - 1
        elif place + 1 < fooling.size[0] and fooling.ranks[place + 1] < rank:
            neighbour = place + 1
        else:
            break
        fooling.ranks[place] = fooling.ranks[neighbour]
        for word in range(fooling.rows.shape[1]):
            fooling.rows[place, word] = fooling.rows[neighbour, word]
        place = neighbour
    fooling.ranks[place] = rank
    for word in range(fooling.rows.shape[1]):
        fooling.rows[place, word] = index.rows[candidate, word]


@compiled(like(any_index(), new_set(any_index(), 1, np.random.default_rng(0)), 0, 0))
def grow(index: Index, fooling: FoolingSet, wanted: int, ticks: int) -> None:
    """Go on until the set has the wanted size, or `index.ticks` has counted this much work."""
    index.ticks[0] = 0
    while fooling.size[0] < wanted and index.ticks[0] < ticks:
        candidate = random_below(fooling.random, len(index.rows))
        count, place = _sharers(index, fooling, candidate)
        if count == 0:
            place = fooling.size[0]
            fooling.size[0] += 1
        if count < 2:
            _put(index, fooling, candidate, place)
