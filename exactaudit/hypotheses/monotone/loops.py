"""The compiled inner loops of the search for a point above another. A binary tree over some candidates holds, at each
node, the greatest rank under it in each coordinate."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import compiled


@compiled("i4[:, ::1](i4[:, ::1], i8[::1])")
def tree_of(ranks: Array, candidates: Array) -> Array:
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
    """Fill in for each point the first other candidate that is nowhere below it. Returns the nodes visited."""
    leaves, visited = len(tree) // 2, 0
    for place, point in enumerate(points):
        node = 1
        while node:
            reaches, visited = True, visited + 1
            for axis in range(ranks.shape[1]):
                reaches &= tree[node, axis] >= ranks[point, axis]
            if reaches and node < leaves:
                node *= 2
                continue
            if reaches and candidates[node - leaves] != point:
                found[place] = candidates[node - leaves]
                break
            while node & 1:
                node >>= 1
            node += node > 0
    return visited
