"""What an auditor is. It proposes points and never sees the black box, so one loop serves every kind of run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.oracle.hypotheses import Hypotheses, hypotheses_that_fit
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers


@dataclass(frozen=True)
class Context:
    """What an auditor is given: the oracle for the instance, the deadline and the settings."""

    oracle: Oracle
    deadline: Deadline
    seed: int = 0
    delta: float = 0.05  # the chance of failure that a randomised guarantee allows
    learner: str | None = None  # for the teaching auditors

    @property
    def problem(self) -> Problem:
        return self.oracle.problem

    def shuffled_points(self, rng: np.random.Generator) -> Array:
        """Every point, in the order of draws without replacement by weight in the rates. Weightless points are last."""
        problem = self.problem
        rates = problem.question.rates.each
        shares = np.zeros(problem.instance.rows) if rates else np.ones(problem.instance.rows)
        for rate in rates:
            shares[rate.rows] += rate.shares
        weights = np.bincount(problem.point_of_row, shares) + 1e-200  # avoids a division by zero
        # Of exponential waiting times with these rates, each is the shortest with a chance proportional to its rate.
        return np.argsort(rng.exponential(size=problem.size) / weights)

    def hypotheses(self, answers: Answers) -> Hypotheses:
        """The hypotheses that fit, with a column of labels for each point. Raises TooLarge if there are too many."""
        return hypotheses_that_fit(self.oracle, answers, self.deadline, np.arange(self.problem.size))

    def implied(self, answers: Answers, point: int) -> int | None:
        """The label that every hypothesis which fits gives a point, or None if they disagree there."""
        for label in (0, 1):
            if self.oracle.any_hypothesis(answers.plus(point, label), self.deadline) is None:
                return 1 - label
        return None


class Auditor(ABC):
    """Subclass this and write `propose`. The audit ends as soon as the version space is settled."""

    stops_itself = False  # if True, the audit instead runs until `propose` returns nothing

    def __init__(self, context: Context) -> None:
        self.context = context
        self.rng = np.random.default_rng(context.seed)

    @property
    def oracle(self) -> Oracle:
        return self.context.oracle

    @abstractmethod
    def propose(self, answers: Answers, count: int) -> Sequence[int]:
        """Unanswered points to ask next: about `count` of them, or more if they belong together."""

    def draws(self, answers: Answers) -> "Sequence[tuple[Fraction, Auditor]]":
        """The auditor as a finite mix: an auditor for each random outcome, with its chance.

        Overriding this method lets `evaluate` be exact for a randomised auditor that has only a few outcomes.
        """
        return [(Fraction(1), self)]

    def estimate(self, answers: Answers) -> Fraction | None:
        """The auditor's own estimate, if it may stop before the version space is settled."""
        return None

    def details(self, answers: Answers) -> dict[str, Any]:
        """Figures to add to the result."""
        return {}


AuditorFactory = Callable[[Context], Auditor]
