"""An instance as the user states it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from types import MappingProxyType
from typing import Any

import numpy as np

from exactaudit import exact, limits
from exactaudit.bits import Array
from exactaudit.errors import InputError, first_few, near_matches
from exactaudit.problem.metric import metric_names, metrics_named
from exactaudit.problem.pool import Pool
from exactaudit.problem.protocol import GivenMu, HypothesisClass, check_parameter
from exactaudit.problem.question import QUESTIONS, Question
from exactaudit.problem.rates import FEW_ROWS, Rates
from exactaudit.wording import counted, report

Line = tuple[str, str]  # a heading and its text, in a report
NO_METRIC = "a metric needs a pool of rows, and this instance is a table that gives μ outright; leave the metric out"


@dataclass(frozen=True, eq=False)
class Instance:
    """A class, a pool, a metric, a question, and the answers so far by row. A table that gives μ has no pool.

    An instance with no class can only be audited by sampling.
    """

    hypotheses: HypothesisClass | None
    pool: Pool | None = None
    epsilon: Fraction | None = None
    metric: str = "demographic-parity"
    answers: Mapping[int, int] = field(default_factory=dict)
    name: str = ""
    question: str = "estimate"
    threshold: Fraction | None = None
    ratio: Fraction | None = None
    exceptions: int = 0  # the class grows to every labeling that differs from a hypothesis on at most so many points
    asked: Question = field(init=False)  # the question with its metrics, groups and numbers

    def __post_init__(self) -> None:
        if not isinstance(self.hypotheses, HypothesisClass | None):
            raise InputError(f"hypotheses must be a class such as Linear() or Table(...), not {self.hypotheses!r}")
        self._read_numbers()
        self._set("metric", ",".join(metric_names(self.metric)))
        self._set("question", str(self.question).strip().lower())
        if self.question not in QUESTIONS:
            raise InputError(f"unknown question {self.question!r}; {near_matches(self.question, QUESTIONS)}")
        self._set("asked", QUESTIONS[self.question](self._rates(), self.epsilon, self.threshold, self.ratio))
        self._check_exceptions()
        if self.hypotheses is not None and self.pool is not None:
            self.pool.refuse_missing_features("a class")
        self._read_answers()

    def _read_numbers(self) -> None:
        """Turn ε, the threshold and the ratio into fractions, and refuse negative values."""
        for name in ("epsilon", "threshold", "ratio"):
            given = getattr(self, name)
            if given is None:
                continue
            number = exact.intended(given, name)
            if number < 0:
                raise InputError(f"{name} must be zero or more, not {exact.decimal_text(number)}")
            self._set(name, number)

    def _read_answers(self) -> None:
        """Check the answers, and keep a read-only copy in plain integers."""
        for row, label in self.answers.items():
            if not isinstance(row, int | np.integer) or not 0 <= row < self.rows:
                raise InputError(f"answers: there is no row {row!r}; the rows count from 0 to {self.rows - 1}")
            if label not in (0, 1):
                raise InputError(f"answers: the label of row {row} must be 0 or 1, not {label!r}")
        self._set("answers", MappingProxyType({int(row): int(label) for row, label in self.answers.items()}))

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _check_exceptions(self) -> None:
        exceptions: object = self.exceptions
        if isinstance(exceptions, np.integer):
            self._set("exceptions", int(exceptions))
        check_parameter("exceptions", self.exceptions, limits.ROWS)
        if not self.exceptions:
            return
        if self.hypotheses is None:
            raise InputError("exceptions widen a class, and there is none")
        if self._given_mu or getattr(self.hypotheses, "prior", None) is not None:
            raise InputError("exceptions add labelings, for which a table's own 'mu' or 'prior' has no value")

    @property
    def class_text(self) -> str:
        if self.exceptions:
            return f"{self.hypotheses} with up to {counted(self.exceptions, 'exception')}"
        return str(self.hypotheses)

    @property
    def _given_mu(self) -> GivenMu | None:
        return None if self.hypotheses is None else self.hypotheses.given_mu()

    def _rates(self) -> Rates:
        if self.hypotheses is None and self.pool is None:
            raise InputError("with no class, an instance needs a pool of rows to draw from, and this one has none")
        given = self._given_mu
        if (given is None) == (self.pool is None):
            raise InputError("an instance needs either a pool, or a table with 'mu', and not both")
        if given is None:
            return Rates(self.pool, metrics_named(self.metric))
        return Rates.given(exact.magnitude(given.values.numerators), given.values.denominator)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the constructor's arguments. The answers go as a dictionary, since a proxy cannot be pickled."""
        given = {each.name: getattr(self, each.name) for each in dataclasses.fields(self) if each.init}
        return Instance, tuple((given | {"answers": dict(self.answers)}).values())

    @property
    def kept(self) -> Array:
        """Which of the user's own rows are in the pool."""
        return np.ones(self.rows, bool) if self.pool is None or self.pool.kept is None else self.pool.kept

    @property
    def rows(self) -> int:
        given = self._given_mu
        if given:
            return given.rows
        return 0 if self.pool is None else len(self.pool)

    def replace(self, **changes: Any) -> "Instance":
        """A copy with other fields, such as `epsilon=0.05` or `answers={3: 1}`."""
        if changes.get("pool", self.pool) is None and changes.get("metric", self.metric) != self.metric:
            raise InputError(NO_METRIC)
        if self.pool is not None:
            refuse_percentages(changes)
        if changes.get("ratio") is not None:
            changes.setdefault("question", "verdict")
        return dataclasses.replace(self, **changes)

    def __str__(self) -> str:
        return report(*self.description())

    def description(self) -> list[Line]:
        lines = [("Instance", self.name)] if self.name else []
        lines += [("Metric", "μ is given for each hypothesis")] if self.pool is None else self._group_lines(self.pool)
        features = [feature.name for feature in self.pool.features] if self.pool else []
        shown = ", ".join(features) if len(features) <= 8 else f"{len(features)} columns"
        if self.hypotheses is None:
            lines.append(("Class", f"none: any model of {shown}" if features else "none: any model"))
        else:
            lines.append(("Class", f"{self.class_text} on {shown}" if features else self.class_text))
        if self.answers:
            lines.append(("Answers", f"{len(self.answers):,} rows already known"))
        return lines + self.asked.description()

    def _group_lines(self, pool: Pool) -> list[Line]:
        rates = self.asked.rates
        metrics = metrics_named(self.metric)
        weighted = "" if pool.weight is None else f", weighted by {pool.weight.name}"
        if len(rates.gaps) == 1:
            (metric,) = metrics.values()
            sides = rates.each[::-1]  # μ is the later rate minus the earlier
            lines = [
                ("Metric", f"{self.metric}: μ = {' − '.join(metric.formula(rate.group) for rate in sides)}"),
                ("Groups", "; ".join(f"{rate.group}: {len(rate.rows):,} rows" for rate in sides) + weighted),
            ]
        else:
            formulas = " and ".join(metric.formula("group") for metric in metrics.values())
            sizes = zip(pool.group_names, np.bincount(pool.group, minlength=len(pool.group_names)), strict=True)
            lines = [
                ("Metric", f"{self.metric}: the {len(rates.gaps):,} gaps between groups in {formulas}"),
                ("Groups", "; ".join(f"{name}: {counted(size, 'row')}" for name, size in sizes) + weighted),
            ]
        if rates.small and not self.asked.single_gap:
            small = first_few(dict.fromkeys(rate.group for rate in rates.small), len(rates.each))
            lines.append(("Small", f"{small}: under {FEW_ROWS} rows in a rate, too few to judge by, but they count"))
        lines += [
            ("No rate", f"{group} has no rows that count under {metric}, which leaves it out")
            for metric, group in rates.absent
        ]
        return lines + [("Left out", str(each)) for each in pool.left_out]

    def __repr__(self) -> str:
        return f"<Instance {self.name or 'unnamed'}: {self.class_text}, {self.rows:,} rows, ε = {self.epsilon}>"


def checked(instance: Any, **changes: Any) -> Instance:
    """Check that the user passed an Instance, and apply the changes that are not None."""
    if not isinstance(instance, Instance):
        raise InputError(f"expected an Instance, from load or from_data, not a {type(instance).__name__}")
    changes = overriding(**changes)
    return instance.replace(**changes) if changes else instance


def overriding(**changes: Any) -> dict[str, Any]:
    """The changes that are not None, together with the changes that they imply.

    A ratio implies the question `verdict`, unless a question is given. A new threshold, a new ratio or the question
    `estimate` clears the old threshold and ratio.
    """
    changes = {name: value for name, value in changes.items() if value is not None}
    if "ratio" in changes:
        changes.setdefault("question", "verdict")
    if changes.keys() & {"threshold", "ratio"} or str(changes.get("question")).strip().lower() == "estimate":
        return {"threshold": None, "ratio": None} | changes
    return changes


def refuse_percentages(given: Mapping[str, Any]) -> None:
    """Refuse an ε or a threshold above 1, and a threshold of 0.8, which was probably meant as the four-fifths rule.

    On a pool, a gap is at most 1, so such numbers would pass nearly any model. An instance that was stored with such a
    number still opens, and only an audit refuses it.
    """
    four_fifths = "For the four-fifths rule, give --ratio 0.8 (ratio=0.8)"
    for name in ("epsilon", "threshold"):
        if given.get(name) is None:
            continue
        number = exact.intended(given[name], name)
        if number > 1:
            advice = f". {four_fifths}" if name == "threshold" else ""
            raise InputError(
                f"{name} is {exact.decimal_text(number)}, but a gap between two rates is at most 1: 5 percentage "
                f"points are 0.05{advice}"
            )
    threshold = given.get("threshold")
    is_decimal = threshold is not None and not isinstance(threshold, Fraction) and "/" not in str(threshold)
    if is_decimal and exact.intended(threshold, "threshold") == Fraction(4, 5):
        raise InputError(
            f"a threshold of 0.8 passes a gap of 80 percentage points. {four_fifths}. To mean that gap, write 4/5"
        )
