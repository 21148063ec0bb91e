"""The half of an audit that depends on random draws: which rows to draw next, how many, and when they suffice.

A round is planned in four steps. Guess the unknown labels. List the *aims*, the bounds that the question still needs.
Give each form of the basis an *emphasis* in the sampling weights. Then choose the wager for the hardest aim.

These choices are heuristics, and affect only the number of labels. The intervals are valid because each round uses only
earlier labels and fresh randomness, and records the true probability of each of its draws.
"""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from exactaudit.auditing.betting import Round, Wager, best_wager, evidence_needed, miss_rate
from exactaudit.auditing.inquiry import Inquiry
from exactaudit.auditing.plan import Plan
from exactaudit.auditing.surrogate import Surrogate
from exactaudit.auditing.survey import Sampled, Survey, array_hash
from exactaudit.bits import Array
from exactaudit.problem.bounds import Bounds, Union
from exactaudit.problem.forms import Form
from exactaudit.problem.question import Aim

# Small rounds keep the guess fresh and overshoot little. Each costs a fit, or with `ask` an exchange of files.
LEAST_ROUND = 8  # draws that are added to every round's planned size
FIRST_ROUND = 30  # the cap on that size, in draws, until it grows with the labels
FIRST_BATCH = 300  # the same cap when rounds are sent out as files
# The least emphasis, divided among the rates. A rate that no aim needs is still drawn, which can expose a wrong guess.
IDLE_EMPHASIS = 0.05


def _slack(aim: Aim, bounds: Bounds) -> list[float]:
    """For each side, how far inside the margin the bounds are."""
    low, high = map(float, bounds.interval(aim.form))
    return [aim.margin - (aim.centre - low if side > 0 else high - aim.centre) for side in aim.sides]


def _missing_evidence(aim: Aim, sampled: Sampled) -> float:
    """The log wealth that the aim still needs. An interval may shift, so one side can make up for half of the other."""
    bets = sampled.bets(aim.form)
    goal = evidence_needed(sampled.survey.delta)
    won = [bets.evidence(aim.centre - side * aim.margin, side) for side in aim.sides]
    missing = [np.clip(goal - each, -goal, 2 * goal) for each in won]
    return float(max(sum(missing) / len(missing), max(missing) / 2, 0))


class Sampler:
    """Plans the rounds of draws. `labels` are always by row, and V is the version space of those labels."""

    def __init__(self, plan: Plan, survey: Survey, inquiry: Inquiry | None, seed: int, in_batches: bool) -> None:
        self.plan = plan
        self.survey = survey
        self.inquiry = inquiry
        self.seed = seed
        self.in_batches = in_batches
        self.question = plan.instance.asked
        self._surrogate: Surrogate | None = None

    def _settled(self, labels: Mapping[int, int]) -> Bounds | None:
        return self.inquiry.settled(labels) if self.inquiry else None

    def joined(self, sampled: Sampled, labels: Mapping[int, int]) -> Bounds:
        """Bounds that cover both the sampled intervals and, if V is settled, all of V."""
        proved = self._settled(labels)
        return Union(sampled, proved) if proved else sampled

    def promise_holds(self, labels: Mapping[int, int]) -> bool:
        """Whether the draws can stop: a single finding is right for any model, and for all of a settled V."""
        sampled = self.survey.bounds(labels)
        settles = self.question.is_settled_by
        if self.inquiry and settles(sampled) and not settles(self.joined(sampled, labels)):
            self.inquiry.tighten(labels)
        return settles(self.joined(sampled, labels))

    def guesses(self, labels: Mapping[int, int]) -> Array:
        """Each unit's chance of the label 1: by the votes of a settled class, or else by a learnt surrogate."""
        survey = self.survey
        known = survey.by_unit(labels)
        if self.inquiry and self._settled(labels):
            doubt = miss_rate(*survey.surprises(known), self.question.margin)
            return doubt + (1 - 2 * doubt) * self.inquiry.votes(labels)[survey.row_of_unit]
        self._surrogate = self._surrogate or Surrogate(survey.pool, survey.row_of_unit)
        return self._surrogate.guess(known)

    def new_round(self, labels: Mapping[int, int], room: float, most: int) -> Round | None:
        """A round of at most `most` draws, when the audit has `room` for so many. None if no unknown label counts."""
        survey = self.survey
        sampled = survey.bounds(labels)
        counts_in_basis = (abs(survey.coefficients) > 1e-200).any(axis=0)
        units = np.flatnonzero((sampled.known < 0) & counts_in_basis)
        if len(units) == 0:
            return None
        guesses = self.guesses(labels)
        centres = survey.centres(sampled.known, guesses)
        aims = self._open_aims(labels, sampled, centres)
        coefficients = survey.coefficients[:, units]
        guesses = guesses[units]
        emphasis, hardest = self._emphasis(aims, sampled, abs(coefficients), guesses)
        sizes = emphasis[:, None] * abs(coefficients)
        wager, margin, forecast = self._wager(hardest, sampled, sizes, guesses, room)
        count = int(min(most, self._round_size(forecast, len(labels), self._settled(labels) is not None)))

        # The draws must be fresh, even if this seed made earlier rounds or chose the rows that are known.
        rng = np.random.default_rng([self.seed, len(survey.rounds), int(array_hash(sampled.known), 16)])
        weights = wager.weights(sizes.sum(axis=0), guesses)
        order = np.argsort(rng.exponential(size=len(units)) / weights)  # successive draws in proportion to weight
        drawn = order[:count]
        spans = np.cumsum(weights[order][::-1])[::-1][:count]  # the weight that is left before each draw
        basis = slice(None) if len(centres) > 1 else 0  # a single form is logged as numbers, and several as lists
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
        """The aims that the bounds do not meet yet, or all the aims if each appears to be met."""

        def guess(form: Form) -> float:
            return float(sampled.interval(form).nearest(Fraction(float(centres @ self.survey.factors(form)))))

        proved = self._settled(labels)
        aims = self.question.aims(guess, sampled, proved)
        if self.inquiry and proved and any(min(_slack(aim, proved)) < 0 for aim in aims):
            self.inquiry.tighten(labels)
        joined = self.joined(sampled, labels)
        return [aim for aim in aims if sum(_slack(aim, joined)) < 0] or aims

    def _emphasis(self, aims: list[Aim], sampled: Sampled, sizes: Array, guesses: Array) -> tuple[Array, Aim]:
        """The emphasis of each form of the basis, chosen to meet all aims at about the same time, and the hardest aim.

        An aim's draws grow as 1/margin where the guess is right, and as variance/margin² where the guess is unsure.
        """
        undetermined = sizes.any(axis=1)  # for each form of the basis
        factors = abs(np.array([self.survey.factors(aim.form) for aim in aims])) * undetermined
        margins = np.array([aim.margin for aim in aims])
        missing = np.array([_missing_evidence(aim, sampled) for aim in aims]) + 1e-3
        variances = factors @ (sizes @ (guesses * (1 - guesses)))
        efforts = missing / margins * (1 + variances / margins) * factors.any(axis=1)
        wanted = (efforts[:, None] * factors).max(axis=0) + 1e-300
        emphasis = np.maximum(wanted / wanted.max(), IDLE_EMPHASIS / len(sizes))
        # A known rate adds no weight. Its emphasis of 1 keeps it from inflating the span of a combination.
        return np.where(undetermined, emphasis, 1), aims[efforts.argmax()]

    def _wager(
        self, aim: Aim, sampled: Sampled, sizes: Array, guesses: Array, room: float
    ) -> tuple[Wager, float, float]:
        """A wager, the margin that it is meant for, and about how many draws will meet the aim.

        If those draws would not fit in `room`, the margin is widened until the draws that it needs do fit.
        """
        aim_sizes = sizes[self.survey.factors(aim.form) != 0].sum(axis=0)
        if not aim_sizes.any():
            aim_sizes = sizes.sum(axis=0)
        unknown_units = (sizes > 0).sum(axis=1).tolist()  # like `shares` and `draws`, for each form of the basis
        margin = aim.margin
        forecast = 0.0
        while True:
            wager = best_wager(aim_sizes, guesses, margin)
            shares = wager.weights(sizes, guesses).sum(axis=1) / wager.weights(aim_sizes, guesses).sum()
            draws = _missing_evidence(aim._replace(margin=margin), sampled) / wager.growth * shares
            if not forecast:  # without replacement, d draws from n units shrink to about n·(1 − exp(−d/n))
                pairs = zip(draws, unknown_units, strict=True)
                forecast = sum(-units * math.expm1(-each / units) for each, units in pairs if units)
            if np.minimum(draws, unknown_units).sum() <= room or margin > 1:
                return wager, margin, forecast
            margin *= 1.5

    def _round_size(self, forecast: float, labels: int, settled: bool) -> float:
        if self.plan.trusts_class:
            return math.inf
        if not self.in_batches:
            return min(forecast / 2, max(FIRST_ROUND, labels / 4)) + LEAST_ROUND
        if settled:  # the votes of the class are as good a guess as later labels would give
            return forecast + LEAST_ROUND
        return min(1.1 * forecast + 3 * LEAST_ROUND, max(FIRST_BATCH, 1.5 * labels))
