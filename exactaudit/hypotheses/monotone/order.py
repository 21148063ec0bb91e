"""The partial order on points, in memory that grows only with their number."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading, spend
from exactaudit.problem.features import merge_rows

KEY_BITS, QUERIES = 62, 2_048  # the latter between two looks at the deadline


class Order:
    """A point is above another if it is nowhere lower in `ranks`. Free features are a cell number and its negation."""

    def __init__(self, ranks: Array, signs: tuple[int, ...]) -> None:
        """From [feature, point]."""
        size, directed = ranks.shape[1], [sign * row for row, sign in zip(ranks, signs, strict=True) if sign]
        cells = merge_rows([row for row, sign in zip(ranks, signs, strict=True) if not sign], size)[0]
        self.ranks = np.column_stack(directed + [cells, -cells] * (0 in signs)).astype(np.int32)
        self._negated = -self.ranks
        # Along a Z-curve through each cell, neighbours lie close together, and no point comes after one above it.
        places, key = min(size.bit_length(), KEY_BITS // max(1, len(directed))), np.zeros(size, np.int64)
        shares = [(np.searchsorted(np.sort(row), row) << places) // size for row in directed]
        for place in reversed(range(places)):
            for share in shares:
                key = 2 * key + (share >> place & 1)
        self.score = sum(shares, np.zeros(size, np.int64))  # it never falls as a point rises
        self.rising = np.lexsort((self.ranks.sum(axis=1), key, cells))

    def cone(self, point: int, upward: bool) -> Array:
        """Flags of the points at or above this one, or at or below it."""
        ranks = self.ranks if upward else self._negated
        spend(5_000 + 6 * ranks.size)
        return np.asarray((ranks >= ranks[point]).all(axis=1))

    def pairs(self, points: Array, candidates: Array, upward: bool, deadline: Deadline) -> tuple[Array, Array]:
        """The flagged points that have another flagged candidate above (or below) them, and a near one for each."""
        with loading():
            from exactaudit.hypotheses.monotone.loops import first_above, tree_of
        ranks, along = (self.ranks, self.rising) if upward else (self._negated, self.rising[::-1])
        points, candidates = along[points[along]], along[candidates[along]]
        tree, found = tree_of(ranks, candidates), np.full(len(points), -1)
        spend(15_000 + 10 * len(along) + 2 * tree.size)
        for part in (slice(start, start + QUERIES) for start in range(0, len(points), QUERIES)):
            deadline.check()
            spend(first_above(ranks, candidates, tree, points[part], found[part]) * (5 + ranks.shape[1] // 2))
        return points[found >= 0], found[found >= 0]

    def closed(self, flags: Array, upward: bool, deadline: Deadline) -> Array:
        """These points and all those above them, or below them."""
        closed = flags.copy()
        if flags.any():
            closed[self.pairs(~flags, flags, not upward, deadline)[0]] = True
        return closed
