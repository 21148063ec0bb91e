"""Are these labels a halfspace? Either weights say yes, or a Radon partition says no (Gordan's theorem).

Floats propose, and integers decide.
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

LEAST_MARGIN = 1e-9
WORKING_POINTS = 4_000


class Probe(NamedTuple):
    """An unchecked verdict: a direction that seems to give the labels, or else the points that seem to conflict."""

    direction: Array | None
    support: Array


def probe(geometry: Geometry, signs: Array, priority: Array | None = None) -> Probe:
    """Find the point of least norm in the hull of the signed vectors: the origin, or the widest-margin direction.

    Non-negative least squares takes in the column with the steepest gradient, so scaling by `priority` decides which
    points a conflict draws on first.
    """
    points = np.flatnonzero(signs)
    if len(points) == 0:
        return Probe(geometry.directions[0], points)
    working = points[:: len(points) // WORKING_POINTS + 1]  # of very many, only those that turn out to matter
    while (found := _least_norm(geometry, signs, working, priority)).direction is not None:
        if len(working) == len(points):
            break
        margins = (geometry.directions @ found.direction)[points] * signs[points]
        worst = points[np.argsort(margins)[: min(WORKING_POINTS, (margins <= 0).sum())]]
        if np.isin(worst, working).all():
            break
        working = np.union1d(working, worst)
    return found


def _least_norm(geometry: Geometry, signs: Array, points: Array, priority: Array | None) -> Probe:
    signed = geometry.directions[points] * signs[points, None]
    scale, shares = np.ones(len(points)) if priority is None else priority[points], np.zeros(len(points))
    steps = nearest_to_last_axis(np.column_stack((signed * scale[:, None], scale)), shares)
    spend(60_000 + 8 * signed.size + steps * (signed.size // 3 + 3 * geometry.rank**2))
    shares *= scale
    direction = shares @ signed
    length = np.linalg.norm(direction)
    separates = length > LEAST_MARGIN and (signed @ direction).min() > 0
    return Probe(direction / length if separates else None, points[shares > 1e-13])


def radon_cut(geometry: Geometry, signs: Array, support: Array) -> Answers | None:
    """Labels that no halfspace gives, if the signed vectors of the support have a non-negative sum that is zero."""
    multipliers = radon_multipliers(geometry, signs, support) if len(support) else ()
    return _labels(signs, np.array([point for point, _ in multipliers])) if multipliers else None


def radon_multipliers(geometry: Geometry, signs: Array, support: Array) -> Cut:
    """Those of that sum, each with its point's sign. Empty if there is none."""
    spend(30_000 + 40 * len(support) ** 3)
    basis, nullity = fmpz_mat((geometry.vectors[support] * signs[support, None]).T.tolist()).nullspace()
    for column in range(nullity):
        shares = [basis[row, column] for row in range(len(support))]
        if min(shares) >= 0 or max(shares) <= 0:
            sizes = [abs(int(share)) for share in shares]
            common = math.gcd(*sizes)
            return tuple(
                (x, int(signs[x]) * size // common) for x, size in zip(support.tolist(), sizes, strict=True) if size
            )
    return ()


def _labels(signs: Array, points: Array) -> Answers:
    return Answers(bits.mask_of(points[signs[points] > 0]), bits.mask_of(points[signs[points] < 0]))


def separate(geometry: Geometry, signs: Array, deadline: Deadline) -> Array | Answers:
    """Short integer weights that give every non-zero sign strictly, or at most rank + 1 labels that none can give."""
    points = np.flatnonzero(signs)

    def missed(weights: Array) -> Array:
        return points[geometry.products(points, weights[None])[0][:, 0] * signs[points] <= 0]

    direction, support = probe(geometry, signs)
    if direction is not None:
        for precision in (2, 4, 6, 9, 12, 16, 24, 50):
            if len(missed(weights := geometry.whole(direction, precision))) == 0:
                return weights
    elif cut := radon_cut(geometry, signs, support):
        return cut
    while True:  # too thin for floats: solve exactly on a growing subset
        feasible, result = _simplex(geometry.vectors[support].astype(object) * signs[support, None], deadline)
        if not feasible:
            return _labels(signs, support[result])
        if len(wrong := missed(result)) == 0:
            return result
        support = np.concatenate((support, wrong[: geometry.rank]))


def _simplex(signed: Array, deadline: Deadline) -> tuple[bool, Array]:
    """Phase one for a convex combination that is zero, with whole-number pivots and Bland's rule.

    Returns (False, the rows of such a combination), or (True, weights from the dual solution).
    """
    count, rank = signed.shape
    tableau = np.zeros((rank + 2, count + rank + 2), dtype=object)
    tableau[:rank, :count], tableau[rank, :count], tableau[rank, -1] = signed.T, 1, 1
    tableau[-1] = -tableau[:-1].sum(axis=0)
    basis, divisor = list(range(count, count + rank + 1)), 1
    tableau[range(rank + 1), basis] = 1
    while len(improving := np.flatnonzero(tableau[-1, :-1] < 0)):
        deadline.check()
        spend(400 * tableau.size)
        column, row = improving[0], -1
        for other in np.flatnonzero(tableau[:-1, column] > 0).tolist():
            gap = tableau[other, -1] * tableau[row, column] - tableau[row, -1] * tableau[other, column]
            if row < 0 or gap < 0 or (gap == 0 and basis[other] < basis[row]):
                row = other
        pivot_row = tableau[row].copy()
        tableau = (tableau * pivot_row[column] - np.outer(tableau[:, column], pivot_row)) // divisor
        tableau[row], basis[row], divisor = pivot_row, column, pivot_row[column]
    if tableau[-1, -1] == 0:
        return False, np.array([column for column, value in zip(basis, tableau[:-1, -1], strict=True) if value > 0])
    weights = tableau[-1, count : count + rank] - divisor
    return True, exact.integers(weights // (np.gcd.reduce(weights) or 1))
