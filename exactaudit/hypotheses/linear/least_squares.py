"""Non-negative least squares by Lawson and Hanson's method, compiled.

SciPy's applies each reflection to all the columns. This one factorises only those in use, and at 40 features takes a
third of the time.
"""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import compiled

NEGLIGIBLE = 1e-13
SUMS = {"contract", "reassoc"}


@njit(_nrt=False, fastmath=SUMS)
def _orthogonalise(vector: Array, q: Array, used: int, parts: Array) -> float:
    """Against the first rows of q, and twice, which is enough. Returns the length that is left."""
    parts[:] = 0
    for step in range(2 * used):
        row, part = step % used, 0.0
        for axis in range(len(vector)):
            part += q[row, axis] * vector[axis]
        for axis in range(len(vector)):
            vector[axis] -= part * q[row, axis]
        parts[row] += part
    squares = 0.0
    for entry in vector:
        squares += entry * entry
    return np.sqrt(squares)


@njit(_nrt=False, fastmath=SUMS)
def _drop(place: int, used: int, q: Array, r: Array, chosen: Array, shares: Array) -> None:
    """Take a column out, and rotate the later ones back to a triangle. r is by [column, row]."""
    for column in range(place, used - 1):
        chosen[column], shares[column] = chosen[column + 1], shares[column + 1]
        length = np.hypot(r[column + 1, column], r[column + 1, column + 1])
        cos, sin = r[column + 1, column] / length, r[column + 1, column + 1] / length
        for later in range(column + 1, used):
            one, other = r[later, column], r[later, column + 1]
            r[later, column], r[later, column + 1] = cos * one + sin * other, cos * other - sin * one
        for axis in range(q.shape[1]):
            one, other = q[column, axis], q[column + 1, axis]
            q[column, axis], q[column + 1, axis] = cos * one + sin * other, cos * other - sin * one
            r[column, axis] = r[column + 1, axis]


@compiled("i8(f8[:, ::1], f8[::1])", fastmath=SUMS)
def nearest_to_last_axis(columns: Array, solution: Array) -> int:
    """Fill in the non-negative shares of these rows whose sum is nearest to (0, …, 0, 1). Returns the steps taken."""
    count, size = columns.shape
    q, r, chosen, used = np.zeros((size, size)), np.zeros((size, size)), np.zeros(size, np.int64), 0
    shares, free, residual, parts = np.zeros((4, size))
    for steps in range(1, 20 * size + 100):  # noqa: B007
        residual[:], residual[-1] = 0, 1
        length = _orthogonalise(residual, q, used, parts)
        entering, steepest = -1, 0.0
        for row in range(count if used < size and length > NEGLIGIBLE else 0):
            slope = 0.0
            for axis in range(size):
                slope += columns[row, axis] * residual[axis]
            if slope > steepest and slope > NEGLIGIBLE * length * columns[row, -1]:
                entering, steepest = row, slope
        if entering < 0:
            break
        q[used] = columns[entering]
        length = _orthogonalise(q[used], q, used, r[used])
        if length < NEGLIGIBLE * columns[entering, -1]:
            break
        q[used] /= length
        r[used, used], chosen[used], shares[used], used = length, entering, 0, used + 1
        while True:
            free[:used] = q[:used, -1]
            leaving, step = -1, 1.0
            for column in range(used - 1, -1, -1):
                free[column] /= r[column, column]
                for row in range(column):
                    free[row] -= free[column] * r[column, row]
                if free[column] <= 0 and shares[column] <= step * (shares[column] - free[column]):
                    leaving, step = column, shares[column] / (shares[column] - free[column] + 1e-300)
            for column in range(used):
                shares[column] += step * (free[column] - shares[column])
            if leaving < 0:
                break
            _drop(leaving, used, q, r, chosen, shares)
            used -= 1
    solution[chosen[:used]] = shares[:used]
    return steps
