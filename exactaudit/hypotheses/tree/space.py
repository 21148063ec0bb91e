"""The trees of one depth on the points of one pool."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.hypotheses.direct import Search
from exactaudit.hypotheses.tree.listing import TreeLister
from exactaudit.hypotheses.tree.model import DecisionTree, Split, split_at
from exactaudit.hypotheses.tree.optimizer import TreeOptimizer, fitted
from exactaudit.hypotheses.tree.search import TreeSearch
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Points
from exactaudit.problem.objective import Answers, Goal, Objective, Optimizer
from exactaudit.problem.protocol import Classifier, Encoding, Space


class TreeSpace(Space):
    has_complements = True
    enumerates_millions = True

    def __init__(self, points: Points, depth: int) -> None:
        super().__init__(points)
        self.depth = depth
        self.ranks = points.ranks
        self.split_count = int(self.ranks.max(axis=1).sum())
        self._lister = TreeLister(self.ranks)

    def restricted(self, points: Array) -> Space:
        return TreeSpace(Points.of(self.points.columns, points), self.depth)

    def log_size(self) -> float:
        leaves = 1 << self.depth
        return min(self.size, leaves + (leaves - 1) * math.log2(self.split_count + 1))

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        rows = self._lister.labelings(self.depth, answers, limit, deadline)
        return None if rows is None else bits.PackedMasks(rows)

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """The MILP of a complete tree, with its nodes in heap order.

        The binary `passes[node][j][k]` says that the node splits on feature j at a rank of at most k. So the last
        variable of the chain `passes[node][j]` says that the node splits on feature j.
        """
        model = Model(deadline)
        labels = model.variables(self.size)
        inner = (1 << self.depth) - 1  # the number of inner nodes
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
            upward_turns = sum(upward for _, upward in route)
            for point, label in enumerate(labels):
                # |label − leaf's label| ≤ the point's wrong turns on this route, which are `wrong` + `upward_turns`.
                wrong = {goes_above[node][point]: -1 if upward else 1 for node, upward in route}
                for sign in (1, -1):
                    model.add({**wrong, label: sign, variable: -sign}, low=-upward_turns)

        def decode(values: Sequence[int]) -> Classifier:
            def subtree(node: int) -> Split | int:
                if node >= inner:
                    return values[leaves[node - inner]]
                feature = next(feature for feature, chain in enumerate(passes[node]) if values[chain[-1]])
                rank = [values[variable] for variable in passes[node][feature]].index(1)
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
        for depth in range(self.depth + 1):  # the shallowest tree is the easiest to read
            if (tree := fitted(trees, self._direct.orders, depth)) is not None:
                return self._direct.model(tree)
        return None


def _route(node: int) -> Iterator[tuple[int, bool]]:
    """The ancestors of a node in heap order, each with whether the way leads to its upper child."""
    while node:
        parent = (node - 1) // 2
        yield parent, node % 2 == 0
        node = parent
