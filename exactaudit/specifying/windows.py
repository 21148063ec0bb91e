"""Whether a hypothesis has a specifying set of some size.

An adversary who answers as this *centre* keeps every hypothesis that agrees with it on the points asked. The survivors
must fit one window, as wide as the tolerance, that holds the centre. So the points must meet each hypothesis outside
some such window, taken as the set of points where it differs from the centre. If no k points do, Cost is above k.
"""

from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.specifying import nearby
from exactaudit.specifying.hitting import Cover, CoverSolvers, hitting_set
from exactaudit.specifying.listed import Listed

FIRST_SETS, MORE_SETS = 3_000, 200  # a window starts with its smallest sets, and takes in others as they are missed
SIFTING_TICKS = 20_000_000  # for dropping supersets, which is quadratic
NARROW = 32  # a range of starts that is wider than this part of a window is split sooner than decided at length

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
        self._least_set: list[int] | None = None
        self._families: dict[Starts, Array] = {}
        self._refuted: dict[Starts, Cover] = {}
        self._too_wide: dict[Starts, int] = {}  # the fewest points for which the range had to be split

    def specify(self, most: int, deadline: Deadline, solvers: CoverSolvers) -> list[int] | Core:
        """At most so many points that specify the centre, or a proof that there are none.

        A window starts at the lowest survivor. A range of starts is first tried as the one wider window that holds
        all theirs: if that cannot be served, none of them can.
        """
        if self._least_set is not None and len(self._least_set) <= most:
            return self._least_set
        listed, members, rests_on = self.listed, {self.index: None}, None
        ranges = [(int(np.searchsorted(listed.beyond, self.index, "right")), self.index)]
        while ranges:
            first, last = starts = ranges.pop()
            if most < self._too_wide.get(starts, most + 1):
                narrow = NARROW * int(listed.values[last] - listed.values[first]) <= listed.tolerance
                points, least, solver = self._serve(starts, most, deadline, solvers, narrow)
                if points is None and least > most:
                    members |= dict.fromkeys(self._families[starts].tolist())
                    rests_on = rests_on or solver
                    continue
                if points is not None:
                    low, high = nearby.extreme_survivors(listed.rows, self.members, self.row, self._mask(points))
                    if high < listed.beyond[low]:
                        self._least_set = points
                        return points
                self._too_wide[starts] = most if points is None else len(points)
            middle = listed.values[first] + (listed.values[last] - listed.values[first]) // 2
            cut = int(np.searchsorted(listed.values, middle, "right"))
            ranges += (first, cut - 1), (cut, last)
        return Core(list(members), rests_on)

    def _mask(self, points: list[int]) -> Array:
        return bits.rows_of([bits.mask_of(points)], self.listed.size)[0]

    def _serve(self, starts: Starts, most: int, deadline: Deadline, solvers: CoverSolvers, patient: bool) -> Cover:
        """At most so many points that refute every member outside the windows with these starts."""
        if starts in self._refuted and most < self._refuted[starts].least:
            return self._refuted[starts]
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
            cover = hitting_set(rows[self._families[starts]] ^ self.row, most, deadline, solvers, patient)
            if cover.points is None:
                self._refuted[starts] = cover
                return cover
            if len(more := missed(cover.points, MORE_SETS)) == 0:
                return cover
            self._families[starts] = np.concatenate((self._families[starts], more))
