"""Bounds on the rates and gaps of any model, from the labels and the logged random draws.

`Certain` gives each unknown label its worst value, and so always holds. `Sampled` intersects those bounds with the
confidence intervals of `betting.py`. These hold together with probability 1 − δ, by a union bound over a set of forms
that the question fixes in advance.

The invariant is that whether a draw counts never depends on its label. A round counts if it was drawn for the same
forms and a suitable margin. Draws count in their logged order, up to the first that has no label. Labels from any other
source count as known, and never as draws.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactaudit import exact
from exactaudit.auditing.betting import Bets, Draws, Round
from exactaudit.auditing.plan import Plan
from exactaudit.bits import Array
from exactaudit.problem.bounds import Bounds, Interval
from exactaudit.problem.forms import Form
from exactaudit.problem.pool import Pool
from exactaudit.problem.tally import PoolTally


class GroupRate(NamedTuple):
    """One group's rate. The estimates fill in the unknown labels with a guess, and have no guarantee."""

    metric: str
    group: str
    rows: int
    labelled: int
    estimate: float | None
    impact_ratio: float | None = None  # the estimate divided by the highest estimate of the same metric
    events: int | None = None  # the rows on which the metric's event happens, if all are labelled


class Units(NamedTuple):
    """A *unit* is what one label covers: a row, or all rows with equal inputs if the model is deterministic."""

    unit_of_row: Array
    row_of_unit: Array  # the unit's first row


def array_hash(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(np.ascontiguousarray(each).tobytes() for each in arrays)).hexdigest()[:32]


class Survey:
    """The forms that an audit bets on, and the rounds of draws that are evidence about them.

    The draws record the *basis*, which is μ if nothing else is asked, and otherwise each rate. Any linear combination
    of the basis can be bet on. The *watched* forms are those that are bet on, and they share δ equally.
    """

    def __init__(self, plan: Plan, pool: Pool, units: Units, rounds: Sequence[Round]) -> None:
        """`rounds` is the log's own list, which grows as the audit runs."""
        self.plan = plan
        self.pool = pool
        self.rounds = rounds
        self.unit_of_row, self.row_of_unit = units
        question = plan.instance.asked
        self.rates = question.rates
        self.tally = PoolTally(question.rates, self.unit_of_row, len(self.row_of_unit))
        self.basis = [question.single_gap] if question.single_gap else [rate.form for rate in self.rates.each]
        self.watched = dict.fromkeys([*self.basis, *(gap.form for gap in self.rates.gaps), *question.forms])
        self.delta = plan.delta / len(self.watched)
        self.coefficients = self._coefficients(self.tally)
        self.constants = np.array([form.constant / form.scale for form in self.basis])

        # A round's centre depends on the given answers and on any merging of rows, so the round records their hashes.
        self.assumes: list[str] = []
        if plan.instance.answers:
            self.assumes.append(array_hash(np.array(sorted(plan.instance.answers.items()))))
        if len(self.row_of_unit) < len(pool):
            self.assumes.append(array_hash(self.unit_of_row))
        by_row = self._coefficients(PoolTally(self.rates, np.arange(len(pool)), len(pool)))
        self.question = array_hash(plan.instance.kept, by_row, self.constants)
        self._last: Sampled | None = None

    def _coefficients(self, tally: PoolTally) -> Array:
        """A matrix with a row for each form of the basis, and a column for each unit of the tally."""
        return np.array([exact.quotients(form.values(tally.matrix.T), form.scale) for form in self.basis])

    def factors(self, form: Form) -> Array:
        """The coordinates in the basis of a watched form, or of its negation."""
        if len(self.basis) == 1:
            return np.array([1.0 if form is self.basis[0] else -1.0])
        factors = np.zeros(len(self.basis))
        for tally, weight in form.weights.items():
            factors[tally] = weight * self.basis[tally].scale / form.scale
        return factors

    def _has_same_basis(self, drawn: Round) -> bool:
        """Whether the round was drawn for this basis, and assumed nothing that this audit does not."""
        return drawn.question == self.question and set(drawn.assumes) <= set(self.assumes)

    def drawn_for_others(self) -> set[int]:
        """The rows that only audits with another basis drew."""
        ours = {row for drawn in self.rounds if self._has_same_basis(drawn) for row in drawn.rows}
        return {row for drawn in self.rounds for row in drawn.rows} - ours

    def by_unit(self, labels: Mapping[int, int]) -> Array:
        """Convert labels by row to `known`, the array with a label for each unit and −1 where it is unknown."""
        known = np.full(len(self.row_of_unit), -1, np.int8)
        known[self.unit_of_row[list(labels)]] = list(labels.values())
        return known

    def answered(self, known: Array) -> Iterator[tuple[Round, Array]]:
        """Each round that counts, with its labels. They end at the first draw whose label is unknown.

        Skipping that draw could bias the rest. Skipping a whole round for its margin cannot, since the margin was fixed
        before the round's draws.
        """
        for drawn in self.rounds:
            if self._has_same_basis(drawn) and drawn.margin <= self.plan.widest_margin:
                labels = known[self.unit_of_row[drawn.rows]]
                count = len(labels) if (labels >= 0).all() else int(labels.argmin())
                yield drawn, labels[:count]
                if count < len(labels):
                    return

    def unanswered(self, known: Array) -> list[int]:
        """The rows that an earlier run drew, but stopped before labelling."""
        rows = [row for drawn, labels in self.answered(known) for row in drawn.rows[len(labels) :]]
        return [row for row in rows if known[self.unit_of_row[row]] < 0]

    def surprises(self, known: Array) -> tuple[int, int]:
        """How many firm guesses were wrong, and how many there were. A firm guess is within 0.02 of 0 or 1."""
        by_round = [abs(labels - drawn.guesses[: len(labels)]) for drawn, labels in self.answered(known)]
        errors = np.concatenate([[], *by_round])
        wrong = errors > 0.98
        firm = abs(errors - 0.5) > 0.48
        return int(wrong.sum()), int(firm.sum())

    def bounds(self, labels: Mapping[int, int]) -> "Sampled":
        """The bounds for any model. They are cached until the labels or the rounds change."""
        known = self.by_unit(labels)
        if self._last is None or self._last.rounds != len(self.rounds) or (self._last.known != known).any():
            self._last = Sampled(self, known)
        return self._last

    def centres(self, known: Array, guesses: Array) -> Array:
        """The value of each form of the basis, with guesses in place of the unknown labels."""
        filled = np.where(known < 0, guesses, known)
        return self.constants + [each @ filled for each in self.coefficients]

    def groups(
        self, sampled: "Sampled", guesses: Array | None, estimate: Fraction | None, proved: Bounds | None
    ) -> tuple[GroupRate, ...]:
        """Each group's rate for the result. Two rates are shifted so that their difference is the `estimate` of μ."""
        values = self._guessed_rates(sampled, guesses, proved)
        if estimate is not None and len(values) == 2:
            first, second = values
            if first is not None and second is not None:
                shift = (float(estimate) - (second - first)) / 2
                values = [first - shift, second + shift]
        label_of_row = sampled.known[self.unit_of_row]
        found = []
        for rate, value in zip(self.rates.each, values, strict=True):
            if value is not None:
                value = float(sampled.interval(rate.form).nearest(Fraction(value)))
            labels = label_of_row[rate.rows]
            labelled = int((labels >= 0).sum())
            happens = rate.defaults ^ ((labels == 1) & (rate.slopes != 0))
            events = int(happens.sum()) if labelled == len(labels) else None
            found.append(GroupRate(rate.metric, rate.group, len(labels), labelled, value, events=events))
        return tuple(each._replace(impact_ratio=_impact_ratio(each, found)) for each in found)

    def _guessed_rates(self, sampled: "Sampled", guesses: Array | None, proved: Bounds | None) -> list[float | None]:
        """Each rate under the guesses, clipped to its bounds. With no guesses, an undetermined rate is None."""
        values: list[float | None] = []
        for rate, tallies in zip(self.rates.each, self.tally.matrix, strict=True):
            certain = sampled.certain.interval(rate.form)
            if certain.width == 0:
                values.append(float(certain.low))
            elif guesses is None:
                values.append(None)
            else:
                filled = np.where(sampled.known < 0, guesses, sampled.known)
                gain = float(exact.quotients(tallies, rate.form.scale) @ filled)
                interval = (proved or sampled).interval(rate.form)
                values.append(float(interval.nearest(rate.form.at(0) + Fraction(gain))))
        return values


def _impact_ratio(own: GroupRate, everyone: list[GroupRate]) -> float | None:
    estimates = [each.estimate for each in everyone if each.metric == own.metric]
    if own.estimate is None or None in estimates:
        return None
    highest = max(each or 0 for each in estimates)
    return own.estimate / highest if highest else 1.0


class Certain(Bounds):
    """The range of a form over all values of the unknown labels."""

    def __init__(self, tally: PoolTally, known: Array) -> None:
        self.tally, self.known = tally, known

    def interval(self, form: Form) -> Interval:
        coefficients = self.tally.objective(form).coefficients
        fixed = int(coefficients[self.known == 1].sum())
        unknown = coefficients[self.known < 0]
        lowest = fixed + int(unknown[unknown < 0].sum())
        highest = fixed + int(unknown[unknown > 0].sum())
        return Interval(form.at(lowest), form.at(highest))


class Sampled(Bounds):
    """The confidence intervals of the bets, intersected with the certain bounds."""

    def __init__(self, survey: Survey, known: Array) -> None:
        self.survey = survey
        self.known = known
        self.rounds = len(survey.rounds)
        self.certain = Certain(survey.tally, known)
        self._intervals: dict[Form, Interval] = {}

    @cached_property
    def _draws(self) -> Draws:
        by_round = [drawn.draws(labels) for drawn, labels in self.survey.answered(self.known)]
        return Draws.joined(by_round, len(self.survey.basis))

    @property
    def is_exact(self) -> bool:
        """Whether every label that counts is known."""
        return not any(self.certain.interval(form).width for form in self.survey.basis)

    def bets(self, form: Form) -> Bets:
        return self._draws.on(self.survey.factors(form))

    def interval(self, form: Form) -> Interval:
        if form in self.survey.watched:
            if form not in self._intervals:
                self._intervals[form] = self._confidence_interval(form)
            return self._intervals[form]
        if form.negated in self.survey.watched:
            return self.interval(form.negated).negated
        return self.certain.interval(form)  # no share of δ was set aside for this form

    def _confidence_interval(self, form: Form) -> Interval:
        certain = self.certain.interval(form)
        if certain.width == 0 or len(self._draws.stakes) == 0:
            return certain
        both = Interval(*self.bets(form).interval(self.survey.delta, certain)).intersection(certain)
        return both if both.width > 0 else certain  # with no width left, the bets have missed the true value
