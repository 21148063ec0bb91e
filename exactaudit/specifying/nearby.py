"""Compiled passes over a list of hypotheses, each taken as the set of points where it differs from a centre.

A hypothesis *survives* some points if it agrees with the centre on all of them.
"""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import ZERO, compiled, inlined, popcount


@compiled("i4[::1](u8[:, ::1], i8[::1], u8[::1])")
def distances(rows: Array, members: Array, centre: Array) -> Array:
    """The Hamming distance of each member from the centre."""
    found = np.empty(len(members), np.int32)
    for place in range(len(members)):
        distance = 0
        for word in range(len(centre)):
            distance += popcount(rows[members[place], word] ^ centre[word])
        found[place] = distance
    return found


@inlined
def _survives(row: Array, centre: Array, points: Array) -> bool:
    for word in range(len(row)):  # noqa: SIM110
        if (row[word] ^ centre[word]) & points[word] != ZERO:
            return False
    return True


@inlined
def _nearer(one: Array, other: Array, centre: Array) -> bool:
    """Whether `other` differs from the centre wherever `one` does."""
    for word in range(len(one)):  # noqa: SIM110
        if (one[word] ^ centre[word]) & ~(other[word] ^ centre[word]) != ZERO:
            return False
    return True


@compiled("UniTuple(i8, 2)(u8[:, ::1], i8[::1], u8[::1], u8[::1])")
def extreme_survivors(rows: Array, members: Array, centre: Array, points: Array) -> tuple[int, int]:
    """The first and the last member that agree with the centre on these points. The centre must be a member."""
    low, high = 0, len(members) - 1
    while not _survives(rows[members[low]], centre, points):
        low += 1
    while not _survives(rows[members[high]], centre, points):
        high -= 1
    return members[low], members[high]


@compiled("UniTuple(i8, 2)(u8[:, ::1], i8[::1], u8[::1], u8[::1], i8, i8, i8[::1], i8)")
def nearest_survivors(
    rows: Array, order: Array, centre: Array, points: Array, low: int, high: int, found: Array, most_ticks: int
) -> tuple[int, int]:
    """Fill `found` with the first survivors in `order` that are not in range(low, high). Return how many, and the work.

    A survivor is left out if it differs from the centre wherever an earlier one does, since any point that eliminates
    the earlier one eliminates it too. The pass stops early after `most_ticks`, but never before it has found a
    survivor.
    """
    count = 0
    ticks = 0
    kept = np.empty((len(found), len(centre)), np.uint64)
    for index in order:
        ticks += 1
        if not low <= index < high:
            ticks += 4 + 2 * len(centre)
            if _survives(rows[index], centre, points):
                earlier = 0
                while earlier < count and not _nearer(kept[earlier], rows[index], centre):
                    earlier += 1
                ticks += 2 * earlier
                if earlier == count:
                    for word in range(len(centre)):
                        kept[count, word] = rows[index, word]
                    found[count] = index
                    count += 1
                if count == len(found) or ticks > most_ticks:
                    break
    return count, ticks
