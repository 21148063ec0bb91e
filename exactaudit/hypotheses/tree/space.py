"""The trees of one depth on the points of one pool."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.hypotheses.direct import Search
from exactaudit.hypotheses.tree.model import DecisionTree, Split, split_at
from exactaudit.hypotheses.tree.optimizer import TreeOptimizer, fitted
from exactaudit.hypotheses.tree.search import TreeSearch
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Points
from exactaudit.problem.objective import Answers, Goal, Objective, Optimizer
from exactaudit.problem.protocol import Classifier, Encoding, Space

SHALLOWER_TREES = 500_000  # with more, the trees one level deeper are far too many to list


class TreeSpace(Space):
    def __init__(self, points: Points, depth: int) -> None:
        super().__init__(points)
        self.depth = depth
        self.ranks = points.ranks
        self.split_count = int(self.ranks.max(axis=1).sum())
        self._shallower: dict[int, Any] = {}  # by depth, the rows of all trees one level less deep, or None

    def log_size(self) -> float:
        leaves = 1 << self.depth
        return min(self.size, leaves + (leaves - 1) * math.log2(self.split_count + 1))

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
                above, below = (set(bits.row_masks(half)) for half in halves)
                spend(20_000 + 150 * len(shallower) + 20 * shallower.size + 150 * min(limit, len(above) * len(below)))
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
                return split_at(self.points, feature, rank, subtree(2 * node + 1), subtree(2 * node + 2))

            return DecisionTree(self.points.inputs, subtree(0))

        return Encoding(model, labels, decode)

    @cached_property
    def _direct(self) -> TreeOptimizer:
        return TreeOptimizer(self, self.depth)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return self._direct if solver.automatic else None

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        return self._direct.contenders(Search(objective.shortened, answers, Goal(deadline)), count, rng)

    def fit(self, labeling: int) -> Classifier | None:
        trees = TreeSearch(np.where(bits.to_flags(labeling, self.size), 1, -1), self.ranks, self.deadline)
        for depth in range(self.depth + 1):  # the shallowest tree reads best
            if (tree := fitted(trees, self._direct.orders, depth)) is not None:
                return self._direct.model(tree)
        return None


def _route(node: int) -> Iterator[tuple[int, bool]]:
    """The ancestors of a node in heap order, each with whether the way leads to its upper child."""
    while node:
        yield (node - 1) // 2, node % 2 == 0
        node = (node - 1) // 2
