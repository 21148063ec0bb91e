"""An interval for the μ of any model, by betting on random draws (Waudby-Smith and Ramdas, 2024).

μ is a constant plus Σ cᵢ·hᵢ. Guess each unknown label as gᵢ in [0, 1], and let the *centre* be μ under the guess. Draw
row i with chance pᵢ. Then centre + cᵢ·(hᵢ − gᵢ)/pᵢ has the mean μ whatever h is, provided that g and p were fixed
before the draw. A good guess only makes it vary less.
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

SLACK = 1e-9  # far above the rounding error of a centre, and of a sum of logarithms
LEANS = np.array([0, 4, 6, 9, 13, 20, 30, 45, 70, 100])
STAKES = 1 / (1 + np.exp(-np.linspace(-14, 4.5, 75)))
DOUBT_BINS = 48
PRIOR_MISSES = 0.05  # as a share of ε. With less, the bets are so bold that one miss loses all that they have won

Centre = Annotated[float, Field(ge=-2, le=2)]
Chance = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class Bets(NamedTuple):
    """For each draw: its value, which could only fall within its span of its centre, and the share of wealth bet."""

    centres: Array
    values: Array
    spans: Array
    stakes: Array

    @classmethod
    def joined(cls, parts: Sequence["Bets"]) -> "Bets":
        return cls(*(np.concatenate([np.zeros(0), *(part[field] for part in parts)]) for field in range(4)))

    def evidence(self, end: float, side: int) -> float:
        """The log of the wealth won by betting that μ is above `end` (side 1), or below it (side −1).

        Each factor is positive, and has the mean 1 if `end` is μ. So by Ville's inequality, the wealth at μ ever
        reaches 2/δ with a chance of at most δ/2, whenever we stop. It falls as `end` moves in the bet's direction,
        so an end that passes μ wins no more than μ does.
        """
        rooms = self.spans + side * (end - self.centres) + SLACK
        if (rooms <= 0).any():  # no value could have fallen that far, so their mean cannot either
            return math.inf
        gains = (self.spans + side * (self.values - self.centres)).clip(0)
        return float(np.log(1 - self.stakes + self.stakes * gains / rooms).sum())

    def interval(
        self, delta: float, within: Sequence[Fraction] = (Fraction(-1), Fraction(1)), grid: int = 10**6
    ) -> tuple[Fraction, Fraction]:
        """It misses μ with a chance of at most δ, and only then can its ends cross.

        They are multiples of 1/grid, or those of `within` where the bets cannot improve on that.
        """

        def end(side: int) -> Fraction:
            if self.evidence(float(within[side < 0]), side) < needed(delta):
                return within[side < 0]
            steps = range(-grid + 1, grid + 1)
            won = bisect_left(steps, True, key=lambda step: self.evidence(side * step / grid, side) < needed(delta))
            return Fraction(side * (won - grid), grid)

        return end(1), end(-1)


class Draws(NamedTuple):
    """The same for several linear forms at once. All but the stakes have a column for each."""

    centres: Array
    values: Array
    spans: Array
    stakes: Array

    @classmethod
    def joined(cls, parts: Sequence["Draws"], forms: int) -> "Draws":
        nothing = *np.zeros((3, 0, forms)), np.zeros(0)
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def on(self, factors: Array) -> Bets:
        """For a sum of the forms. A row's weight is at least Σ emphasis·|c|, so the largest span serves for the sum."""
        used = np.flatnonzero(factors)
        centres, values = (each[:, used] @ factors[used] for each in (self.centres, self.values))
        return Bets(centres, values, (self.spans[:, used] * abs(factors[used])).max(axis=1, initial=0), self.stakes)


def confidence_of(delta: float) -> float:
    if not 0 < delta < 1:
        raise InputError(f"delta must be between 0 and 1, not {delta}")
    return min(float(1 - Fraction(str(delta))), 1 - 1e-15)  # only what is exact has the confidence 1


def needed(delta: float) -> float:
    """The evidence that each end of an interval takes."""
    return math.log(2) - math.log(delta) + SLACK


def miss_rate(misses: int, draws: int, epsilon: float) -> float:
    """How often to expect that a guess from the class is wrong."""
    prior = PRIOR_MISSES * min(max(epsilon, 1e-7), 0.2)
    return min(0.5, (misses + 0.3) / (draws + 0.3 / prior))


class Round(Strict):
    """Draws without replacement around one guess. All of it is fixed, and logged, before any label is seen.

    About several forms, the centre and each draw's coefficient are lists, and there is an emphasis.
    """

    question: str  # a hash of the coefficients: the draws speak of no other forms
    assumes: list[str] = []  # hashes of what its centre took on trust, beside the labels of the log
    margin: float  # the half-width that the stake was chosen for
    centre: Centre | list[Centre]
    emphasis: list[Chance] | None = None
    stake: Annotated[float, Field(ge=0, lt=1)]
    rows: Annotated[list[int], Field(min_length=1)]
    coefficients: list[Centre] | list[list[Centre]]
    guesses: list[Share]
    chances: list[Chance]
    spans: list[Annotated[float, Field(gt=0, allow_inf_nan=False)]]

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
        """Given the labels of its first draws. Each label takes its guess's place in the centres that follow."""
        coefficients, guesses, chances, spans = (
            np.array(each).reshape(len(self.rows), -1)[: len(labels)]
            for each in (self.coefficients, self.guesses, self.chances, self.spans)
        )
        errors = coefficients * (labels[:, None] - guesses)
        centres = self.centre + np.cumsum(errors, axis=0) - errors
        return Draws(
            centres, centres + errors / chances, spans / (self.emphasis or 1), np.full(len(labels), self.stake)
        )


class Wager(NamedTuple):
    """How to draw and bet. Any wager gives a valid interval, and a good one gives it after fewer draws."""

    lean: float  # how much more often a row is drawn for a doubtful guess
    stake: float
    growth: float  # the evidence expected of a draw

    def weights(self, sizes: Array, guesses: Array) -> Array:
        """No weight is below its row's |c|, so a value is within the sum of the weights of its centre."""
        return sizes * _boosts(self.lean, guesses)


def _boosts(lean: float | Array, guesses: Array) -> Array:
    return np.maximum(1, lean * np.sqrt(guesses * (1 - guesses)))


def best_wager(sizes: Array, guesses: Array, margin: float, *, lean: bool = True) -> Wager:
    """The one that wins evidence fastest at `margin` from μ, if each guess is the chance of the label 1."""
    doubts = np.minimum(guesses, 1 - guesses)
    bins = np.minimum(-4 * np.log(2 * doubts + 1e-9), DOUBT_BINS).astype(int)
    masses, doubts = np.bincount(bins, sizes), np.bincount(bins, sizes * doubts)
    masses, doubts = masses[masses > 0], doubts[masses > 0] / masses[masses > 0]
    boosts = _boosts(LEANS[: None if lean else 1, None, None], doubts)  # [lean, stake, bin]
    spans = (masses * boosts).sum(axis=2, keepdims=True)
    stakes, rooms = STAKES[:, None], np.maximum(1 - margin / spans, 0.01)

    def gain(steps: Array) -> Array:
        up, down = (np.log(1 - stakes + stakes * (1 + sign * steps / boosts) / rooms) for sign in (1, -1))
        return (up + down) / 2

    growths = (masses * boosts / spans * ((1 - doubts) * gain(doubts) + doubts * gain(1 - doubts))).sum(axis=2)
    best, stake = np.unravel_index(growths.argmax(), growths.shape)
    return Wager(float(LEANS[best]), float(STAKES[stake]), max(float(growths.max()), 1e-12))
