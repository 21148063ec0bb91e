"""Trees as an optimiser: quick witnesses first, then the search, whose bounds on the root's cuts are kept."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import DeadlinePassed, spend
from exactaudit.hypotheses.direct import DirectOptimizer, Search
from exactaudit.hypotheses.tree.model import DecisionTree, Split, split_at
from exactaudit.hypotheses.tree.search import Cut, Cuts, TreeSearch, among
from exactaudit.problem.objective import Answers
from exactaudit.problem.protocol import Space

MOVED = 0.55  # of the lower splits in a sample. Without them, a plan does not see how a tree can dodge a query
DEEP_CONTENDERS, DEEP_WORK = 12, 0.1
RELAXING_WORK = 10.0  # for a first bound, which matters only to a run that is stopped


class TreeOptimizer(DirectOptimizer):
    method = "branch and bound on splits"

    def __init__(self, space: Space, depth: int) -> None:
        super().__init__()
        self.space, self.points, self.depth, self.ranks = space, space.points, depth, space.points.ranks
        self._firsts = np.cumsum([0, *(self.ranks.max(axis=1) + 1)])  # of each feature, in a list of all thresholds

    @cached_property
    def orders(self) -> Array:
        return np.argsort(self.ranks, axis=1, kind="stable")

    def model(self, tree: Cut | int) -> DecisionTree:
        def node(tree: Cut | int) -> Split | int:
            if not isinstance(tree, Cut):
                return tree
            return split_at(self.points, tree.feature, tree.threshold, node(tree.below), node(tree.above))

        return DecisionTree(self.points.inputs, node(tree))

    def _labeling(self, tree: Cut | int | None) -> int:
        assert tree is not None
        spend((15_000 + 2 * self.points.size) << min(self.depth, 5))
        return self.space.adopt(self.model(tree))

    def run(self, search: Search) -> None:
        trees, orders = TreeSearch(search.gains, self.ranks, search.deadline), among(self.orders, search.gains != 0)
        total, stump = trees.best(orders, min(self.depth, 1))
        if self.depth <= 1 or orders.shape[1] <= 1:
            search.bound = total
        search.offer(self._labeling(stump))
        if search.bound <= search.least:
            return
        cuts = trees.cuts(orders, self.depth)
        known = self._recall_bounds(search, cuts)
        try:
            for depth in (2, self.depth) if self.depth > 3 or (self.depth == 3 and not known) else ():
                search.offer(self._labeling(self._grown(trees, orders, depth, None)))
            if self.depth > 3 and search.witness is None:
                search.offer(self._labeling(self._grown(trees, orders, self.depth, search.signs)))
            if self.depth > 3 and cuts.highest_bound() == search.bound > search.least:
                with suppress(DeadlinePassed):
                    turn = search.deadline.within(RELAXING_WORK, 0.75)
                    TreeSearch(search.gains, self.ranks, turn).relax(cuts, self.depth)
            for found in trees.improvements(cuts, self.depth, search.least):
                search.offer(self._labeling(found.tree))
        finally:
            search.bound = min(search.bound, cuts.highest_bound())
            self._keep_bounds(search, cuts)

    def _grown(self, trees: TreeSearch, orders: Array, depth: int, signs: Array | None) -> Cut | int:
        """A good tree: each cut is the root of the best one of depth 2, and so the last two levels are exact.

        With the answers' signs, a cut gives way to another where no subtrees under it would fit.
        """
        if not isinstance(root := trees.best(orders, min(depth, 2)).tree, Cut) or depth <= 2:
            return root or 0
        if signs is not None:
            fitter, answered = TreeSearch(signs, self.ranks, trees.deadline), among(orders, signs != 0)
            if any(fitted(fitter, fitter.side(answered, *root[:2], side), depth - 1) is None for side in (0, 1)):
                root = other if isinstance(other := fitted(fitter, answered, depth), Cut) else root
        sides = (self._grown(trees, trees.side(orders, *root[:2], side), depth - 1, signs) for side in (0, 1))
        return Cut(*root[:2], *sides)

    def _ceilings(self, search: Search, cuts: Cuts) -> tuple[Array, Array]:
        """The cuts' places among all thresholds, and a ceiling from which each side's best total falls short.

        More answers only add to that loss. It is the same for the complements, with the gains and answers negated.
        """
        coefficients = search.objective.coefficients
        ceilings = np.maximum(coefficients, 0) + np.maximum(search.gains - coefficients, 0)
        return self._firsts[cuts.features] + cuts.thresholds, cuts.sums(ceilings[cuts.orders])

    def _recall_bounds(self, search: Search, cuts: Cuts) -> bool:
        coefficients, (ones, zeros) = search.objective.coefficients, search.answers
        if kept := self.recall(coefficients, search.answers) or self.recall(-coefficients, Answers(zeros, ones)):
            places, ceilings = self._ceilings(search, cuts)
            cuts.bounds = np.minimum(cuts.bounds, ceilings - kept[0][:, places]).astype(ceilings.dtype)
        return bool(kept)

    def _keep_bounds(self, search: Search, cuts: Cuts) -> None:
        if self.depth > 2:
            places, ceilings = self._ceilings(search, cuts)
            losses = np.zeros((2, self._firsts[-1]), ceilings.dtype)
            losses[:, places] = ceilings - cuts.bounds
            self.keep(search, losses)

    def contenders(self, search: Search, count: int, rng: np.random.Generator) -> Array:
        """The best trees of depth 2 under some root splits, with some lower splits moved. Or else any stumps."""
        ranks, size = self.ranks.astype(np.int32), self.points.size

        def stumps_at(features: Array, thresholds: Array, lows: Array) -> Array:
            return np.asarray((ranks[features] >= thresholds.astype(np.int32)[..., None]) ^ (lows > 0)[..., None])

        if self.depth < 2 or size == 1:
            features = rng.integers(len(ranks), size=count)
            thresholds = ranks[features, rng.integers(size, size=count)] * (self.depth > 0)
            return search.fitting(stumps_at(features, thresholds, rng.integers(2, size=count)))
        trees = TreeSearch(search.gains, self.ranks, search.deadline)
        cuts, stumps = Cuts(search.gains, self.ranks, self.orders), trees.stumps(self.orders, described=True)
        fitting = np.flatnonzero(stumps[:, :, 0].sum(axis=0) > search.unfit)
        kept = rng.choice(fitting, count) if len(fitting) else fitting
        features, thresholds, lows = np.moveaxis(stumps[:, kept, 1:].astype(np.int64), 2, 0)
        luck = rng.random(lows.shape)
        features = np.where(luck < MOVED**2, rng.integers(len(ranks), size=lows.shape), features)
        others = ranks[features, rng.integers(size, size=lows.shape)]
        below, above = stumps_at(features, np.where(luck < MOVED, others, thresholds), lows)
        labels = below ^ (below ^ above) & (ranks[cuts.features[kept]] >= cuts.thresholds[kept, None].astype(np.int32))
        deep = self._deep_contenders(search, cuts, min(count, DEEP_CONTENDERS), rng) if self.depth > 2 else []
        return search.fitting(np.vstack((labels, bits.unpack(bits.rows_of(deep, size), size))))

    def _deep_contenders(self, search: Search, cuts: Cuts, count: int, rng: np.random.Generator) -> list[int]:
        """Good trees under random root splits, of those that leave room for the answers."""
        found, turn = list[int](), search.deadline.within(DEEP_WORK)
        trees, fitter = TreeSearch(search.gains, self.ranks, turn), TreeSearch(search.signs, self.ranks, turn)
        answered, fits = among(self.orders, search.signs != 0), np.ones(len(cuts.features), bool)
        with suppress(DeadlinePassed):
            while len(found) < count and fits.any():
                feature = rng.choice(np.unique(cuts.features[fits]))
                cut = rng.choice(np.flatnonzero(fits & (cuts.features == feature)))
                root, fits[cut] = (int(feature), int(cuts.thresholds[cut])), False
                for side, further in enumerate((cuts.thresholds > root[1], cuts.thresholds < root[1])):
                    if fitted(fitter, fitter.side(answered, *root, side), self.depth - 1) is None:
                        fits &= ~(further & (cuts.features == feature))
                        break
                else:
                    halves = (trees.side(self.orders, *root, side) for side in (0, 1))
                    sides = (self._grown(trees, half, self.depth - 1, search.signs) for half in halves)
                    found.append(self._labeling(Cut(*root, *sides)))
        return found


def fitted(trees: TreeSearch, orders: Array, depth: int) -> Cut | int | None:
    """A tree that labels these points by the signs of their gains, which are ±1, if there is one."""
    ones = int((trees.gains[orders[0]] > 0).sum())
    total, tree = trees.best(orders, depth, ones - 1)
    return tree if total == ones else None
