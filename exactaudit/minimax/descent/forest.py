"""The strategies that the search returns. They stay in its array of trees, and their nodes are made on demand."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from exactaudit.bits import Array
from exactaudit.minimax.descent.state import CHILD, DEPTH, POINT
from exactaudit.minimax.tree import LEAF, Mirrored, Node


class Forest:
    """Trees in the array that the search wrote, which takes a tenth of the memory of `Branch` objects."""

    def __init__(self, trees: Array, grafts: Sequence[Node], mirrored: int | None) -> None:
        """The last tree is the root. Its child for the answer `mirrored` is the mirror image of the other."""
        self.trees = trees
        self.mirrored = mirrored
        self.grafts = {point: grafts[-2 - point] for point in trees[trees[:, POINT] < -1, POINT].tolist()}

    def node(self, tree: int) -> Node:
        point = int(self.trees[tree, POINT])
        return LEAF if point == -1 else self.grafts.get(point) or Stored(self, tree)

    @cached_property
    def sizes(self) -> Array:
        """[tree] its nodes. A shared subtree counts each time, so a size may be beyond 64 bits."""
        depths = self.trees[:, DEPTH]
        sizes = np.ones(len(depths), np.int64 if depths.max() < 62 else object)
        for tree in np.flatnonzero(self.trees[:, POINT] < -1).tolist():
            sizes[tree] = self.node(tree).size
        for depth in np.unique(depths):
            trees = np.flatnonzero((depths == depth) & (self.trees[:, POINT] >= 0))
            sizes[trees] = 1 + sizes[self.trees[trees, CHILD:]].sum(axis=1)
        return sizes


class Stored(Node):
    def __init__(self, forest: Forest, tree: int) -> None:
        self.forest = forest
        self._tree = tree
        self.point, self.depth, *self._children = forest.trees[tree].tolist()

    @property
    def size(self) -> int:  # type: ignore[override]
        return int(self.forest.sizes[self._tree])

    def child(self, label: int) -> Node:
        child = self.forest.node(self._children[label])
        is_root = self._tree == len(self.forest.trees) - 1
        return Mirrored(child) if is_root and label == self.forest.mirrored and child is not LEAF else child

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, (self.forest, self._tree)
