"""The half of an audit that rests on random draws: which rows to draw next, how many, and when they suffice."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from exactaudit.auditing.betting import Round, Wager, best_wager, miss_rate, needed
from exactaudit.auditing.inquiry import Inquiry
from exactaudit.auditing.plan import Plan
from exactaudit.auditing.surrogate import Surrogate
from exactaudit.auditing.survey import Sampled, Survey, array_hash
from exactaudit.bits import Array
from exactaudit.problem.bounds import Bounds, Union
from exactaudit.problem.forms import Form
from exactaudit.problem.question import Aim

# Small rounds keep the guess fresh and overshoot little. Each costs a fit, or with `ask` an exchange of files.
LEAST_ROUND, FIRST_ROUND, FIRST_BATCH = 8, 30, 300
IDLE_EMPHASIS = 0.05  # shared by the rates that no open aim needs, so that a wrong guess about them can be noticed


def _slack(aim: Aim, bounds: Bounds) -> list[float]:
    """For each side, how far inside the margin the bounds are."""
    low, high = map(float, bounds.interval(aim.form))
    return [aim.margin - (aim.centre - low if side > 0 else high - aim.centre) for side in aim.sides]


def _lacking(aim: Aim, sampled: Sampled) -> float:
    """The evidence still to be won. An interval may shift, so one side can make up for half of the other."""
    bets, goal = sampled.bets(aim.form), needed(sampled.survey.delta)
    sides = [np.clip(goal - bets.evidence(aim.centre - side * aim.margin, side), -goal, 2 * goal) for side in aim.sides]
    return float(max(sum(sides) / len(sides), max(sides) / 2, 0))


class Sampler:
    """Labels are by row, and `known` is the same by unit."""

    def __init__(self, plan: Plan, survey: Survey, inquiry: Inquiry | None, seed: int, in_batches: bool) -> None:
        self.plan, self.survey, self.inquiry, self.seed, self.in_batches = plan, survey, inquiry, seed, in_batches
        self.question = plan.instance.asked
        self._surrogate: Surrogate | None = None

    def _settled(self, labels: Mapping[int, int]) -> Bounds | None:
        return self.inquiry.settled(labels) if self.inquiry else None

    def joined(self, sampled: Sampled, labels: Mapping[int, int]) -> Bounds:
        """Bounds for any model and for a settled V together."""
        return Union(sampled, proved) if (proved := self._settled(labels)) else sampled

    def promise_holds(self, labels: Mapping[int, int]) -> bool:
        """Whether one finding is right for any model, and for all of a settled V."""
        sampled, settles = self.survey.bounds(labels), self.question.is_settled_by
        if self.inquiry and settles(sampled) and not settles(self.joined(sampled, labels)):
            self.inquiry.tighten(labels)
        return settles(self.joined(sampled, labels))

    def guesses(self, labels: Mapping[int, int]) -> Array:
        """Each unit's chance of the label 1: by the votes of a settled class, or else by a learnt surrogate."""
        survey, known = self.survey, self.survey.by_unit(labels)
        if self.inquiry and self._settled(labels):
            doubt = miss_rate(*survey.surprises(known), self.question.margin)
            return doubt + (1 - 2 * doubt) * self.inquiry.votes(labels)[survey.row_of_unit]
        self._surrogate = self._surrogate or Surrogate(survey.pool, survey.row_of_unit)
        return self._surrogate.guess(known)

    def new_round(self, labels: Mapping[int, int], room: float, most: int) -> Round | None:
        """At most `most` draws, out of the `room` that the audit has left. None if no unknown label counts."""
        survey, sampled = self.survey, self.survey.bounds(labels)
        if len(units := np.flatnonzero((sampled.known < 0) & (abs(survey.coefficients) > 1e-200).any(axis=0))) == 0:
            return None
        guesses = self.guesses(labels)
        centres = survey.centres(sampled.known, guesses)
        aims = self._open_aims(labels, sampled, centres)
        coefficients, guesses = survey.coefficients[:, units], guesses[units]
        emphasis, hardest = self._emphasis(aims, sampled, abs(coefficients), guesses)
        sizes = emphasis[:, None] * abs(coefficients)
        wager, margin, forecast = self._wager(hardest, sampled, sizes, guesses, room)
        count = int(min(most, self._size(forecast, len(labels), self._settled(labels) is not None)))

        # The draws must be fresh, even if this seed made earlier rounds or chose the rows that are known.
        rng = np.random.default_rng([self.seed, len(survey.rounds), int(array_hash(sampled.known), 16)])
        weights = wager.weights(sizes.sum(axis=0), guesses)
        order = np.argsort(rng.exponential(size=len(units)) / weights)  # successive draws in proportion to weight
        spans, drawn = np.cumsum(weights[order][::-1])[::-1][:count], order[:count]
        basis = slice(None) if len(centres) > 1 else 0
        return Round(
            question=survey.question,
            assumes=survey.assumes,
            margin=margin,
            centre=centres[basis].tolist(),
            emphasis=emphasis.tolist() if len(centres) > 1 else None,
            stake=wager.stake,
            rows=survey.row_of_unit[units[drawn]].tolist(),
            coefficients=coefficients[basis, drawn].T.tolist(),
            guesses=guesses[drawn].tolist(),
            chances=(weights[drawn] / spans).tolist(),
            spans=spans.tolist(),
        )

    def _open_aims(self, labels: Mapping[int, int], sampled: Sampled, centres: Array) -> list[Aim]:
        """What is still to be shown, or everything if the guess sees nothing."""

        def guess(form: Form) -> float:
            return float(sampled.interval(form).nearest(Fraction(float(centres @ self.survey.factors(form)))))

        proved = self._settled(labels)
        aims = self.question.aims(guess, sampled, proved)
        if self.inquiry and proved and any(min(_slack(aim, proved)) < 0 for aim in aims):
            self.inquiry.tighten(labels)
        joined = self.joined(sampled, labels)
        return [aim for aim in aims if sum(_slack(aim, joined)) < 0] or aims

    def _emphasis(self, aims: list[Aim], sampled: Sampled, sizes: Array, guesses: Array) -> tuple[Array, Aim]:
        """How often to draw for each form of the basis, so that all aims are met together, and the hardest aim.

        Draws go with 1/margin where the guess is right, and with the variance over margin² where it is unsure.
        """
        factors = abs(np.array([self.survey.factors(aim.form) for aim in aims])) * sizes.any(axis=1)
        margins = np.array([aim.margin for aim in aims])
        lacking = np.array([_lacking(aim, sampled) for aim in aims]) + 1e-3
        efforts = (
            lacking / margins * (1 + factors @ (sizes @ (guesses * (1 - guesses))) / margins) * factors.any(axis=1)
        )
        wanted = (efforts[:, None] * factors).max(axis=0) + 1e-300
        emphasis = np.maximum(wanted / wanted.max(), IDLE_EMPHASIS / len(sizes))
        return np.where(sizes.any(axis=1), emphasis, 1), aims[efforts.argmax()]  # a known rate adds to no span

    def _wager(
        self, aim: Aim, sampled: Sampled, sizes: Array, guesses: Array, room: float
    ) -> tuple[Wager, float, float]:
        """A wager, the margin that it is meant for, and about how many draws will meet the aim.

        If so many would not fit in `room`, the margin is the wider one that they can reach.
        """
        own = sizes[self.survey.factors(aim.form) != 0].sum(axis=0)
        own, margin, forecast = own if own.any() else sizes.sum(axis=0), aim.margin, None
        counts = (sizes > 0).sum(axis=1).tolist()
        while True:
            wager = best_wager(own, guesses, margin)
            shares = wager.weights(sizes, guesses).sum(axis=1) / wager.weights(own, guesses).sum()
            draws = _lacking(aim._replace(margin=margin), sampled) / wager.growth * shares  # for each form of the basis
            dwindling = (-count * math.expm1(-each / count) for each, count in zip(draws, counts, strict=True) if count)
            forecast = forecast or sum(dwindling)
            if np.minimum(draws, counts).sum() <= room or margin > 1:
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
