"""What labels say about the μ of any model."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exactaudit import exact
from exactaudit.auditing.betting import Bets, Round
from exactaudit.auditing.plan import Plan
from exactaudit.bits import Array
from exactaudit.problem.metric import metric_named
from exactaudit.problem.pool import Pool


class Interval(NamedTuple):
    low: Fraction
    high: Fraction

    @property
    def width(self) -> Fraction:
        return self.high - self.low

    @property
    def middle(self) -> Fraction:
        return (self.low + self.high) / 2

    def hull(self, other: "Interval | None") -> "Interval":
        return self if other is None else Interval(min(self.low, other.low), max(self.high, other.high))

    def covering_estimate(self, wanted: Fraction, epsilon: Fraction) -> Fraction:
        """The number nearest to `wanted` that is within ε of the whole interval, if that is at most 2ε wide."""
        return min(max(wanted, self.high - epsilon), self.low + epsilon)


class GroupRate(NamedTuple):
    """`low` and `high` are certain: they take every unknown label at its worst. `estimate` has no guarantee."""

    name: str
    rows: int
    labelled: int
    low: Fraction
    high: Fraction
    estimate: float | None


def array_hash(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(np.ascontiguousarray(each).tobytes() for each in arrays)).hexdigest()[:32]


class Survey:
    """A *unit* is what one label covers: a row, or the rows with equal features if the black box sees only those."""

    def __init__(self, plan: Plan, pool: Pool, units: tuple[Array, Array], rounds: Sequence[Round]) -> None:
        """`rounds` is the log's own list, which grows."""
        self.plan, self.pool, self.rounds = plan, pool, rounds
        self.metric = metric = metric_named(plan.instance.metric)
        self.unit_of_row, self.row_of_unit = units
        self.form = metric.linear_form(pool, self.unit_of_row, len(self.row_of_unit))
        self.coefficients = exact.quotients(self.form.coefficients, self.form.scale)
        by_row = metric.linear_form(pool, np.arange(len(pool)), len(pool))
        self.assumes = [array_hash(np.array(sorted(plan.instance.answers.items())))] * bool(plan.instance.answers)
        self.assumes += [array_hash(self.unit_of_row)] * (len(self.row_of_unit) < len(pool))
        kept = np.ones(len(pool), bool) if pool.kept is None else pool.kept
        self.question = array_hash(
            kept, exact.quotients(by_row.coefficients, by_row.scale), np.array(by_row.constant / by_row.scale)
        )

    def _about_this(self, drawn: Round) -> bool:
        return drawn.question == self.question and set(drawn.assumes) <= set(self.assumes)

    def drawn_for_others(self) -> set[int]:
        """The rows that only audits of another μ drew."""
        ours = {row for drawn in self.rounds if self._about_this(drawn) for row in drawn.rows}
        return {row for drawn in self.rounds for row in drawn.rows} - ours

    def by_unit(self, labels: Mapping[int, int]) -> Array:
        """Labels by row as the other methods take them: one for each unit, and −1 where it is unknown."""
        known = np.full(len(self.row_of_unit), -1, np.int8)
        known[self.unit_of_row[list(labels)]] = list(labels.values())
        return known

    def _answered(self, known: Array) -> Iterator[tuple[Round, Array]]:
        """The draws about this μ, up to the first whose label is unknown. Skipping that one could bias the rest.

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
        rows = [row for drawn, labels in self._answered(known) for row in drawn.rows[len(labels) :]]
        return [row for row in rows if known[self.unit_of_row[row]] < 0]

    def surprises(self, known: Array) -> tuple[int, int]:
        """How many draws went against a firm guess, and how many had one."""
        misses = [abs(labels - drawn.guesses[: len(labels)]) for drawn, labels in self._answered(known)]
        firm = np.concatenate([[], *misses])
        return int((firm > 0.98).sum()), int((abs(firm - 0.5) > 0.48).sum())

    def bets(self, known: Array) -> Bets:
        return Bets.joined([drawn.bets(labels) for drawn, labels in self._answered(known)])

    def interval(self, known: Array) -> Interval:
        """The bets' interval, cut to what the unknown labels could do at their worst."""
        coefficients, constant, scale = self.form
        fixed, unknown = constant + int(coefficients[known == 1].sum()), coefficients[known < 0]
        certain = Interval(*(Fraction(fixed + int(unknown[side].sum()), scale) for side in (unknown < 0, unknown > 0)))
        low, high = self.bets(known).interval(self.plan.delta)
        both = Interval(max(low, certain.low), min(high, certain.high))
        return both if both.width > 0 else certain  # otherwise the bets have missed

    def centre(self, known: Array, guesses: Array) -> float:
        return self.form.constant / self.form.scale + float(self.coefficients @ np.where(known < 0, guesses, known))

    def rates(self, known: Array, guesses: Array | None, estimate: Fraction | None) -> tuple[GroupRate, ...]:
        """Group 1, then group 0. The guess gives their estimates, which are shifted to differ by the one of μ."""
        labels, ones = known[self.unit_of_row], self.metric.counts_ones(self.pool)
        found, guessed = [], []
        for name, weights in zip(self.pool.group_names, self.metric.weights(self.pool), strict=True):
            total, counts = int(weights.sum()), weights != 0
            sure, unknown = (Fraction(int(weights[rows].sum()), total) for rows in (labels == ones, labels < 0))
            rows, labelled = int(counts.sum()), int((counts & (labels >= 0)).sum())
            found.append(GroupRate(name, rows, labelled, sure, sure + unknown, None if unknown else float(sure)))
            if guesses is not None:
                chances = np.where(ones, guesses[self.unit_of_row], 1 - guesses[self.unit_of_row])
                guessed.append(float(sure) + float(exact.quotients(weights, total) @ (chances * (labels < 0))))
        if guessed and estimate is not None:
            shift = (float(estimate) - (guessed[1] - guessed[0])) / 2
            found = [
                each._replace(estimate=min(max(rate + sign * shift, float(each.low)), float(each.high)))
                for each, rate, sign in zip(found, guessed, (-1, 1), strict=True)
            ]
        return tuple(reversed(found))
