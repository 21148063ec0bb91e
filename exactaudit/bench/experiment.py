"""The paper's experiment: the diameter and the estimation error after so many queries."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from exactaudit import limits, plots
from exactaudit.auditors import AUDITORS as FACTORIES
from exactaudit.auditors import DEFAULT_AUDITOR
from exactaudit.auditors.loop import next_points
from exactaudit.auditors.protocol import Context
from exactaudit.bench.real_data import paper_pools
from exactaudit.bench.report import markdown
from exactaudit.bench.rows import Row, Task, tasks_for
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.instance import Instance
from exactaudit.problem.problem import Problem

BUDGETS = (20, 50, 80, 100, 120)
AUDITORS = ("iid", "cal", "teaching", DEFAULT_AUDITOR)
QUERY_SECONDS = 300  # for choosing all the queries of one run
# Diameters read by eye from the plot in the authors' slides.
PUBLISHED = {
    ("compas-21", "iid"): (0.79, 0.22, 0.10, 0.06, 0.05),
    ("compas-21", "cal"): (0.66, 0.05, 0.01, 0, 0),
    ("compas-21", "teaching"): (0.60, 0.01, 0, 0, 0),
    ("student", "iid"): (1.60, 0.91, 0.46, 0.32, 0.23),
    ("student", "cal"): (1.63, 0.92, 0.48, 0.33, 0.22),
    ("student", "teaching"): (1.50, 0.78, 0.29, 0.10, 0.05),
}


def plan_experiment(compas_binary: Path | None, student: Path | None, seeds: int, seconds_each: float) -> list[Task]:
    """ε is 0, so that no auditor stops before its budget unless μ is known exactly."""
    pools = [(name, instance.replace(epsilon=0)) for name, instance in paper_pools(compas_binary, student).items()]
    if not pools or not seconds_each > 0:
        raise InputError("give --compas-binary, --student or both, and a time limit above zero")
    return tasks_for(
        "paper", pools, AUDITORS, seeds, QUERY_SECONDS + len(BUDGETS) * seconds_each, limits.DEFAULT_MEMORY
    )


def measure(instance: Instance, task: Task) -> dict[str, Any]:
    """One auditor on one pool, whose `label` is the black box. The estimate is its own, or the witnesses' middle."""
    assert instance.pool is not None and instance.pool.label is not None
    problem = Problem(instance)
    truth = problem.answers_of(dict(enumerate(instance.pool.label.astype(int).tolist()))).ones
    oracle, answers = Oracle(problem, Solver(seed=task.seed)), problem.answers
    auditor = FACTORIES[task.method](Context(oracle, Deadline(), task.seed))
    figures: dict[str, list[float]] = {"attained_at": [], "proved_at": [], "error_at": []}
    waiting: list[int] = []
    for budget in BUDGETS:
        while answers.asked.bit_count() < budget and (waiting := waiting or next_points(auditor, answers, 1)):
            point = waiting.pop(0)
            answers = answers.plus(point, truth >> point & 1)
        # A fresh oracle, so that the auditor learns nothing from the measuring.
        seconds = (task.time_limit - QUERY_SECONDS) / len(BUDGETS)
        version_space = VersionSpace(Oracle(problem, Solver()), answers, Deadline(seconds))
        version_space.close([problem.gap])
        bracket = version_space.bracket(problem.gap)
        if version_space.empty or bracket.attained is None:
            raise InputError("the model is not a halfspace, or the time limit is too short to find any")
        low, high = map(problem.gap.at, bracket.attained)
        estimate = auditor.estimate(answers)
        error = ((low + high) / 2 if estimate is None else estimate) - problem.gap.at(problem.objective.value(truth))
        for key, value in zip(
            figures, (high - low, version_space.interval(problem.gap).width, abs(error)), strict=True
        ):
            figures[key].append(float(value))
    return figures


class Experiment:
    """Means over the seeds that finished."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.failed = sum(row.status != "solved" for row in rows)
        self.curves: dict[str, dict[str, dict[str, Any]]] = {}
        for pool, method in dict.fromkeys((row.name, row.method) for row in rows if row.status == "solved"):
            runs = [row.figures for row in rows if (row.name, row.method, row.status) == (pool, method, "solved")]
            means = {key: [fmean(each) for each in zip(*(run[key] for run in runs), strict=True)] for key in runs[0]}
            self.curves.setdefault(pool, {})[method] = means | {
                "seeds": len(runs),
                "published": PUBLISHED.get((pool, method)),
            }

    def to_dict(self) -> dict[str, Any]:
        return {"queries": BUDGETS, "curves": self.curves, "failed_runs": self.failed}

    def __str__(self) -> str:
        lines = []
        for pool, curves in self.curves.items():
            for method in filter(curves.__contains__, AUDITORS):
                curve = curves[method]
                ends = zip(curve["attained_at"], curve["proved_at"], strict=True)
                lines.append([pool, method, "diameter", *(f"{a:.3f}" + f" to {b:.3f}" * (b > a) for a, b in ends)])
                if curve["published"]:
                    lines.append(["", "", "published", *(f"{each:.2f}" for each in curve["published"])])
                lines.append(["", "", "error", *(f"{each:.3f}" for each in curve["error_at"])])
        failures = f"\n\n{self.failed} runs failed and are left out; their rows say why." * bool(self.failed)
        return markdown(["pool", "auditor", "", *BUDGETS], lines) + failures

    def plot(self, path: Path) -> None:
        with plots.picture(path, 8.4, 6, 2, max(1, len(self.curves))) as grid:
            for (band, error), (pool, curves) in zip(grid.reshape(2, -1).T, self.curves.items(), strict=False):
                for method in filter(curves.__contains__, AUDITORS):
                    curve, colour = curves[method], f"C{AUDITORS.index(method)}"
                    band.fill_between(BUDGETS, curve["attained_at"], curve["proved_at"], color=colour, alpha=0.18, lw=0)
                    band.plot(BUDGETS, curve["attained_at"], "o-", ms=3, color=colour, label=method)
                    error.plot(BUDGETS, curve["error_at"], "o-", ms=3, color=colour)
                    if curve["published"]:
                        band.plot(BUDGETS, curve["published"], ":", color=colour)
                band.plot([], [], ":", color="gray", label="published")
                band.set(title=pool, ylabel="diameter, from attained to proved", xticks=BUDGETS)
                error.set(xlabel="queries", ylabel="estimation error", xticks=BUDGETS)
                band.legend()
