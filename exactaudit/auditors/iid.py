"""Sampling: draw rows from each group, and trust Hoeffding's inequality."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from exactaudit import bits
from exactaudit.auditors.protocol import Auditor, Context
from exactaudit.errors import InputError
from exactaudit.problem.metric import metric_named
from exactaudit.problem.objective import Answers

MOST_DRAWS = 1_000_000  # for each group; an ε that needs more is met by asking every point that counts


def draws_needed(epsilon: Fraction, delta: float) -> int | None:
    """With m draws from each group, the estimate is off by more than ε with a chance of at most 2·exp(−m·ε²)."""
    return math.ceil(Fraction(math.log(2 / delta)) / epsilon**2) if epsilon else None


class Iid(Auditor):
    stops_itself = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        problem = context.problem
        if (pool := problem.instance.pool) is None or problem.instance.epsilon is None:
            raise InputError("iid samples the rows of a pool, and this instance has none")
        needed = draws_needed(problem.instance.epsilon, context.delta) or math.inf
        draws = int(needed) if needed <= MOST_DRAWS else MOST_DRAWS // 100
        rows = np.column_stack([self.rng.choice(len(pool), draws, p=shares) for shares in context.row_shares()])
        self.points = problem.point_of_row[rows]  # [draw, group]
        self.counts_ones = metric_named(problem.instance.metric).counts_ones(pool)[rows]
        census = np.flatnonzero(problem.objective.coefficients).tolist() if needed > MOST_DRAWS else []
        self.order = list(dict.fromkeys([*self.points.ravel().tolist(), *census]))

    def propose(self, answers: Answers, count: int) -> list[int]:
        asked = bits.to_flags(answers.asked, self.context.problem.size)
        return [point for point in self.order if not asked[point]]

    def _draws_answered(self, answers: Answers) -> int:
        known: Any = bits.to_flags(answers.asked, self.context.problem.size)[self.points].all(axis=1)
        return len(known) if known.all() else int(known.argmin())

    def estimate(self, answers: Answers) -> Fraction | None:
        draws = self._draws_answered(answers)
        labels = bits.to_flags(answers.ones, self.context.problem.size)[self.points[:draws]]
        zero, one = (labels == self.counts_ones[:draws]).sum(axis=0).tolist()
        return Fraction(one - zero, draws) if draws else None

    def details(self, answers: Answers) -> dict[str, Any]:
        draws, delta = self._draws_answered(answers), self.context.delta
        if draws < len(self.points):  # cut short at a point that depends on the draws, where the inequality is void
            return {"draws_per_group": draws}
        return {
            "draws_per_group": draws,
            "sampling_margin": math.sqrt(math.log(2 / delta) / draws),
            "confidence": 1 - delta,
        }
