"""The compiled inner loops of the optimisers for boxes and trees. Features are given as ranks."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import compiled


@compiled("i8[:, ::1](i8[::1], i8[::1], i8[::1], i8, i8[::1], i8)")
def best_rectangles(gains: Array, xs: Array, ys: Array, height: int, lefts: Array, least_right: int) -> Array:
    """For each range of x that starts at one of these points, the best range of y: rows of gain, x, x, y, y.

    The points are sorted by x. The best run in the sums by y is kept track of as in Kadane's algorithm.
    """
    found, count = np.empty((len(lefts) * (xs[-1] - xs[0] + 1), 5), gains.dtype), 0
    for left in lefts:
        sums = np.zeros(height, gains.dtype)
        for point in range(left, len(gains)):
            sums[ys[point]] += gains[point]
            if xs[point] < least_right or (point + 1 < len(gains) and xs[point + 1] == xs[point]):
                continue
            best, bottom, top, run, start = sums[0], 0, 0, sums[0], 0
            for y in range(1, height):
                start = y if run <= 0 else start
                run = max(run, 0) + sums[y]
                if run > best:
                    best, bottom, top = run, start, y
            found[count, 0], found[count, 1], found[count, 2] = best, xs[left], xs[point]
            found[count, 3], found[count, 4] = bottom, top
            count += 1
    return found[:count]


@compiled("i8[:, :, ::1](i8[::1], i8[:, ::1], i8[::1], i8[::1], i8[::1])")
def best_stumps(gains: Array, ranks: Array, heights: Array, order: Array, cuts: Array) -> Array:
    """[cut, side] the best stump on each side of each cut of `order`: gain, feature, rank, and the label below."""
    found, sums = np.zeros((len(cuts), 2, 4), np.int64), np.zeros((2, len(ranks), heights.max()), np.int64)
    totals, moved = np.zeros(2, np.int64), 0
    for point in order:
        totals[1] += gains[point]
        for feature in range(len(ranks)):
            sums[1, feature, ranks[feature, point]] += gains[point]
    for place, cut in enumerate(cuts):
        for point in order[moved:cut]:
            totals[0], totals[1] = totals[0] + gains[point], totals[1] - gains[point]
            for feature in range(len(ranks)):
                sums[0, feature, ranks[feature, point]] += gains[point]
                sums[1, feature, ranks[feature, point]] -= gains[point]
        moved = cut
        for side in range(2):
            total, stump = totals[side], found[place, side]
            best, stump[3] = max(total, 0), total <= 0  # nothing is below rank 0, so this is a constant
            for feature in range(len(ranks)):
                below, by_rank = 0, sums[side, feature]
                for rank in range(heights[feature] - 1):
                    below += by_rank[rank]
                    if max(below, total - below) > best:
                        best = max(below, total - below)
                        stump[1], stump[2], stump[3] = feature, rank + 1, below == best
            stump[0] = best
    return found
