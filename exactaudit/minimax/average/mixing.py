"""The best mix of some strategies against the worst target, as a linear program.

It packs as much of the strategies as it can without any target's queries summing to more than 1. Scaled to 1, those
amounts are the chances, and the dual is the hardest prior. A target gets its row only once a mix fails on it.
"""

from typing import Any

import numpy as np
from flint import fmpz_mat

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.milp.glop import PackingLp

TOLERANCE = 1e-10
NEW_ROWS = 30
PARAMETERS = "primal_feasibility_tolerance:1e-11 dual_feasibility_tolerance:1e-11"


class Mixing:
    def __init__(self, first: Array) -> None:
        """A strategy is given as the queries that it asks of each target, which are at least 1."""
        self._lp = PackingLp(PARAMETERS)  # a column for each strategy
        self._strategies = 0
        self._targets: list[int] = []  # those that have a row, in the order of the rows
        self._queries = first[None].astype(np.int32)  # with room to grow
        self.add(first)
        self._add_row(int(first.argmax()))

    @property
    def queries(self) -> Array:
        """[strategy, target]"""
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
        """The chances of the strategies and the prior on the targets, in floats. None if the LP solver fails."""
        while True:
            if not self._lp.solve(deadline):
                deadline.check()
                return None
            spend(100_000 + len(self._targets) * self._strategies * (60 + 2 * self._lp.iterations))
            amounts = self._lp.values()
            loads = amounts[amounts > 0] @ self.queries[amounts > 0]
            spend(2 * self.queries.size)
            loads[self._targets] = 0
            if not len(failing := np.flatnonzero(loads > 1 + TOLERANCE)):
                break
            for target in failing[np.argsort(-loads[failing], kind="stable")[:NEW_ROWS]].tolist():
                self._add_row(target)
        prior = np.zeros(len(loads))
        prior[self._targets] = self._lp.duals()
        used, tight_rows = self._lp.basis()
        self._basis = used, [self._targets[row] for row in tight_rows]
        return amounts / amounts.sum(), prior / prior.sum()

    def exactly(self) -> tuple[Array, Array]:
        """The same from the last solve's basis, as whole-number weights. The caller checks that they are optimal."""
        used, tight = self._basis
        basis, ones = fmpz_mat(self.queries[used][:, tight].tolist()), fmpz_mat([[1]] * len(used))
        spend(200_000 + 10 * len(used) ** 3)
        chances, prior = (np.zeros(size, object) for size in self.queries.shape)
        for weights, places, matrix in ((chances, used, basis.transpose()), (prior, tight, basis)):
            solution: Any = matrix.solve(ones)
            weights[places] = [max(0, int(each)) for each in solution.numer_denom()[0].entries()]
        return exact.integers(chances, 1 << 20), exact.integers(prior, 1 << 22)
