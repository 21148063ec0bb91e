"""The back end for the other solvers that PuLP drives, named as `pulp:HiGHS`. Only a finished solve gives a bound."""

import math
from typing import Any

# PuLP imports highspy if it finds it, after which OR-Tools cannot load its own copy of HiGHS.
import ortools.sat.python.cp_model_helper  # noqa: F401
import pulp

from exactaudit.deadline import LONGEST_WAIT, spend
from exactaudit.errors import Fault, near_matches
from exactaudit.milp.model import Model, Request, Solution, Terms, evaluate

__all__ = ["COEFFICIENT_BITS", "OBJECTIVE_BITS", "pulp", "refusal", "solve", "translate"]

OBJECTIVE_BITS = 25  # floating-point solvers must still tell apart two values that differ by 1
COEFFICIENT_BITS = 12  # times the integrality tolerance, this stays far below 1
TOLERANCE = 1e-9  # times the span of an objective, this does too

# PuLP's adapters differ in which options they drop, and in what they call optimal or infeasible. With these options,
# the source of each of these shows that no gap is allowed, and that only a finished solve gets either status.
SOUND: dict[str, dict[str, Any]] = {
    "HiGHS": {"gapRel": 0, "gapAbs": 0, "mip_feasibility_tolerance": TOLERANCE},
    "HiGHS_CMD": {"gapRel": 0, "gapAbs": 0, "options": [f"mip_feasibility_tolerance={TOLERANCE}"]},
    "SCIP_PY": {"gapRel": 0, "gapAbs": 0, "options": [f"numerics/feastol={TOLERANCE}"]},
    # This adapter ignores gapRel=0, and prints to standard output unless it has an environment of its own.
    "GUROBI": {"MIPGap": 0, "MIPGapAbs": 0, "IntFeasTol": TOLERANCE, "manageEnv": True},
}
SUPPLIERS = {"HiGHS": "highspy", "SCIP_PY": "pyscipopt", "GUROBI": "gurobipy"}


def refusal(name: str) -> str | None:
    wanted = name.partition(":")[2]
    if wanted not in SOUND:
        return f"PuLP has no adapter of that name whose optima are known to be proofs; {near_matches(wanted, SOUND)}"
    if not pulp.getSolver(wanted, msg=False).available():
        return (
            f"it is not installed; try: pip install {SUPPLIERS[wanted]}"
            if wanted in SUPPLIERS
            else "it is not on the PATH"
        )
    return None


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
    problem, variables = translate(model, request)
    limit = math.ceil(seconds) if seconds < LONGEST_WAIT else None
    try:
        problem.solve(pulp.getSolver(wanted, msg=False, timeLimit=limit, **SOUND[wanted]))
    except pulp.PulpSolverError as error:
        raise Fault(f"{wanted} failed: {error}") from error
    spend(10_000_000 + 20_000 * model.size)  # these cannot be held to a turn, and do not say what they did
    if request.deadline.remaining == 0:  # some solvers report a timeout as optimal or as infeasible
        return Solution(None, model.ceiling())
    if problem.status == pulp.LpStatusInfeasible:
        return Solution(None, None)
    if problem.sol_status != pulp.LpSolutionOptimal:
        raise Fault(f"{wanted} stopped early with the status {pulp.LpStatus[problem.status]}")
    values = [round(variable.value() or 0) for variable in variables]
    return Solution(values, evaluate(model.objective, values))
