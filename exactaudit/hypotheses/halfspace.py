"""The model of the classes `linear`, `additive` and `scorecard`."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.problem.features import Points
from exactaudit.problem.protocol import Classifier

FILTERED_POINTS = 10_000  # with more points, exact products are slow, so floats label the clear cases first


def integer_features(points: Points) -> tuple[Array, int]:
    """The features as a [point, feature] matrix of integers over one common denominator, and that denominator."""
    common = math.lcm(*(column.denominator for column in points.columns))
    columns = []
    for column in points.columns:
        factor = common // column.denominator
        columns.append(exact.integers(column.numerators, growth=factor) * factor)
    return np.column_stack(columns), common


@dataclass(frozen=True)
class Halfspace(Classifier):
    """The model that gives the label 1 where weights·x ≥ threshold."""

    weights: tuple[int, ...]
    threshold: Fraction

    def labels(self, points: Points) -> Array:
        if points.size <= FILTERED_POINTS:
            return self._exact_labels(points)
        margins, errors = self._float_margins(points)
        labels = margins >= 0
        # A margin decides only if it is finite and exceeds its error. The negation also catches NaN.
        doubtful = np.flatnonzero(~(abs(margins) > errors) | np.isinf(margins))
        labels[doubtful] = self._exact_labels(Points.of(points.columns, doubtful))
        return labels

    def _float_margins(self, points: Points) -> tuple[Array, Array]:
        """A positive multiple of weights·x − threshold, and a generous bound on its rounding error and underflow."""
        slopes = [
            Fraction(weight, column.denominator) for weight, column in zip(self.weights, points.columns, strict=True)
        ]
        largest = max(abs(self.threshold), *map(abs, slopes)) or 1
        margins = np.full(points.size, -float(self.threshold / largest))
        errors = 1e-10 * abs(margins) + 1e-300
        with np.errstate(all="ignore"):
            for slope, column in zip(slopes, points.columns, strict=True):
                scaled = float(slope / largest)
                margins += scaled * column.floats
                errors += (1e-10 * abs(scaled) + 1e-300) * abs(column.floats)
        return margins, errors

    def _exact_labels(self, points: Points) -> Array:
        features, denominator = integer_features(points)
        scores = exact.product(features, exact.integers(self.weights))
        return np.asarray(scores >= math.ceil(self.threshold * denominator), dtype=bool)

    def to_json(self) -> Any:
        return [list(map(int, self.weights)), str(self.threshold)]

    def __str__(self) -> str:
        terms = []
        for weight, name in zip(self.weights, self.inputs, strict=True):
            if weight:
                sign = "−" if weight < 0 else "+"
                factor = "" if abs(weight) == 1 else f"{abs(weight)}·"
                terms.append(f"{sign} {factor}{name}")
        if not terms:
            return f"always {int(self.threshold <= 0)}"
        score = " ".join(terms).removeprefix("+ ")
        return f"1 if {score} ≥ {exact.decimal_text(self.threshold)}"
