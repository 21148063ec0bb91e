"""The dual of the linear relaxation of a hitting set, which is a fractional packing of the sets."""

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend

UNIT = 1 << 24  # the integer that stands for a dual value of 1. A larger one loses less to rounding


def packing(sets: Array, deadline: Deadline) -> Array:
    """Integer weights for the sets, with a large sum, such that no point meets much more than UNIT of weight.

    Soundness does not depend on the solver. For any weights, k points meet at most k times the weight that the heaviest
    point meets, and the caller computes that in integers. If the solver fails, all weights are 0.
    """
    size = 64 * sets.shape[1]
    parts = [np.nonzero(bits.unpack(sets[chunk], size)) for chunk in bits.chunks(len(sets), size)]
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
