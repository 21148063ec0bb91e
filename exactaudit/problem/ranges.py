"""The ranges of all rates, gaps and ratios under some bounds, as results give them."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from exactaudit.problem.bounds import Bounds, Interval
from exactaudit.problem.question import Question
from exactaudit.problem.statistics import Statistic


class RateRange(NamedTuple):
    """The range of a group's rate, and of its impact ratio: the rate over the highest rate of the same metric."""

    metric: str
    group: str
    rows: int
    low: Fraction
    high: Fraction
    impact_low: Fraction
    impact_high: Fraction


class GapRange(NamedTuple):
    """The rate of `group` minus that of `versus`."""

    metric: str
    group: str
    versus: str
    low: Fraction
    high: Fraction


class Ranges(NamedTuple):
    """A table that gives μ has no rates, and so only a disparity."""

    disparity_low: Fraction | None = None
    disparity_high: Fraction | None = None
    ratio_low: Fraction | None = None
    ratio_high: Fraction | None = None
    worst_pair: GapRange | None = None  # the gap that is proved largest, with the higher rate first
    rates: tuple[RateRange, ...] = ()
    gaps: tuple[GapRange, ...] = ()


def ranges_of(question: Question, bounds: Bounds, closer: Mapping[Statistic, Interval] | None = None) -> Ranges:
    """All the ranges that the bounds imply. A statistic that has a range in `closer` takes that range instead."""

    def range_of(statistic: Statistic) -> Interval:
        return (closer or {}).get(statistic) or question.range_of(statistic, bounds)

    disparity = range_of(question.disparity)
    rates = question.rates.each
    if not rates:
        return Ranges(*disparity)
    ratio = range_of(question.ratio)
    rate_ranges = []
    for rate, impact in zip(rates, question.impacts(bounds), strict=True):
        low, high = bounds.interval(rate.form)
        impact_low = max(impact.low, ratio.low)  # the ratio is the least of the impact ratios
        rate_ranges.append(RateRange(rate.metric, rate.group, len(rate.rows), low, high, impact_low, impact.high))
    gaps = tuple(
        GapRange(rates[one].metric, rates[one].group, rates[other].group, *bounds.interval(form))
        for form, one, other in question.rates.gaps
    )
    reversed_gaps = (GapRange(gap.metric, gap.versus, gap.group, -gap.high, -gap.low) for gap in gaps)
    # The largest proved lead wins. Ties go to the higher midpoint, and then to the higher upper end.
    worst = max((*gaps, *reversed_gaps), key=lambda gap: (max(gap.low, 0), gap.low + gap.high, gap.high))
    return Ranges(*disparity, *ratio, worst, tuple(rate_ranges), gaps)
