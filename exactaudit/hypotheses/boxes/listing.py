"""Enumerating the labelings of the boxes that fit some answers, each once.

Every labeling but the empty one has exactly one *tight* box, which has a positive point on each of its faces. The
search chooses an interval of one feature after another, depth first. It keeps a choice only if every face so far still
has a point on it, since a later interval can only take points away.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.compiling import ZERO, bit_at, bit_of, compiled, inlined, like
from exactaudit.deadline import Deadline
from exactaudit.problem.enumerating import SLICE_TICKS, Collector, Progress
from exactaudit.problem.objective import Answers


class Walk(NamedTuple):
    """The search's state. For a feature, a *slab* is the points of one rank that lie in all earlier intervals."""

    ranks: Array  # [feature, point]
    order: Array  # [feature, position] the points by rising rank
    signs: Array  # [point] as `Answers.signs` gives them
    feature: Array  # one entry: the feature whose interval is being chosen, or −1 before the start
    inside: Array  # [feature, word] the points within all earlier intervals
    slabs: Array  # [feature] their number
    slab_ranks: Array  # [feature, slab]
    before: Array  # [feature, slab, word] the points of all earlier slabs
    least_last: Array  # [feature, slab] an interval that starts here must reach this slab
    stop: Array  # [feature, slab] and it must end before this one
    first: Array  # [feature] the first slab of the interval
    last: Array  # [feature] its last slab
    nearest: Array  # [face] scratch space


def _new_walk(ranks: Array, signs: Array) -> Walk:
    features, size = ranks.shape
    by_slab = features, int(ranks.max()) + 2
    words = bits.words_for(size)
    inside = np.zeros((features, words), np.uint64)
    inside[0] = bits.rows_of([(1 << size) - 1], size)
    return Walk(
        ranks=np.ascontiguousarray(ranks),
        order=np.ascontiguousarray(np.argsort(ranks, axis=1)),
        signs=signs,
        feature=np.full(1, -1),
        inside=inside,
        slabs=np.zeros(features, np.int64),
        slab_ranks=np.zeros(by_slab, np.int64),
        before=np.zeros((*by_slab, words), np.uint64),
        least_last=np.zeros(by_slab, np.int64),
        stop=np.zeros(by_slab, np.int64),
        first=np.zeros(features, np.int64),
        last=np.zeros(features, np.int64),
        nearest=np.zeros(2 * features, np.int64),
    )


@inlined
def _cut_into_slabs(walk: Walk, feature: int) -> None:
    slabs = 0
    for point in walk.order[feature]:
        if bit_at(walk.inside[feature], point):
            rank = walk.ranks[feature, point]
            if slabs == 0 or rank != walk.slab_ranks[feature, slabs - 1]:
                walk.slab_ranks[feature, slabs] = rank
                slabs += 1
                for word in range(walk.before.shape[2]):
                    walk.before[feature, slabs, word] = walk.before[feature, slabs - 1, word]
            walk.before[feature, slabs, point >> 6] |= bit_of(point)
    walk.slabs[feature] = slabs


@inlined
def _limit_intervals(walk: Walk, feature: int) -> None:
    """An interval must keep each earlier face and each answer 1. The last feature's must also avoid each answer 0."""
    slabs = walk.slabs[feature]
    is_last_feature = feature == len(walk.ranks) - 1
    for face in range(2 * feature):
        walk.nearest[face] = slabs  # the first slab, from the current one up, with a point on this face
    first_one, last_one, first_zero = slabs, 0, slabs
    slab = slabs - 1
    for point in walk.order[feature, ::-1]:
        if not bit_at(walk.inside[feature], point):
            continue
        if walk.ranks[feature, point] != walk.slab_ranks[feature, slab]:
            slab -= 1
        if walk.signs[point] > 0:
            first_one = slab
            last_one = max(last_one, slab)
        elif walk.signs[point] < 0 and is_last_feature:
            first_zero = slab
        least_last = max(slab, last_one)
        for earlier in range(feature):
            rank = walk.ranks[earlier, point] if walk.signs[point] >= 0 else -1  # an answer 0 holds up no face
            if rank == walk.slab_ranks[earlier, walk.first[earlier]]:
                walk.nearest[2 * earlier] = slab
            if rank == walk.slab_ranks[earlier, walk.last[earlier]]:
                walk.nearest[2 * earlier + 1] = slab
            least_last = max(least_last, walk.nearest[2 * earlier], walk.nearest[2 * earlier + 1])
        walk.least_last[feature, slab] = least_last
        walk.stop[feature, slab] = first_zero
    for slab in range(first_one + 1, slabs):
        walk.stop[feature, slab] = 0


@inlined
def _enter(walk: Walk, feature: int) -> int:
    """Prepare to choose this feature's intervals. Return the work."""
    _cut_into_slabs(walk, feature)
    _limit_intervals(walk, feature)
    walk.feature[0] = feature
    walk.first[feature] = 0
    walk.last[feature] = walk.least_last[feature, 0] - 1
    return 4 * len(walk.signs) + walk.slabs[feature] * (5 + 3 * feature + walk.before.shape[2])


@inlined
def _next_interval(walk: Walk, feature: int) -> bool:
    walk.last[feature] += 1
    while walk.last[feature] >= walk.stop[feature, walk.first[feature]]:
        walk.first[feature] += 1
        if walk.first[feature] == walk.slabs[feature]:
            return False
        walk.last[feature] = walk.least_last[feature, walk.first[feature]]
    return True


@compiled(like(_new_walk(np.zeros((1, 1), np.int64), np.zeros(1, np.int64)), np.full((1, 1), ZERO), 0))
def _advance(walk: Walk, rows: Array, count: int) -> Progress:
    ticks = _enter(walk, 0) if walk.feature[0] < 0 else 0
    while count < len(rows) and ticks < SLICE_TICKS:
        feature = walk.feature[0]
        ticks += 8 + 2 * rows.shape[1]
        if not _next_interval(walk, feature):
            if feature == 0:
                return Progress(count, ticks, True)
            walk.feature[0] -= 1
            continue
        is_last_feature = feature == len(walk.ranks) - 1
        box = rows[count] if is_last_feature else walk.inside[feature + 1]
        for word in range(len(box)):
            up_to_last = walk.before[feature, walk.last[feature] + 1, word]
            box[word] = up_to_last ^ walk.before[feature, walk.first[feature], word]
        if is_last_feature:
            count += 1
        else:
            ticks += _enter(walk, feature + 1)
    return Progress(count, ticks, False)


def list_boxes(ranks: Array, answers: Answers, limit: int, deadline: Deadline) -> Array | None:
    """A bit matrix of the labelings, or None if there are more than `limit`. `ranks` is [feature, point]."""
    size = ranks.shape[1]
    if ranks.size * int(ranks.max()) > limits.LISTED_BITS // 4:  # the search's own tables would be too large
        return None
    found = Collector(size)
    if answers.clash:
        return found.result()
    if not answers.ones:
        found.add(bits.rows_of([0], size))
    walk = _new_walk(ranks, answers.signs(size))
    return found.result() if found.fill(partial(_advance, walk), limit, deadline) else None
