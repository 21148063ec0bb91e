"""A listed class, sorted by its first score, as an optimiser."""

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.errors import TooLarge
from exactaudit.oracle.problem import Problem
from exactaudit.problem.forms import Form
from exactaudit.problem.objective import Answers, Objective, sums_of


class Listing:
    """A set of its hypotheses is an integer, with a bit for each in order."""

    method = "the list of hypotheses"

    def __init__(self, rows: Array, problem: Problem, deadline: Deadline) -> None:
        if len(rows) * len(problem.question.rates.gaps) > limits.SCORES:
            raise TooLarge(f"hypotheses times gaps are past the limit of {limits.SCORES:,}; take fewer of either")
        tallies = problem.tally.of_rows(rows, deadline)
        scores = problem.question.scores(tallies)
        order = np.argsort(scores[:, 0], kind="stable")
        self.rows, self.tallies, self.scores = rows[order], tallies[order], scores[order]
        self._sorted_by = problem.question.single_gap
        self._columns: dict[int, int] = {}
        self._last_members: tuple[Answers, Array] | None = None

    def column(self, point: int) -> int:
        if point not in self._columns:
            self._columns[point] = bits.from_flags(bits.column(self.rows, point))
        return self._columns[point]

    def fitting(self, answers: Answers) -> int:
        spend(len(self.rows) * min(answers.asked.bit_count() / 30, 5 * self.rows.shape[1]))
        if answers.asked.bit_count() > 32:  # one pass over the rows beats so many columns
            return bits.from_flags(answers.admit_rows(self.rows))
        fitting = (1 << len(self.rows)) - 1
        for point, label in answers.items():
            positive = fitting & self.column(point)
            fitting = positive if label else fitting ^ positive
        return fitting

    def members(self, answers: Answers) -> Array:
        """The positions of the hypotheses that fit."""
        if self._last_members is None or self._last_members[0] != answers:
            self._last_members = answers, np.flatnonzero(bits.to_flags(self.fitting(answers), len(self.rows)))
        return self._last_members[1]

    def select(self, answers: Answers) -> tuple[Array, Array]:
        """Their rows and scores."""
        if len(members := self.members(answers)) == len(self.rows):
            return self.rows, self.scores
        return self.rows[members], self.scores[members]

    def contenders(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        """Half are typical. The others are spread evenly over the range of each score, whose ends few reach."""
        members, axes = self.members(answers), self.scores.shape[1]
        spend(len(self.rows) + 2 * len(members))
        if len(members) <= 2 * count:
            return self.rows[members]
        chosen = []
        for axis in range(axes) if axes <= count else rng.permutation(axes)[:count]:
            order = members[np.argsort(self.scores[members, axis], kind="stable")] if axis else members
            spend(60 * len(members) * (axis > 0))
            values = self.scores[order, axis]
            low, high = int(values[0]), int(values[-1])
            steps = rng.integers(0, 1025, -(-count // axes)).tolist()
            starts = np.searchsorted(values, [low + -(-(high - low) * step // 1024) for step in steps])
            ties = np.searchsorted(values, values[starts], "right") - starts
            chosen.append(order[starts if self._sorted_by else starts + rng.integers(ties)])
        return self.rows[np.concatenate((*chosen, members[rng.integers(0, len(members), count)]))]

    def best(self, aim: Objective | Form, answers: Answers, deadline: Deadline) -> int | None:
        """The labeling with the highest value among those that fit."""
        if self._sorted_by and aim in (self._sorted_by, self._sorted_by.negated):
            fitting = self.fitting(answers)
            place = (fitting if aim is self._sorted_by else fitting & -fitting).bit_length() - 1
            return bits.row_mask(self.rows[place]) if fitting else None
        if len(members := self.members(answers)) == 0:
            return None
        if isinstance(aim, Form):
            spend(len(members) * (10 + 2 * self.tallies.shape[1]))
            values = aim.values(self.tallies[members])
        else:
            values = sums_of(self.rows[members], aim.coefficients, deadline)
        return bits.row_mask(self.rows[members[values.argmax()]])
