"""The compiled inner loop for trees: the best stump on each side of every cut.

A stump's total is a prefix sum or a suffix sum of the gains, in the order of the stump's feature. As the cut sweeps
along its own feature, points join one side. A segment tree over the ranks of the stump's feature keeps the greatest and
the least prefix sum of that side, in logarithmic time for each point. The best suffix is the sum less the least prefix.

A segment tree is an array [node, field] in heap order. Node 1 is the root, and rank r is the leaf `leaves + r`. Indices
are cast to unsigned integers so that Numba omits its test for negative ones.
"""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import compiled, popcount

# The fields of a node of a segment tree. The empty prefix counts, so MIN_PREFIX ≤ 0 ≤ MAX_PREFIX.
SUM = 0
MAX_PREFIX = 1
MIN_PREFIX = 2

# The fields of a stump in the result of `best_stumps`.
TOTAL = 0
FEATURE = 1
THRESHOLD = 2  # a rank
LABEL_BELOW = 3


@njit(_nrt=False, forceinline=True)
def _update_leaf(nodes: Array, leaf: int | np.uint64) -> None:
    total = nodes[leaf, SUM]
    nodes[leaf, MAX_PREFIX] = max(total, 0)
    nodes[leaf, MIN_PREFIX] = min(total, 0)


@njit(_nrt=False, forceinline=True)
def _update_from_children(nodes: Array, node: np.uint64) -> None:
    left = node + node
    right = left + np.uint64(1)
    left_sum = nodes[left, SUM]
    nodes[node, SUM] = left_sum + nodes[right, SUM]
    nodes[node, MAX_PREFIX] = max(nodes[left, MAX_PREFIX], left_sum + nodes[right, MAX_PREFIX])
    nodes[node, MIN_PREFIX] = min(nodes[left, MIN_PREFIX], left_sum + nodes[right, MIN_PREFIX])


@njit(_nrt=False, forceinline=True)
def _insert(
    nodes: Array, leaves: int, levels: int, rank_of: Array, points: Array, gains: Array, start: int, end: int
) -> None:
    """Add `points[start:end]`, whose gains are `gains[start:end]`, to the segment tree."""
    if (end - start) * levels >= leaves:  # rebuilding the tree is cheaper than walking up from each point
        for position in range(start, end):
            nodes[np.uint64(leaves + rank_of[np.uint64(points[position])]), SUM] += gains[position]
        for node in range(leaves, 2 * leaves):
            _update_leaf(nodes, node)
        for node in range(leaves - 1, 0, -1):
            _update_from_children(nodes, np.uint64(node))
    else:
        for position in range(start, end):
            on_path = np.uint64(leaves + rank_of[np.uint64(points[position])])
            nodes[on_path, SUM] += gains[position]
            _update_leaf(nodes, on_path)
            for _ in range(levels):
                on_path >>= np.uint64(1)
                _update_from_children(nodes, on_path)


@njit(_nrt=False)
def _prefix_length(nodes: Array, leaves: int, field: int) -> int:
    """The length of the shortest prefix whose sum is the root's MAX_PREFIX or MIN_PREFIX, as `field` says."""
    node = 1
    while node < leaves:
        ends_in_right_child = nodes[2 * node, field] != nodes[node, field]
        node = 2 * node + ends_in_right_child
    return node - leaves + 1 if nodes[1, field] else 0


@njit
def _local_ranks(ranks: Array, orders: Array) -> tuple[Array, Array, Array]:
    """Rank a node's points among themselves, which keeps the segment trees small.

    Returns the local ranks [feature, point], the number of them in each feature, and the pool's rank for each
    [feature, local rank]. The last array has one more entry, for a threshold above all of the node's points.
    """
    features, size = orders.shape
    local_ranks = np.empty(ranks.shape, np.int32)
    counts = np.ones(features, np.int64)
    pool_ranks = np.empty((features, size + 1), np.int32)
    for feature in range(features):
        local = 0
        previous = ranks[feature, orders[feature, 0]]
        for point in orders[feature]:
            local += ranks[feature, point] != previous
            previous = ranks[feature, point]
            local_ranks[feature, point] = local
            pool_ranks[feature, local] = previous
        counts[feature] = local + 1
        pool_ranks[feature, local + 1] = previous + 1
    return local_ranks, counts, pool_ranks


@compiled("i8[:, :, ::1](i8[::1], i8[:, ::1], i8[:, ::1], i8, i8, b1)")
def best_stumps(gains: Array, ranks: Array, orders: Array, first: int, last: int, described: bool) -> Array:
    """[side, cut, field] the best stump on each side of each cut of the features in `range(first, last)`.

    The only field is TOTAL, unless `described` is set.
    """
    features, size = orders.shape
    local_ranks, rank_counts, pool_ranks = _local_ranks(ranks, orders)
    found = np.full((2, (rank_counts[first:last] - 1).sum(), 4 if described else 1), -1, np.int64)
    nodes = np.empty((4 * rank_counts.max(), 4), np.int64)  # the fourth field is padding
    # The points in the order in which they join the side. Those from starts[step] to starts[step + 1] join together.
    starts = np.empty(size + 1, np.int64)
    joining = np.empty(size, np.int64)
    joining_gains = np.empty(size, np.int64)
    first_cut = 0  # of the current root feature, in `found`
    for root in range(first, last):
        cuts = rank_counts[root] - 1
        for side in range(2):  # side 0 grows from the lowest rank up, and side 1 from the highest rank down
            for position in range(size - 1, -1, -1):
                point = orders[root, size - 1 - position if side else position]
                joining[position] = point
                joining_gains[position] = gains[point]
                starts[cuts - local_ranks[root, point] if side else local_ranks[root, point]] = position
            for feature in range(features):
                rank_of = local_ranks[feature]
                leaves = 1
                while leaves < rank_counts[feature]:
                    leaves *= 2
                levels = popcount(np.uint64(leaves - 1))
                nodes[: 2 * leaves] = 0
                for step in range(cuts):
                    _insert(nodes, leaves, levels, rank_of, joining, joining_gains, starts[step], starts[step + 1])
                    cut = first_cut + (cuts - 1 - step if side else step)
                    best_prefix = nodes[1, MAX_PREFIX]
                    best_suffix = nodes[1, SUM] - nodes[1, MIN_PREFIX]
                    total = max(best_prefix, best_suffix)
                    if described and total > found[side, cut, TOTAL]:
                        positive_below = total == best_prefix
                        length = _prefix_length(nodes, leaves, MAX_PREFIX if positive_below else MIN_PREFIX)
                        length = min(length, rank_counts[feature])
                        found[side, cut, FEATURE] = feature
                        found[side, cut, THRESHOLD] = pool_ranks[feature, length] if length else 0
                        found[side, cut, LABEL_BELOW] = positive_below
                    found[side, cut, TOTAL] = max(total, found[side, cut, TOTAL])
        first_cut += cuts
    return found
