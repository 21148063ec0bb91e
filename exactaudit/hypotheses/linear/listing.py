"""Every halfspace on the points, each labeling once."""

import math

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.hypotheses.linear.cone import Cone
from exactaudit.hypotheses.linear.geometry import Geometry

MOST_CELLS = 50_000  # outside the plane, where each labeling costs a split of a cone


def most_labelings(geometry: Geometry) -> int:
    """Cover's count, which points in general position reach."""
    return 2 * sum(math.comb(geometry.size - 1, size) for size in range(geometry.rank))


def list_halfspaces(geometry: Geometry, limit: int, deadline: Deadline) -> Array | None:
    if most_labelings(geometry) > (limit if geometry.rank == 3 else min(limit, MOST_CELLS)):
        return None
    half = _planar(geometry, deadline) if geometry.rank == 3 else _cells(geometry, deadline)
    rows = np.concatenate([*half, *half])
    rows[len(rows) // 2 :] ^= bits.rows_of([(1 << geometry.size) - 1], geometry.size)
    return rows


def _planar(geometry: Geometry, deadline: Deadline) -> list[Array]:
    """One of each two complementary labelings, in the plane.

    Turn a separating line until it is stuck. It then passes through a positive and a negative point with none
    between them, and each such pair arises from exactly one labeling.
    """
    vectors = exact.integers(geometry.vectors, growth=2 * exact.magnitude(geometry.vectors))
    order = np.lexsort((vectors[:, 2], vectors[:, 1]))  # along any line, this is the order of its points
    place = np.argsort(order)
    blocks = [bits.rows_of([0], geometry.size)]
    for position, point in enumerate(order[:-1]):
        deadline.check()
        (_, x, y), (_, xs, ys) = vectors[point], vectors[order[position + 1 :]].T
        sides = geometry.products(slice(None), np.column_stack((x * ys - y * xs, y - ys, xs - x)))[0].T
        labels, between = sides > 0, np.zeros(len(sides), bool)
        lines, points = np.divmod(np.flatnonzero(sides.T == 0), len(sides))[::-1]
        labels[lines, points] = place[points] <= position
        between[lines[(place[points] > position) & (place[points] <= position + lines)]] = True
        blocks.append(bits.pack(labels)[~between])
    return blocks


def _cells(geometry: Geometry, deadline: Deadline) -> list[Array]:
    """The labelings that give point 0 the label 1, by splitting cones until no point is undecided."""
    found = []
    stack = [(Cone.everything(geometry.rank).split(geometry.vectors[0])[1], np.arange(geometry.size), 0)]
    while stack:
        deadline.check()
        cone, points, labeling = stack.pop()
        ones, _, points, _, _ = cone.sides(geometry, points)
        labeling |= bits.mask_of(ones)
        if len(points):
            stack += [(half, points, labeling) for half in cone.split(geometry.vectors[points[len(points) // 2]])]
        else:
            found.append(labeling)
    return [bits.rows_of(found, geometry.size)]
