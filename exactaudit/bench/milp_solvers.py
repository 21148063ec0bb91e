"""Adapters that run a MILP solver on a model's file, for the suite `models`.

Each solver keeps its own defaults, except that no optimality gap is allowed and CP-SAT and HiGHS are held to one
thread. An adapter only reports what its solver claims, and `models.judge` checks the claim.
"""

import math
import re
import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ortools.sat.python import cp_model

from exactaudit.bench.models import Answer
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError, near_matches, require
from exactaudit.io.plugins import load_object
from exactaudit.milp.any_pulp import pulp
from exactaudit.milp.cbc import executable_of

Run = Callable[[Path, float], Answer]


def cpsat(path: Path, seconds: float, linearization: int = 1) -> Answer:
    """Linearization level 2 puts the clauses into the LP, which is far better on set covers and far worse on trees."""
    model = cp_model.CpModel()
    solver = cp_model.CpSolver()
    model.proto.parse_text_format(path.with_suffix(".pbtxt").read_text())
    solver.parameters.max_time_in_seconds = seconds
    solver.parameters.num_workers = 1
    solver.parameters.absolute_gap_limit = 0
    solver.parameters.linearization_level = linearization
    solver.parameters.catch_sigint_signal = False  # CP-SAT would not restore Python's handler
    status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return Answer(None, math.inf if status == cp_model.INFEASIBLE else -math.inf)
    values = {f"x{n}": value for n, value in enumerate(solver.response_proto.solution)}
    return Answer(values, solver.best_objective_bound)


def cbc(path: Path, seconds: float) -> Answer:
    """CBC may report "infeasible" when time runs out in its presolve, so that counts only within the limit."""
    options = ["-ratio", "0", "-allow", "0", "-timeMode", "elapsed", "-seconds", str(seconds)]
    command = [executable_of("cbc"), str(path), *options, "-solve", "-solution", str(path.with_suffix(".sol"))]
    log = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", check=True).stdout
    status, *lines = path.with_suffix(".sol").read_text().splitlines()
    if "nfeasible" in status:
        spent = re.search(r"\(Wallclock seconds\):\s+([\d.]+)\s*$", log)
        return Answer(None, math.inf if spent and float(spent[1]) < seconds else -math.inf)
    values = {name: float(value) for *_, name, value, _ in map(str.split, lines)}
    if status.startswith("Optimal"):
        return Answer(values, float(status.split()[-1]))
    bound = re.search(r"^Lower bound:\s+(\S+)$", log, re.MULTILINE)
    return Answer(None if "no integer solution" in status else values, float(bound[1]) if bound else -math.inf)


def highs(path: Path, seconds: float) -> Answer:
    highspy = require("highspy", "highs")
    solver = highspy.Highs()
    for option in {"output_flag": False, "threads": 1, "time_limit": float(seconds), "mip_rel_gap": 0.0}.items():
        solver.setOptionValue(*option)
    solver.readModel(str(path))
    solver.run()
    if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return Answer(None, math.inf)
    found = solver.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible
    values = dict(zip(solver.getLp().col_names_, solver.getSolution().col_value, strict=True)) if found else None
    return Answer(values, solver.getInfo().mip_dual_bound)


def scip(path: Path, seconds: float) -> Answer:
    solver = require("pyscipopt", "scip").Model()
    solver.hideOutput()
    solver.readProblem(str(path))
    solver.setParam("limits/time", seconds)
    solver.optimize()
    if solver.getStatus() == "infeasible":
        return Answer(None, math.inf)
    values = {each.name: solver.getVal(each) for each in solver.getVars()} if solver.getNSols() else None
    return Answer(values, solver.getDualbound())


def through_pulp(name: str, path: Path, seconds: float) -> Answer:
    """PuLP gives no bound for a stopped solve, and some of its adapters report one as optimal or infeasible."""
    clock = Deadline(seconds)
    variables, problem = pulp.LpProblem.fromMPS(str(path))
    problem.solve(pulp.getSolver(name, msg=False, timeLimit=seconds, gapRel=0))
    finished = not clock.passed
    if problem.sol_status not in (pulp.LpSolutionOptimal, pulp.LpSolutionIntegerFeasible):
        return Answer(None, math.inf if finished and problem.status == pulp.LpStatusInfeasible else -math.inf)
    optimal = finished and problem.sol_status == pulp.LpSolutionOptimal
    bound = (pulp.value(problem.objective) or 0) if optimal else -math.inf
    return Answer({key: each.value() or 0 for key, each in variables.items()}, bound)


def _users_own(solve: Callable[[str, float], Any], path: Path, seconds: float) -> Answer:
    match solve(str(path), seconds):
        case (Mapping() | None as values, bound):
            numbers = values and {name: float(value) for name, value in values.items()}
            return Answer(numbers, -math.inf if bound is None else float(bound))
    raise InputError("a solver must return a pair: a mapping from variable to value, or None, and then its bound")


SOLVERS: dict[str, Run] = {
    "cpsat": cpsat,
    "cpsat-lp": partial(cpsat, linearization=2),
    "cbc": cbc,
    "highs": highs,
    "scip": scip,
}
EXTRAS = {"highs": "highspy", "scip": "pyscipopt"}


def find_solver(name: str) -> Run:
    """The adapter with this name. The solver's package is imported here, before any clock starts."""
    if name.startswith("pulp:"):
        wanted = name.removeprefix("pulp:")
        known = pulp.listSolvers(onlyAvailable=True)
        if wanted not in known:
            raise InputError(f"PuLP finds no solver {wanted!r}; {near_matches(wanted, known)}")
        return partial(through_pulp, wanted)
    if ":" in name:
        return partial(_users_own, load_object(name))
    if name not in SOLVERS:
        raise InputError(f"unknown solver {name!r}; {near_matches(name, [*SOLVERS, 'pulp:NAME', 'module:function'])}")
    if name in EXTRAS:
        require(EXTRAS[name], name)
    return SOLVERS[name]
