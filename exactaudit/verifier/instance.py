"""The verifier's own reading of an instance: its points, its rates, and what its question calls settled.

Every quantity that a certificate bounds is a linear combination of the rates, given by its `Factors`. A `Sum` scales
such a combination so that each labeling has an integer value. A rational limit can then be rounded down to a limit on
the value, which exactly the same labelings satisfy. docs/certificates.md defines the order of the rates and the gaps.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache
from itertools import combinations
from typing import Any

from .classes import CLASSES, Class, Points, Table, mask
from .reading import Budget, Helper, TooMany, demand, keys, number, whole

Factors = tuple[Fraction, ...]  # the coefficient of each rate in a sum of rates
Limit = tuple[Factors, Fraction]  # the constraint that this sum is at most this number

# By a row's true label y: whether it counts in its group's rate, and whether the event happens if h = 0 and if h = 1.
METRICS: dict[str, Any] = {
    "demographic-parity": lambda y: (True, False, True),
    "equal-opportunity": lambda y: (whole(y) == 1, False, True),
    "false-positive-gap": lambda y: (whole(y) == 0, False, True),
    "accuracy-gap": lambda y: (True, whole(y) == 0, y == 1),
}


def negated(factors: Factors) -> Factors:
    return tuple(-factor for factor in factors)


def in_whole_numbers(values: Iterable[Fraction], budget: Budget) -> tuple[list[int], int]:
    """The numerators over the least common denominator, and that denominator."""
    values = list(values)
    scale = 1
    for denominator in {value.denominator for value in values}:
        scale = math.lcm(scale, denominator)
        demand(scale.bit_length() <= 20_000, "the numbers have too long a common denominator")
    budget.charge_memory(len(values) * (40 + scale.bit_length() // 7))
    return [value.numerator * (scale // value.denominator) for value in values], scale


class Sum:
    """A sum of rates, as constant + value / scale. A labeling's *value* is an integer."""

    def __init__(
        self, constant: Fraction, slopes: Iterable[Fraction], given: dict[int, Fraction], budget: Budget
    ) -> None:
        """The sum is linear with a slope for each point, unless `given` has its number for each labeling."""
        numerators, self.scale = in_whole_numbers(given.values() if given else slopes, budget)
        self.constant = constant
        self.given = dict(zip(given, numerators, strict=False))
        self.slopes = [] if given else numerators
        # For speed, a value is computed from a few bit counts. This maps a set of points to what each of them adds:
        # all points add the least slope, and then there is a set for each binary digit of (slope − least).
        self._bit_planes = Counter[int]()
        least = min(self.slopes, default=0)
        self._bit_planes[(1 << len(self.slopes)) - 1] = least
        for digit in range((max(self.slopes, default=0) - least).bit_length()):
            budget.check_time()
            self._bit_planes[mask((slope - least) >> digit & 1 for slope in self.slopes)] += 1 << digit

    def value(self, labeling: int) -> int:
        if self.given:
            return self.given[labeling]
        return sum(worth * (labeling & points).bit_count() for points, worth in self._bit_planes.items())

    def at(self, value: int) -> Fraction:
        return self.constant + Fraction(value, self.scale)

    def most(self, limit: Fraction) -> int:
        """The greatest value at which the sum is at most the limit."""
        return math.floor((limit - self.constant) * self.scale)


class Instance:
    def __init__(self, data: Any, budget: Budget, helper: Helper) -> None:
        keys(data, "format name class pool metric question epsilon threshold ratio exceptions answers")
        demand(data["format"] in (1, 2), "its format is unknown")
        self.data = data
        self.budget = budget
        self.helper = helper
        self.sum = cache(self._sum)
        self.pool = keys(data.get("pool", {}), "features feature_names group group_names weight label")
        tables = [value for key, value in data["class"].items() if key in ("labelings", "mu", "prior")]
        lists = [*tables, *self.pool.values(), *self.pool.get("features", ())]
        demand(all(isinstance(each, list) for each in lists), "a list was expected")
        self._read_points(data["class"])
        self.exceptions = whole(data.get("exceptions", 0))
        self.ones, self.zeros = self.answers(data.get("answers", {}))
        # Each rate as its number when all labels are 0, and what the label 1 adds at each point.
        self.rates: list[tuple[Fraction, Counter[int]]] = []
        self.pairs: list[tuple[int, int]] = []  # each gap is the rate at the first position minus that at the second
        self.mu = self.by_labeling("mu")
        demand(bool(self.mu) != bool(self.pool), "it needs either a pool or a table with mu")
        metrics = data.get("metric", "demographic-parity")
        metrics = metrics.replace("equalized-odds", "equal-opportunity,false-positive-gap")
        if not self.mu:
            for name in dict.fromkeys(metrics.split(",")):
                self._read_rates(name)
        budget.charge_memory(len(self.pairs) * (200 * len(self.rates) + 100 * self.size))
        # A table with `mu` has no rates, and its one gap is 1·μ.
        self.gaps = [self.factors({one: 1, other: -1}) for one, other in self.pairs] or [(Fraction(1),)]
        self._read_question()

    def _read_points(self, given: dict[str, Any]) -> None:
        """Merge rows with equal features into points. If the class is not built in, each row is its own point."""
        maker = CLASSES.get(given["kind"])
        scale = 1
        names: list[str] = []
        if maker is Table:
            demand(all(type(each) is str and not each.strip("01") for each in given["labelings"]), "a labeling is bad")
            self.budget.charge_memory(8 * sum(map(len, given["labelings"])))
            rows = [tuple(map(int, labels)) for labels in zip(*given["labelings"], strict=True)]
        elif maker:
            names = self.pool.get("feature_names") or [f"x{j}" for j in range(len(self.pool["features"][0]))]
            demand(names and all(len(row) == len(names) for row in self.pool["features"]), "the features are ragged")
            values = (number(value) for row in self.pool["features"] for value in row)
            cells, scale = in_whole_numbers(values, self.budget)
            rows = [tuple(cells[start : start + len(names)]) for start in range(0, len(cells), len(names))]
        else:
            rows = [(row,) for row in range(len(self.pool["group"]))]
        places = {row: place for place, row in enumerate(dict.fromkeys(rows))}
        demand(places, "it has no rows")
        self.points = Points(list(places), scale, names, self.budget)
        self.point_of_row = [places[row] for row in rows]
        self.size = self.points.size
        self.everything = self.points.everything
        self.hypotheses: Class | None = maker(self.points, given) if maker else None

    def by_labeling(self, key: str) -> dict[int, Fraction]:
        """A table's `mu` or `prior`. A labeling that is listed twice has one μ, and the sum of its weights."""
        table = self.hypotheses
        if not isinstance(table, Table) or key not in table.given:
            return {}
        demand(not self.exceptions, f"exceptions have no {key}")
        found: dict[int, Fraction] = {}
        for labeling, value in zip(table.labelings(0, 0), map(number, table.given[key]), strict=True):
            demand(found.get(labeling, value) == value if key == "mu" else value >= 0, f"a {key} is impossible")
            found[labeling] = value + (found.get(labeling, 0) if key == "prior" else 0)
        return found

    def _read_rates(self, name: str) -> None:
        """Add one metric's rates and gaps. A group with no weight under the metric has no rate."""
        groups = [whole(each, 64) for each in self.pool["group"]]
        rows = len(self.point_of_row)
        weights, _ = in_whole_numbers(map(number, self.pool.get("weight", [1] * rows)), self.budget)
        demand(min(weights) >= 0, "a weight is negative")
        if name in METRICS:
            labels: list[Any] = [whole(y, 2) for y in self.pool.get("label", ())] or [None] * rows
            roles = map(METRICS[name], labels)
        else:
            roles = self.helper.ask("whole", f"the metric {name[:30]!r} is not built in", "metric", name)
        totals = Counter[int]()  # each group's weight
        bases = Counter[int]()  # each group's weight on which the event happens when all labels are 0
        slopes = {group: Counter[int]() for group in set(groups)}
        for point, group, weight, role in zip(self.point_of_row, groups, weights, roles, strict=True):
            counts, if_zero, if_one = role
            counted = weight if counts else 0
            totals[group] += counted
            bases[group] += counted if if_zero else 0
            slopes[group][point] += counted * (if_one - if_zero)
        first = len(self.rates)
        for group in sorted(group for group, total in totals.items() if total > 0):
            shares: Any = {point: Fraction(slope, totals[group]) for point, slope in slopes[group].items()}
            self.rates.append((Fraction(bases[group], totals[group]), shares))
        demand(len(self.rates) >= first + 2, "a metric has fewer than two groups")
        self.pairs += [(later, earlier) for earlier, later in combinations(range(first, len(self.rates)), 2)]

    def factors(self, some: dict[int, Any]) -> Factors:
        """A factor for every rate, from those that are not 0 by position."""
        return tuple(Fraction(some.get(rate, 0)) for rate in range(len(self.rates)))

    def _sum(self, factors: Factors) -> Sum:
        self.budget.check_time()
        constant = Fraction(0)
        slopes = [Fraction(0)] * self.size
        if not self.mu:
            for factor, (base, shares) in zip(factors, self.rates, strict=True):
                if not factor:
                    continue
                constant += factor * base
                for point, share in shares.items():
                    self.budget.check_time()
                    slopes[point] += factor * share
        given = {labeling: factors[0] * mu for labeling, mu in self.mu.items()}
        return Sum(constant, slopes, given, self.budget)

    def _read_question(self) -> None:
        """Set the tolerances and limits. Two hypotheses *conflict* if a score differs by more than its tolerance."""
        self.is_verdict = {"estimate": False, "verdict": True}[self.data.get("question", "estimate")]
        limits = {key: number(self.data[key]) for key in ("threshold", "ratio") if key in self.data}
        self.epsilon = number(self.data.get("epsilon", 0) if self.is_verdict else self.data["epsilon"])
        limits_needed = 1 if self.is_verdict else 0
        demand(len(limits) == limits_needed and min([self.epsilon, *limits.values()]) >= 0, "its question is unclear")
        self._gap_sums = list(map(self.sum, self.gaps))
        self.tolerances = [1] if self.is_verdict else [int(2 * self.epsilon * gap.scale) for gap in self._gap_sums]
        self.passing = self._limits(limits, Fraction(0))
        self.lenient = self._limits(limits, self.epsilon)
        # The passing and then the lenient limits, each as a sum with its greatest allowed value.
        self._limit_tests = [
            [(self.sum(factors), self.sum(factors).most(most)) for factors, most in region]
            for region in (self.passing, self.lenient)
        ]

    def _limits(self, limits: dict[str, Fraction], margin: Fraction) -> list[Limit]:
        """The limits of a verdict with this margin: ±gap ≤ threshold, or ratio·rate − other rate ≤ 0."""
        if "threshold" in limits:
            return [(side, limits["threshold"] + margin) for gap in self.gaps for side in (gap, negated(gap))]
        demand(not limits or (self.rates and limits["ratio"] <= 1), "a ratio needs rates, and must be at most 1")
        share = limits.get("ratio", 0) - margin
        ordered = [*self.pairs, *(pair[::-1] for pair in self.pairs)]
        return [(self.factors({high: share, low: -1}), Fraction(0)) for high, low in ordered if share > 0]

    def scores(self, labeling: int) -> Sequence[int]:
        """The value of each gap. For a verdict, one score: 0 for a pass, 1 for a failure within the margin, else 2."""
        self.budget.check_time()
        if self.is_verdict:
            fails = (any(each.value(labeling) > most for each, most in tests) for tests in self._limit_tests)
            return [sum(fails)]
        return [each.value(labeling) for each in self._gap_sums]

    def settled(self, scores: Iterable[Sequence[int]]) -> bool:
        """Whether no two of the hypotheses with these scores conflict."""
        axes = zip(*scores, strict=True)  # empty if there are no hypotheses
        return all(max(axis) - min(axis) <= most for axis, most in zip(axes, self.tolerances, strict=False))

    def point(self, row: Any) -> int:
        return self.point_of_row[whole(row, len(self.point_of_row))]

    def answers(self, by_row: dict[str, Any]) -> tuple[int, int]:
        """The points answered 1, and those answered 0."""
        labels = {(self.point(int(row)), whole(label, 2)) for row, label in by_row.items()}
        return mask((x, 1) in labels for x in range(self.size)), mask((x, 0) in labels for x in range(self.size))

    def by_row(self, labeling: int) -> str:
        """A labeling as text, with a 0 or 1 for each row."""
        digits = format(labeling, f"0{self.size}b")[::-1]
        return "".join(digits[point] for point in self.point_of_row)

    def from_rows(self, labels: str) -> int:
        """The inverse of `by_row`. The rows of one point must have the same label."""
        ones, zeros = self.answers({str(row): int(label) for row, label in enumerate(labels)})
        demand(len(labels) == len(self.point_of_row) and not ones & zeros, "it does not label the points")
        return ones

    def labeling(self, model: Any) -> int:
        """The labeling of a model, which is rejected unless it is in the class and gives the answers.

        With exceptions, a model is [a model of the base class, the rows that it flips].
        """
        self.budget.check_time()
        if self.hypotheses is None:
            labeling = self.from_rows(model)
            why = "the class is not built in"
            demand(self.helper.ask("lower", why, "member", self.by_row(labeling)), "it is not in the class")
        elif self.exceptions:
            model, rows = model
            demand(len(rows) <= self.exceptions, "it has too many exceptions")
            labeling = self.hypotheses.labeling(model) ^ sum({1 << self.point(row) for row in rows})
        else:
            labeling = self.hypotheses.labeling(model)
        demand(labeling & self.ones == self.ones and not labeling & self.zeros, "it contradicts the answers")
        return labeling

    def version_space(self, ones: int, zeros: int) -> dict[int, Sequence[int]] | None:
        """Every labeling that gives these answers, with its scores, or None if they cannot be enumerated quickly."""
        if self.hypotheses is None:
            return None
        try:
            # An exception may flip an answered point, so then the base class is enumerated without the answers.
            required = (0, 0) if self.exceptions else (ones, zeros)
            found = set(self.hypotheses.labelings(*required))
            for _ in range(min(self.exceptions, self.size)):
                for labeling in list(found):
                    self.points.listed(found, self.size)
                    found.update(labeling ^ (1 << point) for point in range(self.size))
            found = {each for each in found if each & ones == ones and not each & zeros}
            self.points.listed(found, 20 * len(found) * len(self.gaps))
        except TooMany:
            return None
        return {labeling: self.scores(labeling) for labeling in found}
