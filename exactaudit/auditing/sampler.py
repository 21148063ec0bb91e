"""The half of an audit that rests on random draws: which rows to draw next, how many, and when they suffice."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from exactaudit.auditing.betting import Round, Wager, best_wager, miss_rate, needed
from exactaudit.auditing.inquiry import Inquiry
from exactaudit.auditing.plan import Plan
from exactaudit.auditing.surrogate import Surrogate
from exactaudit.auditing.survey import Interval, Survey, array_hash
from exactaudit.bits import Array

# Small rounds keep the guess fresh and overshoot little. Each costs a fit, or with `ask` an exchange of files.
LEAST_ROUND, FIRST_ROUND, FIRST_BATCH = 8, 30, 300


class Sampler:
    """Labels are by row, and `known` is the same by unit."""

    def __init__(self, plan: Plan, survey: Survey, inquiry: Inquiry | None, seed: int, in_batches: bool) -> None:
        self.plan, self.survey, self.inquiry, self.seed, self.in_batches = plan, survey, inquiry, seed, in_batches
        self._surrogate: Surrogate | None = None

    def _settled(self, labels: Mapping[int, int]) -> Interval | None:
        return self.inquiry.settled(labels) if self.inquiry else None

    def promise_holds(self, labels: Mapping[int, int], any_model: Interval) -> bool:
        """Whether one number is within ε of the whole interval for any model, and of a settled V."""
        width = 2 * self.plan.instance.accuracy
        if self.inquiry and any_model.width <= width < any_model.hull(self._settled(labels)).width:
            self.inquiry.tighten(labels)
        return any_model.hull(self._settled(labels)).width <= width

    def guesses(self, labels: Mapping[int, int]) -> Array:
        """Each unit's chance of the label 1: by the votes of a settled class, or else by a learnt surrogate."""
        survey, known = self.survey, self.survey.by_unit(labels)
        if self.inquiry and self._settled(labels):
            doubt = miss_rate(*survey.surprises(known), self.plan.margin)
            return doubt + (1 - 2 * doubt) * self.inquiry.votes(labels)[survey.row_of_unit]
        self._surrogate = self._surrogate or Surrogate(survey.pool, survey.row_of_unit)
        return self._surrogate.guess(known)

    def new_round(self, labels: Mapping[int, int], room: float, most: int) -> Round | None:
        """At most `most` draws, out of the `room` that the audit has left. None if no unknown label counts."""
        survey, known = self.survey, self.survey.by_unit(labels)
        if len(units := np.flatnonzero((known < 0) & (abs(survey.coefficients) > 1e-200))) == 0:
            return None
        guesses, (low, high), proved = self.guesses(labels), survey.interval(known), self._settled(labels)
        centre = survey.centre(known, guesses)
        aim = min(max(Fraction(centre), low), high)
        if self.inquiry and proved and proved.covering_estimate(aim, self.plan.instance.accuracy) != aim:
            self.inquiry.tighten(labels)
        coefficients, guesses = survey.coefficients[units], guesses[units]
        wager, margin, forecast = self._wager(known, abs(coefficients), guesses, float(aim), room)
        count = int(min(most, self._size(forecast, len(labels), proved is not None)))

        # The draws must be fresh, even if this seed made earlier rounds or chose the rows that are known.
        rng = np.random.default_rng([self.seed, len(survey.rounds), int(array_hash(known), 16)])
        weights = wager.weights(abs(coefficients), guesses)
        order = np.argsort(rng.exponential(size=len(units)) / weights)  # successive draws in proportion to weight
        spans, drawn = np.cumsum(weights[order][::-1])[::-1][:count], order[:count]
        return Round(
            question=survey.question,
            assumes=survey.assumes,
            margin=margin,
            centre=centre,
            stake=wager.stake,
            rows=survey.row_of_unit[units[drawn]].tolist(),
            coefficients=coefficients[drawn].tolist(),
            guesses=guesses[drawn].tolist(),
            chances=(weights[drawn] / spans).tolist(),
            spans=spans.tolist(),
        )

    def _wager(self, known: Array, sizes: Array, guesses: Array, aim: float, room: float) -> tuple[Wager, float, float]:
        """A wager, the margin that it is meant for, and about how many draws will bring the interval within ε of `aim`.

        If so many would not fit in `room`, the margin is the wider one that they can reach.
        """
        bets, goal, margin, forecast = self.survey.bets(known), needed(self.plan.delta), self.plan.margin, None
        while True:
            wager = best_wager(sizes, guesses, margin)
            lacking = [np.clip(goal - bets.evidence(aim - side * margin, side), -goal, 2 * goal) for side in (1, -1)]
            draws = max(sum(lacking) / 2, max(lacking) / 2, 0) / wager.growth
            forecast = forecast or -len(sizes) * math.expm1(-draws / len(sizes))  # the unknown rows dwindle
            if min(draws, len(sizes)) <= room or margin > 1:
                return wager, margin, forecast
            margin *= 1.5

    def _size(self, forecast: float, labels: int, settled: bool) -> float:
        if self.plan.trusts_class:
            return math.inf
        if not self.in_batches:
            return min(forecast / 2, max(FIRST_ROUND, labels / 4)) + LEAST_ROUND
        if settled:  # the votes of the class are as good a guess as later labels would give
            return forecast + LEAST_ROUND
        return min(1.1 * forecast + 3 * LEAST_ROUND, max(FIRST_BATCH, 1.5 * labels))
