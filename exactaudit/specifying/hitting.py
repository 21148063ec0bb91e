"""The hitting set problem: are there at most k points that meet every one of some sets?

Each set is a non-empty bit set of points. The methods are tried from the cheapest up:

1. A very short branch and bound decides the easy cases.
2. A short local search finds most of the hitting sets that exist.
3. The dual of the linear relaxation refutes most of the other cases.
4. A longer local search follows, and then branch and bound with the dual's weights, and lastly a MILP solver.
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

# The budgets of the methods, in units of work. More decides more cases at that stage, and delays the later stages.
FIRST_BRANCH_WORK = 0.0003  # branch and bound, before the linear program
SWAP_WORK = 0.004  # local search, before the linear program
SHORT_WORK = 0.01  # branch and bound after the linear program, if the case may be left undecided
LONG_SWAP_WORK = 0.1  # local search after the linear program, if the case must be decided


class Cover(NamedTuple):
    """A hitting set, or else a lower bound on the size of any."""

    points: list[int] | None
    least: int = 0  # the lower bound. It has a meaning only if `points` is None
    solver: str | None = None  # the MILP back end that the bound depends on, if any


class CoverSolvers(NamedTuple):
    """The outside solvers that `hitting_set` may use."""

    solver: Solver | None = None  # for the MILP
    terms: int = 0  # the most non-zero coefficients that a linear program or a MILP may have


def hitting_set(sets: Array, most: int, deadline: Deadline, solvers: CoverSolvers, must_decide: bool = True) -> Cover:
    """At most `most` points that meet every set, or a lower bound above `most`.

    Without `must_decide`, the last stage is cut short, and the result may have neither points nor such a bound.
    """
    if len(sets) == 0:
        return Cover([])
    columns = transposed(sets, 64 * sets.shape[1])
    spend(50_000 + 10 * sets.size)
    weights = np.zeros(len(sets), np.int64)  # the dual's weights, once the linear program is solved
    heaviest = 0  # the most weight that any one point meets

    def by_branching(turn: Deadline) -> Cover:
        return Cover(branch(sets, columns, weights, heaviest, most, turn), most + 1)

    with suppress(DeadlinePassed):
        return by_branching(deadline.within(FIRST_BRANCH_WORK))
    deadline.check()

    points = _by_swaps(sets, columns, most, SWAP_WORK)
    if points is not None:
        return Cover(points)
    deadline.check()

    model_fits = np.bitwise_count(sets).sum() <= min(solvers.terms, limits.MODEL_TERMS // 2)
    if model_fits:
        with loading():
            from exactaudit.specifying.packing import packing
        weights = packing(sets, deadline)
        used = np.flatnonzero(weights)
        heaviest = int((weights[used] @ bits.unpack(sets[used], len(columns))).max())
        if weights.sum() > most * heaviest:  # sound because a hitting set must meet all the weight
            return Cover(None, -(-int(weights.sum()) // heaviest))

    if not must_decide:
        with suppress(DeadlinePassed):
            return by_branching(deadline.within(SHORT_WORK))
        deadline.check()
        return Cover(None)

    points = _by_swaps(sets, columns, most, min(LONG_SWAP_WORK, deadline.work_left / 4))
    if points is not None:
        return Cover(points)
    if solvers.solver is None or not model_fits:
        return by_branching(deadline)
    with suppress(DeadlinePassed):
        return by_branching(deadline.within(math.inf, share=1 / 2))
    return _by_milp(sets, most, solvers.solver, deadline)


def _by_milp(sets: Array, most: int, solver: Solver, deadline: Deadline) -> Cover:
    back_end = solver.preferring("cbc")  # much faster than CP-SAT on hard covers
    points, least = least_cover(bits.row_masks(sets), solver, deadline, back_end, most)
    if least > most:
        return Cover(None, least, back_end)
    if points is None or len(points) > most:
        raise DeadlinePassed
    return Cover(points)


def _by_swaps(sets: Array, columns: Array, most: int, work: float) -> list[int] | None:
    """A hitting set of at most `most` points, if local search finds one within this much work."""
    if most == 0:
        return None
    chosen = np.full(most + 1, -1)
    found, ticks = swap(sets, columns, chosen, int(work * TICKS))
    spend(ticks)
    return chosen[chosen >= 0].tolist() if found else None
