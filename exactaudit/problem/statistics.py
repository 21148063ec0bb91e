"""The two numbers that sum up how a model treats all groups."""

from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cache
from typing import ClassVar

from exactaudit.bits import Array
from exactaudit.problem.forms import Form, Limit, Region
from exactaudit.problem.rates import Rates


class Statistic(ABC):
    name: ClassVar[str]
    worse: ClassVar[int]  # 1 if a higher value is worse, and −1 if a lower one is

    def __init__(self, rates: Rates) -> None:
        self.rates = rates
        self.region = cache(self._region)

    @abstractmethod
    def _region(self, limit: Fraction) -> Region:
        """The labelings that are no worse than this."""

    @abstractmethod
    def of(self, tallies: Array) -> Fraction:
        """Its value for one labeling."""


class Disparity(Statistic):
    """The largest absolute gap."""

    name, worse = "disparity", 1

    def _region(self, limit: Fraction) -> Region:
        return Region([Limit(form, limit) for gap in self.rates.gaps for form in (gap.form, gap.form.negated)])

    def of(self, tallies: Array) -> Fraction:
        return max(abs(gap.form.at(gap.form.values(tallies[None])[0])) for gap in self.rates.gaps)


class Ratio(Statistic):
    """The lowest rate over the highest, or 1 if all are 0. Of several metrics, the worst counts."""

    name, worse = "ratio", -1

    def _region(self, limit: Fraction) -> Region:
        """Each rate is at least this share of each other one."""
        forms = [rate.form for rate in self.rates.each]
        pairs = [pair for _, one, other in self.rates.gaps for pair in ((one, other), (other, one))] * (limit > 0)
        return Region(
            [Limit(Form.sum_of([(limit, forms[high]), (-1, forms[low])]), Fraction(0)) for high, low in pairs]
        )

    def of(self, tallies: Array) -> Fraction:
        by_metric: dict[str, list[Fraction]] = {}
        for rate, tally in zip(self.rates.each, tallies, strict=True):
            by_metric.setdefault(rate.metric, []).append(rate.form.at(tally))
        return min(min(each) / max(each) if any(each) else Fraction(1) for each in by_metric.values())
