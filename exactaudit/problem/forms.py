"""Rates, gaps and their limits in integer arithmetic.

A labeling has one *tally* for each rate: what its positive labels add to that rate's numerator. Everything that a
question asks is linear in the tallies, and is written as a `Form`. A form's *value* is an integer, so a rational limit
on the form can be rounded down to a limit on the value without changing which labelings satisfy it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactaudit import exact
from exactaudit.bits import Array


@dataclass(frozen=True, eq=False)
class Form:
    """The number (constant + value) / scale, where the *value* is Σ weights[i]·tally i."""

    weights: Mapping[int, int]
    constant: int
    scale: int
    totals: Sequence[int]  # [tally] a bound on the tally's absolute value

    @classmethod
    def sum_of(cls, terms: Iterable[tuple[Fraction | int, "Form"]]) -> "Form":
        """Σ factor·form, for one or more forms of the same tallies."""
        units = [(Fraction(factor) / form.scale, form) for factor, form in terms]
        scale = math.lcm(*(unit.denominator for unit, _ in units))
        constant = 0
        weights: dict[int, int] = {}
        for unit, form in units:
            multiplier = int(unit * scale)
            constant += multiplier * form.constant
            for tally, weight in form.weights.items():
                weights[tally] = weights.get(tally, 0) + multiplier * weight
        _, first = units[0]
        return cls(weights, constant, scale, first.totals)

    @cached_property
    def negated(self) -> "Form":
        """Forms are cache keys by identity, so negating twice gives back the same object."""
        other = replace(self, weights={tally: -each for tally, each in self.weights.items()}, constant=-self.constant)
        vars(other)["negated"] = self
        return other

    @cached_property
    def span(self) -> int:
        """A bound on the absolute value of the form's value."""
        return sum(abs(weight) * self.totals[tally] for tally, weight in self.weights.items())

    def at(self, value: int) -> Fraction:
        """The number that a value stands for."""
        return Fraction(self.constant + int(value), self.scale)

    def of(self, tallies: Sequence[int]) -> Fraction:
        """The number for one labeling's tallies."""
        return self.at(sum(weight * int(tallies[tally]) for tally, weight in self.weights.items()))

    def values(self, tallies: Array) -> Array:
        """The value of each row of a [hypothesis, tally] matrix. The dtype has room for a sum of four values."""
        kind = np.int64 if self.span < 1 << 60 else object
        values = np.zeros(len(tallies), kind)
        for tally, weight in self.weights.items():
            if weight and self.totals[tally]:  # if one factor is 0, the span does not bound the other
                values += tallies[:, tally].astype(kind) * weight
        return values

    def tolerance(self, width: Fraction) -> int:
        """The greatest difference of two values whose numbers are within this width of each other."""
        return min(math.floor(width * self.scale), 2 * self.span)


class Limit(NamedTuple):
    """The constraint form ≤ most."""

    form: Form
    most: Fraction

    @property
    def most_value(self) -> int:
        """The greatest value that satisfies the limit."""
        return math.floor(self.most * self.form.scale) - self.form.constant

    @property
    def opposite(self) -> "Limit":
        """The complement: a labeling satisfies it exactly when the labeling violates this limit."""
        return Limit(self.form.negated, -self.form.at(self.most_value + 1))

    def broken(self, tallies: Array) -> Array:
        """[hypothesis] whether the limit is violated, in exact arithmetic."""
        return np.asarray(self.form.values(tallies) > self.most_value, dtype=bool)

    def excess(self, tallies: Array) -> Array:
        """[hypothesis] the violation as a float, negative where there is slack. It guides searches and proves nothing.

        The unit is chosen so that a rate, or a μ that a table gives, is of the order of 1 at most.
        """
        form = self.form
        most = min(max(self.most_value, -form.span - 1), form.span)
        return exact.quotients(form.values(tallies) - most, max(form.scale, form.span // 2))


@dataclass(frozen=True, eq=False)
class Region:
    """The labelings that satisfy all of some limits."""

    limits: Sequence[Limit]

    def excess(self, tallies: Array) -> Array:
        """[limit, hypothesis] the approximate violations."""
        return np.array([limit.excess(tallies) for limit in self.limits]).reshape(-1, len(tallies))

    def holds(self, tallies: Array) -> Array:
        """[hypothesis] whether it lies in the region, in exact arithmetic."""
        inside = np.arange(len(tallies))
        for limit in self.limits:
            inside = inside[~limit.broken(tallies[inside])]
            if len(inside) == 0:
                break
        return np.bincount(inside, minlength=len(tallies)) > 0
