"""The compiled inner loops of the search for a point that lies above a given point.

The candidates are the leaves of a binary tree in heap order. Each node holds the greatest rank among its leaves in each
coordinate. If that is below the given point in some coordinate, then so is every leaf, and the subtree is skipped.
"""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import compiled


@compiled("i4[:, ::1](i4[:, ::1], i8[::1])")
def tree_of(ranks: Array, candidates: Array) -> Array:
    """[node, coordinate] the tree of maxima. Unused leaves lie below every point."""
    leaves = 1
    while leaves < len(candidates):
        leaves *= 2
    tree = np.full((2 * leaves, ranks.shape[1]), -(2**31), np.int32)
    for place, point in enumerate(candidates):
        for axis in range(ranks.shape[1]):
            tree[leaves + place, axis] = ranks[point, axis]
    for node in range(leaves - 1, 0, -1):
        for axis in range(ranks.shape[1]):
            tree[node, axis] = max(tree[2 * node, axis], tree[2 * node + 1, axis])
    return tree


@compiled("i8(i4[:, ::1], i8[::1], i4[:, ::1], i8[::1], i8[::1])")
def first_above(ranks: Array, candidates: Array, tree: Array, points: Array, found: Array) -> int:
    """Write to `found`, for each point, the first other candidate that is at least as high in every coordinate.

    An entry stays unchanged if there is no such candidate. Returns the number of nodes visited.
    """
    leaves = len(tree) // 2
    visited = 0
    for place, point in enumerate(points):
        node = 1
        while node:
            visited += 1
            reaches = True
            for axis in range(ranks.shape[1]):
                reaches &= tree[node, axis] >= ranks[point, axis]
            if reaches and node < leaves:
                node *= 2
                continue
            if reaches and candidates[node - leaves] != point:
                found[place] = candidates[node - leaves]
                break
            # Go on to the next subtree: climb out of right children, then step right. Node 0 means that none is left.
            while node & 1:
                node >>= 1
            if node > 0:
                node += 1
    return visited
