"""The two numbers that sum up how a model treats all groups."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby
from typing import ClassVar

from exactaudit.problem.bounds import Bounds, Interval
from exactaudit.problem.forms import Form, Limit, Region
from exactaudit.problem.rates import Rates

ONE = Fraction(1)


class Statistic(ABC):
    name: ClassVar[str]
    worse: ClassVar[int]  # 1 if a higher value is worse, and −1 if a lower one is

    def __init__(self, rates: Rates) -> None:
        self.rates = rates

    @abstractmethod
    def region(self, limit: Fraction) -> Region:
        """The labelings whose statistic is no worse than the limit."""

    @abstractmethod
    def of(self, tallies: Sequence[int]) -> Fraction:
        """The statistic of one labeling."""

    @abstractmethod
    def interval(self, bounds: Bounds) -> Interval:
        """An outer bound, from the intervals of the rates and gaps. It need not be tight, even if those are."""

    @property
    @abstractmethod
    def largest_denominator(self) -> int:
        """An upper bound on the denominator of the statistic, for any labeling."""

    def _by_metric(self, tallies: Sequence[int]) -> list[list[Fraction]]:
        groups = groupby(self.rates.each, lambda rate: rate.metric)
        return [[rate.form.of(tallies) for rate in rates] for _, rates in groups]


class Disparity(Statistic):
    """The largest absolute gap."""

    name = "disparity"
    worse = 1

    def region(self, limit: Fraction) -> Region:
        return Region([Limit(form, limit) for gap in self.rates.gaps for form in (gap.form, gap.form.negated)])

    def of(self, tallies: Sequence[int]) -> Fraction:
        spreads = (max(each) - min(each) for each in self._by_metric(tallies))
        return max(spreads) if self.rates.each else abs(self.rates.gaps[0].form.of(tallies))

    def interval(self, bounds: Bounds) -> Interval:
        sizes = [bounds.interval(gap.form).absolute for gap in self.rates.gaps]
        return Interval(max(size.low for size in sizes), max(size.high for size in sizes))

    @property
    def largest_denominator(self) -> int:
        return max(gap.form.scale for gap in self.rates.gaps)


class Ratio(Statistic):
    """The lowest rate over the highest, or 1 if all are 0. Of several metrics, the worst counts."""

    name = "ratio"
    worse = -1

    def region(self, limit: Fraction) -> Region:
        """The limits limit·rival − own ≤ 0, for each (rival, own) in the order of `pairs`. A limit ≤ 0 needs none."""
        forms = [rate.form for rate in self.rates.each]
        pairs = self.pairs if limit > 0 else []
        return Region(
            [Limit(Form.sum_of([(limit, forms[rival]), (-1, forms[own])]), Fraction(0)) for rival, own in pairs]
        )

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The positions of every two rates of one metric, in both orders."""
        return [pair for _, one, other in self.rates.gaps for pair in ((one, other), (other, one))]

    def of(self, tallies: Sequence[int]) -> Fraction:
        return min(min(each) / max(each) if any(each) else ONE for each in self._by_metric(tallies))

    def interval(self, bounds: Bounds) -> Interval:
        impacts = self.impacts(bounds)
        return Interval(min(impact.low for impact in impacts), min(impact.high for impact in impacts))

    def impacts(self, bounds: Bounds) -> list[Interval]:
        """For each rate, the range of its impact ratio, which is its least share of any rate of its metric."""
        rates = [bounds.interval(rate.form) for rate in self.rates.each]
        impacts = [Interval(ONE, ONE)] * len(rates)
        for form, one, other in self.rates.gaps:
            gap = bounds.interval(form)
            for own, rival, lead in ((one, other, gap), (other, one, gap.negated)):
                share = _share(rates[own], rates[rival], lead)
                impacts[own] = Interval(min(impacts[own].low, share.low), min(impacts[own].high, share.high))
        return impacts

    @property
    def largest_denominator(self) -> int:
        return max(rate.form.scale for rate in self.rates.each) ** 2


def _share(own: Interval, rival: Interval, lead: Interval) -> Interval:
    """The range of min(1, own / rival), taken as 1 where rival is 0.

    `lead` is the range of own − rival. The quotient is also 1 + lead / rival, and each end takes the better of the two
    formulas.
    """
    if lead.low >= 0 or rival.high == 0:
        return Interval(ONE, ONE)
    low = own.low / rival.high
    high = 1 + min(lead.high, Fraction(0)) / rival.high
    if rival.low > 0:
        low = max(low, 1 + lead.low / rival.low)
        high = min(high, own.high / rival.low)
    return Interval(min(low, ONE), high)
