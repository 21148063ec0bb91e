"""Compiled local search for a hitting set. It finds most of those that exist far sooner than branch and bound does.

Each step adds the best point of the heaviest missed set. Once that makes one point too many, the step also drops the
point whose removal leaves the least weight missed. Sets that stay missed grow heavier, which leads the search out of a
local optimum. A failure proves nothing.
"""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import ONE, compiled, lowest_bit

TABU = 3  # steps for which a dropped point is chosen only as a last resort. More avoid cycles, but bar good moves


@njit(forceinline=True)
def _listed(row: Array, found: Array) -> Array:
    """The positions in a bit set, as a view of the buffer `found`."""
    count = 0
    for word in range(len(row)):
        left = row[word]
        while left:
            found[count] = 64 * word + lowest_bit(left)
            count += 1
            left &= left - ONE
    return found[:count]


@compiled("Tuple((b1, i8))(u8[:, ::1], u8[:, ::1], i8[::1], i8)")
def swap(sets: Array, columns: Array, chosen: Array, most_ticks: int) -> tuple[bool, int]:
    """Search for a hitting set of fewer than len(chosen) points. Return whether one was found, and the work.

    `chosen` must start with −1, which is no point, in every slot. Between steps, at least its slot `free` is empty.
    """
    weights = np.ones(len(sets), np.int64)
    hits = np.zeros(len(sets), np.int64)  # [set] how many chosen points meet it
    owners = np.zeros(len(sets), np.int64)  # [set] the sum of their slots, which is the slot itself if there is one hit
    gains = np.zeros(len(columns), np.int64)  # [point] the weight of the missed sets that it meets
    dropped_at = np.full(len(columns), -TABU)  # [point] the last step that dropped it
    losses = np.zeros(len(chosen), np.int64)  # [slot] the weight of the sets that only its point meets
    some_points = np.zeros(len(columns), np.int64)  # the two buffers for `_listed`
    some_sets = np.zeros(len(sets), np.int64)
    ticks = step = free = 0

    def credit(index: int, weight: int) -> int:
        """Add a weight to the gain of each point of a set, and return the work."""
        points = _listed(sets[index], some_points)
        for point in points:
            gains[point] += weight
        return 10 + 2 * len(points)

    for index in range(len(sets)):
        ticks += credit(index, 1)
    while ticks < most_ticks:
        growth = int(step >= len(chosen))  # weights grow only after the first steps have filled the slots
        step += 1
        heaviest = -1
        for index in range(len(sets)):
            if hits[index] == 0:
                weights[index] += growth
                ticks += credit(index, growth)
                if heaviest < 0 or weights[index] > weights[heaviest]:
                    heaviest = index
        if heaviest < 0:
            return True, ticks

        # Add a point: preferably one that is not tabu, then one of greatest gain, then the one that was out longest.
        best, best_rank = -1, (False, 0, 0)
        for point in _listed(sets[heaviest], some_points):
            rank = (dropped_at[point] < step - TABU, gains[point], -dropped_at[point])
            if best < 0 or rank > best_rank:
                best, best_rank = point, rank
        chosen[free] = best
        for index in _listed(columns[best], some_sets):
            hits[index] += 1
            owners[index] += free
            ticks += credit(index, -weights[index]) if hits[index] == 1 else 3
        ticks += 100 + 3 * len(sets)
        if step < len(chosen):
            free = step
            continue

        # Drop the point of least loss, other than the one just added.
        losses[:] = 0
        for index in range(len(sets)):
            if hits[index] == 1:
                losses[owners[index]] += weights[index]
        losses[free] = 1 << 62
        free = int(losses.argmin())
        for index in _listed(columns[chosen[free]], some_sets):
            hits[index] -= 1
            owners[index] -= free
            ticks += credit(index, weights[index]) if hits[index] == 0 else 3
        dropped_at[chosen[free]] = step
        chosen[free] = -1
    return False, ticks
