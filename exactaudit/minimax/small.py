"""The search for tables so small that loading the compiled one would take longer than solving them."""

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.minimax.tree import LEAF, Branch, Node

SPLIT_TICKS = 200  # to try one query at one node


class SmallSearch:
    """The plain recursion with a depth bound and a memo, on sets of hypotheses as integers. Values must rise."""

    def __init__(self, rows: Array, values: Array, size: int, tolerance: int, deadline: Deadline) -> None:
        self.values = values.tolist()
        self.tolerance = tolerance
        self.deadline = deadline
        self.everyone = (1 << len(rows)) - 1
        columns = bits.row_masks(bits.pack(bits.unpack(rows, size).T))
        self.point_of = {column: point for point, column in reversed(list(enumerate(columns)))}
        self.solved: dict[int, Node] = {}
        self.refuted: dict[int, int] = {}

    def optimal(self) -> Node:
        """A strategy of the least depth. Raises DeadlinePassed."""
        depth = 0
        while (strategy := self._within(self.everyone, depth)) is None:
            depth += 1
        return strategy

    def _within(self, alive: int, depth: int) -> Node | None:
        if self.values[alive.bit_length() - 1] - self.values[(alive & -alive).bit_length() - 1] <= self.tolerance:
            return LEAF
        if depth <= self.refuted.get(alive, 0):
            return None
        if (known := self.solved.get(alive)) is not None and known.depth <= depth:
            return known
        spend(SPLIT_TICKS * len(self.point_of))
        self.deadline.check()
        for column, point in self.point_of.items():
            ones = alive & column
            if (
                0 < ones < alive
                and (zero := self._within(alive ^ ones, depth - 1))
                and (one := self._within(ones, depth - 1))
            ):
                self.solved[alive] = Branch(point, zero, one)
                return self.solved[alive]
        self.refuted[alive] = depth
        return None
