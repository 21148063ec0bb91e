"""What the direct optimisers share. A direct optimiser is an algorithm for one class, as opposed to its MILP.

The answers are folded into the objective as a big-M penalty. A point's *gain* is its coefficient, plus M if its answer
is 1, or minus M if its answer is 0. M exceeds the sum of the absolute coefficients, so every labeling that fits the
answers beats every labeling that does not. An optimiser therefore maximises the gains with no constraint but its class.
"""

from abc import ABC, abstractmethod
from collections import deque
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactaudit import cache_sizes, exact
from exactaudit.bits import Array
from exactaudit.deadline import DeadlinePassed
from exactaudit.problem.objective import Answers, Goal, Objective, Optimum

# Ticks of compiled work between two checks of the deadline. More saves overhead, and delays a stop.
SCAN_TICKS = 10_000_000


class GoalMet(Exception):
    """A labeling is good enough for the caller, so the search that offered it can stop."""


def rounded_up(gains: Array) -> tuple[Array, int]:
    """⌈gains / 2^shift⌉ and the shift, which is large enough for the sums to fit in 64 bits.

    The rounding is upward, so a total of the rounded gains, shifted back, is an upper bound on the true total.
    """
    shift = max(0, int(abs(gains).sum()).bit_length() - 60)
    return (-(-gains >> shift)).astype(np.int64), shift


class Search:
    """The state of one maximisation: the gains, the incumbent `witness` with its `total`, and an upper `bound`.

    A labeling's *total* is the sum of the gains of its positive points. If the labeling fits the answers, its total is
    its objective value plus `offset`. Otherwise its total is at most `unfit`.
    """

    def __init__(self, objective: Objective, answers: Answers, goal: Goal) -> None:
        self.objective = objective
        self.answers = answers
        self.goal = goal
        self.deadline = goal.deadline
        coefficients = objective.coefficients
        self.signs = answers.signs(len(coefficients))
        big_m = int(abs(coefficients).sum()) + 1
        headroom = 4 * big_m * (1 + answers.asked.bit_count())  # so that no sum of gains overflows
        self.gains = exact.integers(self.signs, headroom) * big_m + coefficients
        self.offset = big_m * answers.ones.bit_count()
        self.unfit = self.offset + int(coefficients[coefficients < 0].sum()) - 1
        self.witness = goal.start
        self.total = self.unfit if goal.start is None else self.offset + objective.value(goal.start)
        self.bound = self.offset + objective.ceiling(answers)

    @cached_property
    def rounded(self) -> tuple[Array, int]:
        return rounded_up(self.gains)

    @property
    def cutoff(self) -> int:
        """Only totals above the cutoff matter: they must beat the incumbent, and the goal's floor if it has one."""
        floor = self.goal.floor
        return self.total if floor is None else max(self.total, min(floor + self.offset, self.bound))

    def offer(self, labeling: int) -> None:
        """Make a labeling of the class the incumbent, if it fits and is better. Raises GoalMet if it meets the goal."""
        if not self.answers.admit(labeling):
            return
        value = self.objective.value(labeling)
        if value + self.offset > self.total:
            self.witness, self.total = labeling, value + self.offset
            if self.goal.met(value, self.bound - self.offset):
                raise GoalMet

    def tighten(self, bound: int | None) -> None:
        """Apply another optimiser's bound on the objective value. None means that no hypothesis fits."""
        self.bound = self.unfit if bound is None else min(self.bound, bound + self.offset)

    def fitting(self, labels: Array) -> Array:
        """Those rows of [hypothesis, point] that fit the answers."""
        asked = np.flatnonzero(self.signs)
        return labels[(labels[:, asked] == (self.signs[asked] > 0)).all(axis=1)]


class SavedSearch(NamedTuple):
    coefficients: Array
    answers: Answers
    state: tuple[Array, ...]


class DirectOptimizer(ABC):
    """A bound that was proved under some answers still holds under more, so the latest searches' states are saved."""

    method: str

    def __init__(self) -> None:
        self._kept: deque[SavedSearch] = deque(maxlen=cache_sizes.SEARCH_STATES)

    @abstractmethod
    def run(self, search: Search) -> None:
        """Offer labelings and lower `search.bound`, until the bound is at most `search.cutoff`."""

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        search = Search(objective, answers, goal)
        with suppress(GoalMet, DeadlinePassed):
            self.run(search)
        return Optimum(search.witness, None if search.bound <= search.unfit else search.bound - search.offset)

    def keep(self, search: Search, *state: Array) -> None:
        """Save the state of a search, and drop the oldest states if the cache is full."""
        self._kept.appendleft(SavedSearch(search.objective.coefficients, search.answers, state))
        while sum(array.size for saved in self._kept for array in saved.state) > cache_sizes.SEARCH_STATE_NUMBERS:
            self._kept.pop()

    def recall(self, coefficients: Array, answers: Answers) -> Any:
        """The state that was saved for these coefficients under the largest subset of these answers, or None."""
        usable = [saved for saved in self._kept if saved.answers.within(answers)]
        usable.sort(key=lambda saved: -saved.answers.asked.bit_count())
        return next((saved.state for saved in usable if np.array_equal(saved.coefficients, coefficients)), None)
