"""An enumerated version space, sorted along one axis of the question.

A *window* is an interval of scores that is as wide as the tolerance. Hypotheses are settled on the axis if they fit in
one window.
"""

from functools import cached_property

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.oracle.problem import Problem

# A range of windows is *narrow* if their starts span at most 1/NARROW of the tolerance. A narrow range is decided
# however long that takes, and a wider one is split after a short try. A larger value gives more, but easier, hitting
# sets.
NARROW = 32


class Listed:
    """Distinct hypotheses by rising score. A subset of them is an array of rising positions, its *members*."""

    def __init__(self, rows: Array, values: Array, size: int, tolerance: int) -> None:
        self.rows = rows  # the labelings
        self.values = values  # their scores
        self.size = size  # the number of points
        self.tolerance = tolerance
        self.everyone = np.arange(len(rows))

    @classmethod
    def around(cls, centre: int, rows: Array, scores: Array, problem: Problem) -> "Listed":
        """The list for specifying the hypothesis at position `centre`.

        The centre's *peers* are the hypotheses that do not conflict with it, and the axis is the one on which they are
        least settled. A hypothesis that conflicts with the centre on another axis gets a score that conflicts here too.
        """
        question = problem.question
        axis = 0
        if len(question.tolerances) > 1:
            spend(30 * scores.size + 100 * len(rows))
            peers = scores[~question.conflicts_with(scores[centre], scores).any(axis=1)]
            unsettled = question.unsettled_axes(peers)
            if unsettled:
                axis = unsettled[0]
        values = question.around(scores[centre], scores, axis)
        if (values[1:] < values[:-1]).any():
            order = np.argsort(values, kind="stable")
            rows, values = rows[order], values[order]
        return cls(rows, values, problem.size, question.tolerances[axis])

    @cached_property
    def beyond(self) -> Array:
        """For each hypothesis, the first later one that conflicts with it."""
        return np.searchsorted(self.values, self.values + self.tolerance, "right")

    @cached_property
    def packing(self) -> int:
        """The size of the largest set of hypotheses that conflict pairwise."""
        count = position = 0
        while position < len(self.values):
            count += 1
            position = self.beyond[position]
        return count
