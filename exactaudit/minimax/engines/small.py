"""The engine `small`: an exact search in plain Python, for tables that it solves before the kernel would have loaded.

This is the recursion that defines Cost, with iterative deepening and a memo. A node is a set of hypotheses, as an
integer with a bit for each. The hypotheses are sorted by score, so a node's extremes are its lowest and highest bits.
"""

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.minimax.tree import LEAF, Branch, Node

SPLIT_TICKS = 200  # to try one query at one node
NODES_PER_CHECK = 32  # of the deadline. A check takes about as long as a node


class SmallSearch:
    def __init__(self, rows: Array, values: Array, size: int, tolerance: int, deadline: Deadline) -> None:
        self.values = values.tolist()
        self.tolerance = tolerance
        self.deadline = deadline
        self.nodes = 0
        self.everyone = (1 << len(rows)) - 1
        columns = bits.row_masks(bits.pack(bits.unpack(rows, size).T))
        self.point_of = {column: point for point, column in reversed(list(enumerate(columns)))}  # the first such point
        self.solved: dict[int, Node] = {}
        self.refuted: dict[int, int] = {}  # the greatest depth that is too small

    def optimal(self) -> Node:
        """A strategy of the least depth. Raises DeadlinePassed."""
        depth = 0
        while (strategy := self._within(self.everyone, depth)) is None:
            depth += 1
        return strategy

    def _within(self, alive: int, depth: int) -> Node | None:
        lowest, highest = (alive & -alive).bit_length() - 1, alive.bit_length() - 1
        if self.values[highest] - self.values[lowest] <= self.tolerance:
            return LEAF
        if depth <= self.refuted.get(alive, 0):
            return None
        known = self.solved.get(alive)
        if known is not None and known.depth <= depth:
            return known
        self.nodes += 1
        if self.nodes % NODES_PER_CHECK == 0:
            spend(NODES_PER_CHECK * SPLIT_TICKS * len(self.point_of))
            self.deadline.check()
        for column, point in self.point_of.items():
            ones = alive & column
            if not 0 < ones < alive or (after_zero := self._within(alive ^ ones, depth - 1)) is None:
                continue
            if (after_one := self._within(ones, depth - 1)) is not None:
                self.solved[alive] = Branch(point, after_zero, after_one)
                return self.solved[alive]
        self.refuted[alive] = depth
        return None
