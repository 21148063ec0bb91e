"""The smallest specifying set of a labeling in a whole class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from exactaudit import bits
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import InputError
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Answers
from exactaudit.result import Result, Status, attempt, common_fields, optimal_if, stopped_because
from exactaudit.specifying.greedy import greedy_points
from exactaudit.specifying.model import Scores, least_specifying
from exactaudit.wording import counted, report

WHOLE_LIST = 5_000  # hypotheses that go into the model at once; of more, only those that turn out to matter


class Specifier:
    """The least specifying set in a whole class: cover the hypotheses met so far, and let the oracle find more."""

    def __init__(self, oracle: Oracle, answers: Answers, centre: int) -> None:
        self.oracle, self.answers = oracle, answers
        self.centre = centre
        self.lower = 0
        self.points = list(bits.members(oracle.problem.everything & ~answers.asked))

    def hypotheses(self, deadline: Deadline, most: int = WHOLE_LIST) -> tuple[Scores, bool]:
        """The hypotheses to cover, with their scores, and whether they are the whole version space."""
        oracle = self.oracle
        listing = oracle.short_list(deadline)
        if listing and listing.fitting(self.answers).bit_count() <= most:
            rows, scores = listing.select(self.answers)
            return dict(zip(bits.row_masks(rows), scores.tolist(), strict=True)), True
        met = oracle.store.witnesses(self.answers)
        return dict(zip(met, oracle.store.scores(met).tolist() if met else (), strict=True)), False

    def run(self, deadline: Deadline) -> None:
        oracle = self.oracle
        oracle.any_hypothesis(Answers.on(self.centre, oracle.problem.everything), deadline)
        self.points = list(greedy_points(oracle, self.answers, self.centre, deadline))  # a stopped solver may have none
        while self.lower < len(self.points):
            scores, _ = self.hypotheses(deadline)
            back_end = oracle.solver.preferring("cbc" if len(scores) > 100 else "cpsat")  # CBC is slow only to start
            points, lower = least_specifying(
                scores, self.centre, oracle.problem.question.tolerances, oracle.solver, deadline, back_end
            )
            self.lower = max(self.lower, lower)
            if points is None:
                raise DeadlinePassed
            chosen = self.answers.union(Answers.on(self.centre, bits.mask_of(points)))
            points += greedy_points(oracle, chosen, self.centre, deadline)
            self.points = min(self.points, points, key=len)


@dataclass(frozen=True, repr=False)
class SpecifyingResult(Result):
    """`rows` is a specifying set, and none has fewer than `lower_bound` rows."""

    rows: tuple[int, ...]
    lower_bound: int

    def _findings(self) -> str:
        least = "the least" if self.status == Status.OPTIMAL else f"at least {self.lower_bound} are needed"
        stopped = "" if self.status == Status.OPTIMAL else f"; {stopped_because(self.status)}"
        return report(("Set", f"{counted(len(self.rows), 'row')} ({least}{stopped}): {list(self.rows)}"))


def labeling_of(problem: Problem, labels: Sequence[Any] | str) -> int:
    """One label for each row, as a labeling of the points. It must agree with the answers."""
    labels = list(labels)  # by position, even for a series
    if len(labels) != problem.instance.rows or any(label not in (0, 1, "0", "1") for label in labels):
        raise InputError(f"a labeling needs a 0 or a 1 for each of the {problem.instance.rows} rows")
    answers = problem.answers_of(dict(enumerate(map(int, labels))))
    if answers.clash:
        row = problem.row_of_point[next(bits.members(answers.ones & answers.zeros))]
        raise InputError(f"the labeling gives row {row} and a row with the same features different labels")
    for row, label in problem.instance.answers.items():
        if int(labels[row]) != label and not problem.answers.clash:
            raise InputError(f"the labeling gives row {row} the label {1 - label}, but its known answer is {label}")
    return answers.ones


def specifying_set(
    instance: Instance,
    labels: Sequence[Any] | str,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
) -> SpecifyingResult:
    """The least set of rows on which the hypotheses that agree with `labels` are settled, or none is left."""
    deadline, problem = Deadline(time_limit), Problem(instance)
    oracle = Oracle(problem, Solver(solver, threads))
    search = Specifier(oracle, problem.answers, labeling_of(problem, labels))
    ending = attempt(lambda: search.run(deadline))
    status = optimal_if(ending, bounds_meet=search.lower == len(search.points))
    rows = tuple(sorted(problem.row_of_point[search.points].tolist()))
    return SpecifyingResult(
        **common_fields(instance, status, deadline, oracle.solver), rows=rows, lower_bound=search.lower
    )
