"""Whether a hypothesis has a specifying set of some size.

An adversary who answers as this *centre* keeps every hypothesis that agrees with it on the points asked. The survivors
must fit one window of width 2ε that holds the centre. So the points must meet each hypothesis outside some such window,
taken as the set of points where it differs from the centre. If no k points do, Cost is more than k.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime, spend
from exactaudit.milp import Solver
from exactaudit.minimax.covers import hitting, nearby
from exactaudit.minimax.listed import Listed
from exactaudit.oracle.specifying import least_cover

FIRST_SETS, MORE_SETS = 3_000, 200  # a window starts with its smallest sets, and takes in others as they are missed
SIFTING_TICKS = 20_000_000  # for dropping supersets, which is quadratic

Starts = tuple[int, int]  # the first and the last hypothesis at which a window may start


class Core(NamedTuple):
    """Positions of hypotheses that alone leave the centre, which is first, no specifying set of the size asked."""

    members: list[int]
    solver: str | None


class Centre:
    def __init__(self, listed: Listed, members: Array, near: Array) -> None:
        """The member nearest to a labeling."""
        rows, self.listed, self.members = listed.rows, listed, members
        spend(100_000 + len(members) * (30 + 4 * rows.shape[1]))
        distances = nearby.distances(rows, members, near)
        self.index = int(members[distances.argmin()])
        self.row = rows[self.index]
        if distances.min():
            distances = nearby.distances(rows, members, self.row)
        self.order = members[np.argsort(distances.clip(max=0xFFFF).astype(np.uint16), kind="stable")]
        self._families: dict[Starts, Array] = {}
        self._refuted: dict[Starts, tuple[int, str | None]] = {}
        self._too_wide: dict[Starts, int] = {}  # the fewest points that serve the range, and no one window of it

    def specify(self, most: int, deadline: Deadline, solver: Solver | None = None, terms: int = 0) -> list[int] | Core:
        """At most so many points that specify the centre, or a proof that there are none.

        A window starts at the lowest survivor. A range of starts is first tried as the one wider window that holds
        all theirs: if that cannot be served, none of them can. What the compiled search cannot decide goes to the
        solver, if that takes at most so many terms.
        """
        listed, members, rests_on = self.listed, {self.index: None}, None
        ranges = [(int(np.searchsorted(listed.beyond, self.index, "right")), self.index)]
        while ranges:
            first, last = starts = ranges.pop()
            if most < self._too_wide.get(starts, most + 1):
                if (points := self._serve(starts, most, deadline, solver, terms)) is None:
                    members |= dict.fromkeys(self._families[starts].tolist())
                    rests_on = rests_on or self._refuted[starts][1]
                    continue
                low, high = nearby.extreme_survivors(listed.rows, self.members, self.row, self._mask(points))
                if high < listed.beyond[low]:
                    return points
                self._too_wide[starts] = len(points)
            middle = listed.values[first] + (listed.values[last] - listed.values[first]) // 2
            cut = int(np.searchsorted(listed.values, middle, "right"))
            ranges += (first, cut - 1), (cut, last)
        return Core(list(members), rests_on)

    def _mask(self, points: list[int]) -> Array:
        return bits.rows_of([bits.mask_of(points)], self.listed.size)[0]

    def _serve(
        self, starts: Starts, most: int, deadline: Deadline, solver: Solver | None, terms: int
    ) -> list[int] | None:
        """At most so many points that refute every member outside the windows with these starts."""
        if most <= self._refuted.get(starts, (-1, None))[0]:
            return None
        rows, inside = self.listed.rows, (starts[0], self.listed.beyond[starts[1]])

        def missed(points: list[int], count: int) -> Array:
            found = np.empty(count, np.int64)
            count, ticks = nearby.nearest_survivors(
                rows, self.order, self.row, self._mask(points), *inside, found, SIFTING_TICKS
            )
            spend(30_000 + ticks)
            return found[:count]

        if starts not in self._families:
            self._families[starts] = missed([], FIRST_SETS)
        while True:
            points, rests_on = self._hit(rows[self._families[starts]] ^ self.row, most, deadline, solver, terms)
            if points is None:
                self._refuted[starts] = most, rests_on
                return None
            if len(more := missed(points, MORE_SETS)) == 0:
                return points
            self._families[starts] = np.concatenate((self._families[starts], more))

    def _hit(
        self, sets: Array, most: int, deadline: Deadline, solver: Solver | None, terms: int
    ) -> tuple[list[int] | None, str | None]:
        fits = solver is not None and np.bitwise_count(sets).sum() <= min(terms, limits.MODEL_TERMS // 2)
        with suppress(OutOfTime):
            return hitting.hitting_set(sets, most, deadline.within(math.inf, 1 / 2) if fits else deadline), None
        if solver is not None and fits:
            back_end = solver.preferring("cbc")  # far ahead of CP-SAT on hard covers
            points, least = least_cover(bits.row_masks(sets), solver, deadline, back_end, most)
            if least > most or (points is not None and len(points) <= most):
                return None if least > most else points, back_end
        raise OutOfTime
