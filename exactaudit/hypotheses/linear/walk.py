"""Simulated annealing on the vertices of a hyperplane arrangement, compiled. Callers check what it proposes.

Each point is a linear constraint on the halfspace, which is satisfied when its slack is at least 0. At a vertex, `rank`
slacks are 0, and their rows form the basis. A step frees one of these slacks, and moves along that edge to a nearby
*crossing*, where another slack becomes 0. As in the simplex method, a dense tableau holds the coordinates of each
vector in the basis, and a step is one pivot.
"""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import compiled

LEAST_PIVOT = 1e-6  # smaller pivots are skipped, since they would amplify rounding errors
NEAREST = 6  # crossings on each side that a step may move to. More allow longer moves, and make each step slower


@njit(_nrt=False, fastmath=True)
def _pivot(tableau: Array, entering: int, leaving: int, scratch: Array) -> None:
    """Put the vector of row `entering` into the basis, at the position `leaving`."""
    for axis in range(len(scratch)):
        scratch[axis] = (tableau[entering, axis] - (axis == leaving)) / tableau[entering, leaving]
    for row in range(len(tableau)):
        factor = tableau[row, leaving]
        for axis in range(len(scratch)):
            tableau[row, axis] -= factor * scratch[axis]


@njit(_nrt=False, forceinline=True)
def _gumbel_noise(temperature: float) -> float:
    """Add this noise to each of some values, and each is the greatest with probability ∝ exp(value / temperature)."""
    return -temperature * np.log(-np.log(np.random.random() + 1e-300))


@compiled("f8[:, ::1](f8[:, ::1], f8[::1], f8[::1], f8[::1], i8)", fastmath={"contract", "reassoc"})
def walk_on_vertices(vectors: Array, slacks: Array, weights: Array, temperatures: Array, seed: int) -> Array:
    """Move a halfspace to raise the total weight of the satisfied constraints, with one step for each temperature.

    A satisfied constraint of infinite weight stays satisfied. Return two rows: the displacement from the start to the
    best vertex, and the displacement to the last vertex.
    """
    np.random.seed(seed)
    count, rank = vectors.shape
    # The rows from `count` on are the coordinate axes. They form the first basis, and their slacks are the
    # displacement so far.
    tableau = np.vstack((vectors, np.eye(rank)))
    slacks = np.concatenate((slacks, np.zeros(rank)))
    basis = count + np.arange(rank)
    scratch = np.empty(rank)
    edge = np.empty(count + rank)  # how fast each slack changes with the freed slack
    distances = np.empty((2, NEAREST))  # [side, place] of the crossings, or infinity for an empty place
    rows = np.empty((2, NEAREST), np.int64)
    moves = np.zeros((2, rank))
    value = 0.0  # the satisfied weight, relative to the start
    best_value = 0.0
    for step, temperature in enumerate(temperatures):
        leaving = step if step < rank else np.random.randint(rank)  # the first steps replace the axes
        freed = basis[leaving]
        distances[:] = np.inf
        for row in range(count + rank):
            edge[row] = tableau[row, leaving]

        # Keep the nearest crossings on each side, by insertion sort. On side 1 the freed slack rises, and on side 0
        # it falls.
        for row in range(count):
            slope = edge[row]
            slack = slacks[row]
            side = int((slope > 0) == (slack < 0))
            if abs(slack) < distances[side, -1] * abs(slope) and abs(slope) > LEAST_PIVOT and row != freed:
                distance = abs(slack / slope)
                place = NEAREST - 1
                while place and distances[side, place - 1] > distance:
                    distances[side, place] = distances[side, place - 1]
                    rows[side, place] = rows[side, place - 1]
                    place -= 1
                distances[side, place] = distance
                rows[side, place] = row

        # Draw a crossing by its change in satisfied weight. Staying put is a candidate too, unless an axis was freed.
        best_score = _gumbel_noise(temperature) if freed < count else -np.inf
        entering = -1
        gain = 0.0
        for side in range(2):
            change = -weights[freed] if side == 0 and freed < count else 0.0
            for place in range(NEAREST):
                if change == -np.inf or distances[side, place] == np.inf:
                    break
                row = rows[side, place]
                # A violated constraint is satisfied from its crossing on. A satisfied one is violated only beyond it.
                change += weights[row] if slacks[row] < 0 else 0.0
                score = change + _gumbel_noise(temperature)
                if score > best_score:
                    best_score = score
                    entering = row
                    gain = change
                change -= weights[row] if slacks[row] >= 0 else 0.0
        if entering < 0:
            continue

        move = -slacks[entering] / edge[entering]
        for row in range(count + rank):
            slacks[row] += move * edge[row]
        basis[leaving] = entering
        for row in basis:
            slacks[row] = 0 if row < count else slacks[row]  # clears the rounding errors of the basic constraints
        _pivot(tableau, entering, leaving, scratch)
        value += gain
        if value > best_value:
            best_value = value
            moves[0] = slacks[count:]
    moves[1] = slacks[count:]
    return moves
