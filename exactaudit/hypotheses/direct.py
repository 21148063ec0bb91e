"""What the direct optimisers share. For them, an answer is a very large gain or loss."""

from abc import ABC, abstractmethod
from collections import deque
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from exactaudit import cache_sizes, exact
from exactaudit.bits import Array
from exactaudit.deadline import DeadlinePassed
from exactaudit.problem.objective import Answers, Goal, Objective, Optimum

SCAN_TICKS = 10_000_000  # of compiled work between two looks at the deadline


class GoalMet(Exception):
    """A labeling is good enough for the caller, so the search that offered it can stop."""


def rounded_up(gains: Array) -> tuple[Array, int]:
    """Gains that compiled code can sum, and the power of 2 that they are in. Their totals are upper bounds."""
    shift = max(0, int(abs(gains).sum()).bit_length() - 60)
    return (-(-gains >> shift)).astype(np.int64), shift


class Search:
    """One optimum in the making. A labeling's *total* is the sum of the gains of its positive points.

    That is its value plus `offset` if it fits the answers, and at most `unfit` if it does not.
    """

    def __init__(self, objective: Objective, answers: Answers, goal: Goal) -> None:
        self.objective, self.answers, self.goal, self.deadline = objective, answers, goal, goal.deadline
        coefficients = objective.coefficients
        bonus, self.signs = int(abs(coefficients).sum()) + 1, answers.signs(len(coefficients))
        growth = 4 * bonus * (1 + answers.asked.bit_count())
        self.gains = exact.integers(self.signs, growth) * bonus + coefficients
        self.offset = bonus * answers.ones.bit_count()
        self.unfit = self.offset + int(coefficients[coefficients < 0].sum()) - 1
        self.witness = goal.start
        self.total = self.unfit if goal.start is None else self.offset + objective.value(goal.start)
        self.bound = self.offset + objective.ceiling(answers)

    @cached_property
    def rounded(self) -> tuple[Array, int]:
        return rounded_up(self.gains)

    @property
    def least(self) -> int:
        """No total up to this one is of interest."""
        floor = self.goal.floor
        return self.total if floor is None else max(self.total, min(floor + self.offset, self.bound))

    def offer(self, labeling: int) -> None:
        """Take a labeling of the class if it is the best so far. Raises GoalMet if that meets the goal."""
        if self.answers.admit(labeling) and (value := self.objective.value(labeling)) + self.offset > self.total:
            self.witness, self.total = labeling, value + self.offset
            if self.goal.met(value, self.bound - self.offset):
                raise GoalMet

    def tighten(self, bound: int | None) -> None:
        """Take another optimiser's bound on the value, or its None."""
        self.bound = self.unfit if bound is None else min(self.bound, bound + self.offset)

    def fitting(self, labels: Array) -> Array:
        """Those rows of [hypothesis, point] that fit the answers."""
        asked = np.flatnonzero(self.signs)
        return labels[(labels[:, asked] == (self.signs[asked] > 0)).all(axis=1)]


class DirectOptimizer(ABC):
    """What a search has proved under some answers still holds under more, so the latest ones are kept."""

    method: str

    def __init__(self) -> None:
        self._kept: deque[tuple[Array, Answers, tuple[Array, ...]]] = deque(maxlen=cache_sizes.SEARCH_STATES)

    @abstractmethod
    def run(self, search: Search) -> None:
        """Offer labelings and lower the bound, until that is at most `least`."""

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        search = Search(objective, answers, goal)
        with suppress(GoalMet, DeadlinePassed):
            self.run(search)
        return Optimum(search.witness, None if search.bound <= search.unfit else search.bound - search.offset)

    def keep(self, search: Search, *state: Array) -> None:
        self._kept.appendleft((search.objective.coefficients, search.answers, state))
        while sum(array.size for *_, each in self._kept for array in each) > cache_sizes.SEARCH_STATE_NUMBERS:
            self._kept.pop()

    def recall(self, coefficients: Array, answers: Answers) -> Any:
        """The state that was kept for these coefficients and the most of these answers, or None."""
        usable = (each for each in self._kept if each[1].within(answers))
        ranked = sorted(usable, key=lambda each: -each[1].asked.bit_count())
        return next((state for kept, _, state in ranked if np.array_equal(kept, coefficients)), None)
