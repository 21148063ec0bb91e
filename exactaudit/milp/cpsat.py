"""The OR-Tools CP-SAT back end."""

import math
from concurrent.futures import ThreadPoolExecutor, wait

from ortools.sat.python import cp_model

from exactaudit.deadline import TICKS, spend
from exactaudit.errors import Fault
from exactaudit.milp.model import Model, Request, Solution, Terms, evaluate

OBJECTIVE_BITS = 50  # bounds come back as doubles
COEFFICIENT_BITS = 28  # so that no sum nears 64 bits, where the Python layer would overflow silently
# In 9.15, the presolve has given false optima and a false INFEASIBLE (google/or-tools issues 5293 and 5274). So have
# ten workers or more without it (issue 5295). Our models solve about as fast with no presolve, so neither is used.
MOST_WORKERS = 8


def refusal(_name: str) -> None:
    """It runs wherever the package does."""


def translate(model: Model, request: Request) -> cp_model.CpModel:
    target = cp_model.CpModel()
    variables = [target.new_int_var(0, upper, f"x{number}") for number, upper in enumerate(model.upper)]

    def expression(terms: Terms) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.weighted_sum([variables[variable] for variable in terms], list(terms.values()))

    for terms, low, high in model.constraints:
        request.deadline.check()
        target.add_linear_constraint(
            expression(terms), cp_model.INT_MIN if low is None else low, cp_model.INT_MAX if high is None else high
        )
    target.maximize(expression(model.objective))
    return target


class _StopAtTarget(cp_model.CpSolverSolutionCallback):
    def __init__(self, target: int) -> None:
        super().__init__()
        self.target = target

    def on_solution_callback(self) -> None:
        if self.objective_value >= self.target:
            self.stop_search()


def solve(model: Model, request: Request, _name: str) -> Solution:
    target = translate(model, request)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = request.deadline.remaining
    solver.parameters.max_deterministic_time = request.deadline.work_left
    solver.parameters.num_workers = min(request.threads, MOST_WORKERS)
    solver.parameters.random_seed = request.seed
    solver.parameters.absolute_gap_limit = 0  # the default calls a near miss optimal
    solver.parameters.catch_sigint_signal = False  # or Ctrl-C would never reach Python
    solver.parameters.linearization_level = 2  # puts implications and clauses into the LP
    solver.parameters.cp_model_presolve = False
    solver.parameters.use_lns = False  # it presolves its sub-problems, one of which may be the whole model
    bounds = [model.ceiling()]

    def on_bound(bound: float) -> None:
        bounds.append(math.floor(bound + 0.5))
        if request.floor is not None and bounds[-1] <= request.floor:
            solver.stop_search()

    solver.best_bound_callback = on_bound
    callback = None if request.target is None else _StopAtTarget(request.target)

    with ThreadPoolExecutor(1) as pool:  # this thread stays free to take Ctrl-C
        running = pool.submit(solver.solve, target, callback)
        try:
            while not wait([running], timeout=0.1).done:  # once polars is loaded, a signal ends no endless wait
                pass
            status = running.result()
        finally:
            while not running.done():
                solver.stop_search()
                wait([running], timeout=0.02)

    spend(2_000_000 + 4_000 * model.size + TICKS * solver.deterministic_time)
    if status == cp_model.INFEASIBLE:
        return Solution(None, None)
    if status == cp_model.UNKNOWN:
        return Solution(None, min(bounds))  # the bound in the response can then be a false 0
    if status == cp_model.MODEL_INVALID:
        raise Fault(f"CP-SAT refused a model: {target.validate()}")
    values = list(solver.response_proto.solution)
    if status == cp_model.OPTIMAL:
        return Solution(values, evaluate(model.objective, values))
    return Solution(values, min(*bounds, math.floor(solver.best_objective_bound + 0.5)))
