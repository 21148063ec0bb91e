"""Whether a hypothesis has a specifying set of some size.

Fix a hypothesis, the *centre*, and let an adversary answer as it does. The hypotheses that agree with the centre on the
points asked *survive*. The audit can end only once the survivors fit in one window, which is an interval of scores as
wide as the tolerance. So the points must eliminate every hypothesis outside some window that holds the centre.

For one window that is a hitting set problem, in which each hypothesis is the set of points where it differs from the
centre. If no window has a hitting set of k points, Cost is above k. Sets are generated lazily. That is sound because a
refutation for some of the sets holds for all of them, and a solution is checked against the whole list.
"""

from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.specifying import nearby
from exactaudit.specifying.hitting import Cover, CoverSolvers, hitting_set
from exactaudit.specifying.listed import NARROW, Listed

FIRST_SETS = 3_000  # the smallest sets, with which a window starts. More take fewer rounds, of a larger problem
MORE_SETS = 200  # the most missed sets that a later round adds, with the same trade
SIFTING_TICKS = 20_000_000  # the work after which a round adds no more sets, since dropping supersets is quadratic

Starts = tuple[int, int]  # the first and the last hypothesis at which a window may start


class Core(NamedTuple):
    """Hypotheses that, even on their own, leave the centre no specifying set of the size asked."""

    members: list[int]  # their positions in the list, with the centre first
    solver: str | None  # the MILP back end that the claim depends on, if any


class Centre:
    """The member that is nearest to the labeling `near`, with what is known so far about its specifying sets."""

    def __init__(self, listed: Listed, members: Array, near: Array) -> None:
        self.listed = listed
        self.members = members
        rows = listed.rows
        spend(100_000 + len(members) * (30 + 4 * rows.shape[1]))
        distances = nearby.distances(rows, members, near)
        self.index = int(members[distances.argmin()])
        self.row = rows[self.index]
        if distances.min() > 0:
            distances = nearby.distances(rows, members, self.row)
        # The members from the nearest to the furthest. NumPy sorts 16-bit keys by radix, in linear time.
        self.order = members[np.argsort(distances.clip(max=0xFFFF).astype(np.uint16), kind="stable")]
        self.least_set: list[int] | None = None  # the smallest specifying set found
        self._families: dict[Starts, Array] = {}  # the hypotheses whose sets have been generated for a range
        self._refuted: dict[Starts, Cover] = {}  # the latest failure on a range, with its lower bound
        self._too_wide: dict[Starts, int] = {}  # with this many points or more, a range is split without a try

    def specify(self, most: int, deadline: Deadline, solvers: CoverSolvers) -> list[int] | Core:
        """At most `most` points that specify the centre, or a core which shows that there are none.

        A window starts at the lowest survivor. A range of starts is first tried as one wide window, the union of its
        windows. A refutation there is sound for each of them, since a narrower window has more hypotheses outside it.
        The range is halved if it stays undecided, or if the survivors of its hitting set still conflict.
        """
        if self.least_set is not None and len(self.least_set) <= most:
            return self.least_set
        listed = self.listed
        core = {self.index: None}  # an ordered set
        rests_on = None
        lowest_start = int(np.searchsorted(listed.beyond, self.index, "right"))
        ranges = [(lowest_start, self.index)]
        while ranges:
            starts = ranges.pop()
            first, last = starts
            if most < self._too_wide.get(starts, most + 1):
                narrow = NARROW * int(listed.values[last] - listed.values[first]) <= listed.tolerance
                points, least, solver = self._cover_outside(starts, most, deadline, solvers, must_decide=narrow)
                if points is None and least > most:
                    core |= dict.fromkeys(self._families[starts].tolist())
                    rests_on = rests_on or solver
                    continue
                if points is not None:
                    low, high = nearby.extreme_survivors(listed.rows, self.members, self.row, self._mask(points))
                    if high < listed.beyond[low]:
                        self.least_set = points
                        return points
                self._too_wide[starts] = most if points is None else len(points)
            middle = listed.values[first] + (listed.values[last] - listed.values[first]) // 2
            cut = int(np.searchsorted(listed.values, middle, "right"))
            ranges += (first, cut - 1), (cut, last)
        return Core(list(core), rests_on)

    def _mask(self, points: list[int]) -> Array:
        return bits.rows_of([bits.mask_of(points)], self.listed.size)[0]

    def _cover_outside(
        self, starts: Starts, most: int, deadline: Deadline, solvers: CoverSolvers, must_decide: bool
    ) -> Cover:
        """Look for at most `most` points that eliminate every member outside the windows with these starts."""
        if starts in self._refuted and most < self._refuted[starts].least:
            return self._refuted[starts]
        rows = self.listed.rows
        low = starts[0]
        high = self.listed.beyond[starts[1]]

        def missed(points: list[int], limit: int) -> Array:
            """Up to `limit` of the nearest members outside the windows that survive these points."""
            found = np.empty(limit, np.int64)
            count, ticks = nearby.nearest_survivors(
                rows, self.order, self.row, self._mask(points), low, high, found, SIFTING_TICKS
            )
            spend(30_000 + ticks)
            return found[:count]

        if starts not in self._families:
            self._families[starts] = missed([], FIRST_SETS)
        while True:
            cover = hitting_set(rows[self._families[starts]] ^ self.row, most, deadline, solvers, must_decide)
            if cover.points is None:
                self._refuted[starts] = cover
                return cover
            more = missed(cover.points, MORE_SETS)
            if len(more) == 0:
                return cover
            self._families[starts] = np.concatenate((self._families[starts], more))
