"""Checking a `cover` lemma by plain branch and bound, with no solver."""

from bisect import bisect_right
from collections.abc import Mapping

from exactaudit import bits
from exactaudit.deadline import Deadline, spend


def can_specify(values: Mapping[int, int], centre: int, most: int, reach: int, deadline: Deadline) -> bool:
    """Whether so many points leave settled those of these hypotheses that agree with the centre on them.

    The survivors lie in the window that starts at the lowest of them. If a set of points serves one of several windows,
    it serves the wider one that holds them all.
    """

    def serves(starts: list[int]) -> bool:
        outside = [each ^ centre for each, value in values.items() if not starts[0] <= value <= starts[-1] + reach]
        least: list[int] = []
        for each in sorted(outside, key=int.bit_count):
            deadline.check()
            spend(40 * len(least))
            if all(smaller & ~each for smaller in least):
                least.append(each)
        if not _can_meet(least, most, deadline):
            return False
        return len(starts) == 1 or serves(starts[: len(starts) // 2]) or serves(starts[len(starts) // 2 :])

    levels = sorted({value for value in values.values() if value >= values[centre] - reach})
    return serves(levels[: bisect_right(levels, values[centre])])


def _can_meet(sets: list[int], most: int, deadline: Deadline) -> bool:
    """Whether so many points meet every set. Some point of the smallest set must be among them."""
    deadline.check()
    spend(200 * len(sets))
    sets, used, disjoint = sorted(sets, key=int.bit_count), 0, 0
    for each in sets:
        if not each & used:
            used, disjoint = used | each, disjoint + 1
    if not sets or disjoint > most or sets[0] == 0:
        return not sets
    for point in bits.members(sets[0]):
        if _can_meet([each for each in sets if not each >> point & 1], most - 1, deadline):
            return True
        sets = [each & ~(1 << point) for each in sets]  # no solution has this point
    return False
