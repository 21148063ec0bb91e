"""An enumerated class as an optimiser. Its optima are exact, since the list holds every labeling of the class.

The hypotheses are sorted by their first score. If the question is the estimate of one gap, the gap's extremes over a
version space are therefore the first and the last hypothesis that fit.
"""

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.errors import TooLarge
from exactaudit.oracle.problem import Problem
from exactaudit.problem.forms import Form
from exactaudit.problem.objective import Answers, Objective, sums_of


class Listing:
    """A set of hypotheses is an integer whose bit i stands for `rows[i]`."""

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
        """The set of hypotheses that label a point 1."""
        if point not in self._columns:
            self._columns[point] = bits.from_flags(bits.column(self.rows, point))
        return self._columns[point]

    def fitting(self, answers: Answers) -> int:
        """The set of hypotheses that fit the answers."""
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
        """The labelings, as a bit matrix, and the scores of the hypotheses that fit."""
        members = self.members(answers)
        if len(members) == len(self.rows):
            return self.rows, self.scores
        return self.rows[members], self.scores[members]

    def contenders(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        """A bit matrix of about 2·count hypotheses that fit, with possible repeats.

        Half are drawn uniformly. Such draws seldom reach the extremes, so the other half are drawn by score: take a
        random value in the range of an axis, and a hypothesis with the least score at or above that value.
        """
        members = self.members(answers)
        spend(len(self.rows) + 2 * len(members))
        if len(members) <= 2 * count:
            return self.rows[members]
        axes = self.scores.shape[1]
        per_axis = -(-count // axes)  # rounded up
        chosen = []
        drawn_axes = range(axes) if axes <= count else rng.permutation(axes)[:count]
        for axis in drawn_axes:
            order = members  # already sorted by axis 0
            if axis > 0:
                order = members[np.argsort(self.scores[members, axis], kind="stable")]
                spend(60 * len(members))
            values = self.scores[order, axis]
            low, high = int(values[0]), int(values[-1])
            steps = rng.integers(0, 1025, per_axis).tolist()  # in 1024ths of the range
            starts = np.searchsorted(values, [low + -(-(high - low) * step // 1024) for step in steps])
            ties = np.searchsorted(values, values[starts], "right") - starts
            chosen.append(order[starts if self._sorted_by else starts + rng.integers(ties)])
        chosen.append(members[rng.integers(0, len(members), count)])
        return self.rows[np.concatenate(chosen)]

    def best(self, aim: Objective | Form, answers: Answers, deadline: Deadline) -> int | None:
        """The labeling with the highest value among those that fit."""
        if self._sorted_by and aim in (self._sorted_by, self._sorted_by.negated):
            fitting = self.fitting(answers)
            if not fitting:
                return None
            if aim is not self._sorted_by:
                fitting &= -fitting  # the minimum is at the lowest set bit
            return bits.row_mask(self.rows[fitting.bit_length() - 1])
        members = self.members(answers)
        if len(members) == 0:
            return None
        if isinstance(aim, Form):
            spend(len(members) * (10 + 2 * self.tallies.shape[1]))
            values = aim.values(self.tallies[members])
        else:
            values = sums_of(self.rows[members], aim.coefficients, deadline)
        return bits.row_mask(self.rows[members[values.argmax()]])
