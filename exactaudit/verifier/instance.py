"""An instance: its points, its groups' rates under each metric, and what its question calls settled."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache
from itertools import combinations
from typing import Any

from .classes import CLASSES, Class, Points, Table, mask
from .reading import Budget, Helper, TooMany, demand, keys, number, whole

Factors = tuple[Fraction, ...]  # of the rates, in a sum of them
Limit = tuple[Factors, Fraction]  # that the sum is at most this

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
    """The numerators over the least common denominator, and that."""
    values, scale = list(values), 1
    for denominator in {value.denominator for value in values}:
        scale = math.lcm(scale, denominator)
        demand(scale.bit_length() <= 20_000, "the numbers have too long a common denominator")
    budget.hold(len(values) * (40 + scale.bit_length() // 7))
    return [value.numerator * (scale // value.denominator) for value in values], scale


class Sum:
    """A sum of rates is `constant` plus a labeling's *value* over `scale`. The value is a whole number."""

    def __init__(
        self, constant: Fraction, slopes: Iterable[Fraction], given: dict[int, Fraction], budget: Budget
    ) -> None:
        """It has a slope for each point, or else is given for each labeling."""
        numerators, self.scale = in_whole_numbers(given.values() if given else slopes, budget)
        self.constant, self.given = constant, dict(zip(given, numerators, strict=False))
        self.slopes, self._digits = [] if given else numerators, Counter[int]()
        least = min(self.slopes, default=0)  # to be quick, the slopes are summed one binary digit at a time
        self._digits[(1 << len(self.slopes)) - 1] = least
        for digit in range((max(self.slopes, default=0) - least).bit_length()):
            budget.look()
            self._digits[mask((slope - least) >> digit & 1 for slope in self.slopes)] += 1 << digit

    def value(self, labeling: int) -> int:
        if self.given:
            return self.given[labeling]
        return sum(worth * (labeling & points).bit_count() for points, worth in self._digits.items())

    def at(self, value: int) -> Fraction:
        return self.constant + Fraction(value, self.scale)

    def most(self, limit: Fraction) -> int:
        """The greatest value at which the sum is at most this."""
        return math.floor((limit - self.constant) * self.scale)


class Instance:
    def __init__(self, data: Any, budget: Budget, helper: Helper) -> None:
        keys(data, "format name class pool metric question epsilon threshold ratio exceptions answers")
        demand(data["format"] in (1, 2), "its format is unknown")
        self.data, self.budget, self.helper, self.sum = data, budget, helper, cache(self._sum)
        self.pool = keys(data.get("pool", {}), "features feature_names group group_names weight label")
        tables = [value for key, value in data["class"].items() if key in ("labelings", "mu", "prior")]
        lists = [*tables, *self.pool.values(), *self.pool.get("features", ())]
        demand(all(isinstance(each, list) for each in lists), "a list was expected")
        self._read_points(data["class"])
        self.exceptions = whole(data.get("exceptions", 0))
        self.ones, self.zeros = self.answers(data.get("answers", {}))
        self.rates: list[tuple[Fraction, Counter[int]]] = []  # each with all labels 0, and what a point's 1 adds
        self.pairs: list[tuple[int, int]] = []  # of rates, for each gap: the first less the second
        self.mu = self.by_labeling("mu")
        demand(bool(self.mu) != bool(self.pool), "it needs either a pool or a table with mu")
        metrics = data.get("metric", "demographic-parity").replace(
            "equalized-odds", "equal-opportunity,false-positive-gap"
        )
        for name in () if self.mu else dict.fromkeys(metrics.split(",")):
            self._read_rates(name)
        budget.hold(len(self.pairs) * (200 * len(self.rates) + 100 * self.size))
        self.gaps = [self.factors({one: 1, other: -1}) for one, other in self.pairs] or [(Fraction(1),)]
        self._read_question()

    def _read_points(self, given: dict[str, Any]) -> None:
        """Rows with equal features are one point. Of a class that is not known here, each row is its own."""
        maker, scale, names = CLASSES.get(given["kind"]), 1, list[str]()
        if maker is Table:
            demand(all(type(each) is str and not each.strip("01") for each in given["labelings"]), "a labeling is bad")
            self.budget.hold(8 * sum(map(len, given["labelings"])))
            rows = [tuple(map(int, labels)) for labels in zip(*given["labelings"], strict=True)]
        elif maker:
            names = self.pool.get("feature_names") or [f"x{j}" for j in range(len(self.pool["features"][0]))]
            demand(names and all(len(row) == len(names) for row in self.pool["features"]), "the features are ragged")
            cells, scale = in_whole_numbers(
                (number(value) for row in self.pool["features"] for value in row), self.budget
            )
            rows = [tuple(cells[start : start + len(names)]) for start in range(0, len(cells), len(names))]
        else:
            rows = [(row,) for row in range(len(self.pool["group"]))]
        places = {row: place for place, row in enumerate(dict.fromkeys(rows))}
        demand(places, "it has no rows")
        self.points, self.point_of_row = Points(list(places), scale, names, self.budget), [places[row] for row in rows]
        self.size, self.everything = self.points.size, self.points.everything
        self.hypotheses: Class | None = maker(self.points, given) if maker else None

    def by_labeling(self, key: str) -> dict[int, Fraction]:
        """A table's `mu` or `prior`. A labeling that is listed twice has one μ, and the sum of its weights."""
        if not isinstance(table := self.hypotheses, Table) or key not in table.given:
            return {}
        demand(not self.exceptions, f"exceptions have no {key}")
        found: dict[int, Fraction] = {}
        for labeling, value in zip(table.labelings(0, 0), map(number, table.given[key]), strict=True):
            demand(found.get(labeling, value) == value if key == "mu" else value >= 0, f"a {key} is impossible")
            found[labeling] = value + (found.get(labeling, 0) if key == "prior" else 0)
        return found

    def _read_rates(self, name: str) -> None:
        """A group with no weight under the metric has no rate."""
        groups, rows = [whole(each, 64) for each in self.pool["group"]], len(self.point_of_row)
        weights = in_whole_numbers(map(number, self.pool.get("weight", [1] * rows)), self.budget)[0]
        demand(min(weights) >= 0, "a weight is negative")
        if name in METRICS:
            labels: list[Any] = [whole(y, 2) for y in self.pool.get("label", ())] or [None] * rows
            roles = map(METRICS[name], labels)
        else:
            roles = self.helper.ask("whole", f"the metric {name[:30]!r} is not built in", "metric", name)
        totals, bases, slopes = Counter[int](), Counter[int](), {group: Counter[int]() for group in set(groups)}
        for point, group, weight, role in zip(self.point_of_row, groups, weights, roles, strict=True):
            counts, if_zero, if_one = role
            totals[group] += counts * weight
            bases[group] += counts * weight * if_zero
            slopes[group][point] += counts * weight * (if_one - if_zero)
        first = len(self.rates)
        for group in sorted(+totals):
            shares: Any = {point: Fraction(slope, totals[group]) for point, slope in slopes[group].items()}
            self.rates.append((Fraction(bases[group], totals[group]), shares))
        demand(len(self.rates) >= first + 2, "a metric has fewer than two groups")
        self.pairs += [(later, earlier) for earlier, later in combinations(range(first, len(self.rates)), 2)]

    def factors(self, some: dict[int, Any]) -> Factors:
        return tuple(Fraction(some.get(rate, 0)) for rate in range(len(self.rates)))

    def _sum(self, factors: Factors) -> Sum:
        self.budget.look()
        constant, slopes = Fraction(0), [Fraction(0)] * self.size
        for factor, (base, shares) in () if self.mu else zip(factors, self.rates, strict=True):
            constant += factor * base
            for point, share in shares.items() if factor else ():
                self.budget.look()
                slopes[point] += factor * share
        return Sum(constant, slopes, {labeling: factors[0] * mu for labeling, mu in self.mu.items()}, self.budget)

    def _read_question(self) -> None:
        """Each hypothesis has some scores. Two *conflict* if they differ by more than a score's tolerance."""
        self.is_verdict = {"estimate": False, "verdict": True}[self.data.get("question", "estimate")]
        limits = {key: number(self.data[key]) for key in ("threshold", "ratio") if key in self.data}
        self.epsilon = number(self.data.get("epsilon", 0) if self.is_verdict else self.data["epsilon"])
        demand(len(limits) == self.is_verdict and min([self.epsilon, *limits.values()]) >= 0, "its question is unclear")
        self._gaps = list(map(self.sum, self.gaps))
        self.tolerances = [1] if self.is_verdict else [int(2 * self.epsilon * gap.scale) for gap in self._gaps]
        self.passing, self.lenient = self._limits(limits, Fraction(0)), self._limits(limits, self.epsilon)
        self._tests = [
            [(self.sum(f), self.sum(f).most(most)) for f, most in each] for each in (self.passing, self.lenient)
        ]

    def _limits(self, limits: dict[str, Fraction], margin: Fraction) -> list[Limit]:
        """No gap is beyond the threshold, or no rate is below the ratio times another."""
        if "threshold" in limits:
            return [(side, limits["threshold"] + margin) for gap in self.gaps for side in (gap, negated(gap))]
        demand(not limits or (self.rates and limits["ratio"] <= 1), "a ratio needs rates, and must be at most 1")
        share, ordered = limits.get("ratio", 0) - margin, [*self.pairs, *(pair[::-1] for pair in self.pairs)]
        return [(self.factors({high: share, low: -1}), Fraction(0)) for high, low in ordered if share > 0]

    def scores(self, labeling: int) -> Sequence[int]:
        """The gaps. For a verdict: 0 if it passes, 1 if it fails within the margin, and else 2."""
        self.budget.look()
        if self.is_verdict:
            return [sum(any(each.value(labeling) > most for each, most in tests) for tests in self._tests)]
        return [each.value(labeling) for each in self._gaps]

    def settled(self, scores: Iterable[Sequence[int]]) -> bool:
        return all(
            max(each) - min(each) <= most
            for each, most in zip(zip(*scores, strict=True), self.tolerances, strict=False)
        )

    def point(self, row: Any) -> int:
        return self.point_of_row[whole(row, len(self.point_of_row))]

    def answers(self, by_row: dict[str, Any]) -> tuple[int, int]:
        """The points answered 1, and those answered 0."""
        labels = {(self.point(int(row)), whole(label, 2)) for row, label in by_row.items()}
        return mask((x, 1) in labels for x in range(self.size)), mask((x, 0) in labels for x in range(self.size))

    def by_row(self, labeling: int) -> str:
        digits = format(labeling, f"0{self.size}b")[::-1]
        return "".join(digits[point] for point in self.point_of_row)

    def from_rows(self, labels: str) -> int:
        ones, zeros = self.answers({str(row): int(label) for row, label in enumerate(labels)})
        demand(len(labels) == len(self.point_of_row) and not ones & zeros, "it does not label the points")
        return ones

    def labeling(self, model: Any) -> int:
        """Of a model of the class that gives the answers. With exceptions, it is [a model, the rows that it flips]."""
        self.budget.look()
        if self.hypotheses is None:
            labeling, why = self.from_rows(model), "the class is not built in"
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
        """Every labeling that gives some answers, with its scores, or None if listing them is not quick."""
        if self.hypotheses is None:
            return None
        try:
            found = set(self.hypotheses.labelings(*((0, 0) if self.exceptions else (ones, zeros))))
            for _ in range(min(self.exceptions, self.size)):
                for labeling in list(found):
                    self.points.listed(found, self.size)
                    found.update(labeling ^ 1 << point for point in range(self.size))
            found = {each for each in found if each & ones == ones and not each & zeros}
            self.points.listed(found, 20 * len(found) * len(self.gaps))
        except TooMany:
            return None
        return {labeling: self.scores(labeling) for labeling in found}
