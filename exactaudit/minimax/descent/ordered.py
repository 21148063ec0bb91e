"""What the two kinds of node for upper sets share. `staircase` is for points in the plane, and `closure` for any.

A node is its set of undecided points, which is also its key. Many paths lead to the same set, so a strategy with very
many leaves may take few nodes. A node works out the range of each child that it offers, so a leaf is never entered.
"""

from typing import Any, NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.compiling import ONE, ZERO, at, inlined, lowest_bit
from exactaudit.deadline import Deadline
from exactaudit.minimax.descent.choices import Choices, new_choices, offer
from exactaudit.minimax.descent.search import run_slice
from exactaudit.minimax.descent.state import DEEPEST, FAILED, LEAF_TREE, OPEN, Memo, Style, Walk
from exactaudit.minimax.undecided import Undecided


class Sets(NamedTuple):
    order: Undecided
    left: Array  # [level, word] the undecided points
    is_settled: Array  # [level, label, point] for the queries that the node has offered
    choices: Choices
    members: Array  # scratch space: the undecided points of one node, as a list
    hardness: Array  # [label, point] scratch space. It is 0 exactly for a settled child


def new_sets(order: Undecided) -> Sets:
    size = len(order.points)
    levels = min(size, DEEPEST) + 1
    return Sets(
        order=order,
        left=np.tile(bits.rows_of([(1 << size) - 1], size), (levels, 1)),
        is_settled=np.zeros((levels, 2, size), bool),
        choices=new_choices(levels, size),
        members=np.zeros(size, np.int64),
        hardness=np.zeros((2, size)),
    )


@inlined
def enter(nodes: Any, level: int, point: int, label: int, depth: int, key: Array) -> int:
    sets = nodes.sets
    if sets.is_settled[level - 1, label, point]:
        return LEAF_TREE
    if depth == 0:
        return FAILED
    is_empty = True
    for word in range(len(key)):
        key[word] = sets.left[level, word] = sets.left[level - 1, word] & ~sets.order.decided[label, point, word]
        is_empty &= key[word] == ZERO
    nodes.ticks[0] += 150 + 5 * len(key)  # mostly for the memo
    return LEAF_TREE if is_empty else OPEN


@inlined
def list_members(sets: Sets, level: int) -> int:
    """Put the node's undecided points into `members` in rising order, set their hardness to 0, and count them."""
    count = 0
    for word in range(sets.left.shape[1]):
        left = sets.left[level, word]
        while left != ZERO:
            point = 64 * word + lowest_bit(left)
            left &= left - ONE
            sets.members[at(count)] = point
            sets.hardness[0, at(point)] = sets.hardness[1, at(point)] = 0.0
            count += 1
    return count


@inlined
def offer_point(sets: Sets, level: int, depth: int, point: int, known_point: int) -> None:
    """Offer a query whose hardness is known, unless it is the last query and does not settle both children."""
    after_zero, after_one = sets.hardness[0, point], sets.hardness[1, point]
    sets.is_settled[level, 0, point] = after_zero == 0
    sets.is_settled[level, 1, point] = after_one == 0
    if depth > 1 or after_zero + after_one == 0:
        offer(sets.choices, level, point, after_zero, after_one, known_point)


class OrderedNodes:
    grafts = ()
    size_powers = 0.03, 1.2

    def __init__(self, advance: Any, arrays: Any, node_ticks: float) -> None:
        """`arrays` has the fields `sets` and `ticks`, and `advance` is the compiled loop for them."""
        self._advance = advance
        self._arrays = arrays
        self.points = arrays.sets.order.points
        self.levels, self.key_words = arrays.sets.left.shape
        self.ticks = arrays.ticks
        self.node_ticks = node_ticks

    def walk_on(self, walk: Walk, memo: Memo, style: Style, deadline: Deadline) -> None:
        run_slice(self._advance, self._arrays, walk, memo, style, deadline)
