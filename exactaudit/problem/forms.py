"""Rates, gaps and their limits as whole numbers.

A labeling has one *tally* for each rate: what its positive labels add to that rate's numerator. All that a question
asks is linear in the tallies.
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
    totals: Sequence[int]  # [tally] how far from zero it can be

    @classmethod
    def sum_of(cls, terms: Iterable[tuple[Fraction | int, "Form"]]) -> "Form":
        units = [(Fraction(factor) / form.scale, form) for factor, form in terms]
        scale, constant, weights = math.lcm(*(unit.denominator for unit, _ in units)), 0, dict[int, int]()
        for unit, form in units:
            constant += int(unit * scale) * form.constant
            for tally, weight in form.weights.items():
                weights[tally] = weights.get(tally, 0) + int(unit * scale) * weight
        return cls(weights, constant, scale, units[0][1].totals)

    @cached_property
    def negated(self) -> "Form":
        other = replace(self, weights={tally: -each for tally, each in self.weights.items()}, constant=-self.constant)
        vars(other)["negated"] = self
        return other

    @cached_property
    def span(self) -> int:
        """How far from zero the value can be."""
        return sum(abs(weight) * self.totals[tally] for tally, weight in self.weights.items())

    def at(self, value: int) -> Fraction:
        return Fraction(self.constant + int(value), self.scale)

    def of(self, tallies: Sequence[int]) -> Fraction:
        return self.at(sum(weight * int(tallies[tally]) for tally, weight in self.weights.items()))

    def values(self, tallies: Array) -> Array:
        """From [hypothesis, tally]. A sum of four values does not overflow."""
        kind = np.int64 if self.span < 1 << 60 else object
        values = np.zeros(len(tallies), kind)
        for tally, weight in self.weights.items():
            if weight and self.totals[tally]:  # the span says nothing about the other factor of a zero
                values += tallies[:, tally].astype(kind) * weight
        return values

    def tolerance(self, width: Fraction) -> int:
        """The most that values can differ while the numbers are within this width. Rounding down loses nothing."""
        return min(math.floor(width * self.scale), 2 * self.span)


class Limit(NamedTuple):
    """That a form is at most some number."""

    form: Form
    most: Fraction

    @property
    def most_value(self) -> int:
        return math.floor(self.most * self.form.scale) - self.form.constant

    @property
    def opposite(self) -> "Limit":
        """The limit that just those labelings keep which break this one."""
        return Limit(self.form.negated, -self.form.at(self.most_value + 1))

    def broken(self, tallies: Array) -> Array:
        return np.asarray(self.form.values(tallies) > self.most_value, dtype=bool)

    def excess(self, tallies: Array) -> Array:
        """By how much, roughly. It only steers, so any unit will do in which a rate or a given μ is at most 1."""
        form = self.form
        most = min(max(self.most_value, -form.span - 1), form.span)
        return exact.quotients(form.values(tallies) - most, max(form.scale, form.span // 2))


@dataclass(frozen=True, eq=False)
class Region:
    """The labelings that keep all of some limits."""

    limits: Sequence[Limit]

    def excess(self, tallies: Array) -> Array:
        """[limit, hypothesis]"""
        return np.array([limit.excess(tallies) for limit in self.limits]).reshape(-1, len(tallies))

    def holds(self, tallies: Array) -> Array:
        inside = np.arange(len(tallies))
        for limit in self.limits:
            if len(inside := inside[~limit.broken(tallies[inside])]) == 0:
                break
        return np.bincount(inside, minlength=len(tallies)) > 0
