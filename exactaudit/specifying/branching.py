"""Compiled branch and bound for a hitting set.

A set is *missed* if no chosen point meets it. Each node takes the missed set with the fewest allowed points. Some point
of that set must be chosen, so those points are the node's *candidates*, and each is tried in turn. A candidate that has
failed is no longer allowed below that node, so no choice of points is visited twice.

`sets` has a bit set of points for each set, and `columns` is its transpose.
"""

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.compiling import ONE, ZERO, compiled, inlined, lowest_bit, popcount
from exactaudit.deadline import Deadline, spend

# The steps of `_advance`: enter a new node, return to a node whose candidate has failed, or stop with a solution.
ENTER, RETURN, FOUND = range(3)
# The slots of `registers`.
LEVEL, STEP = range(2)
# The bit sets of points that each level has. USED is scratch for `_tightest`.
ALLOWED, CANDIDATES, USED = range(3)
# The results of `_tightest` that are not a set.
ALL_MET, INFEASIBLE = -1, -2

SLICE_TICKS = 200_000  # longer slices have less overhead, but overrun a short turn by more


@inlined
def _tightest(sets: Array, missed: Array, allowed: Array, used: Array, room: int) -> int:
    """The missed set with the fewest allowed points, or ALL_MET, or INFEASIBLE if `room` more points cannot suffice.

    The same pass greedily collects missed sets that share no allowed point. INFEASIBLE is sound because each of these
    needs a point of its own.
    """
    best = ALL_MET
    fewest = 1 << 30
    disjoint = 0
    for word in range(len(used)):
        used[word] = ZERO
    for block in range(len(missed)):
        left = missed[block]
        while left != ZERO:
            index = 64 * block + lowest_bit(left)
            left &= left - ONE
            size = 0
            shared = ZERO
            for word in range(len(allowed)):
                points = sets[index, word] & allowed[word]
                size += popcount(points)
                shared |= points & used[word]
            if shared == ZERO:
                disjoint += 1
                if size == 0 or disjoint > room:
                    return INFEASIBLE
                for word in range(len(allowed)):
                    used[word] |= sets[index, word] & allowed[word]
            if size < fewest:
                best, fewest = index, size
    return best


@inlined
def _too_heavy(weights: Array, missed: Array, most_weight: int) -> bool:
    """Whether the missed sets weigh more than `most_weight`.

    That refutes a node if `most_weight` is the number of points left to choose times the most weight that any one point
    meets, since those points together meet no more.
    """
    for block in range(len(missed)):
        left = missed[block]
        while left != ZERO:
            most_weight -= weights[64 * block + lowest_bit(left)]
            left &= left - ONE
    return most_weight < 0


@inlined
def _most_useful(columns: Array, candidates: Array, missed: Array) -> int:
    """The candidate that meets most of the missed sets, or −1."""
    best, most = -1, -1
    for block in range(len(candidates)):
        left = candidates[block]
        while left != ZERO:
            point = 64 * block + lowest_bit(left)
            left &= left - ONE
            met = 0
            for word in range(len(missed)):
                met += popcount(columns[point, word] & missed[word])
            if met > most:
                best, most = point, met
    return best


@inlined
def _drop_dominated(columns: Array, candidates: Array, allowed: Array, missed: Array, failed: int) -> None:
    """Forbid a point that has failed, and each candidate whose missed sets are all met by that point too.

    Sound because a solution with such a candidate would still be one with the failed point in its place.
    """
    for block in range(len(candidates)):
        left = candidates[block]
        while left != ZERO:
            place = lowest_bit(left)
            left &= left - ONE
            word = 0
            while word < len(missed) and columns[64 * block + place, word] & missed[word] & ~columns[failed, word] == 0:
                word += 1
            if word == len(missed):
                candidates[block] &= ~(ONE << np.uint64(place))
                allowed[block] &= ~(ONE << np.uint64(place))


@compiled("i8(u8[:, ::1], u8[:, ::1], i8[::1], i8, u8[:, ::1], u8[:, :, ::1], i8[::1], i8[::1])")
def _advance(
    sets: Array,
    columns: Array,
    weights: Array,
    heaviest: int,
    missed: Array,
    points: Array,
    chosen: Array,
    registers: Array,
) -> int:
    """Continue the search for one slice, and return the work done. A negative level means that there is no solution.

    For each level, `missed` has the bit set of the missed sets, `points` has three bit sets of points, and `chosen` has
    the candidate that is being tried.
    """
    level = registers[LEVEL]
    step = registers[STEP]
    words = sets.shape[1]
    ticks = 0
    while level >= 0 and ticks < SLICE_TICKS:
        allowed = points[level, ALLOWED]
        candidates = points[level, CANDIDATES]
        if step == ENTER:
            room = len(chosen) - level
            tightest = INFEASIBLE
            if heaviest == 0 or not _too_heavy(weights, missed[level], room * heaviest):
                tightest = _tightest(sets, missed[level], allowed, points[level, USED], room)
            for word in range(missed.shape[1]):
                ticks += 1 + popcount(missed[level, word]) * (1 + words) // 2
            if tightest == ALL_MET:
                step = FOUND
                break
            for word in range(words):
                candidates[word] = ZERO if tightest == INFEASIBLE else sets[tightest, word] & allowed[word]
        else:
            _drop_dominated(columns, candidates, allowed, missed[level], chosen[level])
        for word in range(words):
            ticks += 10 + popcount(candidates[word]) * (4 + missed.shape[1])
        point = _most_useful(columns, candidates, missed[level])
        if point < 0:
            level -= 1
            step = RETURN
            continue
        chosen[level] = point
        for word in range(missed.shape[1]):
            missed[level + 1, word] = missed[level, word] & ~columns[point, word]
        for word in range(words):
            points[level + 1, ALLOWED, word] = allowed[word]
        level += 1
        step = ENTER
    registers[LEVEL] = level
    registers[STEP] = step
    return ticks


def branch(
    sets: Array, columns: Array, weights: Array, heaviest: int, most: int, deadline: Deadline
) -> list[int] | None:
    """At most `most` points that meet every set, or None if there are none.

    The `weights` of the sets through any one point must sum to at most `heaviest`. If that is 0, they are not used.
    """
    missed = bits.rows_of([(1 << len(sets)) - 1] * (most + 1), len(sets))
    points = np.full((most + 1, USED + 1, sets.shape[1]), ~ZERO)
    chosen = np.zeros(most, np.int64)
    registers = np.array([0, ENTER])
    while registers[LEVEL] >= 0 and registers[STEP] != FOUND:
        deadline.check()
        ticks = _advance(sets, columns, weights, heaviest, missed, points, chosen, registers)
        spend(5_000 + ticks)
    if registers[LEVEL] < 0:
        return None
    return chosen[: registers[LEVEL]].tolist()
