"""What the direct optimisers of boxes and trees share. For them, an answer is a very large gain or loss."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum

SCAN_TICKS = 10_000_000  # of compiled work between two looks at the deadline


def rewarded(objective: Objective, answers: Answers) -> tuple[Array, int]:
    """Gains for the points, and a total that just those labelings exceed which fit the answers.

    Among these, the total is the objective plus a constant. No sum of the gains overflows.
    """
    coefficients = objective.coefficients
    bonus = int(abs(coefficients).sum()) + 1
    signs = exact.integers(answers.signs(len(coefficients)), 2 * bonus * (1 + answers.asked.bit_count()))
    lowest = int(coefficients[coefficients < 0].sum())
    return signs * bonus + coefficients, bonus * answers.ones.bit_count() + lowest - 1


class DirectOptimizer(ABC):
    method: str

    @abstractmethod
    def improvements(self, gains: Array, answers: Answers, least: int, deadline: Deadline) -> Iterator[int]:
        """Labelings with ever greater totals above `least`, which end with the best."""

    @abstractmethod
    def contenders(
        self, gains: Array, answers: Answers, least: int, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """[hypothesis, point] the labels of about so many varied ones. Those that break an answer are dropped later."""

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        (gains, least), witness = rewarded(objective, answers), goal.start
        if witness is not None:
            least = Objective(gains).value(witness)
        try:
            for witness in self.improvements(gains, answers, least, goal.deadline):
                if goal.target is not None and objective.value(witness) >= goal.target:
                    return Optimum(witness, objective.ceiling(answers))
        except OutOfTime:
            return Optimum(witness, objective.ceiling(answers))
        return NOTHING_FITS if witness is None else Optimum(witness, objective.value(witness))

    def fitting_contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        gains, least = rewarded(objective.shortened, answers)
        labels, asked = self.contenders(gains, answers, least, count, rng, deadline), list(bits.members(answers.asked))
        return labels[(labels[:, asked] == bits.to_flags(answers.ones, len(gains))[asked]).all(axis=1)]
