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
    """The MILP for these hypotheses, and the points that its first variables choose. It maximises minus their number.

    A hypothesis *survives* unless a point is chosen where it differs from the centre. For each score on an axis, one
    variable says that some survivor is at or below that score, and another that some survivor is at or above it. Two
    such variables exclude each other if their scores are more than the tolerance apart.
    """
    model = Model(deadline)
    points = list(bits.members(reduce(or_, (labeling ^ centre for labeling in scores), 0)))
    variable_of = dict(zip(points, model.variables(len(points)), strict=True))
    model.objective = dict.fromkeys(variable_of.values(), -1)

    def refuting(labeling: int) -> dict[int, int]:
        return {variable_of[point]: 1 for point in bits.members(labeling ^ centre)}

    doubtful = dict(scores)  # the hypotheses that may or may not survive
    if centre in scores:  # the centre always survives, so no hypothesis that conflicts with it may
        for labeling, own in scores.items():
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
            far = bisect_right(levels, value + tolerance)
            if far < len(levels):
                model.add({below[level]: 1, above[far]: 1}, high=1)
        for labeling, own in doubtful.items():
            level = bisect_right(levels, own[axis]) - 1
            for side in (below, above):
                model.add({**refuting(labeling), side[level]: 1}, low=1)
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
    """The best specifying set found for these hypotheses or None, and a lower bound on the size of any.

    Given `most`, the solver may stop once it knows whether that many points suffice.
    """
    try:
        model, points = specifying_model(scores, centre, tolerances, deadline)
    except DeadlinePassed:
        return None, 0
    if not model.constraints:
        return [], 0
    if most is None:
        chosen, bound = solver.solve(model, deadline, back_end=back_end)
    else:
        chosen, bound = solver.solve(model, deadline, back_end=back_end, floor=-most - 1, target=-most)
    if bound is None:
        raise Fault("the solver found no specifying set, though all points together are one")
    if chosen is None:
        return None, -bound
    return [point for point, taken in zip(points, chosen, strict=False) if taken], -bound


def least_cover(
    sets: Iterable[int], solver: Solver, deadline: Deadline, back_end: str | None = None, most: int | None = None
) -> tuple[list[int] | None, int]:
    """The best hitting set found for these non-empty sets or None, and a lower bound on the size of any.

    A hitting set specifies the all-zero labeling, if each set is a hypothesis that conflicts with that labeling alone.
    """
    scores = {0: [0]} | {each: [1] for each in sets}
    return least_specifying(scores, 0, [0], solver, deadline, back_end, most)
