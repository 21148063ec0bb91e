"""Driving the compiled search for one set of weights: slices of work, and the memory that it takes."""

import numpy as np
from numpy.random import default_rng

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.minimax.average.kernel import state
from exactaudit.minimax.average.kernel.engine import advance
from exactaudit.minimax.average.kernel.memo import move_entries
from exactaudit.minimax.average.kernel.state import BEST, BOUND, BUDGET, INFINITE, NEXT, NONE
from exactaudit.minimax.average.targets import Subset, Targets

SLICE_TICKS = 20_000_000  # between looks at the deadline and at Ctrl-C
FIRST_LEVELS, FIRST_ENTRIES = 24, 1 << 12
LEAST_ROOM = 1 << 20


class MeanSearch:
    """With a `breadth`, it tries only so many queries at a node. Its strategies are then good, and its bounds false."""

    def __init__(self, targets: Targets, weights: Array, room: int, breadth: int = INFINITE) -> None:
        """A subset's weight times the number of queries must stay below 2⁶¹."""
        self.targets, self.weights, self.room, self.breadth = targets, weights, max(room, LEAST_ROOM), breadth
        keys, mirror = default_rng(0).integers(1 << 62, size=targets.count), targets.mirror
        mirrored = mirror is not None and bool((weights[mirror] == weights).all())
        keys = keys - keys[mirror] if mirrored else keys
        self.table = state.Table(targets.answers, *targets.places, weights, keys, mirrored)
        self.stack = state.new_stack(targets.count, len(targets.points), FIRST_LEVELS)
        self.scratch, self.memo = state.new_scratch(targets.count, len(targets.points)), state.new_memo(FIRST_ENTRIES)
        self._running: tuple[tuple[int, ...], int] | None = None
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
            ticks = int(min(SLICE_TICKS, 200 * len(self.memo)))
            outcome = advance(self.table, self.stack, self.scratch, self.memo, ticks)
            spend(30_000 + self.stack.registers[state.TICKS])
            self._make_room()
            if outcome == state.DONE:
                self._running = None
                return self.so_far()[:2]
            if outcome == state.STACK_FULL:
                self._start(subset, budget, 2 * len(self.stack.frames))

    def so_far(self) -> tuple[int, int | None, bool]:
        """Of the last call: a bound, a first query that beats the budget, and whether a second query is decided."""
        top, frames = self.stack.registers[state.TOP], self.stack.frames
        bound, best = frames[top, [BOUND, BEST]].tolist()
        return bound, None if best == NONE else best, bool(frames[top : top + 2, NEXT].max() > 0)

    def _start(self, subset: Subset, budget: int, levels: int = 0) -> None:
        (members, path), top, queries = subset, len(subset.path), len(self.targets.points)
        if (levels := max(levels, top + 2)) > len(self.stack.frames):
            deeper = state.new_stack(self.targets.count, queries, levels + FIRST_LEVELS)
            self.stack = deeper._replace(registers=self.stack.registers)
        stack, frame, mass = self.stack, self.stack.frames[top], self.weights[members].sum()
        stack.path[:top], stack.members[top, : len(members)], stack.live[top] = path, members, np.arange(queries)
        frame[[state.COUNT, state.MASS, state.KEY]] = len(members), mass, self.table.keys[members].sum()
        frame[[BOUND, BEST, BUDGET, state.LIVE, NEXT]] = mass, NONE, budget, queries, NONE
        stack.registers[[state.LEVEL, state.TOP, state.BREADTH]] = top, top, self.breadth
        self._running = path, budget

    def _make_room(self) -> None:
        """The memo doubles when it is half full, if the old and the new both fit. Else it forgets small nodes."""
        registers = self.stack.registers
        if 2 * registers[state.STORES] > len(self.memo) and 3 * self.memo.nbytes <= self.room:
            larger = state.new_memo(2 * len(self.memo))
            registers[state.STORES], self.memo = move_entries(self.memo, larger), larger
            spend(20 * len(larger))
