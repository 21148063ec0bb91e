"""Checking the lower half: lemmas that say "these hypotheses need more than d queries"."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from exactaudit import bits, exact
from exactaudit.certificates.covers import can_specify
from exactaudit.certificates.schema import LowerHalf
from exactaudit.deadline import Deadline, OutOfTime
from exactaudit.milp import Solver, working
from exactaudit.oracle.specifying import least_specifying
from exactaudit.problem.problem import Problem
from exactaudit.problem.question import Question

OTHER_SOLVER_WORK = 20  # after which the solver that made the claim re-solves it


class Rejected(Exception):
    pass


def demand(condition: object, otherwise: str) -> None:
    if not condition:
        raise Rejected(otherwise)


def other_solver(name: str | None) -> str:
    return working("cbc") if name == "cpsat" else "cpsat"


def members_of_class(problem: Problem, texts: Sequence[str], deadline: Deadline) -> list[int]:
    """The labelings, each shown to fit the answers and to be given by some model of the class."""
    labelings = []
    for index, text in enumerate(texts):
        deadline.check()
        demand(len(text) == problem.size, f"hypothesis {index} does not label the {problem.size} points")
        labelings.append(labeling := int(text[::-1], 2))
        model = problem.space.fit(labeling)
        demand(model is not None and problem.space.adopt(model) == labeling, f"hypothesis {index} is not in the class")
        demand(problem.answers.admit(labeling), f"hypothesis {index} contradicts the answers")
    return labelings


def check_lower(problem: Problem, half: LowerHalf, deadline: Deadline) -> str | None:
    """Return the solver that had to be trusted, if any."""
    labelings = members_of_class(problem, half.hypotheses, deadline)
    question, everything = problem.question, problem.everything
    scores, tolerances = problem.scores(bits.rows_of(labelings, problem.size), deadline).tolist(), question.tolerances

    def conflict(one: int, other: int) -> bool:
        return any(abs(a - b) > most for a, b, most in zip(scores[one], scores[other], tolerances, strict=True))

    # For each lemma: its depth, the points where all its hypotheses say 1, and those where any does.
    proved: list[tuple[int, int, int]] = []
    trusted = None
    for number, (rule, depth, items) in enumerate(half.lemmas):
        if number % 1024 == 0:
            deadline.check()
        known = number if rule == "split" else len(labelings)
        demand(items and max(items) < known, f"lemma {number} rests on something that is not there")
        every, some, unsplit = everything, 0, 0
        if rule == "split":
            for item in items:
                premise_depth, all_ones, any_ones = proved[item]
                demand(premise_depth >= depth - 1, f"lemma {number} rests on one that is too shallow")
                every, some, unsplit = every & all_ones, some | any_ones, unsplit | all_ones | ~any_ones
            holds = unsplit & everything == everything
        else:
            for item in items:
                every, some = every & labelings[item], some | labelings[item]
            if rule == "apart":
                holds = depth < (len(items) - 1).bit_length() and any(
                    all(b - a > tolerance for a, b in pairwise(sorted(scores[item][axis] for item in items)))
                    for axis, tolerance in enumerate(tolerances)
                )
            elif rule == "pairs":
                separating, holds = everything, depth <= 1 and len(items) % 2 == 0
                for one, other in zip(items[::2], items[1::2], strict=False):
                    separating &= labelings[one] ^ labelings[other]
                    holds &= conflict(one, other)
                holds &= separating == 0
            else:
                kept = {labelings[item]: scores[item] for item in items}
                holds, solver = _none_specifies(kept, depth, question, half.solver, deadline)
                trusted = trusted or solver
        demand(holds, f"lemma {number} does not follow by the rule {rule}")
        proved.append((depth, every, some))
    demand(half.bound <= 1 + max((depth for depth, _, _ in proved), default=-1), "no lemma gives the lower bound")
    return trusted


def _none_specifies(
    scores: dict[int, list[int]], most: int, question: Question, claimant: str | None, deadline: Deadline
) -> tuple[bool, str | None]:
    """The first hypothesis is the centre. Also return the solver that this rests on.

    What needed none to be found is first checked with none, one axis at a time. That is complete only for one axis.
    """
    centre, matrix = next(iter(scores)), exact.integers(np.array(list(scores.values()), object), growth=4)
    if claimant is None:
        turn, peers = deadline.within(OTHER_SOLVER_WORK), ~question.conflicts_with(matrix[0], matrix).any(axis=1)
        with suppress(OutOfTime, RecursionError):
            for axis in question.unsettled_axes(matrix[peers]) or [0]:
                values = dict(zip(scores, question.around(matrix[0], matrix, axis).tolist(), strict=True))
                if not can_specify(values, centre, most, question.tolerances[axis], turn):
                    return True, None
            if len(question.tolerances) == 1:
                return False, None
    for name, work in ((other_solver(claimant), OTHER_SOLVER_WORK), (working(claimant or "cbc"), math.inf)):
        turn = deadline.within(work)
        points, least = least_specifying(scores, centre, question.tolerances, Solver(name), turn, most=most)
        if least > most or (points is not None and len(points) <= most):
            return least > most, name
    raise OutOfTime
