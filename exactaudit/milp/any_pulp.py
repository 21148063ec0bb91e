"""The back end for any solver that PuLP drives, named as `pulp:GLPK_CMD`. Only a finished solve gives a bound."""

import math

# PuLP imports highspy if it finds it, after which OR-Tools cannot load its own copy of HiGHS.
import ortools.sat.python.cp_model_helper  # noqa: F401
import pulp

from exactaudit.errors import Fault, InputError, near_matches
from exactaudit.milp.model import Model, Request, Solution, Terms, evaluate

__all__ = ["COEFFICIENT_BITS", "OBJECTIVE_BITS", "pulp", "solve", "translate"]

OBJECTIVE_BITS = 25  # floating-point solvers must still tell apart two values that differ by 1
COEFFICIENT_BITS = 12  # times the integrality tolerance, this stays far below 1


def translate(model: Model, request: Request) -> tuple[pulp.LpProblem, list[pulp.LpVariable]]:
    """The model as a minimisation of the negated objective, which is the only sense that MPS files carry."""
    problem = pulp.LpProblem("exactaudit", pulp.LpMinimize)
    variables = [
        problem.add_variable(f"x{number}", 0, upper, pulp.LpInteger) for number, upper in enumerate(model.upper)
    ]

    def expression(terms: Terms) -> pulp.LpAffineExpression:
        return pulp.LpAffineExpression({variables[variable]: coefficient for variable, coefficient in terms.items()})

    problem += expression({variable: -model.objective.get(variable, 0) for variable in range(len(variables))})
    for terms, low, high in model.constraints:
        request.deadline.check()
        row = expression(terms or {0: 0})
        if low == high:
            problem += row == low
            continue
        if low is not None:
            problem += row >= low
        if high is not None:
            problem += row <= high
    return problem, variables


def solve(model: Model, request: Request, name: str) -> Solution:
    wanted, seconds = name.partition(":")[2], request.deadline.remaining
    available = pulp.listSolvers(onlyAvailable=True)
    if wanted not in available:
        raise InputError(f"PuLP has no working solver {wanted!r} here; {near_matches(wanted, available)}")
    problem, variables = translate(model, request)
    options = {} if wanted == "GLPK_CMD" else {"gapRel": 0}  # GLPK takes no such option, and allows no gap
    limit = None if math.isinf(seconds) else math.ceil(seconds)
    try:
        problem.solve(pulp.getSolver(wanted, msg=False, timeLimit=limit, **options))
    except pulp.PulpSolverError as error:
        raise Fault(f"{wanted} failed: {error}") from error
    if request.deadline.passed:  # some solvers report a timeout as optimal or as infeasible
        return Solution(None, model.ceiling())
    if problem.status == pulp.LpStatusInfeasible:
        return Solution(None, None)
    if problem.sol_status != pulp.LpSolutionOptimal:
        raise Fault(f"{wanted} stopped early with the status {pulp.LpStatus[problem.status]}")
    values = [round(variable.value() or 0) for variable in variables]
    return Solution(values, evaluate(model.objective, values))
