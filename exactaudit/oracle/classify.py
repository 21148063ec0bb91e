"""The paper's constrained classification oracle.

The hard examples become answers. The soft examples become a linear objective, in which a point gains 1 for each
positive example and loses 1 for each negative one. A labeling's errors are then the number of positive examples minus
its objective value. So an upper bound on the objective is a lower bound on the errors.
"""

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
from exactaudit.problem.objective import Answers, Goal, Objective, Optimum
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
    deadline = Deadline(time_limit)
    problem = Problem(instance)
    oracle = Oracle(problem, Solver(solver, threads))
    soft = _pairs(soft)
    hard = _pairs(hard)
    _check_examples(instance, [*soft, *hard])
    fixed_rows, answers = _with_hard_examples(problem, hard)
    gains = np.zeros(problem.size, np.int64)
    for row, label in soft:
        gains[problem.point_of_row[row]] += 1 if label else -1
    objective = Objective(gains)
    positives = sum(int(label) for _, label in soft)

    found = [Optimum(None, objective.ceiling(answers))]  # this trivial bound stands if the solve is interrupted
    ending = attempt(lambda: found.append(oracle.maximize(objective, answers, Goal(deadline))))
    witness, bound = found[-1]
    if bound is None:  # no hypothesis fits
        rows = contradicting_rows(oracle, fixed_rows, deadline)
        return ClassifyResult(**common_fields(instance, ending, deadline, oracle.solver, rows))
    best: dict[str, Any] = {"lower_bound": positives - bound}
    if witness is not None:
        best["errors"] = positives - objective.value(witness)
        best["model"] = problem.space.witness(witness)
        best["labels"] = tuple(problem.row_labels(witness).tolist())
    status = optimal_if(ending, bounds_meet=best.get("errors") == best["lower_bound"])
    return ClassifyResult(**common_fields(instance, status, deadline, oracle.solver), **best)


def _pairs(examples: Examples) -> list[tuple[int, int]]:
    return list(examples.items() if isinstance(examples, Mapping) else examples)


def _check_examples(instance: Instance, examples: list[tuple[int, int]]) -> None:
    """Refuse a row or a label that does not exist. A row may have both labels, so each label is checked apart."""
    for label in {label for _, label in examples}:
        instance.replace(answers={row: label for row, given in examples if given == label})


def _with_hard_examples(problem: Problem, hard: list[tuple[int, int]]) -> tuple[dict[int, int], Answers]:
    """The instance's answers together with the hard examples, by row and by point."""
    by_row = dict(problem.instance.answers)
    answers = problem.answers
    for row, label in hard:
        if by_row.setdefault(row, label) != label:
            raise InputError(f"hard: row {row} cannot have both the label 0 and the label 1")
        answers = answers.plus(problem.point_of_row[row], label)
    return by_row, answers
