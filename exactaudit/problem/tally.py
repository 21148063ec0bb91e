"""From labelings to their tallies, and from a form to the objective that an optimiser takes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.problem.forms import Form
from exactaudit.problem.objective import Objective, Tabulated, sums_of
from exactaudit.problem.rates import Rates

KEPT_COEFFICIENTS = 10_000_000  # of all objectives together


class Tally(ABC):
    linear: bool  # whether a point's label moves the tallies by the same amount in every labeling

    def __init__(self, size: int) -> None:
        self.size = size
        self.objective = lru_cache(max(4, KEPT_COEFFICIENTS // (size + 100)))(self._objective)

    @abstractmethod
    def of(self, labeling: int) -> Array: ...

    @abstractmethod
    def of_rows(self, rows: Array, deadline: Deadline) -> Array:
        """[hypothesis, tally]"""

    @abstractmethod
    def _objective(self, form: Form) -> Objective: ...


class PoolTally(Tally):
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
    """The one tally is the numerator of a μ that is given for each labeling."""

    linear = False

    def __init__(self, numerators: Mapping[int, int], size: int) -> None:
        super().__init__(size)
        self.numerators = numerators
        self._kind = exact.integers(list(numerators.values())).dtype

    def of(self, labeling: int) -> Array:
        return np.array([self.numerators[labeling]], self._kind)

    def of_rows(self, rows: Array, deadline: Deadline) -> Array:
        return np.array([self.numerators[labeling] for labeling in bits.row_masks(rows)], self._kind)[:, None]

    def _objective(self, form: Form) -> Objective:
        values = {labeling: form.weights[0] * each for labeling, each in self.numerators.items()}
        return Tabulated(np.zeros(self.size, np.int64), values)
