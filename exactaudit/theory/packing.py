"""The most hypotheses of which every two conflict. On several axes that is a largest clique."""

from itertools import combinations

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.milp import Model, Solver
from exactaudit.problem.question import Question


def packing_depth(scores: Array, question: Question, solver: Solver, deadline: Deadline) -> int:
    """⌈log2⌉ of their number.

    A packing has at most one member in each settled set. So a cover by such sets bounds it, and a MILP over them takes
    in more sets until its choice is a packing, or is too small to change the logarithm. On one axis the first cover is
    as small as the first packing.
    """
    scores = np.array(sorted(set(map(tuple, scores.tolist()))), scores.dtype)
    everyone, cells = np.arange(len(scores)), []
    depth, left = _depth(len(_packed(everyone, scores, question, deadline))), np.ones(len(scores), bool)
    while left.any():
        deadline.check()
        cells.append(_settled_set([int(left.argmax())], np.flatnonzero(left), scores, question))
        left[cells[-1]] = False
    if _depth(len(cells)) == depth:
        return depth
    model = Model(deadline)
    model.objective = dict.fromkeys(model.variables(len(scores)), 1)
    while True:
        for cell in cells:
            model.add(dict.fromkeys(_settled_set(cell, everyone, scores, question), 1), high=1)
        values, bound = solver.solve(model, deadline, floor=1 << depth)
        if bound is not None and bound <= 1 << depth:
            return depth
        if values is None:
            raise DeadlinePassed
        chosen = np.flatnonzero(values)
        depth = max(depth, _depth(len(_packed(chosen, scores, question, deadline))))
        cells = [list(pair) for pair in combinations(chosen.tolist(), 2) if not question.conflict(scores[list(pair)])]


def _depth(count: int) -> int:
    return (count - 1).bit_length()


def _packed(candidates: Array, scores: Array, question: Question, deadline: Deadline) -> list[int]:
    """Each in turn that conflicts with all those taken before."""
    taken = []
    while len(candidates):
        deadline.check()
        taken.append(int(candidates[0]))
        candidates = candidates[question.conflicts_with(scores[taken[-1]], scores[candidates]).any(axis=1)]
    return taken


def _settled_set(start: list[int], candidates: Array, scores: Array, question: Question) -> list[int]:
    """The candidates in a box round a settled set. It is as wide as each tolerance, and is moved to hold many."""
    for axis, tolerance in enumerate(question.tolerances):
        own, values = scores[start, axis], scores[candidates, axis]
        ordered = np.sort(values)
        lows = ordered[(ordered >= own.max() - tolerance) & (ordered <= own.min())]
        low = lows[np.argmax(np.searchsorted(ordered, lows + tolerance, "right") - np.searchsorted(ordered, lows))]
        candidates = candidates[(values >= low) & (values <= low + tolerance)]
    return list(candidates.tolist())
