"""The direct optimiser for trees: greedy trees give an incumbent, and the branch and bound in `search.py` the proof.

The upper bound is the highest bound of any cut at the root. It also covers the constant trees, since both sides of a
cut may take the same label. The bounds of the root's cuts are saved as losses, which can only grow with more answers,
so a later search for the same objective starts from them.
"""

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

# The chance that a lower split of a sampled tree is moved at random. Moved splits make the trees worse, but show a
# planned strategy how a tree can avoid its queries.
MOVED = 0.55
DEEP_CONTENDERS = 12  # trees of full depth in a sample, at most. Each takes a search of its own
DEEP_WORK = 0.1  # units of work for those trees. More finds more of them, and slows every sample
RELAXING_WORK = 10.0  # units of work for a first bound. It delays the search, and matters only if the run is stopped


class TreeOptimizer(DirectOptimizer):
    method = "branch and bound on splits"

    def __init__(self, space: Space, depth: int) -> None:
        super().__init__()
        self.space = space
        self.points = space.points
        self.ranks = space.points.ranks
        self.depth = depth
        # Where each feature starts in a list of the thresholds of all features.
        self._feature_starts = np.cumsum([0, *(self.ranks.max(axis=1) + 1)])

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
        trees = TreeSearch(search.gains, self.ranks, search.deadline)
        orders = among(self.orders, search.gains != 0)
        total, stump = trees.best(orders, min(self.depth, 1))
        if self.depth <= 1 or orders.shape[1] <= 1:
            search.bound = total
        search.offer(self._labeling(stump))
        if search.bound <= search.cutoff:
            return
        cuts = trees.cuts(orders, self.depth)
        recalled = self._recall_bounds(search, cuts)
        try:
            if self.depth > 3 or (self.depth == 3 and not recalled):
                for depth in (2, self.depth):
                    search.offer(self._labeling(self._greedy_tree(trees, orders, depth, None)))
            if self.depth > 3 and search.witness is None:
                search.offer(self._labeling(self._greedy_tree(trees, orders, self.depth, search.signs)))
            if self.depth > 3 and cuts.highest_bound() == search.bound > search.cutoff:
                with suppress(DeadlinePassed):
                    turn = search.deadline.within(RELAXING_WORK, 0.75)
                    TreeSearch(search.gains, self.ranks, turn).relax(cuts, self.depth)
            for found in trees.improvements(cuts, self.depth, search.cutoff):
                search.offer(self._labeling(found.tree))
        finally:
            search.bound = min(search.bound, cuts.highest_bound())
            self._keep_bounds(search, cuts)

    def _greedy_tree(self, trees: TreeSearch, orders: Array, depth: int, signs: Array | None) -> Cut | int:
        """A good tree, grown from the top. Each node takes the root cut of its best tree of depth 2.

        If the signs of the answers are given, a cut under which no subtrees fit the answers is replaced by the root
        of a tree that fits them.
        """
        root = trees.best(orders, min(depth, 2)).tree
        if not isinstance(root, Cut) or depth <= 2:
            return root or 0
        if signs is not None:
            fitter = TreeSearch(signs, self.ranks, trees.deadline)
            answered = among(orders, signs != 0)
            if _unfittable_side(fitter, answered, root.feature, root.threshold, depth - 1) is not None:
                fitting = fitted(fitter, answered, depth)
                if isinstance(fitting, Cut):
                    root = fitting
        return self._greedy_under(trees, orders, root.feature, root.threshold, depth, signs)

    def _greedy_under(
        self, trees: TreeSearch, orders: Array, feature: int, threshold: int, depth: int, signs: Array | None
    ) -> Cut:
        """The tree with this cut at its root and a greedy tree on each side."""
        below = self._greedy_tree(trees, trees.side(orders, feature, threshold, 0), depth - 1, signs)
        above = self._greedy_tree(trees, trees.side(orders, feature, threshold, 1), depth - 1, signs)
        return Cut(feature, threshold, below, above)

    def _positions(self, cuts: Cuts) -> Array:
        """The position of each cut in the list of all thresholds, which does not depend on the gains."""
        return self._feature_starts[cuts.features] + cuts.thresholds

    def _ceilings(self, search: Search, cuts: Cuts) -> Array:
        """[side, cut] the sum of the side's positive coefficients, plus M for each of its answers 1.

        A subtree's *loss* is this ceiling minus its total: the absolute coefficient of each point that it labels
        against the objective, plus M for each answer that it contradicts. More answers can only add to a loss. The
        complement of the subtree has the same loss once the coefficients are negated and the answers flipped.
        """
        coefficients = search.objective.coefficients
        by_point = np.maximum(coefficients, 0) + np.maximum(search.gains - coefficients, 0)
        return cuts.sums(by_point[cuts.orders])

    def _recall_bounds(self, search: Search, cuts: Cuts) -> bool:
        """Tighten the cuts with the losses of an earlier search, and say whether there was one."""
        coefficients, answers = search.objective.coefficients, search.answers
        flipped = Answers(ones=answers.zeros, zeros=answers.ones)
        saved = self.recall(coefficients, answers) or self.recall(-coefficients, flipped)
        if not saved:
            return False
        (losses,) = saved
        ceilings = self._ceilings(search, cuts)
        cuts.bounds = np.minimum(cuts.bounds, ceilings - losses[:, self._positions(cuts)]).astype(ceilings.dtype)
        return True

    def _keep_bounds(self, search: Search, cuts: Cuts) -> None:
        if self.depth > 2:
            ceilings = self._ceilings(search, cuts)
            losses = np.zeros((2, self._feature_starts[-1]), ceilings.dtype)
            losses[:, self._positions(cuts)] = ceilings - cuts.bounds
            self.keep(search, losses)

    def contenders(self, search: Search, count: int, rng: np.random.Generator) -> Array:
        """[tree, point] varied trees that fit the answers.

        These are the best trees of depth 2 under random root cuts, with some lower splits moved, and a few deeper
        trees. A class of stumps gives random stumps.
        """
        ranks = self.ranks.astype(np.int32)
        size = self.points.size

        def stump_labels(features: Array, thresholds: Array, labels_below: Array) -> Array:
            is_above = ranks[features] >= thresholds.astype(np.int32)[..., None]
            return np.asarray(is_above ^ (labels_below > 0)[..., None])

        if self.depth < 2 or size == 1:
            features = rng.integers(len(ranks), size=count)
            thresholds = ranks[features, rng.integers(size, size=count)]
            if self.depth == 0:
                thresholds[:] = 0  # every point is above, so the stump is constant
            return search.fitting(stump_labels(features, thresholds, rng.integers(2, size=count)))

        cuts = Cuts(search.gains, self.ranks, self.orders)
        stumps = TreeSearch(search.gains, self.ranks, search.deadline).stumps(self.orders, described=True)
        feasible = np.flatnonzero(stumps.totals.sum(axis=0) > search.unfit)
        roots = rng.choice(feasible, count) if len(feasible) else feasible
        features, thresholds, labels_below = np.moveaxis(stumps.descriptions[:, roots].astype(np.int64), 2, 0)

        # A moved split gets a random threshold. A share MOVED of the moved splits also get a random feature.
        shape = labels_below.shape  # [side, tree]
        draws = rng.random(shape)
        features = np.where(draws < MOVED**2, rng.integers(len(ranks), size=shape), features)
        random_thresholds = ranks[features, rng.integers(size, size=shape)]
        thresholds = np.where(draws < MOVED, random_thresholds, thresholds)

        below, above = stump_labels(features, thresholds, labels_below)
        goes_above = ranks[cuts.features[roots]] >= cuts.thresholds[roots, None].astype(np.int32)
        labels = below ^ ((below ^ above) & goes_above)  # np.where(goes_above, above, below), in bitwise operations
        deep = self._deep_contenders(search, cuts, min(count, DEEP_CONTENDERS), rng) if self.depth > 2 else []
        return search.fitting(np.vstack((labels, bits.unpack(bits.rows_of(deep, size), size))))

    def _deep_contenders(self, search: Search, cuts: Cuts, count: int, rng: np.random.Generator) -> list[int]:
        """Greedy trees of full depth, under random root cuts that allow a tree to fit the answers."""
        turn = search.deadline.within(DEEP_WORK)
        trees = TreeSearch(search.gains, self.ranks, turn)
        fitter = TreeSearch(search.signs, self.ranks, turn)
        answered = among(self.orders, search.signs != 0)
        eligible = np.ones(len(cuts.features), bool)
        found: list[int] = []
        with suppress(DeadlinePassed):
            while len(found) < count and eligible.any():
                feature = int(rng.choice(np.unique(cuts.features[eligible])))
                of_feature = cuts.features == feature
                cut = rng.choice(np.flatnonzero(eligible & of_feature))
                eligible[cut] = False
                threshold = int(cuts.thresholds[cut])
                side = _unfittable_side(fitter, answered, feature, threshold, self.depth - 1)
                if side is None:
                    tree = self._greedy_under(trees, self.orders, feature, threshold, self.depth, search.signs)
                    found.append(self._labeling(tree))
                else:  # a cut with more points on that side cannot be fitted either
                    enlarges_side = cuts.thresholds > threshold if side == 0 else cuts.thresholds < threshold
                    eligible &= ~(enlarges_side & of_feature)
        return found


def fitted(trees: TreeSearch, orders: Array, depth: int) -> Cut | int | None:
    """A tree that labels each of these points by the sign of its gain, or None. The gains must be ±1."""
    ones = int((trees.gains[orders[0]] > 0).sum())
    total, tree = trees.best(orders, depth, ones - 1)
    return tree if total == ones else None


def _unfittable_side(fitter: TreeSearch, answered: Array, feature: int, threshold: int, depth: int) -> int | None:
    """The first side of a cut on which no subtree of this depth fits the answers, or None if both sides have one."""
    for side in (0, 1):
        if fitted(fitter, fitter.side(answered, feature, threshold, side), depth) is None:
            return side
    return None
