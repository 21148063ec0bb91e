"""The OR-Tools CP-SAT back end."""

import math
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from ortools.sat.python import cp_model

from exactaudit.deadline import TICKS, spend
from exactaudit.errors import Fault
from exactaudit.milp.model import Model, Request, Solution, Terms, evaluate

OBJECTIVE_BITS = 50  # of the objective's span. Bounds come back as doubles, which must hold them exactly
COEFFICIENT_BITS = 28  # of a constraint's coefficient. Sums near 64 bits would overflow silently in the Python layer
# In OR-Tools 9.15, presolve has given false optima and a false INFEASIBLE (google/or-tools issues 5293 and 5274), so
# `solve` turns it off. Our models solve about as fast without it. Without presolve, ten workers or more have also
# given a false INFEASIBLE (issue 5295), hence this limit.
MOST_WORKERS = 8


def refusal(_name: str) -> None:
    """CP-SAT is never refused, since OR-Tools is a required dependency."""


def translate(model: Model, request: Request) -> cp_model.CpModel:
    translated = cp_model.CpModel()
    variables = [translated.new_int_var(0, upper, f"x{number}") for number, upper in enumerate(model.upper)]

    def expression(terms: Terms) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.weighted_sum([variables[variable] for variable in terms], list(terms.values()))

    for terms, low, high in model.constraints:
        request.deadline.check()
        translated.add_linear_constraint(
            expression(terms), cp_model.INT_MIN if low is None else low, cp_model.INT_MAX if high is None else high
        )
    translated.maximize(expression(model.objective))
    return translated


class _StopAtTarget(cp_model.CpSolverSolutionCallback):
    def __init__(self, target: int) -> None:
        super().__init__()
        self.target = target

    def on_solution_callback(self) -> None:
        if self.objective_value >= self.target:
            self.stop_search()


def _new_solver(request: Request) -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = request.deadline.remaining
    solver.parameters.max_deterministic_time = request.deadline.work_left
    solver.parameters.num_workers = min(request.threads, MOST_WORKERS)
    solver.parameters.random_seed = request.seed
    solver.parameters.absolute_gap_limit = 0  # the default calls a near miss optimal
    solver.parameters.catch_sigint_signal = False  # or Ctrl-C would never reach Python
    solver.parameters.linearization_level = 2  # puts implications and clauses into the LP
    solver.parameters.cp_model_presolve = False
    solver.parameters.use_lns = False  # LNS presolves its sub-problems, one of which may be the whole model
    return solver


def _run_interruptibly(solver: cp_model.CpSolver, translated: cp_model.CpModel, callback: _StopAtTarget | None) -> Any:
    """Solve in another thread, so that this thread stays free to take Ctrl-C. Return the status."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(solver.solve, translated, callback)
        try:
            # Once polars is loaded, a signal no longer interrupts a wait that has no timeout.
            while not wait([running], timeout=0.1).done:
                pass
            return running.result()
        finally:
            while not running.done():
                solver.stop_search()
                wait([running], timeout=0.02)


def solve(model: Model, request: Request, _name: str) -> Solution:
    translated = translate(model, request)
    solver = _new_solver(request)
    bounds = [model.ceiling()]  # and each bound that CP-SAT announces while it solves

    def on_bound(bound: float) -> None:
        bounds.append(math.floor(bound + 0.5))
        if request.floor is not None and bounds[-1] <= request.floor:
            solver.stop_search()

    solver.best_bound_callback = on_bound
    callback = None if request.target is None else _StopAtTarget(request.target)
    status = _run_interruptibly(solver, translated, callback)

    spend(2_000_000 + 4_000 * model.size + TICKS * solver.deterministic_time)
    if status == cp_model.INFEASIBLE:
        return Solution(None, None)
    if status == cp_model.UNKNOWN:
        return Solution(None, min(bounds))  # the bound in the response can then be a false 0
    if status == cp_model.MODEL_INVALID:
        raise Fault(f"CP-SAT refused a model: {translated.validate()}")
    values = list(solver.response_proto.solution)
    if status == cp_model.OPTIMAL:
        return Solution(values, evaluate(model.objective, values))
    return Solution(values, min(*bounds, math.floor(solver.best_objective_bound + 0.5)))
