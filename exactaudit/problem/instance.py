"""An instance as the user states it, and the same instance reduced to integers."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.problem.metric import metric_named
from exactaudit.problem.objective import Answers, Objective
from exactaudit.problem.pool import Pool
from exactaudit.problem.protocol import HypothesisClass, Space
from exactaudit.wording import counted, report


@dataclass(frozen=True, eq=False)
class Instance:
    """A class, a pool, a metric, an accuracy, and the answers so far by row. A table that gives μ has no pool.

    With no class, all that an instance can do is to be audited by sampling.
    """

    hypotheses: HypothesisClass | None
    pool: Pool | None = None
    epsilon: Fraction | None = None
    metric: str = "demographic-parity"
    answers: Mapping[int, int] = field(default_factory=dict)
    name: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.hypotheses, HypothesisClass | None):
            raise InputError(f"hypotheses must be a class such as Linear() or Table(...), not {self.hypotheses!r}")
        if self.epsilon is not None:
            object.__setattr__(self, "epsilon", exact.fraction(self.epsilon, "epsilon"))
            if self.epsilon < 0:
                raise InputError(f"epsilon must be zero or more, not {exact.decimal_text(self.epsilon)}")
        object.__setattr__(self, "metric", metric_named(self.metric).name)
        given = getattr(self.hypotheses, "mu", None) is not None
        if self.hypotheses is None and self.pool is None:
            raise InputError("with no class, an instance needs a pool of rows to draw from, and this one has none")
        if given == (self.pool is not None):
            raise InputError("an instance needs either a pool, or a table with 'mu', and not both")
        if self.pool is not None:
            metric_named(self.metric).weights(self.pool)
        for row, label in self.answers.items():
            if not isinstance(row, int | np.integer) or not 0 <= row < self.rows:
                raise InputError(f"answers: there is no row {row!r}; the rows count from 0 to {self.rows - 1}")
            if label not in (0, 1):
                raise InputError(f"answers: the label of row {row} must be 0 or 1, not {label!r}")
        answers = {int(row): int(label) for row, label in self.answers.items()}
        object.__setattr__(self, "answers", MappingProxyType(answers))

    def __reduce__(self) -> tuple[Any, ...]:
        return Instance, (self.hypotheses, self.pool, self.epsilon, self.metric, dict(self.answers), self.name)

    @property
    def rows(self) -> int:
        return len(self.pool) if self.pool is not None else self.hypotheses.rows  # type: ignore[union-attr]

    @property
    def accuracy(self) -> Fraction:
        """ε, for work that cannot do without it."""
        if self.epsilon is None:
            raise InputError("epsilon is missing: give --epsilon, or 'epsilon' in the instance")
        return self.epsilon

    def replace(self, **changes: Any) -> "Instance":
        """A copy with other fields, such as `epsilon=0.05` or `answers={3: 1}`."""
        return dataclasses.replace(self, **changes)

    def __str__(self) -> str:
        return report(*self.description())

    def description(self) -> list[tuple[str, str]]:
        lines = [("Instance", self.name)] if self.name else []
        if self.pool is None:
            lines.append(("Metric", "μ is given for each hypothesis"))
        else:
            metric = metric_named(self.metric)
            (zero, one), names = metric.sizes(self.pool), self.pool.group_names
            weighted = "" if self.pool.weight is None else f", weighted by {self.pool.weight.name}"
            lines.append(("Metric", f"{metric.name}: μ = {metric.formula(self.pool)}"))
            lines.append(("Groups", f"{names[1]}: {one:,} rows; {names[0]}: {zero:,} rows{weighted}"))
            lines += [
                ("Left out", f"{counted(count, 'row')} {reason}") for reason, count in self.pool.left_out if count
            ]
        features = [feature.name for feature in self.pool.features] if self.pool else []
        shown = ", ".join(features) if len(features) <= 8 else f"{len(features)} columns"
        if self.hypotheses is None:
            lines.append(("Class", f"none: any model of {shown}" if features else "none: any model"))
        else:
            lines.append(("Class", f"{self.hypotheses} on {shown}" if features else str(self.hypotheses)))
        if self.answers:
            lines.append(("Answers", f"{len(self.answers):,} rows already known"))
        if self.epsilon is not None:
            lines.append(("ε", exact.decimal_text(self.epsilon)))
        return lines

    def __repr__(self) -> str:
        return f"<Instance {self.name or 'unnamed'}: {self.hypotheses}, {self.rows:,} rows, ε = {self.epsilon}>"


def checked(instance: Any) -> Instance:
    if not isinstance(instance, Instance):
        raise InputError(f"expected an Instance, from load or from_data, not a {type(instance).__name__}")
    return instance


class Problem:
    """An instance in integers: μ(h) = (constant + objective(h)) / scale, over points in place of rows."""

    def __init__(self, instance: Instance) -> None:
        self.instance = checked(instance)
        if instance.hypotheses is None:
            raise InputError(
                "this needs a class: give --class, such as --class stumps, or --class table with --models, "
                "or hypotheses= in Python. Only an audit can do without"
            )
        self.space: Space
        self.space, self.point_of_row, self.row_of_point = instance.hypotheses.bind(instance.pool)
        self.size = self.space.size
        if instance.pool is None:
            given, self.scale = self.space.given_values()  # type: ignore[attr-defined]
            self.objective, self.constant = Objective(np.zeros(self.size, np.int64), given), 0
        else:
            form = metric_named(instance.metric).linear_form(instance.pool, self.point_of_row, self.size)
            self.objective, self.constant, self.scale = Objective(form.coefficients), form.constant, form.scale
        self.answers = self.answers_of(instance.answers)

    @cached_property
    def tolerance(self) -> int:
        """The widest range of the objective that is settled. Values are whole, so rounding 2ε down loses nothing."""
        return math.floor(2 * self.instance.accuracy * self.scale)

    @property
    def everything(self) -> int:
        return (1 << self.size) - 1

    def mu(self, value: int) -> Fraction:
        return Fraction(self.constant + int(value), self.scale)

    def answers_of(self, by_row: Mapping[int, int]) -> Answers:
        flags = np.zeros((2, self.size), bool)
        flags[list(by_row.values()), self.point_of_row[list(by_row)]] = True
        return Answers(ones=bits.from_flags(flags[1]), zeros=bits.from_flags(flags[0]))

    def row_labels(self, labeling: int) -> Array:
        return bits.to_flags(labeling, self.size)[self.point_of_row].astype(np.int64)
