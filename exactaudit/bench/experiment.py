"""The paper's experiment: the diameter and the estimation error after so many queries."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from exactaudit import bits, limits
from exactaudit.auditors import AUDITORS as FACTORIES
from exactaudit.auditors.iid import Iid
from exactaudit.auditors.loop import next_points
from exactaudit.auditors.protocol import Auditor, Context
from exactaudit.bench.peers import hinge_diameter
from exactaudit.bench.real_data import paper_pools
from exactaudit.bench.rows import Task, tasks_for
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Answers

BUDGETS = (20, 50, 80, 100, 120)
AUDITORS = ("iid", "cal", "teaching", "lean-teaching", "greedy")
SEEDS = {"compas-21": 10, "student": 5}
QUERY_SECONDS = 600  # for choosing all the queries of one run


def plan_experiment(
    compas_binary: Path | None, student: Path | None, seeds: int | None, seconds_each: float
) -> list[Task]:
    """ε is 0, so that no auditor stops before its budget unless μ is known exactly."""
    pools = [(name, instance.replace(epsilon=0)) for name, instance in paper_pools(compas_binary, student).items()]
    if not pools or not seconds_each > 0:
        raise InputError("give --compas-binary, --student or both, and a time limit above zero")
    seconds = QUERY_SECONDS + len(BUDGETS) * seconds_each
    return [
        task
        for pool in pools
        for task in tasks_for(
            "experiment", [pool], AUDITORS, SEEDS[pool[0]] if seeds is None else seeds, seconds, limits.DEFAULT_MEMORY
        )
    ]


def _at_budgets(auditor: Auditor, truth: int) -> Iterator[tuple[Answers, Fraction | None]]:
    """The answers, and the auditor's own estimate if it has one. `iid` pays for each row drawn, repeated or not."""
    answers = auditor.context.problem.answers
    for budget in BUDGETS:
        if isinstance(auditor, Iid):
            answers = Answers.on(truth, bits.mask_of(auditor.points[: budget // 2].ravel().tolist()))
            yield answers, auditor.mean_of(budget // 2, answers)
            continue
        while answers.asked.bit_count() < budget:
            if not (points := next_points(auditor, VersionSpace(auditor.oracle, answers), 1)):
                break
            answers = answers.union(Answers.on(truth, 1 << points[0]))
        yield answers, None


def measure(instance: Instance, task: Task) -> dict[str, Any]:
    """One auditor on one pool, whose `label` is the black box. The estimate is its own, or the witnesses' middle."""
    assert instance.pool is not None and instance.pool.label is not None
    problem, seconds = Problem(instance), (task.time_limit - QUERY_SECONDS) / len(BUDGETS)
    truth = problem.answers_of(dict(enumerate(instance.pool.label.astype(int).tolist()))).ones
    auditor = FACTORIES[task.method](Context(Oracle(problem, Solver(seed=task.seed)), Deadline(), task.seed))
    figures: dict[str, list[float]] = {"attained_at": [], "proved_at": [], "hinge_at": [], "error_at": []}
    for answers, estimate in _at_budgets(auditor, truth):
        # A fresh oracle, so that the auditor learns nothing from the measuring.
        version_space = VersionSpace(Oracle(problem, Solver()), answers, Deadline(seconds))
        version_space.solve_ranges([gap := problem.gap])
        if version_space.empty or (attained := version_space.bracket(gap).attained) is None:
            raise InputError("the model is not a halfspace, or the time limit is too short to find any")
        low, high = map(gap.at, attained)
        error = ((low + high) / 2 if estimate is None else estimate) - gap.at(problem.objective.value(truth))
        found: tuple[Any, ...] = (
            high - low,
            version_space.interval(gap).width,
            hinge_diameter(problem, answers),
            abs(error),
        )
        for values, value in zip(figures.values(), found, strict=True):
            values.append(float(value))
    return figures | {"budgets": BUDGETS}
