"""Strategies as bare trees over points."""

import math
from collections.abc import Sequence


class Node:
    """A leaf, where the version space is settled. The subclasses ask `point`."""

    __slots__ = ()  # or those of a Branch would save nothing
    point = -1
    depth = 0
    size = 1  # nodes, leaves included

    def child(self, label: int) -> "Node":
        raise IndexError("a leaf has no children")

    def __deepcopy__(self, _memo: object) -> "Node":
        return self  # nodes never change, and a leaf is known by its identity


LEAF = Node()


class Branch(Node):
    __slots__ = ("_children", "depth", "point", "size")

    def __init__(self, point: int, zero: Node, one: Node) -> None:
        self.point, self._children = point, (zero, one)
        self.depth, self.size = 1 + max(zero.depth, one.depth), 1 + zero.size + one.size

    def child(self, label: int) -> Node:
        return self._children[label]


class Mirrored(Node):
    """Another tree with every answer flipped."""

    def __init__(self, node: Node) -> None:
        self._node, self.point, self.depth, self.size = node, node.point, node.depth, node.size

    def child(self, label: int) -> Node:
        return LEAF if (child := self._node.child(1 - label)) is LEAF else Mirrored(child)


class Checklist(Node):
    """Ask these points whatever the answers, or until `ones` of them are 1. Its branches are made on demand."""

    def __init__(self, points: Sequence[int], ones: int | None = None, start: int = 0) -> None:
        self.points, self.ones, self.start = points, ones, start
        self.point, self.depth = points[start], len(points) - start

    @property
    def size(self) -> int:  # type: ignore[override]
        if self.ones is None or self.ones >= self.depth:
            return (2 << self.depth) - 1
        return 2 * sum(math.comb(self.depth, ones) for ones in range(self.ones + 1)) - 1

    def child(self, label: int) -> Node:
        ones = None if self.ones is None else self.ones - label
        return LEAF if self.depth == 1 or ones == 0 else Checklist(self.points, ones, self.start + 1)


def checklist(points: Sequence[int], ones: int | None = None) -> Node:
    return Checklist(points, ones) if points else LEAF
