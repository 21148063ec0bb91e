"""A compiled annealing walk on the vertices of the arrangement of the points' planes. It only proposes.

It pivots on a dense tableau, whose row j holds the coordinates of vector j in the basis, as the simplex method does.
"""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import compiled

LEAST_PIVOT = 1e-6
NEAREST = 6  # the crossings on each side that a step may move to


@njit(_nrt=False, fastmath=True)
def _pivot(tableau: Array, entering: int, leaving: int, scratch: Array) -> None:
    for axis in range(len(scratch)):
        scratch[axis] = (tableau[entering, axis] - (axis == leaving)) / tableau[entering, leaving]
    for row in range(len(tableau)):
        factor = tableau[row, leaving]
        for axis in range(len(scratch)):
            tableau[row, axis] -= factor * scratch[axis]


@njit(_nrt=False, forceinline=True)
def _luck(heat: float) -> float:
    """With this added to each of some values, the greatest is drawn in proportion to exp(value / heat)."""
    return -heat * np.log(-np.log(np.random.random() + 1e-300))


@compiled("f8[:, ::1](f8[:, ::1], f8[::1], f8[::1], f8[::1], i8)", fastmath={"contract", "reassoc"})
def walk_on_vertices(vectors: Array, slacks: Array, weights: Array, heats: Array, seed: int) -> Array:
    """Move a halfspace so that the slacks of great weight are at least 0. A slack of infinite weight must stay so.

    At a vertex, the slacks of the basis are 0. A step frees one of them, and moves along that edge to a nearby point
    where another becomes 0, with chances by the weight that is then met. Returns the best move and the last one.
    """
    np.random.seed(seed)
    count, rank = vectors.shape
    tableau, slacks = np.vstack((vectors, np.eye(rank))), np.concatenate((slacks, np.zeros(rank)))
    basis, scratch, edge = count + np.arange(rank), np.empty(rank), np.empty(count + rank)
    distances, rows = np.empty((2, NEAREST)), np.empty((2, NEAREST), np.int64)
    moves, value, best = np.zeros((2, rank)), 0.0, 0.0
    for step, heat in enumerate(heats):
        leaving = step if step < rank else np.random.randint(rank)
        old, distances[:] = basis[leaving], np.inf
        for row in range(count + rank):
            edge[row] = tableau[row, leaving]
        for row in range(count):
            slope, slack = edge[row], slacks[row]
            side = int((slope > 0) == (slack < 0))  # 1 if it crosses 0 as the freed slack rises
            if abs(slack) < distances[side, -1] * abs(slope) and abs(slope) > LEAST_PIVOT and row != old:
                place, distance = NEAREST - 1, abs(slack / slope)
                while place and distances[side, place - 1] > distance:
                    distances[side, place], rows[side, place] = distances[side, place - 1], rows[side, place - 1]
                    place -= 1
                distances[side, place], rows[side, place] = distance, row
        luckiest, entering, gain = (_luck(heat) if old < count else -np.inf), -1, 0.0
        for side in range(2):
            change = -weights[old] if side == 0 and old < count else 0.0
            for place in range(NEAREST):
                if change == -np.inf or distances[side, place] == np.inf:
                    break
                row = rows[side, place]
                change += weights[row] if slacks[row] < 0 else 0.0
                lucky = change + _luck(heat)
                if lucky > luckiest:
                    luckiest, entering, gain = lucky, row, change
                change -= weights[row] if slacks[row] >= 0 else 0.0
        if entering < 0:
            continue
        move = -slacks[entering] / edge[entering]
        for row in range(count + rank):
            slacks[row] += move * edge[row]
        basis[leaving], value = entering, value + gain
        for row in basis:
            slacks[row] = 0 if row < count else slacks[row]
        _pivot(tableau, entering, leaving, scratch)
        if value > best:
            best, moves[0] = value, slacks[count:]
    moves[1] = slacks[count:]
    return moves
