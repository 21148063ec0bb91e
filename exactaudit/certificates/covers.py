"""Checking a `cover` lemma by plain branch and bound. A linear program proposes weights, which need no trust."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from exactaudit import bits
from exactaudit.deadline import Deadline, OutOfTime, loading, spend

WEIGHED_SETS = 30  # fewer need no weights
NARROW, SHORT_WORK = 32, 0.05


def can_specify(values: Mapping[int, int], centre: int, most: int, tolerance: int, deadline: Deadline) -> bool:
    """Whether so many points leave settled those of these hypotheses that agree with the centre on them.

    The survivors lie in the window that starts at the lowest of them. If a set of points serves one of several windows,
    it serves the wider one that holds them all.
    """

    def serves(starts: list[int]) -> bool:
        outside = [each ^ centre for each, value in values.items() if not starts[0] <= value <= starts[-1] + tolerance]
        least: list[int] = []
        for each in sorted(outside, key=int.bit_count):
            deadline.check()
            spend(40 * len(least))
            if all(smaller & ~each for smaller in least):
                least.append(each)
        weighed, heaviest = _weighed(least, deadline)
        if len(starts) == 1:
            return _can_meet(weighed, heaviest, most, deadline)
        with suppress(OutOfTime):  # a wide range is split sooner than decided at length
            work = math.inf if NARROW * (starts[-1] - starts[0]) <= tolerance else SHORT_WORK
            if not _can_meet(weighed, heaviest, most, deadline.within(work)):
                return False
        cut = bisect_right(starts, (starts[0] + starts[-1]) // 2)
        return serves(starts[:cut]) or serves(starts[cut:])

    levels = sorted({value for value in values.values() if value >= values[centre] - tolerance})
    return serves(levels[: bisect_right(levels, values[centre])])


def _weighed(sets: list[int], deadline: Deadline) -> tuple[list[tuple[int, int]], int]:
    """Each set with a weight, and the most that those through one point sum to."""
    weights, loads = [0] * len(sets), Counter[int]()
    if len(sets) >= WEIGHED_SETS:
        with loading():
            from exactaudit.oracle.packing import packing
        weights = packing(bits.rows_of(sets, max(sets).bit_length()), deadline).clip(min=0).tolist()
    for each, weight in zip(sets, weights, strict=True):
        loads.update(dict.fromkeys(bits.members(each if weight else 0), weight))
    return list(zip(sets, weights, strict=True)), max(loads.values(), default=0)


def _can_meet(sets: list[tuple[int, int]], heaviest: int, most: int, deadline: Deadline) -> bool:
    """Whether so many points meet every set. Some point of the smallest set must be among them."""
    deadline.check()
    spend(300 * len(sets))
    sets, used, disjoint = sorted(sets, key=lambda each: each[0].bit_count()), 0, 0
    for each, _ in sets:
        if not each & used:
            used, disjoint = used | each, disjoint + 1
    if not sets or disjoint > most or sets[0][0] == 0 or sum(weight for _, weight in sets) > most * heaviest:
        return not sets
    for point in bits.members(sets[0][0]):
        if _can_meet([each for each in sets if not each[0] >> point & 1], heaviest, most - 1, deadline):
            return True
        sets = [(each & ~(1 << point), weight) for each, weight in sets]  # no solution has this point
    return False
