"""The compiled inner loop for trees: the best stump on each side of every cut."""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import compiled, popcount


@njit(_nrt=False, forceinline=True)
def _join(nodes: Array, node: np.uint64) -> None:
    left = node + node
    right, total = left + np.uint64(1), nodes[left, 0]
    nodes[node, 0] = total + nodes[right, 0]
    nodes[node, 1] = max(nodes[left, 1], total + nodes[right, 1])
    nodes[node, 2] = min(nodes[left, 2], total + nodes[right, 2])


@njit(_nrt=False)
def _prefix(nodes: Array, leaves: int, field: int) -> int:
    """The length of the shortest prefix with the sum that the root has in this field."""
    node = 1
    while node < leaves:
        node = 2 * node + (nodes[2 * node, field] != nodes[node, field])
    return node - leaves + 1 if nodes[1, field] else 0


@compiled("i8[:, :, ::1](i8[::1], i8[:, ::1], i8[:, ::1], i8, i8, b1)")
def best_stumps(gains: Array, ranks: Array, orders: Array, first: int, last: int, described: bool) -> Array:
    """[side, cut] for the cuts of the features from `first` to before `last`: the stump's total, and if `described`
    its feature, its threshold as a rank, and its label below that.

    A stump's total is a prefix or a suffix of the gains in the order of its feature. While the cut moves, a segment
    tree on each other feature keeps the greatest and the least prefix, at a logarithmic cost for each point that joins.
    """
    features, size = orders.shape
    places, heights = np.empty(ranks.shape, np.int32), np.ones(features, np.int64)  # ranks among these points alone
    values = np.empty((features, size + 1), np.int32)  # and back
    for feature in range(features):
        place, previous = 0, ranks[feature, orders[feature, 0]]
        for point in orders[feature]:
            place += ranks[feature, point] != previous
            places[feature, point], previous = place, ranks[feature, point]
            values[feature, place] = previous
        heights[feature], values[feature, place + 1] = place + 1, previous + 1
    found = np.full((2, (heights[first:last] - 1).sum(), 4 if described else 1), -1, np.int64)
    nodes, done = np.empty((4 * heights.max(), 4), np.int64), 0  # sum, greatest prefix, least prefix
    starts, points, own = np.empty(size + 1, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    for root in range(first, last):
        cuts = heights[root] - 1
        for side in range(2):
            for position in range(size - 1, -1, -1):
                points[position] = point = orders[root, size - 1 - position if side else position]
                own[position] = gains[point]
                starts[cuts - places[root, point] if side else places[root, point]] = position
            for feature in range(features):
                leaves, place_of = 1, places[feature]
                while leaves < heights[feature]:
                    leaves *= 2
                levels = popcount(np.uint64(leaves - 1))
                nodes[: 2 * leaves] = 0
                for step in range(cuts):
                    if (starts[step + 1] - starts[step]) * levels >= leaves:  # so many join that all nodes are redone
                        for position in range(starts[step], starts[step + 1]):
                            nodes[np.uint64(leaves + place_of[np.uint64(points[position])]), 0] += own[position]
                        for node in range(leaves, 2 * leaves):
                            nodes[node, 1], nodes[node, 2] = max(nodes[node, 0], 0), min(nodes[node, 0], 0)
                        for node in range(leaves - 1, 0, -1):
                            _join(nodes, np.uint64(node))
                    else:
                        for position in range(starts[step], starts[step + 1]):
                            leaf = np.uint64(leaves + place_of[np.uint64(points[position])])
                            nodes[leaf, 0] += own[position]
                            nodes[leaf, 1], nodes[leaf, 2] = max(nodes[leaf, 0], 0), min(nodes[leaf, 0], 0)
                            for _ in range(levels):
                                leaf >>= np.uint64(1)
                                _join(nodes, leaf)
                    cut, total = done + (cuts - 1 - step if side else step), max(nodes[1, 1], nodes[1, 0] - nodes[1, 2])
                    if described and total > found[side, cut, 0]:
                        low = total == nodes[1, 1]
                        length = min(_prefix(nodes, leaves, 1 if low else 2), heights[feature])
                        found[side, cut, 1], found[side, cut, 3] = feature, low
                        found[side, cut, 2] = values[feature, length] if length else 0
                    found[side, cut, 0] = max(total, found[side, cut, 0])
        done += cuts
    return found
