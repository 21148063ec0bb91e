"""The Python driver of the compiled search for the mean, for one set of weights.

The search runs in slices of work. Between two slices, the driver checks the deadline and grows the memo or the stack.
The memo lasts from one call to the next, so the nodes of a solved strategy are quick to solve again.
"""

import numpy as np
from numpy.random import default_rng

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.minimax.average.kernel import state
from exactaudit.minimax.average.kernel.engine import advance
from exactaudit.minimax.average.kernel.memo import move_entries
from exactaudit.minimax.average.kernel.state import BEST, BOUND, BUDGET, INFINITE, NEXT, NONE
from exactaudit.minimax.average.targets import Subset, Targets

SLICE_TICKS = 20_000_000  # longer slices have less overhead, but react later to the deadline and to Ctrl-C
FIRST_LEVELS = 24  # levels of a new stack, and spare levels of a grown one. A full stack restarts the search
FIRST_ENTRIES = 1 << 12  # entries of a new memo, a power of 2. Few, since most searches are short
LEAST_ROOM = 1 << 20  # bytes that the memo may take, however little room it is given


class MeanSearch:
    """Finds the least total of a subset of the targets, with a memo of at most `room` bytes.

    With a `breadth`, only that many queries are tried at a node. The strategies are then valid, but the bounds are not.
    """

    def __init__(self, targets: Targets, weights: Array, room: int, breadth: int = INFINITE) -> None:
        """A subset's weight times the number of queries must stay below 2⁶¹."""
        self.targets = targets
        self.weights = weights
        self.room = max(room, LEAST_ROOM)
        self.breadth = breadth
        keys = default_rng(0).integers(1 << 62, size=targets.count)
        mirror = targets.mirror
        mirrored = mirror is not None and bool((weights[mirror] == weights).all())
        if mirrored:  # give mirror images opposite keys, so that they share a memo entry
            keys = keys - keys[mirror]
        self.table = state.Table(targets.answers, *targets.places, weights, keys, mirrored)
        self.stack = state.new_stack(targets.count, len(targets.points), FIRST_LEVELS)
        self.scratch = state.new_scratch(targets.count, len(targets.points))
        self.memo = state.new_memo(FIRST_ENTRIES)
        self._running: tuple[tuple[int, ...], int] | None = None  # the path and the budget of an unfinished call
        spend(200_000 + 50 * targets.count)

    def solve(self, subset: Subset, budget: int, deadline: Deadline) -> tuple[int, int | None]:
        """The least total and its first query, or else a bound of at least the budget, and None.

        A subset that is settled or has no weight gives 0 and None. After DeadlinePassed, the same call resumes.
        """
        if self._running != (subset.path, budget):
            if self.targets.settled(subset) or not self.weights[subset.members].any():
                return 0, None
            self._start(subset, budget)
        while True:
            deadline.check()
            ticks = int(min(SLICE_TICKS, 200 * len(self.memo)))  # short slices let a small memo grow in time
            outcome = advance(self.table, self.stack, self.scratch, self.memo, ticks)
            spend(30_000 + self.stack.registers[state.TICKS])
            self._make_room()
            if outcome == state.DONE:
                self._running = None
                bound, best, _ = self.so_far()
                return bound, best
            if outcome == state.STACK_FULL:
                self._start(subset, budget, 2 * len(self.stack.frames))

    def so_far(self) -> tuple[int, int | None, bool]:
        """The state of the last call to `solve`, whether or not it finished.

        The values are a lower bound, a first query that beats the budget or None, and whether the search has got past
        its first query at the top node or at that node's child.
        """
        top = self.stack.registers[state.TOP]
        frames = self.stack.frames
        bound, best = frames[top, [BOUND, BEST]].tolist()
        advancing = bool(frames[top : top + 2, NEXT].max() > 0)
        return bound, None if best == NONE else best, advancing

    def _start(self, subset: Subset, budget: int, levels: int = 0) -> None:
        """Make the subset the top node of a stack that has at least this many levels."""
        members, path = subset
        top = len(path)
        queries = len(self.targets.points)
        levels = max(levels, top + 2)
        if levels > len(self.stack.frames):
            deeper = state.new_stack(self.targets.count, queries, levels + FIRST_LEVELS)
            self.stack = deeper._replace(registers=self.stack.registers)

        stack = self.stack
        stack.path[:top] = path
        stack.members[top, : len(members)] = members
        stack.live[top] = np.arange(queries)
        stack.registers[state.LEVEL] = top
        stack.registers[state.TOP] = top
        stack.registers[state.BREADTH] = self.breadth

        frame = stack.frames[top]
        frame[state.COUNT] = len(members)
        frame[state.MASS] = self.weights[members].sum()
        frame[state.KEY] = self.table.keys[members].sum()
        frame[state.LIVE] = queries
        frame[BOUND] = frame[state.MASS]  # an unsettled node asks each member at least one query
        frame[BEST] = NONE
        frame[BUDGET] = budget
        frame[NEXT] = NONE
        self._running = path, budget

    def _make_room(self) -> None:
        """Double a half-full memo if the old and the new one fit together. Otherwise small nodes get overwritten."""
        registers = self.stack.registers
        if 2 * registers[state.STORES] > len(self.memo) and 3 * self.memo.nbytes <= self.room:
            larger = state.new_memo(2 * len(self.memo))
            registers[state.STORES] = move_entries(self.memo, larger)
            self.memo = larger
            spend(20 * len(larger))
