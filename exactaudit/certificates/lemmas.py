"""Checking the lower half: lemmas that say "these hypotheses need more than d queries"."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from exactaudit.certificates.covers import can_specify
from exactaudit.certificates.schema import LowerHalf
from exactaudit.deadline import Deadline, OutOfTime
from exactaudit.milp import Solver, working
from exactaudit.oracle.specifying import least_specifying
from exactaudit.problem.instance import Problem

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
    values, tolerance, everything = (
        [problem.objective.value(each) for each in labelings],
        problem.tolerance,
        problem.everything,
    )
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
                spread = sorted(values[item] for item in items)
                holds = depth < (len(items) - 1).bit_length() and all(b - a > tolerance for a, b in pairwise(spread))
            elif rule == "pairs":
                separating, holds = everything, depth <= 1 and len(items) % 2 == 0
                for one, other in zip(items[::2], items[1::2], strict=False):
                    separating &= labelings[one] ^ labelings[other]
                    holds &= abs(values[one] - values[other]) > tolerance
                holds &= separating == 0
            else:
                kept = {labelings[item]: values[item] for item in items}
                holds, solver = _none_specifies(kept, labelings[items[0]], depth, tolerance, half.solver, deadline)
                trusted = trusted or solver
        demand(holds, f"lemma {number} does not follow by the rule {rule}")
        proved.append((depth, every, some))
    demand(half.bound <= 1 + max((depth for depth, _, _ in proved), default=-1), "no lemma gives the lower bound")
    return trusted


def _none_specifies(
    values: dict[int, int], centre: int, most: int, tolerance: int, claimant: str | None, deadline: Deadline
) -> tuple[bool, str | None]:
    """Also the solver that this rests on. What needed none to be found is first checked with none."""
    if claimant is None:
        with suppress(OutOfTime, RecursionError):
            return not can_specify(values, centre, most, tolerance, deadline.within(OTHER_SOLVER_WORK)), None
    for name, work in ((other_solver(claimant), OTHER_SOLVER_WORK), (working(claimant or "cbc"), math.inf)):
        points, least = least_specifying(values, centre, tolerance, Solver(name), deadline.within(work), most=most)
        if least > most or (points is not None and len(points) <= most):
            return least > most, name
    raise OutOfTime
