"""What labels say about the rates and gaps of any model."""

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
    """The estimates fill in the unknown labels with a guess, and have no guarantee."""

    metric: str
    group: str
    rows: int
    labelled: int
    estimate: float | None
    impact_ratio: float | None = None  # over the highest estimate
    events: int | None = None  # the rows on which the metric's event happens, if all are labelled


def array_hash(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(np.ascontiguousarray(each).tobytes() for each in arrays)).hexdigest()[:32]


class Survey:
    """A *unit* is what one label covers: a row, or the rows with equal inputs if the model is vouched deterministic.

    The draws record the *basis*, which is μ if nothing else is asked, and otherwise each rate. Any sum of these can be
    bet on. Those that are, the *watched* forms, share δ equally, so all their intervals hold at once.
    """

    def __init__(self, plan: Plan, pool: Pool, units: tuple[Array, Array], rounds: Sequence[Round]) -> None:
        """`rounds` is the log's own list, which grows."""
        self.plan, self.pool, self.rounds, question = plan, pool, rounds, plan.instance.asked
        self.unit_of_row, self.row_of_unit = units
        self.rates, self.tally = question.rates, PoolTally(question.rates, self.unit_of_row, len(self.row_of_unit))
        self.basis = [question.single_gap] if question.single_gap else [rate.form for rate in self.rates.each]
        self.watched = dict.fromkeys([*self.basis, *(gap.form for gap in self.rates.gaps), *question.forms])
        self.delta = plan.delta / len(self.watched)
        self.coefficients = self._coefficients(self.tally)
        self.constants = np.array([form.constant / form.scale for form in self.basis])
        self.assumes = [array_hash(np.array(sorted(plan.instance.answers.items())))] * bool(plan.instance.answers)
        self.assumes += [array_hash(self.unit_of_row)] * (len(self.row_of_unit) < len(pool))
        kept = plan.instance.kept
        by_row = self._coefficients(PoolTally(self.rates, np.arange(len(pool)), len(pool)))
        self.question = array_hash(kept, by_row, self.constants)
        self._last: Sampled | None = None

    def _coefficients(self, tally: PoolTally) -> Array:
        """[basis, unit]"""
        return np.array([exact.quotients(form.values(tally.matrix.T), form.scale) for form in self.basis])

    def factors(self, form: Form) -> Array:
        """A watched form, or its negation, as a sum of the basis."""
        if len(self.basis) == 1:
            return np.array([1.0 if form is self.basis[0] else -1.0])
        factors = np.zeros(len(self.basis))
        for tally, weight in form.weights.items():
            factors[tally] = weight * self.basis[tally].scale / form.scale
        return factors

    def _about_this(self, drawn: Round) -> bool:
        return drawn.question == self.question and set(drawn.assumes) <= set(self.assumes)

    def drawn_for_others(self) -> set[int]:
        """The rows that only audits with another basis drew."""
        ours = {row for drawn in self.rounds if self._about_this(drawn) for row in drawn.rows}
        return {row for drawn in self.rounds for row in drawn.rows} - ours

    def by_unit(self, labels: Mapping[int, int]) -> Array:
        """Labels by row as the other methods take them: one for each unit, and −1 where it is unknown."""
        known = np.full(len(self.row_of_unit), -1, np.int8)
        known[self.unit_of_row[list(labels)]] = list(labels.values())
        return known

    def answered(self, known: Array) -> Iterator[tuple[Round, Array]]:
        """The draws about this basis, up to the first whose label is unknown. Skipping that one could bias the rest.

        Leaving out a whole round by its margin cannot, since the margin was fixed before its draws.
        """
        for drawn in self.rounds:
            if self._about_this(drawn) and drawn.margin <= self.plan.widest_margin:
                labels = known[self.unit_of_row[drawn.rows]]
                count = len(labels) if (labels >= 0).all() else int(labels.argmin())
                yield drawn, labels[:count]
                if count < len(labels):
                    return

    def unanswered(self, known: Array) -> list[int]:
        """The rows that a stopped run drew and did not get to."""
        rows = [row for drawn, labels in self.answered(known) for row in drawn.rows[len(labels) :]]
        return [row for row in rows if known[self.unit_of_row[row]] < 0]

    def surprises(self, known: Array) -> tuple[int, int]:
        """How many draws went against a firm guess, and how many had one."""
        misses = [abs(labels - drawn.guesses[: len(labels)]) for drawn, labels in self.answered(known)]
        firm = np.concatenate([[], *misses])
        return int((firm > 0.98).sum()), int((abs(firm - 0.5) > 0.48).sum())

    def bounds(self, labels: Mapping[int, int]) -> "Sampled":
        """They are kept while no label and no round is added."""
        known, last = self.by_unit(labels), self._last
        if last is None or last.rounds != len(self.rounds) or (last.known != known).any():
            self._last = last = Sampled(self, known)
        return last

    def centres(self, known: Array, guesses: Array) -> Array:
        """The basis under a guess."""
        filled = np.where(known < 0, guesses, known)
        return self.constants + [each @ filled for each in self.coefficients]

    def groups(
        self, sampled: "Sampled", guesses: Array | None, estimate: Fraction | None, proved: Bounds | None
    ) -> tuple[GroupRate, ...]:
        """With one gap, the estimates of its two rates are shifted to differ by the one of μ."""
        known, labels, values = sampled.known, sampled.known[self.unit_of_row], list[float | None]()
        for rate, tallies in zip(self.rates.each, self.tally.matrix, strict=True):
            if (certain := sampled.certain.interval(rate.form)).width and guesses is not None:
                gain = float(exact.quotients(tallies, rate.form.scale) @ np.where(known < 0, guesses, known))
                values.append(float((proved or sampled).interval(rate.form).nearest(rate.form.at(0) + Fraction(gain))))
            else:
                values.append(None if certain.width else float(certain.low))
        if estimate is not None and len(values) == 2 and values[0] is not None and values[1] is not None:
            shift = (float(estimate) - (values[1] - values[0])) / 2
            values = [values[0] - shift, values[1] + shift]
        found = []
        for rate, value in zip(self.rates.each, values, strict=True):
            value = None if value is None else float(sampled.interval(rate.form).nearest(Fraction(value)))
            own = labels[rate.rows]
            happens = rate.defaults ^ ((own == 1) & (rate.slopes != 0))
            events = int(happens.sum()) if (own >= 0).all() else None
            found.append(GroupRate(rate.metric, rate.group, len(own), int((own >= 0).sum()), value, events=events))
        return tuple(each._replace(impact_ratio=_impact(each, found)) for each in found)


def _impact(own: GroupRate, everyone: list[GroupRate]) -> float | None:
    estimates = [each.estimate for each in everyone if each.metric == own.metric]
    if own.estimate is None or None in estimates:
        return None
    return own.estimate / highest if (highest := max(each or 0 for each in estimates)) else 1.0


class Certain(Bounds):
    """What the unknown labels could do at their worst."""

    def __init__(self, tally: PoolTally, known: Array) -> None:
        self.tally, self.known = tally, known

    def interval(self, form: Form) -> Interval:
        coefficients = self.tally.objective(form).coefficients
        fixed, unknown = int(coefficients[self.known == 1].sum()), coefficients[self.known < 0]
        return Interval(*(form.at(fixed + int(unknown[side].sum())) for side in (unknown < 0, unknown > 0)))


class Sampled(Bounds):
    """The intervals of the bets, cut to what is certain."""

    def __init__(self, survey: Survey, known: Array) -> None:
        self.survey, self.known, self.rounds = survey, known, len(survey.rounds)
        self.certain, self._intervals = Certain(survey.tally, known), dict[Form, Interval]()

    @cached_property
    def _draws(self) -> Draws:
        return Draws.joined(
            [drawn.draws(labels) for drawn, labels in self.survey.answered(self.known)], len(self.survey.basis)
        )

    @property
    def is_exact(self) -> bool:
        """Whether every label that counts is known."""
        return not any(self.certain.interval(form).width for form in self.survey.basis)

    def bets(self, form: Form) -> Bets:
        return self._draws.on(self.survey.factors(form))

    def interval(self, form: Form) -> Interval:
        if form not in self.survey.watched:
            return (
                self.interval(form.negated).negated
                if form.negated in self.survey.watched
                else self.certain.interval(form)
            )
        if form not in self._intervals:
            both = certain = self.certain.interval(form)
            if certain.width and len(self._draws.stakes):
                both = Interval(*self.bets(form).interval(self.survey.delta, certain)).intersection(certain)
            self._intervals[form] = both if both.width > 0 else certain  # otherwise the bets have missed
        return self._intervals[form]
