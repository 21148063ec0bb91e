"""The best mix of some strategies against the worst target, as a linear program.

It packs as much of the strategies as it can without any target's queries summing to more than 1. Scaled to 1, those
amounts are the chances, and the dual is the hardest prior. A target gets its row only once a mix fails on it.
"""

import math
from typing import Any

import numpy as np
from flint import fmpz_mat

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime, spend
from exactaudit.milp import glop

TOLERANCE = 1e-10
NEW_ROWS = 30
PARAMETERS = "primal_feasibility_tolerance:1e-11 dual_feasibility_tolerance:1e-11"


class Mixing:
    def __init__(self, first: Array) -> None:
        """A strategy is given as the queries that it asks of each target, which are at least 1."""
        self._lp = glop.maximizing(PARAMETERS)
        self._amounts, self._rows, self._queries = list[Any](), dict[int, Any](), first[None].astype(np.int32)
        self.add(first)
        self._add_row(int(first.argmax()))

    @property
    def queries(self) -> Array:
        """[strategy, target]"""
        return self._queries[: len(self._amounts)]

    def add(self, queries: Array) -> None:
        if len(self._amounts) == len(self._queries):
            self._queries = np.tile(self._queries, (2, 1))
        self._queries[len(self._amounts)] = queries
        self._amounts.append(amount := self._lp.NumVar(0, math.inf, ""))
        self._lp.Objective().SetCoefficient(amount, 1)
        for target, row in self._rows.items():
            row.SetCoefficient(amount, int(queries[target]))

    def _add_row(self, target: int) -> None:
        self._rows[target] = row = self._lp.Constraint(-math.inf, 1)
        for amount, queries in zip(self._amounts, self.queries[:, target].tolist(), strict=True):
            row.SetCoefficient(amount, queries)

    def solve(self, deadline: Deadline) -> tuple[Array, Array]:
        """The chances of the strategies and the prior on the targets, in floats."""
        while True:
            if not glop.solved(self._lp, deadline):
                raise OutOfTime
            spend(100_000 + len(self._rows) * len(self._amounts) * (60 + 2 * self._lp.iterations()))
            amounts = np.array([max(0, each.solution_value()) for each in self._amounts])
            loads = amounts[amounts > 0] @ self.queries[amounts > 0]
            spend(2 * self.queries.size)
            loads[list(self._rows)] = 0
            if not len(failing := np.flatnonzero(loads > 1 + TOLERANCE)):
                break
            for target in failing[np.argsort(-loads[failing], kind="stable")[:NEW_ROWS]].tolist():
                self._add_row(target)
        prior = np.zeros(len(loads))
        prior[list(self._rows)] = [max(0, row.dual_value()) for row in self._rows.values()]
        self._basis = (
            [place for place, each in enumerate(self._amounts) if each.basis_status() == self._lp.BASIC],
            [target for target, row in self._rows.items() if row.basis_status() != self._lp.BASIC],
        )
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
