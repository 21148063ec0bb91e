"""The sampling auditor: draw rows independently from each group, and bound the error by Hoeffding's inequality."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from exactaudit import bits
from exactaudit.auditors.protocol import Auditor, Context
from exactaudit.errors import InputError
from exactaudit.problem.objective import Answers

# Draws over all groups, which limits memory. If ε needs more, the auditor asks every point that affects a gap.
MOST_DRAWS = 2_000_000


def draws_needed(epsilon: Fraction, delta: float) -> int | None:
    """With m draws from each group, a gap's estimate is off by more than ε with a chance of at most 2·exp(−m·ε²)."""
    return math.ceil(Fraction(math.log(2 / delta)) / epsilon**2) if epsilon else None


class Iid(Auditor):
    stops_itself = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        problem, question = context.problem, context.problem.question
        rates = question.rates.each
        if not rates:
            raise InputError("iid samples the rows of a pool, and this instance has none")
        self.delta = context.delta / len(question.rates.gaps)  # a union bound over the gaps
        needed = draws_needed(Fraction(str(question.margin)), self.delta) or math.inf
        census = needed * len(rates) > MOST_DRAWS
        draws = MOST_DRAWS // 100 // len(rates) if census else int(needed)
        # For each rate, the drawn positions in `rate.rows`.
        self.drawn = [self.rng.choice(len(rate.rows), draws, p=rate.shares) for rate in rates]
        rows = np.column_stack([rate.rows[drawn] for rate, drawn in zip(rates, self.drawn, strict=True)])
        self.points = problem.point_of_row[rows]  # [draw, rate]
        rest = np.flatnonzero(problem.influence).tolist() if census else []
        self.order = list(dict.fromkeys([*self.points.ravel().tolist(), *rest]))

    def propose(self, answers: Answers, count: int) -> list[int]:
        asked = bits.to_flags(answers.asked, self.context.problem.size)
        return [point for point in self.order if not asked[point]]

    def _draws_answered(self, answers: Answers) -> int:
        """The number of leading draws that are answered for every rate."""
        known: Any = bits.to_flags(answers.asked, self.context.problem.size)[self.points].all(axis=1)
        return len(known) if known.all() else int(known.argmin())

    def estimate(self, answers: Answers) -> Fraction | None:
        return self.mean_of(self._draws_answered(answers), answers)

    def mean_of(self, draws: int, answers: Answers) -> Fraction | None:
        """The estimate from each group's first `draws` draws: the gap, or the largest absolute gap of several."""
        if not draws:
            return None
        rates = self.context.problem.question.rates
        labels = bits.to_flags(answers.ones, self.context.problem.size)[self.points[:draws]].T  # [rate, draw]
        events = []
        for rate, drawn, ones in zip(rates.each, self.drawn, labels, strict=True):
            rows = drawn[:draws]
            # `defaults` says whether the event happens with the label 0. The label 1 reverses that if it has a slope.
            happens = rate.defaults[rows] ^ (ones & (rate.slopes[rows] != 0))
            events.append(int(happens.sum()))
        gaps = [events[gap.one] - events[gap.other] for gap in rates.gaps]
        return Fraction(max(map(abs, gaps)) if len(gaps) > 1 else gaps[0], draws)

    def details(self, answers: Answers) -> dict[str, Any]:
        draws = self._draws_answered(answers)
        if draws < len(self.points):
            # The sample was cut short. Its size then depends on the draws, so Hoeffding's inequality does not apply.
            return {"draws_per_group": draws}
        return {
            "draws_per_group": draws,
            "sampling_margin": math.sqrt(math.log(2 / self.delta) / draws),
            "confidence": 1 - self.context.delta,
        }
