"""The paper's constrained classification oracle."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactaudit.deadline import Deadline
from exactaudit.errors import InputError
from exactaudit.milp import Solver
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Goal, Objective, Optimum
from exactaudit.problem.protocol import Classifier
from exactaudit.result import Result, Status, attempt, common_fields, optimal_if
from exactaudit.wording import report

Examples = Mapping[int, int] | Iterable[tuple[int, int]]


@dataclass(frozen=True, repr=False)
class ClassifyResult(Result):
    """`model` gives `labels`, one for each row, and makes `errors`. No hypothesis makes fewer than `lower_bound`."""

    errors: int | None = None
    lower_bound: int | None = None
    model: Classifier | None = None
    labels: tuple[int, ...] | None = None

    def _findings(self) -> str:
        found = self.model is not None and ("Errors", f"{self.errors} for: {self.model}")
        return report(found, self.status != Status.OPTIMAL and ("Proved", f"at least {self.lower_bound} errors"))


def constrained_classification(
    instance: Instance,
    soft: Examples,
    hard: Examples = (),
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
) -> ClassifyResult:
    """The hypothesis with the fewest errors on `soft` among those with none on `hard` or the instance's answers.

    Examples are pairs of row and label, or a mapping from row to label. A soft example may repeat.
    """
    deadline, problem = Deadline(time_limit), Problem(instance)
    oracle = Oracle(problem, Solver(solver, threads))
    soft, hard = (list(each.items() if isinstance(each, Mapping) else each) for each in (soft, hard))
    for label in {label for _, label in [*soft, *hard]}:  # refuses a row or a label that does not exist
        instance.replace(answers={row: label for row, given in [*soft, *hard] if given == label})
    fixed, answers = dict(instance.answers), problem.answers
    for row, label in hard:
        if fixed.setdefault(row, label) != label:
            raise InputError(f"hard: row {row} cannot have both the label 0 and the label 1")
        answers = answers.plus(problem.point_of_row[row], label)
    gains = np.zeros(problem.size, np.int64)
    for row, label in soft:
        gains[problem.point_of_row[row]] += 1 if label else -1
    objective, ones = Objective(gains), sum(int(label) for _, label in soft)

    found = [Optimum(None, objective.ceiling(answers))]
    ending = attempt(lambda: found.append(oracle.maximize(objective, answers, Goal(deadline))))
    witness, bound = found[-1]
    if bound is None:
        rows = contradicting_rows(oracle, fixed, deadline)
        return ClassifyResult(**common_fields(instance, ending, deadline, oracle.solver, rows))
    best: dict[str, Any] = {"lower_bound": ones - bound}
    if witness is not None:
        best |= {"errors": ones - objective.value(witness), "model": problem.space.witness(witness)}
        best |= {"labels": tuple(problem.row_labels(witness).tolist())}
    status = optimal_if(ending, bounds_meet=best.get("errors") == best["lower_bound"])
    return ClassifyResult(**common_fields(instance, status, deadline, oracle.solver), **best)
