"""An instance reduced to points and whole numbers."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError
from exactaudit.hypotheses.near.space import NearSpace
from exactaudit.problem.forms import Form
from exactaudit.problem.instance import Instance, checked
from exactaudit.problem.objective import Answers, Objective
from exactaudit.problem.protocol import Space
from exactaudit.problem.tally import GivenTally, PoolTally, Tally


class Problem:
    """An instance as the solvers see it: equal rows are merged into `size` points, and the class is bound to them."""

    def __init__(self, instance: Instance) -> None:
        self.instance = checked(instance)
        self.question = instance.asked
        if instance.hypotheses is None:
            raise InputError(
                "this needs a class: give --class, such as --class stumps, or --class table with --models, "
                "or hypotheses= in Python. Only an audit can do without"
            )
        self.space: Space
        self.space, self.point_of_row, self.row_of_point = instance.hypotheses.bind(instance.pool)
        if instance.exceptions:
            self.space = NearSpace(self.space, instance.exceptions, self.row_of_point)
        self.size = self.space.size
        self.tally: Tally = (
            GivenTally(*self.space.given_numerators(), self.size)
            if instance.pool is None
            else PoolTally(self.question.rates, self.point_of_row, self.size)
        )
        self.answers = self.answers_of(instance.answers)

    @property
    def gap(self) -> Form:
        """μ, or with several gaps the first."""
        return self.question.rates.gaps[0].form

    @property
    def objective(self) -> Objective:
        """The value of `gap`."""
        return self.tally.objective(self.gap)

    @cached_property
    def influence(self) -> Array:
        """[point] the most that the point's label moves any form of the question, scaled so that the largest is 1."""
        sizes = np.zeros(self.size)
        for form in self.question.forms:
            coefficients = abs(self.tally.objective(form).coefficients)
            least = np.where(coefficients > 0, 1e-300, 0.0)  # so that a tiny influence does not underflow to none
            influence = np.maximum(exact.quotients(coefficients, form.scale), least)
            sizes = np.maximum(sizes, influence)
        return sizes / (sizes.max() or 1)

    @cached_property
    def score_coefficients(self) -> Array | None:
        """[axis, point] what the label 1 adds to each score, if the scores are such sums."""
        if not (self.tally.linear and self.question.has_linear_scores):
            return None
        return np.array([self.tally.objective(form).coefficients for form in self.question.forms])

    @property
    def everything(self) -> int:
        """The set of all points."""
        return (1 << self.size) - 1

    def scores(self, rows: Array, deadline: Deadline) -> Array:
        return self.question.scores(self.tally.of_rows(rows, deadline))

    def prior(self, rows: Array) -> Array:
        """The weights of a version space's hypotheses in a mean."""
        given = self.space.prior()
        if given is None:
            return np.ones(len(rows), np.int64)
        weights = exact.integers([given[each] for each in bits.row_masks(rows)], growth=len(rows))
        if not weights.any():
            raise InputError("the prior is 0 on every labeling that gives the answers, so there is no mean")
        return weights

    def answers_of(self, by_row: Mapping[int, int]) -> Answers:
        """Convert labels by row to answers by point. Two rows of one point with different labels make a `clash`."""
        flags = np.zeros((2, self.size), bool)  # [label, point]
        flags[list(by_row.values()), self.point_of_row[list(by_row)]] = True
        return Answers(ones=bits.from_flags(flags[1]), zeros=bits.from_flags(flags[0]))

    def row_text(self, labeling: int) -> str:
        """A 0 or 1 for each row."""
        return bits.row_text(labeling, self.point_of_row)

    def row_labels(self, labeling: int) -> Array:
        return bits.to_flags(labeling, self.size)[self.point_of_row].astype(np.int64)
