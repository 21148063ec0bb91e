"""The ranges of all rates, gaps and ratios under some bounds, as results give them."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from exactaudit.problem.bounds import Bounds, Interval
from exactaudit.problem.question import Question
from exactaudit.problem.statistics import Statistic


class RateRange(NamedTuple):
    """The impact ratio is the rate over the highest one of its metric."""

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
    """`closer` has statistics whose range is already worked out."""

    def range_of(statistic: Statistic) -> Interval:
        return (closer or {}).get(statistic) or question.range_of(statistic, bounds)

    if not (each := question.rates.each):
        return Ranges(*range_of(question.disparity))
    disparity, ratio = range_of(question.disparity), range_of(question.ratio)
    rates = tuple(
        RateRange(rate.metric, rate.group, len(rate.rows), *bounds.interval(rate.form), max(low, ratio.low), high)
        for rate, (low, high) in zip(each, question.impacts(bounds), strict=True)
    )
    gaps = tuple(
        GapRange(each[one].metric, each[one].group, each[other].group, *bounds.interval(form))
        for form, one, other in question.rates.gaps
    )
    turned = (GapRange(gap.metric, gap.versus, gap.group, -gap.high, -gap.low) for gap in gaps)
    worst = max((*gaps, *turned), key=lambda gap: (max(gap.low, 0), gap.low + gap.high, gap.high))
    return Ranges(*disparity, *ratio, worst, rates, gaps)
