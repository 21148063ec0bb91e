"""The compiled inner loops for boxes.

`heights[2j]` is each point's rank in feature j, and `heights[2j + 1]` that rank counted from the top. So a box is a
least height for each *side*. The points are sorted by the last feature.
"""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import compiled


@compiled("i8[:, ::1](i8[::1], i4[:, ::1], i4[:, :, ::1])")
def assess(gains: Array, heights: Array, nodes: Array) -> Array:
    """A node gives each side but the last two a range, from `nodes[n, 0]` for its outer box to `nodes[n, 1]` for its
    inner one. Between the two boxes only the positive gains are counted, and the best run in the last feature is found
    as in Kadane's algorithm.

    The rows hold that bound, the outer box's true total on that run, the run's two ranks, and the side and the height
    where most negative gain was left out. The side is −1 if none was.
    """
    found, size, ys = np.zeros((len(nodes), 6), gains.dtype), len(gains), heights[-2]
    outer, inner, hoped = np.empty(size, np.bool_), np.empty(size, np.bool_), np.empty(size, gains.dtype)
    for place in range(len(nodes)):
        outer[:], inner[:] = True, True
        for side in range(nodes.shape[2]):
            low, high, row = nodes[place, 0, side], nodes[place, 1, side], heights[side]
            for point in range(size if high else 0):
                outer[point] &= row[point] >= low
                inner[point] &= row[point] >= high
        for point in range(size):
            hoped[point] = gains[point] if inner[point] | (outer[point] & (gains[point] > 0)) else 0
        best = run = start = first = last = 0
        for point in range(size):
            run += hoped[point]
            if point + 1 == size or ys[point + 1] != ys[point]:
                if run > best:
                    best, first, last = run, start, point + 1
                start, run = (point + 1, 0) if run <= 0 else (start, run)
        total, most, missed = best, 0, hoped[first:last]
        for point in range(last - first):
            missed[point] = missed[point] - gains[first + point] if outer[first + point] else 0
            total -= missed[point]
        found[place, 0], found[place, 1], found[place, 4] = best, total, -1
        found[place, 2], found[place, 3] = (ys[first], ys[last - 1]) if best else (1, 0)
        for side in range(nodes.shape[2] if total < best else 0):
            low, high, row, mass = nodes[place, 0, side], nodes[place, 1, side], heights[side, first:last], 0
            for point in range(last - first if low < high else 0):
                mass += missed[point] if row[point] < high else 0
            if mass > most:
                most, found[place, 4] = mass, side
        if total < best:
            side, mean = found[place, 4], 0.0
            low, high, row = nodes[place, 0, side], nodes[place, 1, side], heights[side, first:last]
            for point in range(last - first):
                if missed[point] and row[point] < high:
                    mean += missed[point] / most * row[point]
            found[place, 5] = min(max(int(mean + 1e-6), low), high - 1)
    return found


@compiled("void(i8[::1], i4[:, ::1], i4[:, ::1], i8[:, ::1])")
def climb(gains: Array, heights: Array, boxes: Array, turns: Array) -> None:
    """Improve each box in place: each feature in its turns takes its best range, as the others stay. −1 ends them."""
    size, tops = len(gains), heights[::2, 0] + heights[1::2, 0]
    broken, sums = np.empty(size, np.int32), np.empty(tops.max() + 1, np.int64)  # how many sides shut a point out
    for place, box in enumerate(boxes):
        broken[:] = 0
        for side in range(len(box)):
            broken += heights[side] < box[side]
        for feature in turns[place]:
            if feature < 0:
                break
            ranks, top = heights[2 * feature], tops[feature]
            low, high, sums[:] = box[2 * feature], top - box[2 * feature + 1], 0
            for point in range(size):
                broken[point] -= (ranks[point] < low) + (ranks[point] > high)
                sums[ranks[point]] += gains[point] * (broken[point] == 0)
            best = run = start = 0
            for rank in range(top + 1):
                start, run = (rank, sums[rank]) if run < 0 else (start, run + sums[rank])
                if run >= max(best, 1):  # of equals the widest, which leaves the other features more to find
                    best, low, high = run, start, rank
            box[2 * feature], box[2 * feature + 1] = low, top - high
            for point in range(size):
                broken[point] += (ranks[point] < low) + (ranks[point] > high)
