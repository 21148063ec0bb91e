"""The back end for the other solvers that PuLP drives, which are named as in `pulp:HiGHS`.

Only a finished solve is trusted. A solve that reaches its time limit gives no solution, and only the trivial bound.
"""

import math
from typing import Any

# PuLP imports highspy if it finds it, after which OR-Tools cannot load its own copy of HiGHS.
import ortools.sat.python.cp_model_helper  # noqa: F401
import pulp

from exactaudit.deadline import LONGEST_WAIT, spend
from exactaudit.errors import Fault, near_matches
from exactaudit.milp.model import Model, Request, Solution, Terms, evaluate

__all__ = ["COEFFICIENT_BITS", "OBJECTIVE_BITS", "pulp", "refusal", "solve", "translate"]

OBJECTIVE_BITS = 25  # of the objective's span. A floating-point solver must still tell apart values that differ by 1
COEFFICIENT_BITS = 12  # of a constraint's coefficient. Such a coefficient times TOLERANCE stays far below 1
TOLERANCE = 1e-9  # for integrality. The objective's span times this also stays far below 1

# The adapters that may be used, with their options. PuLP's adapters differ in which options they drop, and in what they
# call optimal or infeasible. The source of each adapter here shows that these options allow no gap, and that only a
# finished solve gets either status.
SOUND: dict[str, dict[str, Any]] = {
    "HiGHS": {"gapRel": 0, "gapAbs": 0, "mip_feasibility_tolerance": TOLERANCE},
    "HiGHS_CMD": {"gapRel": 0, "gapAbs": 0, "options": [f"mip_feasibility_tolerance={TOLERANCE}"]},
    "SCIP_PY": {"gapRel": 0, "gapAbs": 0, "options": [f"numerics/feastol={TOLERANCE}"]},
    # This adapter ignores gapRel=0, and prints to standard output unless it has an environment of its own.
    "GUROBI": {"MIPGap": 0, "MIPGapAbs": 0, "IntFeasTol": TOLERANCE, "manageEnv": True},
}
SUPPLIERS = {"HiGHS": "highspy", "SCIP_PY": "pyscipopt", "GUROBI": "gurobipy"}  # the package that each adapter needs


def refusal(name: str) -> str | None:
    """Why the named solver cannot be used, or None if it can."""
    adapter = name.removeprefix("pulp:")
    if adapter not in SOUND:
        return f"PuLP has no adapter of that name whose optima are known to be proofs; {near_matches(adapter, SOUND)}"
    if pulp.getSolver(adapter, msg=False).available():
        return None
    if adapter in SUPPLIERS:
        return f"it is not installed; try: pip install {SUPPLIERS[adapter]}"
    return "it is not on the PATH"


def translate(model: Model, request: Request) -> tuple[pulp.LpProblem, list[pulp.LpVariable]]:
    """The model as a minimisation of the negated objective, which is the only sense that MPS files carry."""
    problem = pulp.LpProblem("exactaudit", pulp.LpMinimize)
    variables = [
        problem.add_variable(f"x{number}", 0, upper, pulp.LpInteger) for number, upper in enumerate(model.upper)
    ]

    def expression(terms: Terms) -> pulp.LpAffineExpression:
        return pulp.LpAffineExpression({variables[variable]: coefficient for variable, coefficient in terms.items()})

    # Zero coefficients are included, because PuLP knows only the variables that appear in some expression.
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
    adapter = name.removeprefix("pulp:")
    seconds = request.deadline.remaining
    problem, variables = translate(model, request)
    limit = math.ceil(seconds) if seconds < LONGEST_WAIT else None
    try:
        problem.solve(pulp.getSolver(adapter, msg=False, timeLimit=limit, **SOUND[adapter]))
    except pulp.PulpSolverError as error:
        raise Fault(f"{adapter} failed: {error}") from error
    # These solvers take no budget of work and report none, so the work is estimated from the model's size.
    spend(10_000_000 + 20_000 * model.size)
    if request.deadline.remaining == 0:  # some solvers report a timeout as optimal or as infeasible
        return Solution(None, model.ceiling())
    if problem.status == pulp.LpStatusInfeasible:
        return Solution(None, None)
    if problem.sol_status != pulp.LpSolutionOptimal:
        raise Fault(f"{adapter} stopped early with the status {pulp.LpStatus[problem.status]}")
    values = [round(variable.value() or 0) for variable in variables]
    return Solution(values, evaluate(model.objective, values))
