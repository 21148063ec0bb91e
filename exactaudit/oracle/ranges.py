"""Closing in on the ranges of the rates, the disparity and the ratio over a version space."""

import math
from fractions import Fraction
from functools import cache
from itertools import cycle

from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import Interval
from exactaudit.problem.statistics import Statistic

RATES_WORK, STATISTIC_WORK = 1.0, 1.0  # what a result may spend on ranges that its question does not need
PLACES = 1 << 12  # of a limit that halves a range


def close_ranges(version_space: VersionSpace, closer: dict[Statistic, Interval]) -> None:
    """Tighten the rates in the version space, and put the statistics in `closer`. What is left open stays a bound."""
    question, deadline = version_space.question, version_space.deadline
    version_space.until(deadline.within(RATES_WORK)).close([rate.form for rate in question.rates.each])
    statistics = (question.disparity, question.ratio)[: 1 + bool(question.rates.each)]
    for statistic in () if question.single_gap or deadline.passed else statistics:
        start = question.range_of(statistic, version_space.until(None))
        turn = deadline.within(STATISTIC_WORK)
        closer[statistic] = _close(version_space.until(turn, sharp=True), statistic, start)


def _close(version_space: VersionSpace, statistic: Statistic, start: Interval) -> Interval:
    """It works on the statistic times `worse`, so that higher is worse. Each failed proof leaves a better witness."""
    sign, value_of = statistic.worse, cache(statistic.of)
    best, worst = start if sign > 0 else start.negated

    def attained() -> list[Fraction]:
        return [sign * value_of(tuple(each)) for each in version_space.tallies.tolist()]

    if not version_space.inhabit():
        return start
    while (found := max(attained())) < worst and version_space.is_open:
        if version_space.inside(statistic.region(sign * found)):
            worst = found
    for halve in cycle((False, True)):
        if (found := min(attained())) <= best or not version_space.is_open:
            break
        middle = Fraction(math.floor((best + found) / 2 * PLACES), PLACES)
        limit = middle if halve and middle > best else _next_below(found, statistic.largest_denominator)
        if version_space.outside(statistic.region(sign * limit)):
            best = limit if limit is middle else found
    return Interval(best, worst) if sign > 0 else Interval(best, worst).negated


def _next_below(number: Fraction, largest: int) -> Fraction:
    """Among the fractions with at most this denominator, of which the number is one (its Farey neighbour)."""
    denominator = largest - (largest - pow(number.numerator, -1, number.denominator)) % number.denominator
    return Fraction((number.numerator * denominator - 1) // number.denominator, denominator)
