"""The smallest specifying set among given hypotheses, as a MILP."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

from exactaudit import bits
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import Fault
from exactaudit.milp import Model, Solver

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
    except DeadlinePassed:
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
