"""Strategies as bare trees over points. `Strategy` wraps one for users."""

import math
from collections.abc import Sequence
from typing import Any


class Node:
    """A leaf, where the version space is settled. The subclasses ask `point`. Nodes never change."""

    __slots__ = ()  # or those of a Branch would save nothing
    point = -1
    depth = 0
    size = 1  # nodes, leaves included

    def child(self, label: int) -> "Node":
        raise IndexError("a leaf has no children")

    def __deepcopy__(self, _memo: object) -> "Node":
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "LEAF"  # a leaf is known by its identity, so it must unpickle as that very object


LEAF = Node()


class Branch(Node):
    __slots__ = ("_children", "depth", "point", "size")

    def __init__(self, point: int, zero: Node, one: Node) -> None:
        self.point = point
        self._children = zero, one
        self.depth = 1 + max(zero.depth, one.depth)
        self.size = 1 + zero.size + one.size

    def child(self, label: int) -> Node:
        return self._children[label]

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_flat, (_flat(self),)  # pickle would recurse, and fail on a deep tree


FlatNode = Node | tuple[int, int, int]  # a branch is its point and the positions of its children


def _flat(root: Branch) -> list[FlatNode]:
    """The nodes with children before their parents. A subtree that is shared appears once."""
    flat: list[FlatNode] = []
    position: dict[Node, int] = {}
    stack: list[Node] = [root]
    while stack:
        node = stack[-1]
        children = (node.child(0), node.child(1)) if isinstance(node, Branch) else ()
        if unplaced := [child for child in children if child not in position]:
            stack += unplaced
            continue
        stack.pop()
        if node not in position:
            position[node] = len(flat)
            flat.append((node.point, position[children[0]], position[children[1]]) if children else node)
    return flat


def _from_flat(flat: list[FlatNode]) -> Node:
    nodes: list[Node] = []
    for each in flat:
        if isinstance(each, Node):
            nodes.append(each)
        else:
            point, zero, one = each
            nodes.append(Branch(point, nodes[zero], nodes[one]))
    return nodes[-1]


class Mirrored(Node):
    """Another tree with every answer flipped."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.point = node.point
        self.depth = node.depth
        self.size = node.size

    def child(self, label: int) -> Node:
        child = self._node.child(1 - label)
        return LEAF if child is LEAF else Mirrored(child)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mirrored, (self._node,)


class Checklist(Node):
    """Ask these points whatever the answers, or until `ones` of them are 1. Its branches are made on demand."""

    def __init__(self, points: Sequence[int], ones: int | None = None, start: int = 0) -> None:
        self.points = points
        self.ones = ones
        self.start = start
        self.point = points[start]
        self.depth = len(points) - start

    @property
    def size(self) -> int:  # type: ignore[override]
        if self.ones is None or self.ones >= self.depth:
            return (2 << self.depth) - 1
        return 2 * sum(math.comb(self.depth, ones) for ones in range(self.ones + 1)) - 1

    def child(self, label: int) -> Node:
        ones = None if self.ones is None else self.ones - label
        return LEAF if self.depth == 1 or ones == 0 else Checklist(self.points, ones, self.start + 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Checklist, (self.points, self.ones, self.start)


def checklist(points: Sequence[int], ones: int | None = None) -> Node:
    return Checklist(points, ones) if points else LEAF


class InTurn(Node):
    """Several strategies, one after another. Each leaf of one goes on with the root of the next."""

    def __init__(self, parts: tuple[Node, ...]) -> None:
        self.parts = parts
        self.point = parts[0].point
        self.depth = sum(part.depth for part in parts)

    @property
    def size(self) -> int:  # type: ignore[override]
        return 2 * math.prod((part.size + 1) // 2 for part in self.parts) - 1

    def child(self, label: int) -> Node:
        return in_turn((self.parts[0].child(label), *self.parts[1:]))

    def __reduce__(self) -> tuple[Any, ...]:
        return InTurn, (self.parts,)


def in_turn(parts: Sequence[Node]) -> Node:
    asking = tuple(part for part in parts if part is not LEAF)
    return InTurn(asking) if asking else LEAF
