"""What is known about some models, in the terms that a question asks. The oracle and the random draws both speak it."""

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
        return Interval(max(self.low, -self.high, Fraction(0)), max(self.high, -self.low))

    def hull(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def cut_to(self, other: "Interval") -> "Interval":
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def nearest(self, number: Fraction) -> Fraction:
        return min(max(number, self.low), self.high)


class Bounds(ABC):
    """True is a proof. False is none, whether or not the opposite is known."""

    @abstractmethod
    def interval(self, form: Form) -> Interval:
        """It holds the form for every one of the models."""

    def narrow(self, form: Form, width: Fraction) -> bool:
        """That no two of the models differ in this form by more than the width."""
        return self.interval(form).width <= width

    def inside(self, region: Region) -> bool:
        """That all of the models are in the region."""
        return all(self.interval(form).high <= most for form, most in region.limits)

    def outside(self, region: Region) -> bool:
        """That none of the models is in the region."""
        return any(self.interval(form).low > most for form, most in region.limits)


class OneModel(Bounds):
    """The labeling with these tallies."""

    def __init__(self, tallies: Sequence[int]) -> None:
        self.tallies = tallies

    def interval(self, form: Form) -> Interval:
        return Interval(number := form.of(self.tallies), number)


class Union(Bounds):
    """The models of two bounds together."""

    def __init__(self, one: Bounds, other: Bounds) -> None:
        self.one, self.other = one, other

    def interval(self, form: Form) -> Interval:
        return self.one.interval(form).hull(self.other.interval(form))

    def inside(self, region: Region) -> bool:
        return self.one.inside(region) and self.other.inside(region)

    def outside(self, region: Region) -> bool:
        return self.one.outside(region) and self.other.outside(region)
