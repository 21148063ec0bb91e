"""Bounds on Cost that come from outside the search."""

from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.milp import Solver
from exactaudit.minimax.proof import Lemma, Proof, Refutation
from exactaudit.minimax.tree import LEAF, Node, checklist
from exactaudit.oracle.specifying import least_cover
from exactaudit.problem.instance import Problem
from exactaudit.problem.objective import Answers

MOST_RIVALS = 3_000


def checklist_for_any_class(problem: Problem, answers: Answers) -> Node:
    """Ask the largest coefficients until the rest sum to at most 2ε. Where μ is given outright, ask everything."""
    points = np.flatnonzero(~bits.to_flags(answers.asked, problem.size))
    if problem.objective.given is not None:
        return checklist(points.tolist())
    sizes = abs(problem.objective.coefficients[points])
    order = np.argsort(sizes, kind="stable")
    return checklist(points[order[np.cumsum(sizes[order]) > problem.reach]][::-1].tolist())


class Star(NamedTuple):
    """A centre, and rivals more than 2ε from it. An adversary who answers as the centre must see each rival refuted."""

    centre: int
    rivals: list[int]
    greedy: list[int]  # points that refute all the rivals


def widest_star(rows: Array, values: Array, strategy: Node, problem: Problem, terms: int) -> Star:
    """Of the stars round both extremes and round the hypothesis that the strategy serves worst, the most promising.

    It keeps as many of the nearest rivals as make a set cover of at most so many terms.
    """
    deepest = np.arange(len(rows))
    while strategy is not LEAF and len(deepest) > 1:
        ones = bits.column(rows[deepest], strategy.point)
        label = max((0, 1), key=lambda label: ((ones == label).any(), strategy.child(label).depth))
        deepest, strategy = deepest[ones == label], strategy.child(label)
    centres = {int(values.argmin()), int(values.argmax()), int(deepest[0])}
    return max((_star(rows, values, centre, problem, terms) for centre in centres), key=lambda star: len(star.greedy))


def _star(rows: Array, values: Array, centre: int, problem: Problem, terms: int) -> Star:
    distances = np.concatenate(
        [np.bitwise_count(rows[chunk] ^ rows[centre]).sum(axis=1) for chunk in bits.chunks(len(rows), problem.size)]
    )
    far = np.flatnonzero(abs(values - values[centre]) > problem.reach)
    nearest = far[np.argsort(distances[far], kind="stable")[:MOST_RIVALS]]
    rivals = rows[nearest[np.cumsum(distances[nearest]) <= terms]]
    columns, left = (
        bits.transposed(rivals ^ rows[centre], problem.size),
        bits.rows_of([(1 << len(rivals)) - 1], len(rivals)),
    )
    greedy: list[int] = []
    while left.any():
        greedy.append(int(np.bitwise_count(columns & left).sum(axis=1).argmax()))
        left = left & ~columns[greedy[-1]]
    return Star(bits.row_mask(rows[centre]), bits.row_masks(rivals), greedy)


def specifying_bound(star: Star, solver: Solver, deadline: Deadline) -> tuple[Refutation, list[int]]:
    """Cost is at least the size of the centre's least specifying set. Also return the best such set found."""
    back_end = solver.preferring("cbc")  # far ahead of CP-SAT on hard covers
    points, least = least_cover((rival ^ star.centre for rival in star.rivals), solver, deadline, back_end)
    proof = Proof([star.centre, *star.rivals], [Lemma("cover", least - 1, list(range(len(star.rivals) + 1)))])
    return Refutation(least - 1, lambda: proof, back_end), min(points or star.greedy, star.greedy, key=len)
