"""Enumerating the halfspaces on the points, exactly and with each labeling once.

The complement of a halfspace is a halfspace. So each of the three methods gives one labeling of every complementary
pair, as blocks of packed rows, and `list_halfspaces` adds the complements.
"""

import math
from itertools import combinations, islice

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.hypotheses.linear.cone import Cone
from exactaudit.hypotheses.linear.geometry import ALL_POINTS, Geometry
from exactaudit.problem.features import Points

MOST_CELLS = 50_000  # labelings, for the slowest method, in which each labeling costs a split of a cone
SPANNED_RANKS = (4, 5)  # the ranks that `_spanned` serves. Above them, too many planes give the same labeling
PLANES_AT_ONCE = 4_000  # a larger batch takes more memory, and spends less time in Python


def most_labelings(geometry: Geometry) -> int:
    """Cover's upper bound on the number of labelings. Points in general position attain it."""
    return 2 * sum(math.comb(geometry.size - 1, size) for size in range(geometry.rank))


def list_halfspaces(geometry: Geometry, limit: int, deadline: Deadline) -> Array | None:
    """All labelings as packed rows, or None if there may be too many."""
    if geometry.rank == 3:
        method = _planar
    elif geometry.rank in SPANNED_RANKS:
        method = _spanned
    else:
        method = _cells
        limit = min(limit, MOST_CELLS)
    if most_labelings(geometry) > limit:
        return None
    half = method(geometry, deadline)
    rows = np.concatenate([*half, *half])
    rows[len(rows) // 2 :] ^= bits.rows_of([(1 << geometry.size) - 1], geometry.size)
    return rows


def _planar(geometry: Geometry, deadline: Deadline) -> list[Array]:
    """One labeling of each complementary pair, for points in the plane.

    Rotate a separating line as far as it can go. The line then passes through a positive and a negative point with no
    point between them, and each such pair of points arises from exactly one labeling.
    """
    vectors = exact.integers(geometry.vectors, growth=2 * exact.magnitude(geometry.vectors))
    _, xs, ys = vectors.T
    order = np.lexsort((ys, xs))  # along any line, this is the order of its points
    position_of = np.argsort(order)
    blocks = [bits.rows_of([0], geometry.size)]  # the constant labeling has no separating line
    for position, point in enumerate(order[:-1]):
        deadline.check()
        # Line k passes through this point and the point at position + 1 + k.
        later = order[position + 1 :]
        x, y = xs[point], ys[point]
        normals = np.column_stack((x * ys[later] - y * xs[later], y - ys[later], xs[later] - x))
        sides = _sides_of_planes(geometry, normals)
        labels = sides > 0
        # The points on a line are 1 up to this point, and 0 after it.
        collinear, lines = np.divmod(np.flatnonzero(sides.T == 0), len(sides))
        positions = position_of[collinear]
        labels[lines, collinear] = positions <= position
        has_point_between = np.zeros(len(sides), bool)
        has_point_between[lines[(positions > position) & (positions <= position + lines)]] = True
        blocks.append(bits.pack(labels)[~has_point_between])
    return blocks


def _sides_of_planes(geometry: Geometry, normals: Array) -> Array:
    """[plane, point] a number whose sign is the side of the plane that the point lies on."""
    values, _ = geometry.products(ALL_POINTS, normals)
    return values.T


def _normals(spans: Array) -> Array:
    """For each stack of rank − 1 vectors, the normal of their plane by cofactors, or zero if they are dependent."""
    rank = spans.shape[2]
    spans = exact.integers(spans, growth=math.factorial(rank) * exact.magnitude(spans) ** (rank - 2))
    # The minors of the rows so far, by their set of columns. Laplace expansion adds one row at a time.
    minors: dict[tuple[int, ...], Array] = {(): np.ones(len(spans), spans.dtype)}
    for row in range(rank - 1):
        smaller, minors = minors, {}
        for columns in combinations(range(rank), row + 1):
            terms = [
                (-1) ** place * spans[:, row, column] * smaller[columns[:place] + columns[place + 1 :]]
                for place, column in enumerate(columns)
            ]
            minors[columns] = np.sum(terms, axis=0)
    # In reverse order, the k-th minor is the one that omits column k.
    return np.column_stack([(-1) ** place * minor for place, minor in enumerate(reversed(minors.values()))])


def _spanned(geometry: Geometry, deadline: Deadline) -> list[Array]:
    """One labeling of each complementary pair, for points in three or four dimensions.

    Move a separating plane as far as it can go, and it is spanned by points. So every labeling consists of the two
    sides of such a plane, and of a halfspace of one dimension fewer on the points within the plane.
    """
    size = geometry.size
    dimension = geometry.rank - 1
    singletons = bits.pack(np.eye(size, dtype=bool))
    subsets = combinations(range(size), dimension)
    degenerate_planes: set[int] = set()  # those handled so far, each as the set of its points
    found = []
    while batch := list(islice(subsets, PLANES_AT_ONCE)):
        deadline.check()
        spanning = np.array(batch, np.int64)
        sides = _sides_of_planes(geometry, _normals(geometry.vectors[spanning]))
        above = bits.pack(sides > 0)
        points_within = (sides == 0).sum(axis=1)

        # A generic plane holds only the points that span it. They are independent, so they take any labels.
        generic = points_within == dimension
        block = above[generic]
        for points in spanning[generic].T:
            copies = len(block) // max(1, len(points))
            block = np.vstack((block, block | np.tile(singletons[points], (copies, 1))))
        blocks = [block]

        # A degenerate plane holds further points. One that seems to hold all of them has a zero normal.
        for plane in np.flatnonzero((points_within > dimension) & (points_within < size)):
            within = sides[plane] == 0
            key = bits.from_flags(within)
            if key not in degenerate_planes:
                degenerate_planes.add(key)
                blocks.append(_halfspaces_within(geometry, within, deadline) | above[plane])
        rows = bits.splits(np.vstack(blocks), size)
        found.append(rows[bits.first_of_each(rows)])
    rows = np.vstack(found)
    return [rows[bits.first_of_each(rows)]]


def _halfspaces_within(geometry: Geometry, within: Array, deadline: Deadline) -> Array:
    """All halfspaces on the flagged points, as packed rows that give every other point the label 0."""
    points = np.flatnonzero(within)
    inner = list_halfspaces(Geometry(Points.of(geometry.points.columns, points)), 1 << 62, deadline)
    assert inner is not None
    labels = np.zeros((len(inner), geometry.size), bool)
    labels[:, within] = bits.unpack(inner, len(points))
    return bits.pack(labels)


def _cells(geometry: Geometry, deadline: Deadline) -> list[Array]:
    """The labelings that give point 0 the label 1, found by splitting cones until no point is undecided."""
    found = []
    _, root = Cone.everything(geometry.rank).split(geometry.vectors[0])
    stack = [(root, np.arange(geometry.size), 0)]
    while stack:
        deadline.check()
        cone, points, labeling = stack.pop()
        sides = cone.sides(geometry, points)
        labeling |= bits.mask_of(sides.ones)
        if len(sides.undecided):
            middle = sides.undecided[len(sides.undecided) // 2]
            stack += [(half, sides.undecided, labeling) for half in cone.split(geometry.vectors[middle])]
        else:
            found.append(labeling)
    return [bits.rows_of(found, geometry.size)]
