"""Decision trees of bounded depth with threshold splits. Stumps are the trees of depth 1."""

from dataclasses import dataclass
from typing import ClassVar

from exactaudit import limits
from exactaudit.hypotheses.tree.space import TreeSpace
from exactaudit.problem.features import Points
from exactaudit.problem.protocol import HypothesisClass, Space, check_parameter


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
