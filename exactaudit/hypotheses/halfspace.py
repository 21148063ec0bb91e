"""The model of the classes `linear` and `scorecard`."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.problem.features import Points
from exactaudit.problem.protocol import Classifier


def whole_features(points: Points) -> tuple[Array, int]:
    """[point, feature] the numerators over one common denominator, and that denominator."""
    common = math.lcm(*(column.denominator for column in points.columns))
    factors = [common // column.denominator for column in points.columns]
    columns = [exact.integers(column.numerators, k) * k for column, k in zip(points.columns, factors, strict=True)]
    return np.column_stack(columns), common


@dataclass(frozen=True)
class Halfspace(Classifier):
    """1 where weights·x ≥ threshold."""

    weights: tuple[int, ...]
    threshold: Fraction

    def labels(self, points: Points) -> Array:
        features, denominator = whole_features(points)
        scores = exact.product(features, exact.integers(self.weights))
        return np.asarray(scores >= math.ceil(self.threshold * denominator), dtype=bool)

    def __str__(self) -> str:
        terms = [
            f"{'−' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight)}·'}{name}"
            for weight, name in zip(self.weights, self.inputs, strict=True)
            if weight
        ]
        if not terms:
            return f"always {int(self.threshold <= 0)}"
        return f"1 if {' '.join(terms).removeprefix('+ ')} ≥ {exact.decimal_text(self.threshold)}"
