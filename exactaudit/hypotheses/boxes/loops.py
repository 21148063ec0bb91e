"""The compiled inner loops for boxes. `optimizer.py` defines sides, heights and nodes, and says why the bound holds.

`gains` and `heights[side]` list the points in the order of the last feature.
"""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import compiled
from exactaudit.hypotheses.boxes.fields import BOUND, HIGH_RANK, INNER, LOW_RANK, OUTER, SPLIT_HEIGHT, SPLIT_SIDE, TOTAL


@compiled("i8[:, ::1](i8[::1], i4[:, ::1], i4[:, :, ::1])")
def assess(gains: Array, heights: Array, nodes: Array) -> Array:
    """[node, field] the bound of each node, a box in it, and where to branch. `fields.py` lists the fields.

    The optimiser also runs this function uncompiled, on gains beyond 64 bits, so it calls no compiled helper.
    """
    size = len(gains)
    last_ranks = heights[-2]
    found = np.zeros((len(nodes), 6), gains.dtype)
    in_outer = np.empty(size, np.bool_)
    in_inner = np.empty(size, np.bool_)
    relaxed = np.empty(size, gains.dtype)
    for node in range(len(nodes)):
        # Relax the gains: between the inner and the outer box, only positive gains count.
        in_outer[:] = True
        in_inner[:] = True
        for side in range(nodes.shape[2]):
            low, high = nodes[node, OUTER, side], nodes[node, INNER, side]
            if high == 0:  # this side excludes no point from either box
                continue
            row = heights[side]
            for point in range(size):
                in_outer[point] &= row[point] >= low
                in_inner[point] &= row[point] >= high
        for point in range(size):
            counts = in_inner[point] | (in_outer[point] & (gains[point] > 0))
            relaxed[point] = gains[point] if counts else 0

        # Kadane's algorithm finds the best interval of the last feature: the points in range(first, last).
        bound = first = last = 0
        running = start = 0
        for point in range(size):
            running += relaxed[point]
            if point + 1 == size or last_ranks[point + 1] != last_ranks[point]:
                if running > bound:
                    bound = running
                    first, last = start, point + 1
                if running <= 0:
                    running = 0
                    start = point + 1

        # The outer box really pays the negative gains that the relaxation ignored on this interval.
        ignored = relaxed[first:last]  # overwritten in place
        total = bound
        for point in range(last - first):
            ignored[point] = ignored[point] - gains[first + point] if in_outer[first + point] else 0
            total -= ignored[point]
        found[node, BOUND] = bound
        found[node, TOTAL] = total
        found[node, LOW_RANK] = last_ranks[first] if bound else 1
        found[node, HIGH_RANK] = last_ranks[last - 1] if bound else 0
        found[node, SPLIT_SIDE] = -1
        if total >= bound:
            continue

        # Branch on the side whose range holds the most ignored gain.
        greatest_mass = 0
        for side in range(nodes.shape[2]):
            low, high = nodes[node, OUTER, side], nodes[node, INNER, side]
            if low >= high:
                continue
            row = heights[side, first:last]
            mass = 0
            for point in range(last - first):
                mass += ignored[point] if row[point] < high else 0
            if mass > greatest_mass:
                greatest_mass = mass
                found[node, SPLIT_SIDE] = side

        # Split that range at the mean height of its ignored gain.
        side = found[node, SPLIT_SIDE]
        low, high = nodes[node, OUTER, side], nodes[node, INNER, side]
        row = heights[side, first:last]
        mean = 0.0
        for point in range(last - first):
            if ignored[point] and row[point] < high:
                mean += ignored[point] / greatest_mass * row[point]
        found[node, SPLIT_HEIGHT] = min(max(int(mean + 1e-6), low), high - 1)
    return found


@compiled("void(i8[::1], i4[:, ::1], i4[:, ::1], i8[:, ::1])")
def climb(gains: Array, heights: Array, boxes: Array, schedules: Array) -> None:
    """Improve each box in place by coordinate ascent: one feature takes its best interval while the others stay fixed.

    `schedules[box]` lists the features to visit, and ends early at a −1.
    """
    size = len(gains)
    top_ranks = heights[::2, 0] + heights[1::2, 0]
    violations = np.empty(size, np.int32)  # how many sides exclude each point
    gain_at_rank = np.empty(top_ranks.max() + 1, np.int64)
    for number, box in enumerate(boxes):
        violations[:] = 0
        for side in range(len(box)):
            violations += heights[side] < box[side]
        for feature in schedules[number]:
            if feature < 0:
                break
            ranks = heights[2 * feature]
            top = top_ranks[feature]
            low, high = box[2 * feature], top - box[2 * feature + 1]

            # Release this feature's sides, and sum the gains inside all other sides. The loop has no branch, for speed.
            gain_at_rank[:] = 0
            for point in range(size):
                violations[point] -= (ranks[point] < low) + (ranks[point] > high)
                gain_at_rank[ranks[point]] += gains[point] * (violations[point] == 0)

            # Kadane's algorithm. Ties extend the interval, which leaves the other features more points to choose from.
            best = running = start = 0
            for rank in range(top + 1):
                if running < 0:
                    running = 0
                    start = rank
                running += gain_at_rank[rank]
                if running >= max(best, 1):
                    best = running
                    low, high = start, rank

            box[2 * feature] = low
            box[2 * feature + 1] = top - high
            for point in range(size):
                violations[point] += (ranks[point] < low) + (ranks[point] > high)
