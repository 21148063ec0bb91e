"""Packing linear programs that change a little between solves, solved by GLOP with warm starts.

The results are floats and prove nothing. Callers check them in exact arithmetic.
"""

import math
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import LONGEST_WAIT, Deadline, loading

Entries = Iterable[tuple[int, float]]  # positions with their coefficients


def _new_solver(parameters: str) -> Any:
    """A GLOP solver without presolve or scaling, either of which would lose the basis between solves."""
    with loading():
        try:
            pywraplp = import_module("ortools.linear_solver.python.pywraplp")
        except ModuleNotFoundError:  # before OR-Tools 10
            pywraplp = import_module("ortools.linear_solver.pywraplp")
    solver = pywraplp.Solver.CreateSolver("GLOP")
    solver.SetSolverSpecificParametersAsString(f"use_preprocessing:false use_scaling:false {parameters}")
    return solver


class PackingLp:
    """Maximise the sum of non-negative variables, while each row stays within its capacity.

    Rows and columns are numbered in the order in which they were added.
    """

    def __init__(self, parameters: str = "") -> None:
        """`parameters` are GLOP's own, in its text format."""
        self._parameters = parameters
        self._solver = _new_solver(parameters)
        self._solver.Objective().SetMaximization()
        self._columns: list[Any] = []
        self._rows: list[Any] = []

    def add_row(self, capacity: float, entries: Entries = ()) -> int:
        row = self._solver.Constraint(-math.inf, capacity)
        for column, coefficient in entries:
            row.SetCoefficient(self._columns[column], coefficient)
        self._rows.append(row)
        return len(self._rows) - 1

    def add_column(self, entries: Entries, upper: float = math.inf) -> int:
        column = self._solver.NumVar(0, upper, "")
        self._solver.Objective().SetCoefficient(column, 1)
        for row, coefficient in entries:
            self._rows[row].SetCoefficient(column, coefficient)
        self._columns.append(column)
        return len(self._columns) - 1

    def set_capacity(self, row: int, capacity: float) -> None:
        self._rows[row].SetUb(capacity)

    def solve(self, deadline: Deadline) -> bool:
        """Resume from the last basis, and start afresh if that fails. Return whether an optimum was found."""
        if self._resume(deadline):
            return True
        if deadline.remaining == 0:
            return False
        self._forget_basis()
        return self._resume(deadline)

    def _resume(self, deadline: Deadline) -> bool:
        self._solver.SetTimeLimit(math.ceil(1000 * min(deadline.remaining, LONGEST_WAIT)) + 1)
        return bool(self._solver.Solve() == self._solver.OPTIMAL)

    def _forget_basis(self) -> None:
        """GLOP ignores the parameter INCREMENTALITY, so only a new solver starts afresh."""
        from ortools.linear_solver.linear_solver_pb2 import MPModelProto

        model = MPModelProto()
        self._solver.ExportModelToProto(model)
        self._solver = _new_solver(self._parameters)
        self._solver.LoadModelFromProto(model)
        self._columns = list(self._solver.variables())
        self._rows = list(self._solver.constraints())

    @property
    def iterations(self) -> int:
        return int(self._solver.iterations())

    @property
    def optimum(self) -> float:
        return float(self._solver.Objective().Value())

    def values(self) -> Array:
        """[column] the primal solution, with negative rounding noise set to 0."""
        return np.array([column.solution_value() for column in self._columns]).clip(min=0)

    def reduced_costs(self) -> Array:
        """[column] the reduced costs. At an optimum, that of a column at 0 is at most 0."""
        return np.array([column.reduced_cost() for column in self._columns])

    def duals(self) -> Array:
        """[row] the dual solution, with negative rounding noise set to 0."""
        return np.array([row.dual_value() for row in self._rows]).clip(min=0)

    def basis(self) -> tuple[list[int], list[int]]:
        """The basic columns, and the tight rows whose slacks are not basic. The two lists have the same length."""
        basic = self._solver.BASIC
        columns = [place for place, column in enumerate(self._columns) if column.basis_status() == basic]
        rows = [place for place, row in enumerate(self._rows) if row.basis_status() != basic]
        return columns, rows
