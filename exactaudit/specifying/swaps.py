"""Compiled local search for a hitting set. It finds most of those that exist far sooner than branch and bound does.

Each step takes the best point of the heaviest missed set, and drops the point that is least needed. Sets that stay
missed grow heavier, which leads out of a dead end.
"""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import ONE, compiled, lowest_bit

TABU = 3  # the steps for which a dropped point stays out, if there is another


@njit(forceinline=True)
def _listed(row: Array, found: Array) -> Array:
    count = 0
    for word in range(len(row)):
        left = row[word]
        while left:
            found[count], count, left = 64 * word + lowest_bit(left), count + 1, left & (left - ONE)
    return found[:count]


@compiled("Tuple((b1, i8))(u8[:, ::1], u8[:, ::1], i8[::1], i8)")
def swap(sets: Array, columns: Array, chosen: Array, most_ticks: int) -> tuple[bool, int]:
    """Whether `chosen` now meets every set, and the work. One of its places must stay −1, which is no point."""
    weights, hits = np.ones(len(sets), np.int64), np.zeros(len(sets), np.int64)
    owners = np.zeros(len(sets), np.int64)  # the sum of the places that meet a set, which names one that does so alone
    gains, dropped_at = np.zeros(len(columns), np.int64), np.full(len(columns), -TABU)
    losses, some_points, some_sets = np.zeros(len(chosen), np.int64), gains.copy(), hits.copy()
    ticks = step = free = 0

    def credit(index: int, weight: int) -> int:
        points = _listed(sets[index], some_points)
        for point in points:
            gains[point] += weight
        return 10 + 2 * len(points)

    for index in range(len(sets)):
        ticks += credit(index, 1)
    while ticks < most_ticks:
        step, heaviest, full = step + 1, -1, step >= len(chosen)
        for index in range(len(sets)):
            if hits[index] == 0:
                weights[index], ticks = weights[index] + full, ticks + credit(index, full)
                heaviest = index if heaviest < 0 or weights[index] > weights[heaviest] else heaviest
        if heaviest < 0:
            return True, ticks
        best, best_rank = -1, (False, 0, 0)
        for point in _listed(sets[heaviest], some_points):
            rank = (dropped_at[point] < step - TABU, gains[point], -dropped_at[point])
            if best < 0 or rank > best_rank:
                best, best_rank = point, rank
        chosen[free] = best
        for index in _listed(columns[best], some_sets):
            hits[index], owners[index] = hits[index] + 1, owners[index] + free
            ticks += credit(index, -weights[index]) if hits[index] == 1 else 3
        ticks += 100 + 3 * len(sets)
        if step < len(chosen):
            free = step
            continue
        losses[:] = 0
        for index in range(len(sets)):
            if hits[index] == 1:
                losses[owners[index]] += weights[index]
        losses[free] = 1 << 62
        free = int(losses.argmin())
        for index in _listed(columns[chosen[free]], some_sets):
            hits[index], owners[index] = hits[index] - 1, owners[index] - free
            ticks += credit(index, weights[index]) if hits[index] == 0 else 3
        dropped_at[chosen[free]], chosen[free] = step, -1
    return False, ticks
