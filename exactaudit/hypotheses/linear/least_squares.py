"""Non-negative least squares by Lawson and Hanson's active-set method, compiled.

SciPy's version applies each reflection to all the columns. This version keeps a QR factorisation of only the active
columns, whose shares may be positive, and at 40 features takes a third of the time.

Every matrix is stored transposed, so that its columns are contiguous: `q[k]` is the k-th orthonormal vector, and `r` is
indexed by [column, row]. Only the first `used` entries of `q`, `r`, `active` and `shares` are meaningful.
"""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import compiled

NEGLIGIBLE = 1e-13  # a length or slope below this, relative to the scale of its column, is taken for rounding noise
FAST_SUMS = {"contract", "reassoc"}  # the fastmath flags that let the compiler vectorise inner products


@njit(_nrt=False, fastmath=FAST_SUMS)
def _orthogonalise(vector: Array, q: Array, used: int, components: Array) -> float:
    """Move the vector's components along q[:used] into `components`, and return the length of what is left.

    Gram–Schmidt runs twice, which is enough to remove its own rounding errors.
    """
    components[:] = 0
    for step in range(2 * used):
        row = step % used
        component = 0.0
        for axis in range(len(vector)):
            component += q[row, axis] * vector[axis]
        for axis in range(len(vector)):
            vector[axis] -= component * q[row, axis]
        components[row] += component
    squares = 0.0
    for entry in vector:
        squares += entry * entry
    return np.sqrt(squares)


@njit(_nrt=False, fastmath=FAST_SUMS)
def _drop(place: int, used: int, q: Array, r: Array, active: Array, shares: Array) -> None:
    """Remove the active column at `place`, and make r triangular again by Givens rotations."""
    for column in range(place, used - 1):
        active[column] = active[column + 1]
        shares[column] = shares[column + 1]
        length = np.hypot(r[column + 1, column], r[column + 1, column + 1])
        cos, sin = r[column + 1, column] / length, r[column + 1, column + 1] / length
        for later in range(column + 1, used):
            one, other = r[later, column], r[later, column + 1]
            r[later, column], r[later, column + 1] = cos * one + sin * other, cos * other - sin * one
        for axis in range(q.shape[1]):
            one, other = q[column, axis], q[column + 1, axis]
            q[column, axis], q[column + 1, axis] = cos * one + sin * other, cos * other - sin * one
            r[column, axis] = r[column + 1, axis]


@compiled("i8(f8[:, ::1], f8[::1])", fastmath=FAST_SUMS)
def nearest_to_last_axis(columns: Array, solution: Array) -> int:
    """Minimise |solution @ columns − (0, …, 0, 1)| over solution ≥ 0, and return the number of steps taken.

    `solution` must be zero on entry, and is filled in. The last entry of each column is taken as its scale.
    """
    count, size = columns.shape
    q = np.zeros((size, size))
    r = np.zeros((size, size))
    active = np.zeros(size, np.int64)
    used = 0
    shares, unconstrained, residual, scratch = np.zeros((4, size))
    for steps in range(1, 20 * size + 100):  # noqa: B007
        residual[:] = 0
        residual[-1] = 1
        length = _orthogonalise(residual, q, used, scratch)

        # The column along which the residual falls most steeply becomes active.
        entering = -1
        steepest = 0.0
        if used < size and length > NEGLIGIBLE:
            for column in range(count):
                slope = 0.0
                for axis in range(size):
                    slope += columns[column, axis] * residual[axis]
                if slope > steepest and slope > NEGLIGIBLE * length * columns[column, -1]:
                    entering = column
                    steepest = slope
        if entering < 0:
            break
        q[used] = columns[entering]
        length = _orthogonalise(q[used], q, used, r[used])
        if length < NEGLIGIBLE * columns[entering, -1]:
            break
        q[used] /= length
        r[used, used] = length
        active[used] = entering
        shares[used] = 0
        used += 1

        # Solve without sign constraints on the active columns, by back substitution, and move towards that solution.
        # If a share reaches zero on the way, stop there, drop its column, and solve again.
        while True:
            unconstrained[:used] = q[:used, -1]
            leaving = -1
            step = 1.0
            for column in range(used - 1, -1, -1):
                unconstrained[column] /= r[column, column]
                for row in range(column):
                    unconstrained[row] -= unconstrained[column] * r[column, row]
                if unconstrained[column] <= 0 and shares[column] <= step * (shares[column] - unconstrained[column]):
                    leaving = column
                    step = shares[column] / (shares[column] - unconstrained[column] + 1e-300)
            for column in range(used):
                shares[column] += step * (unconstrained[column] - shares[column])
            if leaving < 0:
                break
            _drop(leaving, used, q, r, active, shares)
            used -= 1
    solution[active[:used]] = shares[:used]
    return steps
