"""A confidence interval for the μ of any model, by betting on random draws (Waudby-Smith and Ramdas, 2024).

μ is a constant plus Σ cᵢ·hᵢ. Guess each unknown label as gᵢ in [0, 1], and let the *centre* be μ under the guess. Draw
row i with probability pᵢ. The draw's *value*, centre + cᵢ·(hᵢ − gᵢ)/pᵢ, has the mean μ whatever h is. A good guess only
reduces its variance. The *span* bounds the distance from the centre to any value that the draw could have had.

To test a candidate for μ, a gambler stakes a share of their wealth on each value falling on one side of the candidate.
At the true μ the wealth is a nonnegative supermartingale, so it is unlikely ever to grow large. The interval holds the
candidates at which neither side's wealth has reached 2/δ, and is therefore valid at any stopping time.

The invariant is that the guesses, the probabilities, the span and the stake of a draw are fixed before that draw.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.io.instance_file import Strict

SLACK = 1e-9  # a safety margin, far above the rounding error of a centre or of a sum of logarithms
LEANS = np.array([0, 4, 6, 9, 13, 20, 30, 45, 70, 100])  # the candidates for `Wager.lean`
STAKES = 1 / (1 + np.exp(-np.linspace(-14, 4.5, 75)))  # the candidates for `Wager.stake`, evenly spaced in log-odds
DOUBT_BINS = 48  # bins of similar guesses in `best_wager`. More bins make its choice finer and slower
# The prior rate of wrong guesses, as a share of ε. With less, the stakes are so high that one miss loses all the gains.
PRIOR_MISSES = 0.05

Centre = Annotated[float, Field(ge=-2, le=2)]
Chance = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class Bets(NamedTuple):
    """The bets on one linear form. Each array has an entry for each draw. A stake is the share of wealth bet."""

    centres: Array
    values: Array
    spans: Array
    stakes: Array

    @classmethod
    def joined(cls, parts: Sequence["Bets"]) -> "Bets":
        nothing = [np.zeros(0)] * len(cls._fields)
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def evidence(self, end: float, side: int) -> float:
        """The log of the wealth won by betting that μ is above `end` (side 1), or below it (side −1).

        Each draw multiplies the wealth by a positive factor, whose mean is at most 1 if `end` is μ. By Ville's
        inequality, the wealth at μ ever reaches 2/δ with probability at most δ/2. The wealth falls as `end` moves in
        the bet's direction, so an `end` that wrongly excludes μ wins no more than μ does.
        """
        # Both `end` and the values are measured from the worst value that each draw could have had.
        rooms = self.spans + side * (end - self.centres) + SLACK
        if (rooms <= 0).any():  # `end` lies beyond every possible value of some draw, so it cannot be their mean
            return math.inf
        gains = (self.spans + side * (self.values - self.centres)).clip(0)
        return float(np.log(1 - self.stakes + self.stakes * gains / rooms).sum())

    def interval(
        self, delta: float, within: Sequence[Fraction] = (Fraction(-1), Fraction(1)), grid: int = 10**6
    ) -> tuple[Fraction, Fraction]:
        """An interval that misses μ with probability at most δ. Its limits can cross only if it misses.

        Each limit is rounded outward to a multiple of 1/grid, or is that of `within` if the bets cannot improve on it.
        """
        needed = evidence_needed(delta)

        def limit(side: int, known_limit: Fraction) -> Fraction:
            if self.evidence(float(known_limit), side) < needed:
                return known_limit
            steps = range(-grid + 1, grid + 1)
            rejected = bisect_left(steps, True, key=lambda step: self.evidence(side * step / grid, side) < needed)
            return Fraction(side * (rejected - grid), grid)

        low, high = within
        return limit(1, low), limit(-1, high)


class Draws(NamedTuple):
    """Like `Bets`, for several linear forms at once. Every array but the stakes has a column for each form."""

    centres: Array
    values: Array
    spans: Array
    stakes: Array

    @classmethod
    def joined(cls, parts: Sequence["Draws"], forms: int) -> "Draws":
        no_rows = np.zeros((0, forms))
        nothing = cls(centres=no_rows, values=no_rows, spans=no_rows, stakes=np.zeros(0))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def on(self, factors: Array) -> Bets:
        """The bets on a linear combination of the forms.

        A row's sampling weight is at least Σ emphasis·|c| over the forms. So the largest of the scaled spans bounds the
        combination, and the spans need not be added.
        """
        used = np.flatnonzero(factors)
        centres = self.centres[:, used] @ factors[used]
        values = self.values[:, used] @ factors[used]
        spans = (self.spans[:, used] * abs(factors[used])).max(axis=1, initial=0)
        return Bets(centres, values, spans, self.stakes)


def confidence_of(delta: float) -> float:
    if not 0 < delta < 1:
        raise InputError(f"delta must be between 0 and 1, not {delta}")
    return min(float(1 - Fraction(str(delta))), 1 - 1e-15)  # only what is exact has the confidence 1


def evidence_needed(delta: float) -> float:
    """The log wealth, log(2/δ), at which a one-sided bet rejects a candidate for μ."""
    return math.log(2) - math.log(delta) + SLACK


def miss_rate(misses: int, draws: int, epsilon: float) -> float:
    """The estimated probability that a guess from the class is wrong: the observed rate, smoothed by a prior."""
    prior = PRIOR_MISSES * min(max(epsilon, 1e-7), 0.2)
    return min(0.5, (misses + 0.3) / (draws + 0.3 / prior))


class Round(Strict):
    """Draws without replacement around one guess. A round is fixed, and logged, before any of its labels is seen.

    If the round records several forms, the centre and each draw's coefficient are lists, and there is an emphasis.
    """

    question: str  # a hash of the forms. The draws are evidence about these forms only
    assumes: list[str] = []  # hashes of what the centre assumes besides the log's labels; see `Survey.assumes`
    margin: float  # the half-width that the stake was chosen for
    centre: Centre | list[Centre]  # before the first draw
    emphasis: list[Chance] | None = None  # each form's factor in the sampling weights
    stake: Annotated[float, Field(ge=0, lt=1)]
    rows: Annotated[list[int], Field(min_length=1)]  # in the order drawn. The lists below follow this order
    coefficients: list[Centre] | list[list[Centre]]
    guesses: list[Share]
    chances: list[Chance]  # the probability of the draw, given the earlier draws
    spans: list[Annotated[float, Field(gt=0, allow_inf_nan=False)]]  # the total weight of the rows not yet drawn

    @model_validator(mode="after")
    def _one_entry_for_each_draw(self) -> Self:
        if len({len(each) for each in (self.rows, self.coefficients, self.guesses, self.chances, self.spans)}) > 1:
            raise ValueError("the lists of a round must have one length")
        by_form = self.centre, self.emphasis, *self.coefficients
        if len({len(each) if isinstance(each, list) else None for each in by_form}) > 1:
            raise ValueError("the centre, the emphasis and each coefficient of a round must have one length")
        return self

    def renumbered(self, new_row: Array) -> Self:
        return self.model_copy(update={"rows": new_row[self.rows].tolist()})

    def draws(self, labels: Array) -> Draws:
        """The round's first draws, given their labels. Each label replaces its guess in the later centres."""
        coefficients, guesses, chances, spans = (
            np.array(each).reshape(len(self.rows), -1)[: len(labels)]
            for each in (self.coefficients, self.guesses, self.chances, self.spans)
        )
        errors = coefficients * (labels[:, None] - guesses)
        centres = self.centre + np.cumsum(errors, axis=0) - errors
        values = centres + errors / chances
        stakes = np.full(len(labels), self.stake)
        return Draws(centres, values, spans / (self.emphasis or 1), stakes)


class Wager(NamedTuple):
    """How to draw and bet. Any wager gives a valid interval, and a good one gives it after fewer draws."""

    lean: float  # how strongly the draws favour rows whose guess is uncertain
    stake: float  # the share of wealth that is bet on each draw
    growth: float  # the expected log wealth that one draw wins

    def weights(self, sizes: Array, guesses: Array) -> Array:
        """The rows' sampling weights. None is below its row's size |c|, so their sum is a valid span."""
        return sizes * _boosts(self.lean, guesses)


def _boosts(lean: float | Array, guesses: Array) -> Array:
    return np.maximum(1, lean * np.sqrt(guesses * (1 - guesses)))


def best_wager(sizes: Array, guesses: Array, margin: float, *, lean: bool = True) -> Wager:
    """The wager whose log wealth grows fastest against a candidate at `margin` from μ (the Kelly criterion).

    `sizes` holds each row's |c|, and each guess is taken as the probability of the label 1. This is a grid search over
    `LEANS` and `STAKES`. Rows are binned by their *doubt*, the probability of their less likely label.
    """
    row_doubts = np.minimum(guesses, 1 - guesses)
    bins = np.minimum(-4 * np.log(2 * row_doubts + 1e-9), DOUBT_BINS).astype(int)
    masses = np.bincount(bins, sizes)
    occupied = masses > 0
    masses = masses[occupied]
    doubts = np.bincount(bins, sizes * row_doubts)[occupied] / masses

    leans = LEANS if lean else LEANS[:1]
    boosts = _boosts(leans[:, None, None], doubts)  # from here on, the axes are [lean, stake, bin]
    spans = (masses * boosts).sum(axis=2, keepdims=True)
    stakes = STAKES[:, None]
    rooms = np.maximum(1 - margin / spans, 0.01)

    def gain(errors: Array) -> Array:
        """The log wealth won when the label is this far from its guess, averaged over both directions."""
        up, down = (np.log(1 - stakes + stakes * (1 + sign * errors / boosts) / rooms) for sign in (1, -1))
        return (up + down) / 2

    chances = masses * boosts / spans
    expected_gains = (1 - doubts) * gain(doubts) + doubts * gain(1 - doubts)
    growths = (chances * expected_gains).sum(axis=2)
    best_lean, best_stake = np.unravel_index(growths.argmax(), growths.shape)
    return Wager(float(LEANS[best_lean]), float(STAKES[best_stake]), max(float(growths.max()), 1e-12))
