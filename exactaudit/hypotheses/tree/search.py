"""The best tree for some gains, by best-first branch and bound on the root's cut.

A node's points are given as `orders`, which sorts them by each feature. A subtree's best total changes by at most the
gain of each point that joins or leaves it. So solving one cut also bounds its neighbours, as in ConTree (Briţa, van
der Linden and Demirović, 2025), and most cuts of a continuous feature are never solved.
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
    """A tree on ranks. A leaf is its label."""

    feature: int
    threshold: int
    below: "Cut | int"
    above: "Cut | int"


class Best(NamedTuple):
    """The best total and its tree. If that is no more than was asked for, it may be just a bound, with no tree."""

    total: int
    tree: Cut | int | None


def among(orders: Array, flags: Array) -> Array:
    """The same orders of the flagged points alone."""
    return orders.compress(flags.take(orders).ravel()).reshape(len(orders), -1)


class Cuts:
    """All the cuts of a node, with an upper bound on the total of each side. Arrays are by [side, cut]."""

    def __init__(self, gains: Array, ranks: Array, orders: Array) -> None:
        spend(40_000 + 30 * orders.size)
        self.orders, ordered = orders, np.take_along_axis(ranks, orders, axis=1)
        self.features, self._places = np.nonzero(ordered[:, 1:] != ordered[:, :-1])
        self.thresholds = ordered[self.features, self._places + 1]
        self._starts = np.searchsorted(self.features, np.arange(len(orders) + 1)).tolist()
        self.hopes, self.fears = self.sums(np.maximum(gains[orders], 0)), self.sums(np.maximum(-gains[orders], 0))
        self.bounds = self.hopes.copy()

    def sums(self, ordered: Array) -> Array:
        """Of numbers that are laid out as `orders` is."""
        sums = np.cumsum(ordered, axis=1)
        return np.array([below := sums[self.features, self._places], sums[0, -1] - below])

    def bound(self, cut: int) -> int:
        return int(self.bounds[0, cut] + self.bounds[1, cut])

    def highest_bound(self) -> int:
        return int(self.bounds.sum(axis=0).max(initial=0))

    def middles(self) -> list[int]:
        """The cut of each feature that comes nearest to halving the points."""
        offsets = abs(2 * self._places + 2 - self.orders.shape[1])
        return [first + int(offsets[first:last].argmin()) for first, last in pairwise(self._starts) if first < last]

    def most_promising(self) -> int:
        """The middle one of equals, so that a range of cuts is halved."""
        totals = self.bounds[0] + self.bounds[1]
        spend(10_000 + 2 * len(totals))
        return int((ties := np.flatnonzero(totals == totals.max()))[len(ties) // 2])

    def smaller_side(self, cut: int) -> int:
        return int(2 * self._places[cut] > self.orders.shape[1])

    def tighten(self, cut: int, side: int, bound: int) -> None:
        feature = self.features[cut]
        near, hopes, fears = slice(*self._starts[feature : feature + 2]), self.hopes[side], self.fears[side]
        reach = np.maximum(hopes[near] - hopes[cut], fears[cut] - fears[near])
        np.minimum(self.bounds[side, near], bound + reach, out=self.bounds[side, near])


class TreeSearch:
    def __init__(self, gains: Array, ranks: Array, deadline: Deadline) -> None:
        self.gains, self.ranks, self.deadline = gains, ranks, deadline

    @cached_property
    def _rounded(self) -> tuple[Array, int]:
        return rounded_up(self.gains)

    def side(self, orders: Array, feature: int, threshold: int, side: int) -> Array:
        spend(8_000 + 3 * orders.size)
        return among(orders, self.ranks[feature] >= threshold if side else self.ranks[feature] < threshold)

    def stumps(self, orders: Array, *, described: bool = False) -> Array:
        """`best_stumps` for all cuts. The totals are rounded up if the gains are long."""
        with loading():
            from exactaudit.hypotheses.tree.sweep import best_stumps
        (gains, shift), parts, features = self._rounded, [], len(orders)
        step = 1 + SCAN_TICKS // (40 * orders.size)
        for first in range(0, features, step):
            self.deadline.check()
            last = min(first + step, features)
            parts.append(best_stumps(gains, self.ranks, orders, first, last, described))
            spend(10_000 + 3 * orders.size * (last - first + 1) + 60 * features * parts[-1].shape[1])
        found = np.concatenate(parts, axis=1).astype(self.gains.dtype, copy=False)
        found[:, :, 0] <<= shift
        return found

    def cuts(self, orders: Array, depth: int) -> Cuts:
        """Up to depth 2 the bounds are exact at once, but for rounding."""
        cuts = Cuts(self.gains, self.ranks, orders)
        if depth <= 2:
            found = self.stumps(orders)[:, :, 0] if depth == 2 else np.maximum(cuts.hopes - cuts.fears, 0)
            cuts.bounds = np.minimum(cuts.bounds, found)
        return cuts

    def relax(self, cuts: Cuts, depth: int) -> None:
        """A first bound for every cut. It leaves one half of its feature whole, and that is relaxed in the same way.

        This takes one sweep for each choice of a feature on each level, where solving one cut takes hundreds.
        """
        for cut, side in product(cuts.middles(), (0, 1)) if depth > 2 else ():
            half = self.side(cuts.orders, int(cuts.features[cut]), int(cuts.thresholds[cut]), side)
            self.relax(inner := self.cuts(half, depth - 1), depth - 1)
            cuts.tighten(cut, side, max(inner.highest_bound(), self.best(half, 0).total))
            if cuts.bounds[side, cut] == cuts.hopes[side, cut]:  # then the other halves cannot lower the highest bound
                return

    def best(self, orders: Array, depth: int, least: int = -1) -> Best:
        """Only a total above `least` is asked for."""
        self.deadline.check()
        spend(12_000 + 4 * orders.shape[1])
        gains = self.gains[orders[0]]
        hope, total = int(gains[gains > 0].sum()), int(gains.sum())
        leaf = Best(max(total, 0), int(total > 0))
        if depth == 0 or leaf.total == hope:
            return leaf
        if hope <= least:
            return Best(hope, None)
        cuts = self.cuts(orders, depth)
        found = [leaf, *self.improvements(cuts, depth, max(least, leaf.total))][-1]
        return found if found.total >= (bound := cuts.highest_bound()) else Best(bound, None)

    def improvements(self, cuts: Cuts, depth: int, least: int) -> Iterator[Best]:
        """Ever better trees, until no cut has a bound above `least` or the last one's total."""
        while len(cuts.features) and cuts.bound(cut := cuts.most_promising()) > least:
            if (found := self.solve(cuts, cut, depth, least)).tree is not None and found.total > least:
                yield found
                least = found.total

    def solve(self, cuts: Cuts, cut: int, depth: int, least: int) -> Best:
        """The best tree with this cut at its root."""
        feature, threshold, first = int(cuts.features[cut]), int(cuts.thresholds[cut]), cuts.smaller_side(cut)
        sides, trees = dict[int, Array](), list[Cut | int | None]([None, None])
        # A side is solved further than this cut needs, since that also rules out the cuts nearby.
        spare = (cuts.bound(cut) - least) // 2
        for exactly in (False, True)[depth != 3 :]:  # the sweep alone rules out most cuts of depth 3
            for side in (first, 1 - first):
                if side not in sides:
                    sides[side] = self.side(cuts.orders, feature, threshold, side)
                if exactly:
                    needed = least - int(cuts.bounds[1 - side, cut])
                    bound, trees[side] = self.best(sides[side], depth - 1, needed - spare)
                else:
                    totals = self.stumps(sides[side]).sum(axis=0)
                    bound = int(totals.max()) if len(totals) else self.best(sides[side], 0).total
                cuts.tighten(cut, side, bound)
                if cuts.bound(cut) <= least:
                    return Best(cuts.bound(cut), None)
        below, above = trees
        assert below is not None and above is not None
        return Best(cuts.bound(cut), Cut(feature, threshold, below, above))
