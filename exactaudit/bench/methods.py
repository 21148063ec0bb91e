"""What each suite measures.

A `Suite` prepares a task before the clock starts, and returns a function that performs the run. That function times
itself and returns an `Outcome`. All of this happens in the process of `child.py`.
"""

import math
import tempfile
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import exactaudit as api
from exactaudit.bench import commands, experiment, models, peers
from exactaudit.bench.rows import Task
from exactaudit.deadline import Deadline
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance
from exactaudit.theory.trial import sampled_targets


class Outcome(NamedTuple):
    solved: bool
    seconds: float
    proved: Sequence[tuple[int | Fraction, int | Fraction]]  # an interval for each quantity of the suite
    figures: dict[str, Any]  # the key `error` marks a wrong answer


class Method(NamedTuple):
    """A method, written as `name[@number][,parameters]`.

    `auto@2` is auto on two threads, `teaching@50` is teaching on 50 random targets, and `auto,descent=off` is auto
    with other search parameters.
    """

    name: str
    number: int | None
    parameters: str

    @classmethod
    def of(cls, text: str) -> "Method":
        head, _, parameters = text.partition(",")
        name, _, number = head.rpartition("@")
        return cls(name, int(number), parameters) if name and number.isdecimal() else cls(head, None, parameters)


def _proved(*ranges: tuple[Any, Any]) -> list[tuple[int | Fraction, int | Fraction]]:
    """The intervals that have bounds. A result has none if no hypothesis fits the answers."""
    return [(low, high) for low, high in ranges if low is not None]


def _certificate_figures(result: Any) -> dict[str, Any]:
    """Write a certificate of the result and verify it. A rejected certificate is a fault."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "certificate.json")
        clock = Deadline()
        api.write_certificate(result, path)
        figures = {"write_seconds": clock.elapsed, "bytes": path.stat().st_size}
        verdict = api.verify(path)
    if not verdict.valid:
        raise api.Fault(f"the certificate was rejected: {verdict.reason}")
    return figures | {"verify_seconds": verdict.seconds, "lower": verdict.lower, "upper": verdict.upper}


def run_cost(instance: Instance, task: Task) -> Outcome:
    name, threads, parameters = Method.of(task.method)
    if name in ("plain", "streed"):
        solve = peers.plain_recursion if name == "plain" else peers.streed
        cost, seconds = solve(instance, task.time_limit)
        return Outcome(cost is not None, seconds, [] if cost is None else [(cost, cost)], {})
    certify = name == "certified"
    result = api.cost(
        instance,
        solver="auto" if certify else name,
        threads=threads or 1,
        time_limit=task.time_limit,
        memory=task.memory,
        random_state=task.seed,
        certify=certify,
        parameters=parameters,
    )
    figures: dict[str, Any] = {
        "method": result.method,
        "rests_on": result.rests_on,
        "solver_calls": result.solver_calls,
        "statistics": [each.to_dict() for each in result.statistics],
    }
    if certify:
        figures |= _certificate_figures(result)
    proved = _proved((result.lower_bound, result.upper_bound))
    return Outcome(result.status == "optimal", result.seconds, proved, figures)


def run_expected(instance: Instance, task: Task) -> Outcome:
    """The suite is named after the objective."""
    result = api.cost(
        instance, objective=task.suite, time_limit=task.time_limit, memory=task.memory, solver=task.method
    )
    return Outcome(result.status == "optimal", result.seconds, _proved((result.lower_bound, result.upper_bound)), {})


def run_diameter(instance: Instance, task: Task) -> Outcome:
    name, threads, _ = Method.of(task.method)
    if name == "contree":
        return Outcome(*peers.contree(instance, task.time_limit), [], {})
    if name == "big-m":  # its margin leaves out some halfspaces, so it proves nothing about the class
        clock = Deadline(task.time_limit)
        found = peers.big_m_diameter(instance, clock)
        return Outcome(found is not None, clock.elapsed, [], {} if found is None else {"attained": found})
    result = api.diameter(
        instance, solver=name, time_limit=task.time_limit, threads=threads or 1, random_state=task.seed
    )
    if result.witness_low is None:
        return Outcome(False, result.seconds, [], {})
    ends = _proved((result.mu_low, result.witness_low), (result.witness_high, result.mu_high))
    (lowest, low_witness), (high_witness, highest) = ends
    figures = {"attained": float(high_witness - low_witness), "proved": float(highest - lowest)}
    return Outcome(result.status == "optimal", result.seconds, ends, figures)


def run_auditors(instance: Instance, task: Task) -> Outcome:
    name, targets, _ = Method.of(task.method)
    found = api.evaluate(instance, name, targets=targets, seeds=1, time_limit=task.time_limit, random_state=task.seed)
    figures: dict[str, Any] = {}
    if found.targets:
        for key in ("worst", "mean", "worst_error", "cost", "targets", "exhaustive", "seeds"):
            if (value := getattr(found, key)) is not None:
                figures[key] = float(value) if isinstance(value, Fraction) else value
    optima = []
    for bounds in (found.cost_bounds, found.least_mean, found.randomized):
        if bounds is None:  # an optimum is identified by its position, so none may follow a missing one
            break
        optima.append(bounds)
    seconds = min(found.seconds, task.time_limit)  # solving the optima may use up the time that the auditor leaves
    return Outcome(found.status == "complete", seconds, optima, figures | {"unsettled": found.targets - found.settled})


def run_audit(instance: Instance, task: Task) -> Outcome:
    """The black box is the pool's `label`, or a random hypothesis if there is no label."""
    labels = instance.pool.label if instance.pool else None
    if labels is None:
        oracle = Oracle(Problem(instance), Solver())
        (target,) = sampled_targets(oracle, 1, task.seed, Deadline())
        labels = oracle.problem.row_labels(target)
    result = api.audit(
        instance, labels, auditor=task.method, time_limit=task.time_limit, random_state=task.seed, spot_checks=0
    )
    return Outcome(result.status in ("certified", "estimated"), result.seconds, [], {"queries": result.queries})


def run_reading(_: Instance, task: Task) -> Outcome:
    """Read and merge a CSV file whose number of rows is the task's name."""
    import pandas as pd

    rng = np.random.default_rng(task.seed)
    rows = int(task.name)
    columns = {"age": rng.integers(18, 90, rows), "income": rng.lognormal(10, 1, rows).round(2)}
    columns |= {"town": rng.choice(list("ABCDEFGH"), rows), "sex": rng.choice(["F", "M"], rows)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        pd.DataFrame(columns).to_csv(path, index=False)
        clock = Deadline()
        problem = Problem(api.load(path, group="sex=F", features="age,income,town", hypotheses="stumps"))
    return Outcome(True, clock.elapsed, [], {"points": problem.size})


def run_experiment(instance: Instance, task: Task) -> Outcome:
    clock = Deadline()
    figures = experiment.measure(instance, task)
    return Outcome(True, clock.elapsed, [], figures)


def prepare_model(instance: Instance, task: Task, folder: Path) -> Callable[[], Outcome]:
    """The time includes the solver's reading of the file. It excludes writing the file and checking the answer."""
    from exactaudit.bench.milp_solvers import find_solver

    (entry,) = models.entries([task.name])
    solve = find_solver(task.method)
    model = entry.write(instance, folder)

    def run() -> Outcome:
        clock = Deadline()
        answer = solve(folder / f"{entry.name}.mps", task.time_limit)
        seconds = clock.elapsed
        lower, upper, fault = models.judge(entry, model, answer)
        if fault:
            return Outcome(False, seconds, [], {"error": fault})
        figures = {"grade": entry.grade, "infeasible": lower == math.inf}
        if lower != math.inf:
            figures["bound"] = lower
        proved = [(int(lower), int(upper))] if upper < math.inf else []
        return Outcome(lower == upper, seconds, proved, figures)

    return run


def prepare_command(_: Instance, task: Task, folder: Path) -> Callable[[], Outcome]:
    run = commands.prepare(task, folder)
    return lambda: Outcome(*run(), [], {})


class Suite(NamedTuple):
    prepare: Callable[[Instance, Task, Path], Callable[[], Outcome]]  # runs untimed, and gets a temporary folder
    methods: tuple[str, ...]  # the default methods
    warm_up: str | None = None  # a family whose small instance loads the same code as a real run


def _plain_suite(
    run: Callable[[Instance, Task], Outcome], methods: tuple[str, ...], warm_up: str | None = None
) -> Suite:
    """A suite whose runs need no preparation."""
    return Suite(lambda instance, task, _: partial(run, instance, task), methods, warm_up)


SUITES = {
    "cost": _plain_suite(run_cost, ("auto", "plain", "cpsat", "cbc"), "random-table:hypotheses=100,points=20,values=2"),
    "mean": _plain_suite(run_expected, ("auto",), "random-table"),
    "randomized": _plain_suite(run_expected, ("auto",), "random-table"),
    "diameter": _plain_suite(run_diameter, ("auto", "cpsat", "cbc", "big-m"), "gaussian:points=6"),
    "models": Suite(prepare_model, ("cpsat", "cbc")),
    "auditors": _plain_suite(
        run_auditors, ("minimax", "greedy", "lean-teaching", "cal", "teaching@100"), "random-models"
    ),
    "audit": _plain_suite(run_audit, ("greedy", "cal"), "gaussian:points=6"),
    "commands": Suite(prepare_command, ("cli", "python")),
    "reading": _plain_suite(run_reading, ("read",)),
    "experiment": _plain_suite(run_experiment, experiment.AUDITORS),
}
