"""A version space in hand, along one axis of the question."""

from functools import cached_property

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.oracle.problem import Problem


class Listed:
    """Distinct hypotheses by rising score. A subset of them is an array of rising positions, its *members*."""

    def __init__(self, rows: Array, values: Array, size: int, tolerance: int) -> None:
        self.rows, self.values, self.size, self.tolerance = rows, values, size, tolerance
        self.everyone = np.arange(len(rows))

    @classmethod
    def around(cls, centre: int, rows: Array, scores: Array, problem: Problem) -> "Listed":
        """As one hypothesis sees the others, on the axis where those that it does not conflict with differ most."""
        question, axis = problem.question, 0
        if len(question.tolerances) > 1:
            spend(30 * scores.size + 100 * len(rows))
            peers = scores[~question.conflicts_with(scores[centre], scores).any(axis=1)]
            axis = [*question.unsettled_axes(peers), 0][0]
        values = question.around(scores[centre], scores, axis)
        if (values[1:] < values[:-1]).any():
            rows, values = rows[order := np.argsort(values, kind="stable")], values[order]
        return cls(rows, values, problem.size, question.tolerances[axis])

    @cached_property
    def beyond(self) -> Array:
        """For each hypothesis, the first later one that conflicts with it."""
        return np.searchsorted(self.values, self.values + self.tolerance, "right")

    @cached_property
    def packing(self) -> int:
        """The most hypotheses of which every two conflict."""
        count = position = 0
        while position < len(self.values):
            count, position = count + 1, self.beyond[position]
        return count
