"""Linear programs that change a little between solves, on GLOP. It only proposes, and callers check exactly."""

import math
from typing import Any

from exactaudit.deadline import Deadline, loading


def maximizing(parameters: str = "") -> Any:
    """With no presolve or scaling, which would lose the basis from one solve to the next."""
    with loading():
        from ortools.linear_solver import pywraplp
    lp = pywraplp.Solver.CreateSolver("GLOP")
    lp.SetSolverSpecificParametersAsString(f"use_preprocessing:false use_scaling:false {parameters}")
    lp.Objective().SetMaximization()
    return lp


def solved(lp: Any, deadline: Deadline) -> bool:
    """From the last basis, or afresh if that has gone bad."""
    from ortools.linear_solver.pywraplp import MPSolverParameters

    afresh = MPSolverParameters()
    afresh.SetIntegerParam(afresh.INCREMENTALITY, afresh.INCREMENTALITY_OFF)
    for parameters in (MPSolverParameters(), afresh):
        lp.SetTimeLimit(math.ceil(1000 * min(deadline.remaining, 1e6)) + 1)
        if lp.Solve(parameters) == lp.OPTIMAL:
            return True
    return False
