"""Compiled branch and bound for a hitting set."""

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.compiling import ONE, ZERO, compiled, inlined, lowest_bit, popcount
from exactaudit.deadline import Deadline, spend

ENTER, RETURN, FOUND = range(3)
SLICE_TICKS = 200_000


@inlined
def _tightest(sets: Array, missed: Array, allowed: Array, used: Array, room: int) -> int:
    """The missed set with the fewest allowed points. −1 if none is missed, and −2 if `room` points cannot meet all.

    Sound because sets that share no allowed point need one point each.
    """
    best, fewest, disjoint = -1, 1 << 30, 0
    for word in range(len(used)):
        used[word] = ZERO
    for block in range(len(missed)):
        left = missed[block]
        while left != ZERO:
            index, left = 64 * block + lowest_bit(left), left & (left - ONE)
            size, shared = 0, ZERO
            for word in range(len(allowed)):
                points = sets[index, word] & allowed[word]
                size, shared = size + popcount(points), shared | (points & used[word])
            if shared == ZERO:
                disjoint += 1
                if size == 0 or disjoint > room:
                    return -2
                for word in range(len(allowed)):
                    used[word] |= sets[index, word] & allowed[word]
            if size < fewest:
                best, fewest = index, size
    return best


@inlined
def _too_heavy(weights: Array, missed: Array, most_weight: int) -> bool:
    """Sound because the points that are left, even were each the heaviest, meet only so much weight."""
    for block in range(len(missed)):
        left = missed[block]
        while left != ZERO:
            most_weight, left = most_weight - weights[64 * block + lowest_bit(left)], left & (left - ONE)
    return most_weight < 0


@inlined
def _most_useful(columns: Array, candidates: Array, missed: Array) -> int:
    """The candidate that meets most of the missed sets, or −1."""
    best, most = -1, -1
    for block in range(len(candidates)):
        left = candidates[block]
        while left != ZERO:
            point, left = 64 * block + lowest_bit(left), left & (left - ONE)
            met = 0
            for word in range(len(missed)):
                met += popcount(columns[point, word] & missed[word])
            if met > most:
                best, most = point, met
    return best


@inlined
def _drop_dominated(columns: Array, candidates: Array, allowed: Array, missed: Array, failed: int) -> None:
    """Forbid a point that has failed, and each candidate that meets no missed set beyond those that it meets.

    Sound because a solution with such a candidate would still be one with the failed point in its place.
    """
    for block in range(len(candidates)):
        left = candidates[block]
        while left != ZERO:
            place, left = lowest_bit(left), left & (left - ONE)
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
    place: Array,
) -> int:
    """Search on for one slice, and return its work. Some point of the tightest missed set must be taken, so try each.

    By level, `missed` has the sets not yet met, and `points` those allowed, the candidates, and room for scratch.
    """
    level, step, ticks, words = place[0], place[1], 0, sets.shape[1]
    while level >= 0 and ticks < SLICE_TICKS:
        allowed, candidates = points[level, 0], points[level, 1]
        if step == ENTER:
            room, tightest = len(chosen) - level, -2
            if heaviest == 0 or not _too_heavy(weights, missed[level], room * heaviest):
                tightest = _tightest(sets, missed[level], allowed, points[level, 2], room)
            for word in range(missed.shape[1]):
                ticks += 1 + popcount(missed[level, word]) * (1 + words) // 2
            if tightest == -1:
                step = FOUND
                break
            for word in range(words):
                candidates[word] = ZERO if tightest < 0 else sets[tightest, word] & allowed[word]
        else:
            _drop_dominated(columns, candidates, allowed, missed[level], chosen[level])
        for word in range(words):
            ticks += 10 + popcount(candidates[word]) * (4 + missed.shape[1])
        point = _most_useful(columns, candidates, missed[level])
        if point < 0:
            level, step = level - 1, RETURN
            continue
        chosen[level] = point
        for word in range(missed.shape[1]):
            missed[level + 1, word] = missed[level, word] & ~columns[point, word]
        for word in range(words):
            points[level + 1, 0, word] = allowed[word]
        level, step = level + 1, ENTER
    place[0], place[1] = level, step
    return ticks


def branch(
    sets: Array, columns: Array, weights: Array, heaviest: int, most: int, deadline: Deadline
) -> list[int] | None:
    """At most so many points that meet every set, or None if there are none.

    The sets have weights, and those through any one point sum to at most `heaviest`.
    """
    missed = bits.rows_of([(1 << len(sets)) - 1] * (most + 1), len(sets))
    points, chosen = np.full((most + 1, 3, sets.shape[1]), ~ZERO), np.zeros(most, np.int64)
    place = np.array([0, ENTER])
    while place[0] >= 0 and place[1] != FOUND:
        deadline.check()
        spend(5_000 + _advance(sets, columns, weights, heaviest, missed, points, chosen, place))
    return chosen[: place[0]].tolist() if place[0] >= 0 else None
