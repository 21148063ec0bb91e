"""The best mix of some strategies against the worst target, as a linear program.

Let q[s, t] be the number of queries that strategy s asks of target t. The program maximises Σ x[s] over x ≥ 0, subject
to Σ x[s]·q[s, t] ≤ 1 for each target t. Scaled to sum to 1, x gives the probabilities of the strategies, and the dual
gives the hardest prior. Rows are generated lazily: a target gets its row only once a solution violates it.
"""

from typing import Any

import numpy as np
from flint import fmpz_mat

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.milp.glop import PackingLp

TOLERANCE = 1e-10  # the relative violation that is put down to rounding. It must exceed the solver's own tolerances
NEW_ROWS = 30  # the most violated rows that are added at once. More take fewer solves, of a larger program
PARAMETERS = "primal_feasibility_tolerance:1e-11 dual_feasibility_tolerance:1e-11"


class Mixing:
    """The program over the strategies added so far. A strategy is given as its queries for each target, all ≥ 1."""

    def __init__(self, first: Array) -> None:
        self._lp = PackingLp(PARAMETERS)  # a column for each strategy
        self._strategies = 0
        self._targets: list[int] = []  # those that have a row, in the order of the rows
        self._queries = first[None].astype(np.int32)  # with room to grow
        self.add(first)
        self._add_row(int(first.argmax()))

    @property
    def queries(self) -> Array:
        """[strategy, target] the number of queries."""
        return self._queries[: self._strategies]

    def add(self, queries: Array) -> None:
        if self._strategies == len(self._queries):
            self._queries = np.tile(self._queries, (2, 1))
        self._queries[self._strategies] = queries
        self._strategies += 1
        self._lp.add_column(enumerate(queries[self._targets].tolist()))

    def _add_row(self, target: int) -> None:
        self._targets.append(target)
        self._lp.add_row(1, enumerate(self.queries[:, target].tolist()))

    def solve(self, deadline: Deadline) -> tuple[Array, Array] | None:
        """The probabilities of the strategies and the prior on the targets, in floats. None if the LP solver fails."""
        while True:
            if not self._lp.solve(deadline):
                deadline.check()
                return None
            spend(100_000 + len(self._targets) * self._strategies * (60 + 2 * self._lp.iterations))
            amounts = self._lp.values()
            loads = amounts[amounts > 0] @ self.queries[amounts > 0]
            spend(2 * self.queries.size)
            loads[self._targets] = 0
            violated = np.flatnonzero(loads > 1 + TOLERANCE)
            if len(violated) == 0:
                break
            worst_first = violated[np.argsort(-loads[violated], kind="stable")]
            for target in worst_first[:NEW_ROWS].tolist():
                self._add_row(target)
        prior = np.zeros(len(loads))
        prior[self._targets] = self._lp.duals()
        used, tight_rows = self._lp.basis()
        self._basis = used, [self._targets[row] for row in tight_rows]
        return amounts / amounts.sum(), prior / prior.sum()

    def exactly(self) -> tuple[Array, Array]:
        """The mix and the prior as integer weights, from the basis of the last `solve` in exact arithmetic.

        The basis was chosen in floats, so the caller must check that they are optimal.
        """
        used, tight = self._basis
        basis = fmpz_mat(self.queries[used][:, tight].tolist())
        spend(200_000 + 10 * len(used) ** 3)
        strategies, targets = self.queries.shape
        chances = np.zeros(strategies, object)
        chances[used] = _equalising_weights(basis.transpose())
        prior = np.zeros(targets, object)
        prior[tight] = _equalising_weights(basis)
        return exact.integers(chances, 1 << 20), exact.integers(prior, 1 << 22)


def _equalising_weights(matrix: fmpz_mat) -> list[int]:
    """The solution of matrix · x = 1, scaled to integers, with negative entries raised to 0."""
    solution: Any = matrix.solve(fmpz_mat([[1]] * matrix.nrows()))
    numerators, _ = solution.numer_denom()
    return [max(0, int(each)) for each in numerators.entries()]
