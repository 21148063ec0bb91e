"""Specifying sets: points on which the hypotheses that agree with a labeling are settled, or none is left."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from exactaudit import bits, exact
from exactaudit.deadline import Deadline, OutOfTime
from exactaudit.errors import Fault, InputError
from exactaudit.milp import Model, Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Answers
from exactaudit.problem.problem import Problem
from exactaudit.result import Result, Status, attempt, common_fields, optimal_if, stopped_because
from exactaudit.wording import counted, report

WHOLE_LIST = 5_000  # hypotheses that go into the model at once; of more, only those that turn out to matter


Scores = Mapping[int, Sequence[int]]  # from labeling to its score on each axis


def specifying_model(
    scores: Scores, centre: int, tolerances: Sequence[int], deadline: Deadline
) -> tuple[Model, list[int]]:
    """The set cover for these hypotheses, and the points of its first variables. Its objective is minus the size.

    A hypothesis survives unless a point is chosen where it differs from the centre. For each score on an axis, one
    variable says that a survivor is at or below it, and one that a survivor is at or above it.
    """
    model = Model(deadline)
    points = list(bits.members(reduce(or_, (labeling ^ centre for labeling in scores), 0)))
    variable_of = dict(zip(points, model.variables(len(points)), strict=True))
    model.objective = dict.fromkeys(variable_of.values(), -1)

    def refuting(labeling: int) -> dict[int, int]:
        return {variable_of[point]: 1 for point in bits.members(labeling ^ centre)}

    doubtful = dict(scores)
    for labeling, own in scores.items() if centre in scores else ():  # the centre always survives
        if any(abs(one - other) > most for one, other, most in zip(own, scores[centre], tolerances, strict=True)):
            model.add(refuting(labeling), low=1)
            del doubtful[labeling]
    for axis, tolerance in enumerate(tolerances):
        levels = sorted({own[axis] for own in doubtful.values()})
        if not levels or levels[-1] - levels[0] <= tolerance:
            continue
        below, above = model.variables(len(levels)), model.variables(len(levels))
        for level, value in enumerate(levels):
            if level:
                model.implies(below[level - 1], below[level])
                model.implies(above[level], above[level - 1])
            if (far := bisect_right(levels, value + tolerance)) < len(levels):
                model.add({below[level]: 1, above[far]: 1}, high=1)
        for labeling, own in doubtful.items():
            for side in (below, above):
                model.add({**refuting(labeling), side[bisect_right(levels, own[axis]) - 1]: 1}, low=1)
    return model, points


def least_specifying(
    scores: Scores,
    centre: int,
    tolerances: Sequence[int],
    solver: Solver,
    deadline: Deadline,
    back_end: str | None = None,
    most: int | None = None,
) -> tuple[list[int] | None, int]:
    """The best set found for these hypotheses, and a lower bound on the size of any.

    It may stop once it knows whether `most` points suffice.
    """
    try:
        model, points = specifying_model(scores, centre, tolerances, deadline)
    except OutOfTime:
        return None, 0
    if not model.constraints:
        return [], 0
    chosen, bound = solver.solve(
        model, deadline, back_end=back_end, **({} if most is None else {"floor": -most - 1, "target": -most})
    )
    if bound is None:
        raise Fault("the solver found no specifying set, though all points together are one")
    return None if chosen is None else [point for point, taken in zip(points, chosen, strict=False) if taken], -bound


def least_cover(
    sets: Iterable[int], solver: Solver, deadline: Deadline, back_end: str | None = None, most: int | None = None
) -> tuple[list[int] | None, int]:
    """The same for points that meet each of these non-empty sets: a centre with rivals that do not conflict."""
    return least_specifying({0: [0]} | {each: [1] for each in sets}, 0, [0], solver, deadline, back_end, most)


def disputed_points(oracle: Oracle, answers: Answers, centre: int, deadline: Deadline) -> int:
    """The points where two hypotheses that fit, and conflict, differ from the centre. 0 if there are none."""
    pair = VersionSpace(oracle, answers, deadline).conflict()
    return 0 if pair is None else (pair[0] ^ centre) | (pair[1] ^ centre)


def greedy_points(oracle: Oracle, answers: Answers, centre: int, deadline: Deadline) -> Iterator[int]:
    """Points that add up to a specifying set. Each refutes an extreme, and as many far witnesses as it can."""
    size = oracle.problem.size
    while candidates := disputed_points(oracle, answers, centre, deadline):
        witnesses = oracle.store.witnesses(answers)[-500:]
        scores = oracle.store.scores(witnesses)
        known = centre in oracle.store
        distances = abs(scores - (oracle.store.scores([centre]) if known else (scores.min(0) + scores.max(0)) // 2))
        weights = sum(exact.quotients(each, max(1, int(each.max()))) for each in distances.T)
        refuted = weights @ bits.unpack(bits.rows_of([each ^ centre for each in witnesses], size), size)
        yield (point := int(np.argmax(np.where(bits.to_flags(candidates, size), refuted, -1))))
        answers = answers.plus(point, centre >> point & 1)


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
                raise OutOfTime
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
