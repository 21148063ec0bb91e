"""The best tree for some gains, by trying every split. The last two levels are compiled."""

from collections.abc import Iterator

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading, spend
from exactaudit.hypotheses.direct import SCAN_TICKS, DirectOptimizer
from exactaudit.hypotheses.tree.model import DecisionTree, Split, split_at
from exactaudit.problem.objective import Answers
from exactaudit.problem.protocol import Space

MOVED = 0.55  # of the lower splits in a sample. Without them, a plan does not see how a tree can dodge a query


class TreeOptimizer(DirectOptimizer):
    """A node's points are given as `orders`, which sorts them by each feature."""

    method = "enumeration of splits"

    def __init__(self, space: Space, depth: int) -> None:
        self.space, self.points, self.depth, self.ranks = space, space.points, depth, space.points.ranks
        self.orders, self.heights = np.argsort(self.ranks, axis=1, kind="stable"), self.ranks.max(axis=1) + 1

    def improvements(self, gains: Array, answers: Answers, least: int, deadline: Deadline) -> Iterator[int]:
        for _, root in self._improvements(gains, self.orders, self.depth, least, deadline):
            spend(100_000 + 10 * len(gains))
            yield self.space.adopt(DecisionTree(self.points.inputs, root))

    def best(self, gains: Array, orders: Array, depth: int, least: int, deadline: Deadline) -> tuple[int, Split | int]:
        """The best tree and its value, if that is above `least`; otherwise the value is `least`."""
        return [(least, 0), *self._improvements(gains, orders, depth, least, deadline)][-1]

    def _improvements(
        self, gains: Array, orders: Array, depth: int, least: int, deadline: Deadline
    ) -> Iterator[tuple[int, Split | int]]:
        deadline.check()
        spend(25_000 + 20 * orders.size)
        sorted_gains = gains[orders]
        total = int(sorted_gains[0].sum())
        if max(total, 0) > least:
            yield (least := max(total, 0)), int(total > 0)
        ranks = np.take_along_axis(self.ranks, orders, axis=1)
        features, cuts = np.nonzero(ranks[:, 1:] != ranks[:, :-1])
        hopes = np.cumsum(np.maximum(sorted_gains, 0), axis=1)  # no subtree gains more than its positive points
        if depth == 0 or len(cuts) == 0 or hopes[0, -1] <= least:
            return
        if depth == 1:
            below = np.cumsum(sorted_gains, axis=1)[features, cuts]
            best = int(np.argmax(values := np.maximum(below, total - below)))
            if values[best] > least:
                low, feature = int(below[best] > total - below[best]), features[best]
                yield int(values[best]), split_at(self.points, feature, ranks[feature, cuts[best] + 1], low, 1 - low)
        elif depth == 2 and gains.dtype != object:
            for feature, roots, stumps in self._by_root(gains, orders, deadline):
                best = int(np.argmax(values := stumps[:, :, 0].sum(axis=1)))
                if values[best] > least:
                    sides = [
                        split_at(self.points, by, rank, low, 1 - low) for _, by, rank, low in stumps[best].tolist()
                    ]
                    yield (least := int(values[best])), split_at(self.points, feature, roots[best], sides[0], sides[1])
                if hopes[0, -1] <= least:
                    return
        else:
            for feature, cut in zip(features.tolist(), cuts.tolist(), strict=True):
                above = self.ranks[feature][orders] >= ranks[feature, cut + 1]
                needed = least - int(hopes[feature, -1] - hopes[feature, cut])
                low, low_tree = self.best(gains, orders[~above].reshape(len(orders), -1), depth - 1, needed, deadline)
                if low > needed:
                    rest = orders[above].reshape(len(orders), -1)
                    high, high_tree = self.best(gains, rest, depth - 1, least - low, deadline)
                    if low + high > least:
                        least = low + high
                        yield least, split_at(self.points, feature, ranks[feature, cut + 1], low_tree, high_tree)
                if hopes[0, -1] <= least:
                    return

    def _by_root(self, gains: Array, orders: Array, deadline: Deadline) -> Iterator[tuple[int, Array, Array]]:
        """A feature, some ranks to split it at, and the best stumps on the two sides of each."""
        with loading():
            from exactaudit.hypotheses.scans import best_stumps
        ticks = 2 * int(self.heights.sum())
        for feature, order in enumerate(orders):
            ranks, step = self.ranks[feature, order], 1 + max(SCAN_TICKS, 4 * orders.size) // ticks
            cuts = 1 + np.flatnonzero(ranks[1:] != ranks[:-1])
            for some in (cuts[start : start + step] for start in range(0, len(cuts), step)):
                deadline.check()
                spend(20_000 + 4 * orders.size + ticks * len(some))
                yield feature, ranks[some], best_stumps(gains, self.ranks, self.heights, order, some)

    def contenders(
        self, gains: Array, answers: Answers, least: int, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """The best trees of depth 2 under some root splits, with some lower splits moved. Or else any stumps."""
        ranks, found = self.ranks.astype(np.int32), [np.zeros((0, self.points.size), bool)]

        def stumps_at(features: Array, thresholds: Array, lows: Array) -> Array:
            return np.asarray((ranks[features] >= thresholds.astype(np.int32)[..., None]) ^ (lows > 0)[..., None])

        if self.depth < 2:
            features = rng.integers(len(ranks), size=count)
            thresholds = ranks[features, rng.integers(self.points.size, size=count)] * (self.depth > 0)
            return stumps_at(features, thresholds, rng.integers(2, size=count))
        for feature, roots, stumps in self._by_root(gains, self.orders, deadline):
            if len(fitting := np.flatnonzero(stumps[:, :, 0].sum(axis=1) > least)):
                kept = rng.choice(fitting, 1 + count * len(roots) // int(self.heights.sum()))
                _, features, thresholds, lows = stumps[kept].T
                luck = rng.random(lows.shape)
                features = np.where(luck < MOVED**2, rng.integers(len(ranks), size=lows.shape), features)
                others = ranks[features, rng.integers(self.points.size, size=lows.shape)]
                below, above = stumps_at(features, np.where(luck < MOVED, others, thresholds), lows)
                found.append(below ^ (below ^ above) & (ranks[feature] >= roots[kept, None].astype(np.int32)))
        return np.vstack(found)
