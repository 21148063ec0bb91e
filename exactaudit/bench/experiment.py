"""The paper's experiment: the diameter and the estimation error after each budget of queries.

A run is one auditor on one pool with one seed. At each budget it records the diameter that two hypotheses attain, the
proved upper bound on the diameter, the diameter found by the hinge-loss heuristic, and the estimation error.
"""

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

BUDGETS = (20, 50, 80, 100, 120)  # numbers of queries
AUDITORS = ("iid", "cal", "teaching", "lean-teaching", "greedy")
SEEDS = {"compas-21": 10, "student": 5}  # the default number of seeds for each pool
QUERY_SECONDS = 600  # the part of a run's time limit that is allowed for choosing its queries


def plan_experiment(
    compas_binary: Path | None, student: Path | None, seeds: int | None, seconds_each: float
) -> list[Task]:
    """ε is 0, so that no auditor stops before its budget unless μ is known exactly."""
    pools = [(name, instance.replace(epsilon=0)) for name, instance in paper_pools(compas_binary, student).items()]
    if not pools or not seconds_each > 0:
        raise InputError("give --compas-binary, --student or both, and a time limit above zero")
    seconds = QUERY_SECONDS + len(BUDGETS) * seconds_each
    tasks = []
    for name, instance in pools:
        seed_count = SEEDS[name] if seeds is None else seeds
        tasks += tasks_for("experiment", [(name, instance)], AUDITORS, seed_count, seconds, limits.DEFAULT_MEMORY)
    return tasks


def _at_budgets(auditor: Auditor, truth: int) -> Iterator[tuple[Answers, Fraction | None]]:
    """For each budget, the answers so far, and the auditor's own estimate if it has one.

    `iid` spends half of the budget on each group, and pays for each row drawn, even a repeated one.
    """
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
    """Run one auditor on one pool, whose `label` is the black box.

    The estimate is the auditor's own, or else the middle of the attained range of μ.
    """
    assert instance.pool is not None and instance.pool.label is not None
    problem = Problem(instance)
    seconds = (task.time_limit - QUERY_SECONDS) / len(BUDGETS)  # for each diameter
    truth = problem.answers_of(dict(enumerate(instance.pool.label.astype(int).tolist()))).ones
    auditor = FACTORIES[task.method](Context(Oracle(problem, Solver(seed=task.seed)), Deadline(), task.seed))
    figures: dict[str, list[float]] = {"attained_at": [], "proved_at": [], "hinge_at": [], "error_at": []}
    for answers, estimate in _at_budgets(auditor, truth):
        # A fresh oracle, so that the auditor learns nothing from the measuring.
        version_space = VersionSpace(Oracle(problem, Solver()), answers, Deadline(seconds))
        gap = problem.gap
        version_space.solve_ranges([gap])
        attained = None if version_space.empty else version_space.bracket(gap).attained
        if attained is None:
            raise InputError("the model is not a halfspace, or the time limit is too short to find any")
        low, high = map(gap.at, attained)
        error = ((low + high) / 2 if estimate is None else estimate) - gap.at(problem.objective.value(truth))
        figures["attained_at"].append(float(high - low))
        figures["proved_at"].append(float(version_space.interval(gap).width))
        figures["hinge_at"].append(hinge_diameter(problem, answers))
        figures["error_at"].append(float(abs(error)))
    return figures | {"budgets": BUDGETS}
