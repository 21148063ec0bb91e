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

# The most hypotheses that are all put into the model. A longer list takes several rounds, each with a smaller model
# that has only the oracle's witnesses.
WHOLE_LIST = 5_000


class Specifier:
    """Finds the smallest specifying set in a whole class, by constraint generation.

    Each round solves the MILP for the hypotheses met so far, which gives a lower bound. It then extends the solution
    greedily to a specifying set of the whole class, which gives an upper bound and meets more hypotheses. `lower` and
    `points` are valid at all times, so a stopped run still has both bounds.
    """

    def __init__(self, oracle: Oracle, answers: Answers, centre: int) -> None:
        self.oracle = oracle
        self.answers = answers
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
        # If the centre is a hypothesis of the class, this makes it a witness.
        oracle.any_hypothesis(Answers.on(self.centre, oracle.problem.everything), deadline)
        # Start from a greedy set, since a solver that is stopped may have found none.
        self.points = list(greedy_points(oracle, self.answers, self.centre, deadline))
        while self.lower < len(self.points):
            scores, _ = self.hypotheses(deadline)
            # CBC is slower to start, and so pays off only on larger models.
            back_end = oracle.solver.preferring("cbc" if len(scores) > 100 else "cpsat")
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
    """Convert a label for each row into a labeling of the points. The labels must agree with the known answers."""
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
    deadline = Deadline(time_limit)
    problem = Problem(instance)
    oracle = Oracle(problem, Solver(solver, threads))
    search = Specifier(oracle, problem.answers, labeling_of(problem, labels))
    ending = attempt(lambda: search.run(deadline))
    status = optimal_if(ending, bounds_meet=search.lower == len(search.points))
    rows = tuple(sorted(problem.row_of_point[search.points].tolist()))
    return SpecifyingResult(
        **common_fields(instance, status, deadline, oracle.solver), rows=rows, lower_bound=search.lower
    )
