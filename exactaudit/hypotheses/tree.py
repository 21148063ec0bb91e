"""Decision trees of bounded depth with threshold splits. Stumps are the trees of depth 1."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from exactaudit import bits, exact, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime, spend
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Points
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimizer, Optimum
from exactaudit.problem.protocol import Classifier, Encoding, HypothesisClass, Space, check_parameter

SHALLOWER_TREES = 500_000  # with more, the trees one level deeper are far too many to list


@dataclass(frozen=True)
class Tree(HypothesisClass):
    kind: ClassVar[str] = "tree"
    depth: int

    def __post_init__(self) -> None:
        check_parameter("depth", self.depth, limits.TREE_DEPTH)

    def on(self, points: Points) -> Space:
        return TreeSpace(points, self.depth)


@dataclass(frozen=True)
class Stumps(HypothesisClass):
    kind: ClassVar[str] = "stumps"

    def on(self, points: Points) -> Space:
        return TreeSpace(points, 1)


class Split(NamedTuple):
    feature: int
    threshold: Fraction
    below: "Split | int"
    above: "Split | int"


@dataclass(frozen=True)
class DecisionTree(Classifier):
    root: Split | int

    def labels(self, points: Points) -> Array:
        def walk(node: Split | int) -> Array:
            if not isinstance(node, Split):
                return np.full(points.size, bool(node))
            return np.where(points.columns[node.feature].at_least(node.threshold), walk(node.above), walk(node.below))

        return walk(self.root)

    def __str__(self) -> str:
        def show(node: Split | int, nested: bool = True) -> str:
            if not isinstance(node, Split):
                return str(node)
            test = f"{self.inputs[node.feature]} ≥ {exact.decimal_text(node.threshold)}"
            text = f"if {test} then {show(node.above)} else {show(node.below)}"
            return f"({text})" if nested else text

        return show(self.root, nested=False) if isinstance(self.root, Split) else f"always {self.root}"


class TreeSpace(Space):
    method = "enumeration of splits"

    def __init__(self, points: Points, depth: int) -> None:
        super().__init__(points)
        self.depth = depth
        self.ranks = points.ranks
        self.split_count = int(self.ranks.max(axis=1).sum())
        self._shallower: dict[int, Any] = {}  # by depth, the rows of all trees one level less deep, or None

    def _split(self, feature: int, point: int, below: Split | int, above: Split | int) -> Split | int:
        """The split at a point's own value."""
        return below if below == above else Split(feature, self.points.columns[feature][point], below, above)

    def log_size(self) -> float:
        leaves = 1 << self.depth
        return min(self.size, leaves + (leaves - 1) * math.log2(self.split_count + 1))

    def listing(self, limit: int, deadline: Deadline) -> Array | None:
        found = self.labelings_that_fit(Answers(), limit, deadline)
        return None if found is None else bits.rows_of(sorted(found), self.size)

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> set[int] | None:
        return self._trees(self.depth, answers, limit, deadline)

    def _trees(self, depth: int, answers: Answers, limit: int, deadline: Deadline) -> set[int] | None:
        """A tree is a split with a shallower tree on each side, and each side need only fit its own answers."""
        found = set(filter(answers.admit, (0, (1 << self.size) - 1)))
        if depth == 0:
            return found
        if depth not in self._shallower:
            small = self.size * self.split_count <= limits.LISTED_BITS
            trees = self._trees(depth - 1, Answers(), self.listing_limit(SHALLOWER_TREES), deadline) if small else None
            self._shallower[depth] = trees and bits.rows_of(list(trees), self.size)
        if (shallower := self._shallower[depth]) is None:
            return None
        ones, asked, everything = bits.rows_of([answers.ones, answers.asked, (1 << self.size) - 1], self.size)
        wrong = (shallower ^ ones) & asked
        for ranks in self.ranks:
            for rank in range(1, ranks.max() + 1):
                deadline.check()
                side = bits.pack(ranks[None] >= rank)[0]
                halves = (shallower[~(wrong & part).any(axis=1)] & part for part in (side, side ^ everything))
                above, below = (bits.row_masks(half[bits.first_of_each(half)]) for half in halves)
                spend(30_000 + 20 * shallower.size + 150 * min(limit, len(above) * len(below)))
                if len(above) * len(below) > limit:
                    return None
                found.update(one | other for one in above for other in below)
                if len(found) > limit:
                    return None
        return found

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """A complete tree. passes[node][j][k] says that the node splits on feature j at a rank of at most k."""
        model = Model(deadline)
        labels, inner = model.variables(self.size), (1 << self.depth) - 1
        leaves = model.variables(inner + 1)
        passes = [[model.variables(int(ranks.max()) + 1) for ranks in self.ranks] for _ in range(inner)]
        goes_above = [model.variables(self.size) for _ in range(inner)]
        for chains, above in zip(passes, goes_above, strict=True):
            model.add({chain[-1]: 1 for chain in chains}, low=1, high=1)
            for chain in chains:
                for variable in chain[:-1]:
                    model.implies(variable, variable + 1)
            for point, ranks in enumerate(self.ranks.T.tolist()):
                passed = {chain[rank]: 1 for chain, rank in zip(chains, ranks, strict=True)}
                model.add({**passed, above[point]: -1}, low=0, high=0)
        for leaf, variable in enumerate(leaves):
            route = list(_route(inner + leaf))
            for point, label in enumerate(labels):
                # The label equals the leaf's, unless the point takes a wrong turn on the way there.
                wrong = {goes_above[node][point]: -1 if upward else 1 for node, upward in route}
                for sign in (1, -1):
                    model.add({**wrong, label: sign, variable: -sign}, low=-sum(upward for _, upward in route))

        def decode(values: Sequence[int]) -> Classifier:
            def subtree(node: int) -> Split | int:
                if node >= inner:
                    return values[leaves[node - inner]]
                feature, chain = next(each for each in enumerate(passes[node]) if values[each[1][-1]])
                rank = [values[variable] for variable in chain].index(1)
                point = int(np.argmax(self.ranks[feature] == rank))
                above = subtree(2 * node + 2)
                return above if rank == 0 else self._split(feature, point, subtree(2 * node + 1), above)

            return DecisionTree(self.points.inputs, subtree(0))

        return Encoding(model, labels, decode)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return self if solver.automatic else None

    def fit(self, labeling: int) -> Classifier | None:
        gains = np.where(bits.to_flags(labeling, self.size), 1, -1)
        for depth in range(self.depth + 1):  # the shallowest tree reads best
            value, root = self._best(gains, self._orders, depth, labeling.bit_count() - 1, self.deadline)
            if value == labeling.bit_count():
                return DecisionTree(self.points.inputs, root)
        return None

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        """Answers become gains so large that the best tree gives them all if any tree does."""
        bonus = int(abs(objective.coefficients).sum()) + 1
        gains = exact.integers(objective.coefficients.astype(object) + answers.signs(self.size).astype(object) * bonus)
        gains, offset = exact.integers(gains, growth=self.size), bonus * answers.ones.bit_count()
        least = offset - objective.negated.ceiling(answers) - 1  # every tree that fits the answers beats this
        witness, finished = goal.start, True
        if witness is not None:
            least = offset + objective.value(witness)
        try:
            for value, root in self._improvements(gains, self._orders, self.depth, least, goal.deadline):
                labeling = self.adopt(DecisionTree(self.points.inputs, root))
                if answers.admit(labeling):
                    witness = labeling
                    if goal.enough is not None and value - offset >= goal.enough:
                        finished = False
                        break
        except OutOfTime:
            finished = False
        if not finished:
            return Optimum(witness, objective.ceiling(answers))
        return NOTHING_FITS if witness is None else Optimum(witness, objective.value(witness))

    @cached_property
    def _orders(self) -> Array:
        return np.argsort(self.ranks, axis=1, kind="stable")

    def _best(self, gains: Array, orders: Array, depth: int, least: int, deadline: Deadline) -> tuple[int, Split | int]:
        """The best tree and its value, if that is above `least`; otherwise the value is `least`."""
        return [(least, 0), *self._improvements(gains, orders, depth, least, deadline)][-1]

    def _improvements(
        self, gains: Array, orders: Array, depth: int, least: int, deadline: Deadline
    ) -> Iterator[tuple[int, Split | int]]:
        """Ever better trees above `least`, ending with the best. `orders` sorts the node's points by each feature."""
        deadline.check()
        spend(25_000 + 20 * orders.size)
        sorted_gains = gains[orders]
        total = int(sorted_gains[0].sum())
        if max(total, 0) > least:
            yield (least := max(total, 0)), int(total > 0)
        ranks = np.take_along_axis(self.ranks, orders, axis=1)
        features, cuts = np.nonzero(ranks[:, 1:] != ranks[:, :-1])
        if depth == 0 or len(cuts) == 0:
            return
        if depth == 1:
            below = np.cumsum(sorted_gains, axis=1)[features, cuts]
            best = int(np.argmax(values := np.maximum(below, total - below)))
            if values[best] > least:
                low = int(below[best] > total - below[best])
                point = orders[features[best], cuts[best] + 1]
                yield int(values[best]), self._split(int(features[best]), point, low, 1 - low)
            return
        hopes = np.cumsum(np.maximum(sorted_gains, 0), axis=1)  # no subtree gains more than its positive points
        for feature, cut in zip(features.tolist(), cuts.tolist(), strict=True):
            if hopes[0, -1] <= least:
                return
            point = orders[feature, cut + 1]
            above = self.ranks[feature][orders] >= self.ranks[feature, point]
            needed = least - int(hopes[feature, -1] - hopes[feature, cut])
            low, low_tree = self._best(gains, orders[~above].reshape(len(orders), -1), depth - 1, needed, deadline)
            if low > needed:
                rest = orders[above].reshape(len(orders), -1)
                high, high_tree = self._best(gains, rest, depth - 1, least - low, deadline)
                if low + high > least:
                    yield (least := low + high), self._split(feature, point, low_tree, high_tree)


def _route(node: int) -> Iterator[tuple[int, bool]]:
    """The ancestors of a node in heap order, each with whether the way leads to its upper child."""
    while node:
        yield (node - 1) // 2, node % 2 == 0
        node = (node - 1) // 2
