"""What is known about a set of models, in the terms that a question uses.

The oracle's proofs and the confidence intervals from random draws are both `Bounds`, so one rule settles either.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from exactaudit.problem.forms import Form, Region


class Interval(NamedTuple):
    low: Fraction
    high: Fraction

    @property
    def width(self) -> Fraction:
        return self.high - self.low

    @property
    def middle(self) -> Fraction:
        return (self.low + self.high) / 2

    @property
    def negated(self) -> "Interval":
        return Interval(-self.high, -self.low)

    @property
    def absolute(self) -> "Interval":
        """The range of |x| for x in the interval."""
        return Interval(max(self.low, -self.high, Fraction(0)), max(self.high, -self.low))

    def hull(self, other: "Interval") -> "Interval":
        """The smallest interval that contains both."""
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def intersection(self, other: "Interval") -> "Interval":
        """The intersection. Its ends cross if the two intervals are disjoint."""
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def nearest(self, number: Fraction) -> Fraction:
        """The point of the interval that is nearest to the number."""
        return min(max(number, self.low), self.high)


class Bounds(ABC):
    """Knowledge of a set of models. True means that a claim is proved, and False only that it is not proved."""

    @abstractmethod
    def interval(self, form: Form) -> Interval:
        """An interval that contains the form's number for every model."""

    def width_at_most(self, form: Form, width: Fraction) -> bool:
        """Whether it is proved that no two models differ in this form by more than the width."""
        return self.interval(form).width <= width

    def inside(self, region: Region) -> bool:
        """Whether it is proved that every model is in the region."""
        return all(self.interval(form).high <= most for form, most in region.limits)

    def outside(self, region: Region) -> bool:
        """Whether it is proved that no model is in the region."""
        return any(self.interval(form).low > most for form, most in region.limits)


class OneModel(Bounds):
    """The exact bounds of a single labeling, given by its tallies."""

    def __init__(self, tallies: Sequence[int]) -> None:
        self.tallies = tallies

    def interval(self, form: Form) -> Interval:
        number = form.of(self.tallies)
        return Interval(number, number)


class Union(Bounds):
    """Bounds on the union of two sets of models."""

    def __init__(self, one: Bounds, other: Bounds) -> None:
        self.one, self.other = one, other

    def interval(self, form: Form) -> Interval:
        return self.one.interval(form).hull(self.other.interval(form))

    def inside(self, region: Region) -> bool:
        return self.one.inside(region) and self.other.inside(region)

    def outside(self, region: Region) -> bool:
        return self.one.outside(region) and self.other.outside(region)
