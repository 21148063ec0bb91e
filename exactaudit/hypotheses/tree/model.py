"""A decision tree as a model."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.problem.features import Points
from exactaudit.problem.protocol import Classifier


class Split(NamedTuple):
    """An inner node. A value of at least the threshold goes to `above`. A leaf is its label, 0 or 1."""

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

    def to_json(self) -> Any:
        def written(node: Split | int) -> Any:
            if not isinstance(node, Split):
                return int(node)
            return [node.feature, str(node.threshold), written(node.below), written(node.above)]

        return written(self.root)

    def __str__(self) -> str:
        def show(node: Split | int, nested: bool = True) -> str:
            if not isinstance(node, Split):
                return str(node)
            test = f"{self.inputs[node.feature]} ≥ {exact.decimal_text(node.threshold)}"
            text = f"if {test} then {show(node.above)} else {show(node.below)}"
            return f"({text})" if nested else text

        return show(self.root, nested=False) if isinstance(self.root, Split) else f"always {self.root}"


def split_at(points: Points, feature: int, rank: int, below: Split | int, above: Split | int) -> Split | int:
    """The split at the feature's value with this rank, or just the subtree `above` if the split changes no label."""
    if rank == 0 or below == above:
        return above
    point_with_rank = int(np.argmax(points.ranks[feature] == rank))
    return Split(int(feature), points.columns[feature][point_with_rank], below, above)
