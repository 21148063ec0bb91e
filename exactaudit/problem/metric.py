"""The metrics. Each is a rate in group 1 minus the same rate in group 0, and so is linear in the labels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.errors import InputError, near_matches
from exactaudit.problem.pool import Pool


class LinearForm(NamedTuple):
    """μ(h) = (constant + Σ coefficients[i]·h(point i)) / scale."""

    coefficients: Array
    constant: int
    scale: int


@dataclass(frozen=True)
class Metric:
    name: str
    among: int | None = None  # only the rows with this true label count
    accuracy: bool = False  # the rate of h = y, not of h = 1

    def weights(self, pool: Pool) -> tuple[Array, Array]:
        """Each row's whole-number weight in the rate of group 0, and in that of group 1."""
        if pool.label is None and (self.among is not None or self.accuracy):
            raise InputError(f"the metric {self.name} needs the true labels: give --label, or 'label' in the pool")
        weight = np.ones(len(pool), np.int64) if pool.weight is None else pool.weight.numerators
        weight = exact.integers(weight, growth=len(pool))
        if self.among is not None:
            weight = weight * (pool.label == self.among)
        sides = weight * ~pool.group, weight * pool.group
        for name, side in zip(pool.group_names, sides, strict=True):
            if not side.any():
                rows = "rows" if self.among is None else f"rows with label {self.among}"
                raise InputError(f"{name} has no {rows} of positive weight, so {self.name} is undefined")
        return sides

    def counts_ones(self, pool: Pool) -> Array:
        """For each row, whether the label 1 adds to its group's rate; otherwise the label 0 does."""
        return pool.label if self.accuracy and pool.label is not None else np.ones(len(pool), bool)

    def linear_form(self, pool: Pool, point_of_row: Array, points: int) -> LinearForm:
        zero, one = self.weights(pool)
        total_zero, total_one = int(zero.sum()), int(one.sum())
        scale = total_zero * total_one
        zero, one = (side.astype(np.int64 if scale < 1 << 60 else object) for side in (zero, one))
        share, ones = one * total_zero - zero * total_one, self.counts_ones(pool)
        coefficients = np.zeros(points, dtype=share.dtype)
        np.add.at(coefficients, point_of_row, np.where(ones, share, -share))
        constant = int(share[~ones].sum())
        common = math.gcd(scale, constant, int(np.gcd.reduce(coefficients)))
        return LinearForm(exact.integers(coefficients // common, growth=points), constant // common, scale // common)

    def formula(self, pool: Pool) -> str:
        event = "h = y" if self.accuracy else "h = 1"
        given = "" if self.among is None else f", y = {self.among}"
        zero, one = (f"P({event} | {name}{given})" for name in pool.group_names)
        return f"{one} − {zero}"

    def sizes(self, pool: Pool) -> tuple[int, int]:
        """How many rows count in group 0 and in group 1."""
        counted = np.ones(len(pool), bool) if self.among is None else pool.label == self.among
        return int((counted & ~pool.group).sum()), int((counted & pool.group).sum())


METRICS = {
    metric.name: metric
    for metric in (
        Metric("demographic-parity"),
        Metric("equal-opportunity", among=1),
        Metric("false-positive-gap", among=0),
        Metric("accuracy-gap", accuracy=True),
    )
}


def metric_named(name: str) -> Metric:
    if (key := name.strip().lower().replace("_", "-")) not in METRICS:
        raise InputError(f"unknown metric {name!r}; {near_matches(name, METRICS)}")
    return METRICS[key]
