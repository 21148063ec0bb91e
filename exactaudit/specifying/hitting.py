"""Are there at most k points that meet every one of some sets? A set is a row of words, and none is empty.

The cheap ways to say yes and to say no go first.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from exactaudit import bits, limits
from exactaudit.bit_matrices import transposed
from exactaudit.bits import Array
from exactaudit.deadline import TICKS, Deadline, DeadlinePassed, loading, spend
from exactaudit.milp import Solver
from exactaudit.specifying.branching import branch
from exactaudit.specifying.model import least_cover
from exactaudit.specifying.swaps import swap

GLANCE_WORK, SWAP_WORK = 0.0003, 0.004  # of each method before the linear program
SHORT_WORK, LONG_SWAP_WORK = 0.01, 0.1  # and after it


class Cover(NamedTuple):
    points: list[int] | None
    least: int = 0  # if there are none, a bound on how many it takes
    solver: str | None = None  # that the bound rests on


class CoverSolvers(NamedTuple):
    """Libraries that may help, and the most terms that there is room to give them."""

    solver: Solver | None = None
    terms: int = 0


def hitting_set(sets: Array, most: int, deadline: Deadline, solvers: CoverSolvers, patient: bool = True) -> Cover:
    """Unless it is patient, it may give neither points nor a bound above `most`."""
    if len(sets) == 0:
        return Cover([])
    columns, weights = transposed(sets, 64 * sets.shape[1]), np.zeros(len(sets), np.int64)
    spend(50_000 + 10 * sets.size)
    with suppress(DeadlinePassed):
        return Cover(branch(sets, columns, weights, 0, most, deadline.within(GLANCE_WORK)), most + 1)
    deadline.check()
    if (points := _by_swaps(sets, columns, most, SWAP_WORK)) is not None:
        return Cover(points)
    deadline.check()
    fits, heaviest = np.bitwise_count(sets).sum() <= min(solvers.terms, limits.MODEL_TERMS // 2), 0
    if fits:
        with loading():
            from exactaudit.specifying.packing import packing
        weights = packing(sets, deadline)
        used = np.flatnonzero(weights)
        heaviest = int((weights[used] @ bits.unpack(sets[used], len(columns))).max())
        if weights.sum() > most * heaviest:  # sound because no point meets more weight than the heaviest
            return Cover(None, -(-int(weights.sum()) // heaviest))
    if not patient:
        with suppress(DeadlinePassed):
            return Cover(branch(sets, columns, weights, heaviest, most, deadline.within(SHORT_WORK)), most + 1)
        deadline.check()
        return Cover(None)
    if (points := _by_swaps(sets, columns, most, min(LONG_SWAP_WORK, deadline.work_left / 4))) is not None:
        return Cover(points)
    if solvers.solver is None or not fits:
        return Cover(branch(sets, columns, weights, heaviest, most, deadline), most + 1)
    with suppress(DeadlinePassed):
        return Cover(branch(sets, columns, weights, heaviest, most, deadline.within(math.inf, 1 / 2)), most + 1)
    back_end = solvers.solver.preferring("cbc")  # far ahead of CP-SAT on hard covers
    points, least = least_cover(bits.row_masks(sets), solvers.solver, deadline, back_end, most)
    if least > most:
        return Cover(None, least, back_end)
    if points is None or len(points) > most:
        raise DeadlinePassed
    return Cover(points)


def _by_swaps(sets: Array, columns: Array, most: int, work: float) -> list[int] | None:
    chosen = np.full(most + 1, -1)
    found, ticks = swap(sets, columns, chosen, int(work * TICKS)) if most else (False, 0)
    spend(ticks)
    return chosen[chosen >= 0].tolist() if found else None
