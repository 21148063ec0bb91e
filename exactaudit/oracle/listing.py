"""A listed class, sorted by μ, as an optimiser."""

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum


def values_of(rows: Array, objective: Objective, deadline: Deadline) -> Array:
    if objective.given is not None:
        return exact.integers([objective.given[labeling] for labeling in bits.row_masks(rows)], growth=4)
    size, parts = len(objective.coefficients), []
    for chunk in bits.chunks(len(rows), size):
        deadline.check()
        spend(2 * size * len(rows[chunk]))
        parts.append(exact.product(bits.unpack(rows[chunk], size), objective.coefficients))
    return exact.integers(np.concatenate(parts), growth=4)


class Listing:
    """A set of its hypotheses is an integer, with a bit for each in order of rising μ."""

    method = "the list of hypotheses"

    def __init__(self, rows: Array, objective: Objective, deadline: Deadline) -> None:
        values = values_of(rows, objective, deadline)
        order = np.argsort(values, kind="stable")
        self.rows, self.values, self.objective = rows[order], values[order], objective
        self._columns: dict[int, int] = {}

    def column(self, point: int) -> int:
        if point not in self._columns:
            self._columns[point] = bits.from_flags(bits.column(self.rows, point))
        return self._columns[point]

    def fitting(self, answers: Answers) -> int:
        spend(len(self.rows) * min(answers.asked.bit_count() / 30, 5 * self.rows.shape[1]))
        if answers.asked.bit_count() > 32:  # one pass over the rows beats so many columns
            ones, asked = bits.rows_of([answers.ones, answers.asked], 64 * self.rows.shape[1])
            return 0 if answers.clash else bits.from_flags((self.rows & asked == ones).all(axis=1))
        fitting = (1 << len(self.rows)) - 1
        for point, label in answers.items():
            positive = fitting & self.column(point)
            fitting = positive if label else fitting ^ positive
        return fitting

    def select(self, answers: Answers) -> tuple[Array, Array]:
        """The rows and values of the hypotheses that fit."""
        chosen = bits.to_flags(self.fitting(answers), len(self.rows))
        if chosen.all():
            return self.rows, self.values
        return self.rows[chosen], self.values[chosen]

    def contenders(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        """Half are typical. The others are spread evenly over the range of μ, whose ends few hypotheses reach."""
        members = np.flatnonzero(bits.to_flags(self.fitting(answers), len(self.rows)))
        spend(len(self.rows) + 2 * len(members))
        if len(members) > 2 * count:
            ends = self.values[members[[0, -1]]].tolist()
            levels = [ends[0] + (ends[1] - ends[0]) * step // 1024 for step in rng.integers(0, 1025, count).tolist()]
            even = np.searchsorted(members, np.searchsorted(self.values, levels))
            members = members[np.append(even, rng.integers(0, len(members), count))]
        return self.rows[members]

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        if not (fitting := self.fitting(answers)):
            return NOTHING_FITS
        if objective is self.objective:
            best = self.rows[fitting.bit_length() - 1]
        elif objective is self.objective.negated:
            best = self.rows[(fitting ^ (fitting - 1)).bit_length() - 1]
        else:
            rows, _ = self.select(answers)
            best = rows[values_of(rows, objective, goal.deadline).argmax()]
        return Optimum(witness := bits.row_mask(best), objective.value(witness))
