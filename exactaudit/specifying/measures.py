"""The three measures of an enumerated version space that are sizes of specifying sets.

Each is computed exactly, and without help from any theorem that relates it to Cost, since `theory` checks those
theorems with them. Each search keeps proved bounds as it goes, and goes on where it stopped when it is run again.
"""

from collections import deque
from functools import cached_property

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.milp import Solver
from exactaudit.oracle.problem import Problem
from exactaudit.specifying.listed import Listed
from exactaudit.specifying.model import least_cover, least_specifying

SHORT_LIST = 30  # hypotheses, of which the MILPs take less time than loading the compiled search
RECENT_SETS = 2_000  # that are tried on a labeling. Trying more would take longer than finding a new one
EARLY_TRIES = 4  # prefixes of an order that are searched for a small set, before all points are


def proved(points: list[int] | None, lower: int) -> list[int]:
    """The set that a solver found, if it also proved that none is smaller. Otherwise its time ran out."""
    if points is None or len(points) > lower:
        raise DeadlinePassed
    return points


class SetFinder:
    """Finds specifying sets of any labeling. A set of hypotheses is an integer, with a bit for each."""

    def __init__(self, rows: Array, scores: Array, problem: Problem, solver: Solver) -> None:
        """The rows are sorted by their first score."""
        self.rows = rows
        self.scores = scores
        self.size = problem.size
        self.question = problem.question
        self.solver = solver
        self.labelings = bits.row_masks(rows)
        self._positions = {labeling: position for position, labeling in enumerate(self.labelings)}
        self._listed = Listed(rows, scores[:, 0], problem.size, problem.question.tolerances[0])
        self._everyone = (1 << len(rows)) - 1

    @cached_property
    def columns(self) -> dict[int, int]:
        """For one point of each distinct split, the hypotheses that label it 1."""
        splits: dict[int, tuple[int, int]] = {}
        for point in range(self.size):
            column = bits.from_flags(bits.column(self.rows, point))
            if split := min(column, column ^ self._everyone):
                splits.setdefault(split, (point, column))
        return dict(splits.values())

    def find(self, centre: int, enough: int, deadline: Deadline) -> list[int]:
        """A specifying set with at most `enough` points, or else a smallest one."""
        deadline.check()
        chosen = self._greedy(self._agreeing(centre))
        if len(chosen) <= max(enough, 1):
            return chosen
        tolerances = self.question.tolerances
        if len(tolerances) == 1 and centre in self._positions and len(self.rows) > SHORT_LIST:
            return self._by_windows(self._positions[centre], enough, chosen, deadline)
        kept = bits.mask_of(self.columns)
        scores = {labeling & kept: each for labeling, each in zip(self.labelings, self.scores.tolist(), strict=True)}
        return proved(*least_specifying(scores, centre & kept, tolerances, self.solver, deadline))

    def find_early(self, centre: int, enough: int, order: list[int]) -> list[int] | None:
        """A specifying set with at most `enough` points that all come early in this order, if one is easy to find."""
        agreeing, alive = self._agreeing(centre), self._everyone
        tries = EARLY_TRIES
        for count, point in enumerate(order, 1):
            alive &= agreeing[point]
            if self._conflict(alive):
                continue
            chosen = self._greedy({each: agreeing[each] for each in order[:count]})
            if len(chosen) <= enough:
                return chosen
            if (tries := tries - 1) == 0:
                break
        return None

    def _by_windows(self, position: int, enough: int, known: list[int], deadline: Deadline) -> list[int]:
        """For a centre in the class and one axis, this is far quicker than the MILP."""
        with loading():
            from exactaudit.specifying.hitting import CoverSolvers
            from exactaudit.specifying.windows import Centre, Core
        centre = Centre(self._listed, self._listed.everyone, self.rows[position])
        for most in range(enough, len(known)):
            found = centre.specify(most, deadline, CoverSolvers(self.solver, limits.MODEL_TERMS))
            if not isinstance(found, Core):
                return found
        return known

    def _agreeing(self, centre: int) -> dict[int, int]:
        """For each point, the hypotheses that label it as the centre does."""
        return {point: ones if centre >> point & 1 else ones ^ self._everyone for point, ones in self.columns.items()}

    def _greedy(self, agreeing: dict[int, int]) -> list[int]:
        """Each point refutes one of two hypotheses that conflict, and leaves as few survivors as it can."""
        alive, chosen = self._everyone, []
        while pair := self._conflict(alive):
            both = 1 << pair[0] | 1 << pair[1]
            useful = (point for point, survivors in agreeing.items() if survivors & both != both)
            chosen.append(min(useful, key=lambda point: (agreeing[point] & alive).bit_count()))
            alive &= agreeing[chosen[-1]]
        return chosen

    def _conflict(self, alive: int) -> tuple[int, int] | None:
        """The positions of two of these hypotheses that conflict."""
        tolerances = self.question.tolerances
        lowest, highest = (alive & -alive).bit_length() - 1, alive.bit_length() - 1
        if alive and self.scores[highest, 0] - self.scores[lowest, 0] > tolerances[0]:
            return lowest, highest
        if len(tolerances) == 1:
            return None
        members = np.flatnonzero(bits.to_flags(alive, len(self.rows)))
        pair = self.question.conflict(self.scores[members])
        return pair and (int(members[pair[0]]), int(members[pair[1]]))


class Specifying:
    """The largest, over the hypotheses, of the smallest specifying set."""

    def __init__(self, finder: SetFinder) -> None:
        self.finder = finder
        self.lower = 0
        self.upper = finder.size
        self.done = 0  # hypotheses

    def run(self, deadline: Deadline) -> None:
        labelings = self.finder.labelings
        while self.done < len(labelings) and self.lower < self.upper:
            self.lower = max(self.lower, len(self.finder.find(labelings[self.done], self.lower, deadline)))
            self.done += 1
        self.upper = self.lower


class ExtendedSpecifying:
    """The same over all labelings, whether or not they are in the class.

    It counts through the labelings as binary numbers. One set serves every labeling that agrees on its points, so the
    counter skips to where the set's lowest digit changes. A set of high digits is therefore sought first.
    """

    def __init__(self, finder: SetFinder) -> None:
        self.finder = finder
        self.lower = 0
        self.upper = finder.size
        self._counter = 0
        self._served: deque[tuple[int, int]] = deque(maxlen=RECENT_SETS)  # each as its digits and their values

    def run(self, deadline: Deadline) -> None:
        points = list(self.finder.columns)
        digit_of = {point: 1 << place for place, point in enumerate(points)}
        while self._counter < 1 << len(points) and self.lower < self.upper:
            deadline.check()
            serving = [digits for digits, values in self._served if self._counter & digits == values]
            if not serving:
                labeling = bits.mask_of(points[place] for place in bits.members(self._counter))
                chosen = self.finder.find_early(labeling, self.lower, points[::-1])
                chosen = chosen or self.finder.find(labeling, self.lower, deadline)
                if not chosen:  # the version space is settled
                    break
                self.lower = max(self.lower, len(chosen))
                serving = [sum(digit_of[point] for point in chosen)]
                self._served.append((serving[0], self._counter & serving[0]))
            step = max(digits & -digits for digits in serving)
            self._counter = (self._counter // step + 1) * step
        self.upper = self.lower


class Nonadaptive:
    """The smallest one set that specifies every hypothesis, which is one that separates every pair that conflicts.

    This is a hitting set with constraint generation: pairs are added until the smallest set for them separates all.
    """

    def __init__(self, finder: SetFinder) -> None:
        self.finder = finder
        self.lower = 0
        self.upper = finder.size
        self._pairs: dict[int, None] = {}  # each as the points that separate it

    def run(self, deadline: Deadline) -> None:
        while self.lower < self.upper:
            points, lower = least_cover(self._pairs, self.finder.solver, deadline) if self._pairs else ([], 0)
            self.lower = max(self.lower, lower)
            if points is None:
                raise DeadlinePassed
            self.upper = min(self.upper, len(self._completed(points, deadline)))

    def _completed(self, points: list[int], deadline: Deadline) -> list[int]:
        """Add points greedily until every pair is separated. The pairs that come up on the way are kept."""
        size = self.finder.size
        while missed := self._unseparated(points, deadline):
            self._pairs |= dict.fromkeys(missed)
            pairs_separated = bits.unpack(bits.rows_of(missed, size), size).sum(axis=0)
            points = [*points, int(pairs_separated.argmax())]
        return points

    def _unseparated(self, points: list[int], deadline: Deadline) -> list[int]:
        """In each part that these points leave unsettled, where each extreme differs from its nearest rival."""
        deadline.check()
        finder, asked = self.finder, bits.mask_of(points)
        parts: dict[int, list[int]] = {}
        for position, labeling in enumerate(finder.labelings):
            parts.setdefault(labeling & asked, []).append(position)
        missed = []
        for part in parts.values():
            scores = finder.scores[part]
            for extreme in finder.question.conflict(scores) or ():
                rivals = finder.question.conflicts_with(scores[extreme], scores).any(axis=1)
                differences = finder.rows[part][rivals] ^ finder.rows[part[extreme]]
                missed.append(bits.row_mask(differences[np.bitwise_count(differences).sum(axis=1).argmin()]))
        return missed
