"""The packing bound on Cost.

A packing is a set of hypotheses of which every two conflict. Each needs a leaf of its own in a strategy, so Cost is at
least ⌈log2⌉ of the packing's size. On several axes, a largest packing is a maximum clique of the conflict graph.

A settled set holds no two hypotheses that conflict, and so at most one member of a packing. A greedy packing therefore
bounds the size from below, and a greedy cover by settled sets bounds it from above. On one axis the two are equal.
If their logarithms differ, a MILP chooses hypotheses with at most one from each known settled set. Violated sets are
added as cuts until the MILP's bound is too small to change the logarithm.
"""

from itertools import combinations

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.milp import Model, Solver
from exactaudit.problem.question import Question


def packing_depth(scores: Array, question: Question, solver: Solver, deadline: Deadline) -> int:
    """⌈log2⌉ of the size of a largest packing. `scores` has a row for each hypothesis and a column for each axis."""
    scores = np.array(sorted(set(map(tuple, scores.tolist()))), scores.dtype)
    everyone = np.arange(len(scores))
    depth = _depth(len(_greedy_packing(everyone, scores, question, deadline)))
    cells = []  # the settled sets that the MILP does not have yet
    uncovered = np.ones(len(scores), bool)
    while uncovered.any():
        deadline.check()
        cell = _settled_set([int(uncovered.argmax())], np.flatnonzero(uncovered), scores, question)
        cells.append(cell)
        uncovered[cell] = False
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
        depth = max(depth, _depth(len(_greedy_packing(chosen, scores, question, deadline))))
        cells = [list(pair) for pair in combinations(chosen.tolist(), 2) if not question.conflict(scores[list(pair)])]


def _depth(count: int) -> int:
    return (count - 1).bit_length()


def _greedy_packing(candidates: Array, scores: Array, question: Question, deadline: Deadline) -> list[int]:
    """Take each candidate in turn that conflicts with all those taken before."""
    taken = []
    while len(candidates):
        deadline.check()
        taken.append(int(candidates[0]))
        candidates = candidates[question.conflicts_with(scores[taken[-1]], scores[candidates]).any(axis=1)]
    return taken


def _settled_set(start: list[int], candidates: Array, scores: Array, question: Question) -> list[int]:
    """Extend the settled set `start` to all the candidates in a box whose side on each axis is the tolerance.

    One axis at a time, the box is placed so that it contains `start` and keeps the most candidates.
    """
    for axis, tolerance in enumerate(question.tolerances):
        required = scores[start, axis]
        values = scores[candidates, axis]
        ordered = np.sort(values)
        lows = ordered[(ordered >= required.max() - tolerance) & (ordered <= required.min())]
        counts = np.searchsorted(ordered, lows + tolerance, "right") - np.searchsorted(ordered, lows)
        low = lows[np.argmax(counts)]
        candidates = candidates[(values >= low) & (values <= low + tolerance)]
    return list(candidates.tolist())
