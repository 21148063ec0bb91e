"""Each group's rate under each metric, and the gaps between them."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from exactaudit import exact, limits
from exactaudit.bits import Array
from exactaudit.errors import InputError, TooLarge, first_few
from exactaudit.problem.forms import Form
from exactaudit.problem.metric import Metric
from exactaudit.problem.pool import Pool

FEW_ROWS = 30  # rows. A rate over fewer says little about anyone else, so results name its group as small


class Rate(NamedTuple):
    metric: str
    group: str
    form: Form
    rows: Array  # the rows that count in the rate. The next three arrays have an entry for each
    weights: Array  # the row's weight. The weights sum to the form's scale
    slopes: Array  # what the row adds to the tally when its label is 1
    defaults: Array  # whether the event happens when the row's label is 0

    @property
    def shares(self) -> Array:
        return exact.quotients(self.weights, self.form.scale)


class Gap(NamedTuple):
    """The rate at position `one` of `Rates.each` minus the rate at `other`. Both are -1 if a table gives μ."""

    form: Form
    one: int = -1
    other: int = -1


class Rates:
    """A group with no rows under a metric has no rate there, and is in none of that metric's gaps."""

    def __init__(self, pool: Pool | None = None, metrics: Mapping[str, Metric] | None = None) -> None:
        self.each: list[Rate] = []
        self.gaps: list[Gap] = []
        self.absent: list[tuple[str, str]] = []  # (metric, group) where the group has no rate
        self._totals: list[int] = []  # shared by all the forms, so it grows for each of them as rates are added
        for name, metric in (metrics or {}).items():
            assert pool is not None
            self._add(name, metric, pool)
        if len(self.each) * len(pool or ()) > limits.CELLS:
            raise TooLarge(
                f"{len(self.each)} rates on {len(pool or ()):,} rows are past the limit of {limits.CELLS:,} cells; "
                "merge some groups, or equal rows under a weight"
            )

    @classmethod
    def given(cls, largest: int, denominator: int) -> "Rates":
        """No rates, and one gap whose numerator is a tally of its own."""
        rates = cls()
        rates.gaps.append(Gap(Form({0: 1}, 0, denominator, [largest])))
        return rates

    @property
    def small(self) -> list[Rate]:
        return [rate for rate in self.each if len(rate.rows) < FEW_ROWS]

    def _add(self, name: str, metric: Metric, pool: Pool) -> None:
        if pool.label is None and metric.needs_labels:
            raise InputError(f"the metric {name} needs the true labels: give --label, or 'label' in the pool")
        weight = np.ones(len(pool), np.int64) if pool.weight is None else pool.weight.numerators
        weight = exact.integers(weight, growth=len(pool))
        counts, if_zero, if_one = (
            np.broadcast_to(np.asarray(flags, dtype=bool), len(pool))
            for flags in (metric.counts(pool), metric.happens(0, pool), metric.happens(1, pool))
        )
        counts = counts & (weight > 0)
        first = len(self.each)
        empty = []
        for code, group in enumerate(pool.group_names):
            rows = np.flatnonzero(counts & (pool.group == code))
            if len(rows) == 0:
                empty.append(group)
                continue
            weights = weight[rows] // np.gcd.reduce(weight[rows])
            total = int(weights.sum())
            self._totals.append(total)
            defaults = if_zero[rows]
            slopes = weights * (if_one[rows].astype(np.int64) - defaults)
            form = Form({len(self.each): 1}, constant=int(weights[defaults].sum()), scale=total, totals=self._totals)
            self.each.append(Rate(name, group, form, rows, weights, slopes, defaults))
        if len(self.each) < first + 2:
            rows_text = f"rows with {metric.condition}" if metric.condition else "rows"
            have = "has" if len(empty) == 1 else "have"
            raise InputError(f"{first_few(empty)} {have} no {rows_text} of positive weight, so {name} is undefined")
        self.absent += [(name, group) for group in empty]
        for other, one in combinations(range(first, len(self.each)), 2):
            difference = Form.sum_of([(1, self.each[one].form), (-1, self.each[other].form)])
            self.gaps.append(Gap(difference, one, other))
