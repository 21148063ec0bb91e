"""The dominance order on points. It stores no pairs, so its memory is linear in the number of points."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading, spend
from exactaudit.problem.features import merge_rows

KEY_BITS = 62  # of a position on the Z-curve, which must fit a signed 64-bit integer
QUERIES = 2_048  # points looked up between two checks of the deadline. More saves overhead, and delays a stop


class Order:
    """A point is *above* another if it is at least as high in every coordinate of `ranks[point]`.

    A falling feature is negated. Points that agree on all free features form a *cell*. The cell's number and its
    negation are two more coordinates, which makes points of different cells incomparable.

    `rising` lists the points so that each comes before all points above it. `score` is monotone in the order.
    """

    def __init__(self, ranks: Array, signs: tuple[int, ...]) -> None:
        """The argument `ranks` is [feature, point]. A feature's sign is 1 if rising, −1 if falling and 0 if free."""
        size = ranks.shape[1]
        directed = [sign * row for row, sign in zip(ranks, signs, strict=True) if sign]
        free = [row for row, sign in zip(ranks, signs, strict=True) if not sign]
        cells = merge_rows(free, size)[0]
        coordinates = [*directed, cells, -cells] if free else directed
        self.ranks = np.column_stack(coordinates).astype(np.int32)
        self._negated = -self.ranks

        # The Z-curve interleaves the bits of the features' quantiles. It respects the order, and tends to keep nearby
        # points together, so the first point above a given one along the curve is usually close to it.
        bits_per_feature = min(size.bit_length(), KEY_BITS // max(1, len(directed)))
        quantiles = [(np.searchsorted(np.sort(row), row) << bits_per_feature) // size for row in directed]
        z_key = np.zeros(size, np.int64)
        for bit in reversed(range(bits_per_feature)):
            for quantile in quantiles:
                z_key = 2 * z_key + ((quantile >> bit) & 1)
        self.score = sum(quantiles, np.zeros(size, np.int64))
        self.rising = np.lexsort((self.ranks.sum(axis=1), z_key, cells))

    def cone(self, point: int, upward: bool) -> Array:
        """Flags of this point and all points above it, or below it if not `upward`."""
        ranks = self.ranks if upward else self._negated
        spend(5_000 + 6 * ranks.size)
        return np.asarray((ranks >= ranks[point]).all(axis=1))

    def pairs(self, points: Array, candidates: Array, upward: bool, deadline: Deadline) -> tuple[Array, Array]:
        """Pair each flagged point with another flagged candidate above it, or below it if not `upward`.

        Returns the points that have such a candidate, and for each the first candidate along the Z-curve.
        """
        with loading():
            from exactaudit.hypotheses.monotone.loops import first_above, tree_of
        ranks, along = (self.ranks, self.rising) if upward else (self._negated, self.rising[::-1])
        points, candidates = along[points[along]], along[candidates[along]]
        tree = tree_of(ranks, candidates)
        found = np.full(len(points), -1)
        spend(15_000 + 10 * len(along) + 2 * tree.size)
        for start in range(0, len(points), QUERIES):
            deadline.check()
            part = slice(start, start + QUERIES)
            visited = first_above(ranks, candidates, tree, points[part], found[part])
            spend(visited * (5 + ranks.shape[1] // 2))
        return points[found >= 0], found[found >= 0]

    def closed(self, flags: Array, upward: bool, deadline: Deadline) -> Array:
        """Flags of the flagged points and all points above them, or below them if not `upward`."""
        closed = flags.copy()
        if flags.any():
            implied, _ = self.pairs(~flags, flags, not upward, deadline)
            closed[implied] = True
        return closed
