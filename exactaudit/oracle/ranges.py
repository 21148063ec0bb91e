"""Tighten the ranges of the rates, the disparity and the ratio over a version space.

The disparity and the ratio are not linear, but the labelings that are no worse than a given value form a region with
linear limits. So the worst value is bounded by proving that all hypotheses lie inside such a region, and the best value
by proving that none does. An end moves only after such a proof, so the range is valid whenever the work stops.
"""

import math
from fractions import Fraction
from functools import cache
from itertools import cycle

from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import Interval
from exactaudit.problem.statistics import Statistic

# The question does not need these ranges, so their budgets trade tighter ranges against a later result.
RATES_WORK = 1.0  # units of work for all the rates together
STATISTIC_WORK = 1.0  # units of work for each statistic
BISECTION_GRID = 1 << 12  # the denominator of a midpoint. A finer grid bisects further, and takes longer integers


def close_ranges(version_space: VersionSpace, closer: dict[Statistic, Interval]) -> None:
    """Tighten the rates in the version space, and put the statistics' ranges in `closer`. All stay outer bounds."""
    question, deadline = version_space.question, version_space.deadline
    version_space.until(deadline.within(RATES_WORK)).solve_ranges([rate.form for rate in question.rates.each])
    if question.single_gap or deadline.passed:
        return
    statistics: list[Statistic] = [question.disparity]
    if question.rates.each:
        statistics.append(question.ratio)
    for statistic in statistics:
        start = question.range_of(statistic, version_space.until(None))
        turn = deadline.within(STATISTIC_WORK)
        closer[statistic] = _close(version_space.until(turn, extreme_witnesses=True), statistic, start)


def _close(version_space: VersionSpace, statistic: Statistic, start: Interval) -> Interval:
    """Tighten the range `start`. Values are multiplied by `statistic.worse`, so that higher is always worse.

    Each proof that fails in time leaves a more extreme witness, from which the next attempt starts.
    """
    sign = statistic.worse
    value_of = cache(statistic.of)
    best, worst = start if sign > 0 else start.negated

    def attained() -> list[Fraction]:
        return [sign * value_of(tuple(each)) for each in version_space.tallies.tolist()]

    if not version_space.find_witness():
        return start
    while (found := max(attained())) < worst and version_space.can_solve:
        if version_space.inside(statistic.region(sign * found)):
            worst = found
    # Alternate between proving the best witness optimal and bisecting, which gains ground even if that proof is hard.
    for halve in cycle((False, True)):
        found = min(attained())
        if found <= best or not version_space.can_solve:
            break
        middle = Fraction(math.floor((best + found) / 2 * BISECTION_GRID), BISECTION_GRID)
        bisecting = halve and middle > best
        limit = middle if bisecting else _next_below(found, statistic.largest_denominator)
        if version_space.outside(statistic.region(sign * limit)):
            best = middle if bisecting else found  # no value lies strictly between `found` and its neighbour
    return Interval(best, worst) if sign > 0 else Interval(best, worst).negated


def _next_below(number: Fraction, largest: int) -> Fraction:
    """The greatest fraction below `number` whose denominator is at most `largest`: its left Farey neighbour.

    The denominator of `number` must itself be at most `largest`.
    """
    denominator = largest - (largest - pow(number.numerator, -1, number.denominator)) % number.denominator
    return Fraction((number.numerator * denominator - 1) // number.denominator, denominator)
