"""Deciding whether some halfspace gives a set of labels.

Labels are passed as `signs`: +1 or −1 for each labelled point, and 0 for the others. Multiply each point's vector by
its sign. By Gordan's theorem, either some weights have a positive product with all these signed vectors, or a
non-trivial, non-negative combination of them is zero. The points of such a combination form a Radon partition, and
their labels are a *cut*.

`probe` proposes one or the other in floats. `radon_cut` and `separate` return only what they have checked exactly.
"""

import math
from typing import NamedTuple

import numpy as np
from flint import fmpz_mat

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.hypotheses.linear.geometry import Geometry
from exactaudit.hypotheses.linear.least_squares import nearest_to_last_axis
from exactaudit.problem.objective import Answers
from exactaudit.problem.protocol import Cut

LEAST_MARGIN = 1e-9  # a least-norm point that is shorter than this is taken for the origin
WORKING_POINTS = 4_000  # in the first least-squares problem, and the most added in a round. Fewer need more rounds


class Probe(NamedTuple):
    """An unchecked verdict: a direction that seems to give the labels, or else the points that seem to conflict."""

    direction: Array | None
    support: Array


def probe(geometry: Geometry, signs: Array, priority: Array | None = None) -> Probe:
    """Find the point of least norm in the hull of the signed vectors: the origin, or the widest-margin direction.

    Non-negative least squares activates the column with the steepest gradient. Scaling the columns by `priority`
    therefore decides which points a conflict uses first.
    """
    points = np.flatnonzero(signs)
    if len(points) == 0:
        return Probe(geometry.directions[0], points)
    # With very many points, start from an even selection, and add those that the direction gets wrong.
    working = points[:: len(points) // WORKING_POINTS + 1]
    while True:
        found = _least_norm(geometry, signs, working, priority)
        if found.direction is None or len(working) == len(points):
            return found
        margins = (geometry.directions @ found.direction)[points] * signs[points]
        wrong_count = (margins <= 0).sum()
        worst = points[np.argsort(margins)[: min(WORKING_POINTS, wrong_count)]]
        if np.isin(worst, working).all():
            return found
        working = np.union1d(working, worst)


def _least_norm(geometry: Geometry, signs: Array, points: Array, priority: Array | None) -> Probe:
    signed = geometry.directions[points] * signs[points, None]
    scale = np.ones(len(points)) if priority is None else priority[points]
    shares = np.zeros(len(points))
    # The extra coordinate asks for shares that sum to 1, and the others ask for a combination that is zero.
    steps = nearest_to_last_axis(np.column_stack((signed * scale[:, None], scale)), shares)
    spend(60_000 + 8 * signed.size + steps * (signed.size // 3 + 3 * geometry.rank**2))
    shares *= scale
    direction = shares @ signed
    length = np.linalg.norm(direction)
    separates = length > LEAST_MARGIN and (signed @ direction).min() > 0
    return Probe(direction / length if separates else None, points[shares > 1e-13])


def radon_cut(geometry: Geometry, signs: Array, support: Array) -> Answers | None:
    """Check a suspected conflict exactly. Return a cut among the support's labels, or None if none was found."""
    if len(support) == 0:
        return None
    multipliers = radon_multipliers(geometry, signs, support)
    if not multipliers:
        return None
    return _labels(signs, np.array([point for point, _ in multipliers]))


def radon_multipliers(geometry: Geometry, signs: Array, support: Array) -> Cut:
    """Points of the support with integer multipliers that have their signs, and under which their vectors sum to zero.

    Only the basis vectors of the null space are tried. The result is empty if none of them has the right signs.
    """
    spend(30_000 + 40 * len(support) ** 3)
    signed = geometry.vectors[support] * signs[support, None]
    basis, nullity = fmpz_mat(signed.T.tolist()).nullspace()
    for column in range(nullity):
        shares = [basis[row, column] for row in range(len(support))]
        if min(shares) >= 0 or max(shares) <= 0:
            sizes = [abs(int(share)) for share in shares]
            common = math.gcd(*sizes)
            pairs = zip(support.tolist(), sizes, strict=True)
            return tuple((point, int(signs[point]) * size // common) for point, size in pairs if size)
    return ()


def _labels(signs: Array, points: Array) -> Answers:
    return Answers(bits.mask_of(points[signs[points] > 0]), bits.mask_of(points[signs[points] < 0]))


def separate(geometry: Geometry, signs: Array, deadline: Deadline) -> Array | Answers:
    """Return integer weights that give every non-zero sign strictly, or else a cut of at most rank + 1 labels."""
    points = np.flatnonzero(signs)

    def misclassified(weights: Array) -> Array:
        return points[geometry.products_with(points, weights) * signs[points] <= 0]

    direction, support = probe(geometry, signs)
    if direction is not None:
        for precision in (2, 4, 6, 9, 12, 16, 24, 50):  # few bits first, since small weights are easier to read
            weights = geometry.integer_weights(direction, precision)
            if len(misclassified(weights)) == 0:
                return weights
    elif cut := radon_cut(geometry, signs, support):
        return cut
    # The margin is too thin for floats, so solve exactly on a growing subset of the points.
    while True:
        separable, certificate = _simplex(geometry.vectors[support].astype(object) * signs[support, None], deadline)
        if not separable:
            return _labels(signs, support[certificate])
        wrong = misclassified(certificate)
        if len(wrong) == 0:
            return certificate
        support = np.concatenate((support, wrong[: geometry.rank]))


def _simplex(signed: Array, deadline: Deadline) -> tuple[bool, Array]:
    """Look for a convex combination of the rows that is zero, by phase one of the simplex method with Bland's rule.

    Return (False, the rows of such a combination), or (True, separating weights from the dual solution). Pivots are
    fraction-free: the true tableau is `tableau / divisor`.
    """
    count, rank = signed.shape
    # Rows: an equation for each coordinate, the equation Σ shares = 1, and the reduced costs.
    # Columns: the shares, an artificial variable for each equation, and the right-hand side.
    tableau = np.zeros((rank + 2, count + rank + 2), dtype=object)
    tableau[:rank, :count] = signed.T
    tableau[rank, :count] = 1
    tableau[rank, -1] = 1
    tableau[-1] = -tableau[:-1].sum(axis=0)
    basis = list(range(count, count + rank + 1))
    tableau[range(rank + 1), basis] = 1
    divisor = 1
    while len(improving := np.flatnonzero(tableau[-1, :-1] < 0)):
        deadline.check()
        spend(400 * tableau.size)
        column = improving[0]
        row = _leaving_row(tableau, column, basis)
        pivot_row = tableau[row].copy()
        tableau = (tableau * pivot_row[column] - np.outer(tableau[:, column], pivot_row)) // divisor
        tableau[row] = pivot_row
        basis[row] = column
        divisor = pivot_row[column]
    if tableau[-1, -1] == 0:  # every artificial variable is zero
        return False, np.array([column for column, value in zip(basis, tableau[:-1, -1], strict=True) if value > 0])
    weights = tableau[-1, count : count + rank] - divisor
    return True, exact.integers(weights // (np.gcd.reduce(weights) or 1))


def _leaving_row(tableau: Array, column: int, basis: list[int]) -> int:
    """The ratio test, by cross-multiplication. A tie goes to the basic variable with the least index."""
    best, *others = np.flatnonzero(tableau[:-1, column] > 0).tolist()
    for row in others:
        difference = tableau[row, -1] * tableau[best, column] - tableau[best, -1] * tableau[row, column]
        if difference < 0 or (difference == 0 and basis[row] < basis[best]):
            best = row
    return best
