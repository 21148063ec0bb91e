"""From labelings to their tallies, and from a form to the objective that an optimiser takes."""

from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from exactaudit import bits, cache_sizes, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.errors import Fault
from exactaudit.problem.forms import Form
from exactaudit.problem.labelings import Labelings
from exactaudit.problem.objective import Objective, Tabulated, sums_of
from exactaudit.problem.rates import Rates


class Tally(ABC):
    linear: bool  # whether a point's label moves the tallies by the same amount in every labeling

    def __init__(self, size: int) -> None:
        self.size = size
        # An objective is charged for its coefficients, and for an overhead of 100 more. The count is rounded up.
        cached_objectives = -(-cache_sizes.OBJECTIVE_COEFFICIENTS // (size + 100))
        self.objective = lru_cache(cached_objectives)(self._objective)

    @abstractmethod
    def of(self, labeling: int) -> Array:
        """The tallies of one labeling."""

    @abstractmethod
    def of_rows(self, rows: Array, deadline: Deadline) -> Array:
        """[hypothesis, tally] the tallies of each row of a bit matrix."""

    @abstractmethod
    def _objective(self, form: Form) -> Objective: ...


class PoolTally(Tally):
    """One tally for each rate of a pool. Each is a sum over the points with the label 1."""

    linear = True

    def __init__(self, rates: Rates, point_of_row: Array, size: int) -> None:
        super().__init__(size)
        self.matrix = np.zeros((len(rates.each), size), rates.each[0].slopes.dtype)  # [tally, point]
        for line, rate in zip(self.matrix, rates.each, strict=True):
            np.add.at(line, point_of_row[rate.rows], rate.slopes)

    def of(self, labeling: int) -> Array:
        return self.matrix[:, bits.to_flags(labeling, self.size)].sum(axis=1)

    def of_rows(self, rows: Array, deadline: Deadline) -> Array:
        return sums_of(rows, self.matrix.T, deadline)

    def _objective(self, form: Form) -> Objective:
        return Objective(exact.integers(form.values(self.matrix.T), growth=self.size))


class GivenTally(Tally):
    """For a table that gives μ. The only tally is the numerator of μ, which is looked up by labeling."""

    linear = False

    def __init__(self, labelings: Labelings, numerators: Array, size: int) -> None:
        super().__init__(size)
        self.labelings = labelings
        self.numerators = exact.integers(numerators)
        self._position = lru_cache(cache_sizes.TABLE_POSITIONS)(labelings.position)

    def of(self, labeling: int) -> Array:
        return self._at(np.array([self._position(labeling)]))

    def of_rows(self, rows: Array, deadline: Deadline) -> Array:
        return self._at(self.labelings.positions(rows))[:, None]

    def _at(self, positions: Array) -> Array:
        if (positions < 0).any():
            raise Fault("a labeling that the table does not list was taken for a hypothesis")
        return self.numerators[positions]

    def _objective(self, form: Form) -> Objective:
        weight = form.weights[0]
        greatest = max(weight * int(self.numerators.min()), weight * int(self.numerators.max()))
        return Tabulated(np.zeros(self.size, np.int64), lambda labeling: weight * int(self.of(labeling)[0]), greatest)
