"""The tree with the greatest total gain, by best-first branch and bound on the cut at its root.

A *cut* is a feature and a threshold. Its side 0 holds the points below the threshold, and its side 1 the others. The
points of a node are given as `orders`, an array [feature, position] that sorts them by each feature.

Every cut has an upper bound on the best subtree of each side, which starts as the sum of the side's positive gains.
The cut with the highest bound is solved next. A point that joins a side raises the side's optimum by at most its
positive gain, and a point that leaves raises it by at most its negative gain in absolute value. So solving one cut also
bounds the other cuts of its feature, as in ConTree (Briţa, van der Linden and Demirović, 2025), and most cuts of a
continuous feature are never solved. The bounds only fall and are valid at all times, so the search may stop anywhere.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading, spend
from exactaudit.hypotheses.direct import SCAN_TICKS, rounded_up


class Cut(NamedTuple):
    """A tree whose thresholds are ranks. A leaf is its label, 0 or 1."""

    feature: int
    threshold: int
    below: "Cut | int"
    above: "Cut | int"


class Best(NamedTuple):
    """The best total and its tree. If no tree beats the cutoff, `total` may be only an upper bound, with no tree."""

    total: int
    tree: Cut | int | None


class BestStumps(NamedTuple):
    """The best stump on each side of every cut."""

    totals: Array  # [side, cut]
    descriptions: Array  # [side, cut, field]: the feature, the threshold and the label below, if these were asked for


def among(orders: Array, flags: Array) -> Array:
    """The orders restricted to the flagged points."""
    return orders.compress(flags.take(orders).ravel()).reshape(len(orders), -1)


class Cuts:
    """All cuts of a node, sorted by feature and threshold, with upper `bounds[side, cut]` on their best subtrees."""

    def __init__(self, gains: Array, ranks: Array, orders: Array) -> None:
        spend(40_000 + 30 * orders.size)
        self.orders = orders
        sorted_ranks = np.take_along_axis(ranks, orders, axis=1)
        # A cut lies wherever the rank changes. `_last_below` is the position of the last point on its side 0.
        self.features, self._last_below = np.nonzero(sorted_ranks[:, 1:] != sorted_ranks[:, :-1])
        self.thresholds = sorted_ranks[self.features, self._last_below + 1]
        self._starts = np.searchsorted(self.features, np.arange(len(orders) + 1)).tolist()  # each feature's first cut
        self.positive_sums = self.sums(np.maximum(gains[orders], 0))
        self.negative_sums = self.sums(np.maximum(-gains[orders], 0))  # in absolute value
        self.bounds = self.positive_sums.copy()

    def sums(self, numbers: Array) -> Array:
        """[side, cut] the sum over that side of a number for each point. `numbers` is laid out like `orders`."""
        prefix_sums = np.cumsum(numbers, axis=1)
        below = prefix_sums[self.features, self._last_below]
        return np.array([below, prefix_sums[0, -1] - below])

    def bound(self, cut: int) -> int:
        return int(self.bounds[0, cut] + self.bounds[1, cut])

    def highest_bound(self) -> int:
        return int(self.bounds.sum(axis=0).max(initial=0))

    def middles(self) -> list[int]:
        """The cut of each feature that comes nearest to halving the points."""
        imbalance = abs(2 * self._last_below + 2 - self.orders.shape[1])
        return [first + int(imbalance[first:last].argmin()) for first, last in pairwise(self._starts) if first < last]

    def most_promising(self) -> int:
        """The cut with the highest bound. A tie goes to the middle cut, so that a run of equal bounds is bisected."""
        totals = self.bounds[0] + self.bounds[1]
        spend(10_000 + 2 * len(totals))
        ties = np.flatnonzero(totals == totals.max())
        return int(ties[len(ties) // 2])

    def smaller_side(self, cut: int) -> int:
        return int(2 * self._last_below[cut] > self.orders.shape[1])

    def tighten(self, cut: int, side: int, bound: int) -> None:
        """Record a bound for one side of a cut, and what it implies for that side of the feature's other cuts.

        These sides are nested. A larger side can add the positive gains of its extra points, and a smaller side can
        shed the negative gains of its missing points. The term for the case that does not apply is at most 0.
        """
        feature = self.features[cut]
        others = slice(self._starts[feature], self._starts[feature + 1])
        positive, negative = self.positive_sums[side], self.negative_sums[side]
        increase = np.maximum(positive[others] - positive[cut], negative[cut] - negative[others])
        np.minimum(self.bounds[side, others], bound + increase, out=self.bounds[side, others])


class TreeSearch:
    """The search for one vector of gains. `ranks` is [feature, point]."""

    def __init__(self, gains: Array, ranks: Array, deadline: Deadline) -> None:
        self.gains = gains
        self.ranks = ranks
        self.deadline = deadline

    @cached_property
    def _rounded(self) -> tuple[Array, int]:
        return rounded_up(self.gains)

    def side(self, orders: Array, feature: int, threshold: int, side: int) -> Array:
        """The orders of the points on one side of a cut."""
        spend(8_000 + 3 * orders.size)
        return among(orders, self.ranks[feature] >= threshold if side else self.ranks[feature] < threshold)

    def stumps(self, orders: Array, *, described: bool = False) -> BestStumps:
        """The best stump on each side of every cut. Gains that overflow 64 bits are rounded up, which gives bounds."""
        with loading():
            from exactaudit.hypotheses.tree.sweep import TOTAL, best_stumps
        gains, shift = self._rounded
        features = len(orders)
        batch = 1 + SCAN_TICKS // (40 * orders.size)  # features between two checks of the deadline
        parts = []
        for first in range(0, features, batch):
            self.deadline.check()
            last = min(first + batch, features)
            parts.append(best_stumps(gains, self.ranks, orders, first, last, described))
            spend(10_000 + 3 * orders.size * (last - first + 1) + 60 * features * parts[-1].shape[1])
        found = np.concatenate(parts, axis=1).astype(self.gains.dtype, copy=False)
        return BestStumps(found[:, :, TOTAL] << shift, found[:, :, TOTAL + 1 :])

    def cuts(self, orders: Array, depth: int) -> Cuts:
        """The cuts of a node with their first bounds. Up to depth 2 these are exact, unless the gains were rounded."""
        cuts = Cuts(self.gains, self.ranks, orders)
        if depth == 2:
            cuts.bounds = np.minimum(cuts.bounds, self.stumps(orders).totals)
        elif depth < 2:
            best_leaves = np.maximum(cuts.positive_sums - cuts.negative_sums, 0)
            cuts.bounds = np.minimum(cuts.bounds, best_leaves)
        return cuts

    def relax(self, cuts: Cuts, depth: int) -> None:
        """Lower the bounds of all cuts cheaply, by bounding only the middle cut of each feature, recursively.

        Any cut leaves one half of its feature whole on one side, so `tighten` carries the bound of that half over.
        This takes one sweep for each choice of a feature and a half on each level. Solving one cut takes hundreds.
        """
        if depth <= 2:
            return
        for cut, side in product(cuts.middles(), (0, 1)):
            half = self.side(cuts.orders, int(cuts.features[cut]), int(cuts.thresholds[cut]), side)
            inner = self.cuts(half, depth - 1)
            self.relax(inner, depth - 1)
            cuts.tighten(cut, side, max(inner.highest_bound(), self.best(half, 0).total))
            if cuts.bounds[side, cut] == cuts.positive_sums[side, cut]:
                return  # this half keeps its trivial bound, so work on the others would hardly lower the highest bound

    def best(self, orders: Array, depth: int, cutoff: int = -1) -> Best:
        """The best tree of at most this depth on a node's points. Only a total above `cutoff` needs a tree."""
        self.deadline.check()
        spend(12_000 + 4 * orders.shape[1])
        gains = self.gains[orders[0]]
        positive_sum = int(gains[gains > 0].sum())
        total = int(gains.sum())
        leaf = Best(max(total, 0), int(total > 0))
        if depth == 0 or leaf.total == positive_sum:
            return leaf
        if positive_sum <= cutoff:
            return Best(positive_sum, None)
        cuts = self.cuts(orders, depth)
        incumbent = leaf
        for better in self.improvements(cuts, depth, max(cutoff, leaf.total)):
            incumbent = better
        bound = cuts.highest_bound()
        return incumbent if incumbent.total >= bound else Best(bound, None)

    def improvements(self, cuts: Cuts, depth: int, cutoff: int) -> Iterator[Best]:
        """Yield ever better trees, until no cut has a bound above both `cutoff` and the last tree's total."""
        if len(cuts.features) == 0:
            return
        while cuts.bound(cut := cuts.most_promising()) > cutoff:
            found = self.solve(cuts, cut, depth, cutoff)
            if found.tree is not None and found.total > cutoff:
                yield found
                cutoff = found.total

    def solve(self, cuts: Cuts, cut: int, depth: int, cutoff: int) -> Best:
        """The best tree with this cut at its root, or only a bound as soon as that is at most `cutoff`."""
        feature, threshold = int(cuts.features[cut]), int(cuts.thresholds[cut])
        smaller = cuts.smaller_side(cut)
        sides: dict[int, Array] = {}
        subtrees: list[Cut | int | None] = [None, None]
        # Each side gets a lower cutoff than this cut needs, since a tighter bound also prunes the cuts nearby.
        margin = (cuts.bound(cut) - cutoff) // 2
        # At depth 3, one sweep of each side prunes most cuts, so the sweeps come before the exact search.
        stages = ("sweep", "exact") if depth == 3 else ("exact",)
        for stage, side in product(stages, (smaller, 1 - smaller)):
            if side not in sides:
                sides[side] = self.side(cuts.orders, feature, threshold, side)
            if stage == "sweep":
                bound = self._bound_at_depth_2(sides[side])
            else:
                side_cutoff = cutoff - int(cuts.bounds[1 - side, cut])
                bound, subtrees[side] = self.best(sides[side], depth - 1, side_cutoff - margin)
            cuts.tighten(cut, side, bound)
            if cuts.bound(cut) <= cutoff:
                return Best(cuts.bound(cut), None)
        below, above = subtrees
        assert below is not None and above is not None
        return Best(cuts.bound(cut), Cut(feature, threshold, below, above))

    def _bound_at_depth_2(self, orders: Array) -> int:
        totals = self.stumps(orders).totals.sum(axis=0)
        return int(totals.max()) if len(totals) else self.best(orders, 0).total
