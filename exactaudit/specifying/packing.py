"""The linear relaxation of a hitting set, as weights on its sets."""

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend

UNIT = 1 << 24


def packing(sets: Array, deadline: Deadline) -> Array:
    """Whole weights with a large sum, of which the sets through any one point have at most about UNIT.

    They are only a proposal. Whatever they are, k points meet no more than k times the heaviest point's weight.
    """
    parts = [
        np.nonzero(bits.unpack(sets[chunk], 64 * sets.shape[1])) for chunk in bits.chunks(len(sets), 64 * sets.shape[1])
    ]
    points = np.concatenate([points for _, points in parts])
    starts = np.concatenate(([0], np.cumsum(np.bitwise_count(sets).sum(axis=1, dtype=np.int64))))
    matrix = csr_array((np.full(len(points), -1.0), points, starts))
    solved = linprog(
        np.ones(matrix.shape[1]), A_ub=matrix, b_ub=-np.ones(len(sets)), options={"time_limit": deadline.remaining}
    )
    spend(3_000_000 + 500 * len(points) + len(points) * solved.nit // 2)
    if solved.status != 0:
        return np.zeros(len(sets), np.int64)
    return (np.clip(-solved.ineqlin.marginals, 0, 1) * UNIT).astype(np.int64)
