"""The least total for one set of weights, however long they are."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.minimax.average.kernel.state import INFINITE
from exactaudit.minimax.average.reading import best_strategy
from exactaudit.minimax.average.search import MeanSearch
from exactaudit.minimax.average.targets import Subset, Targets
from exactaudit.minimax.tree import Node
from exactaudit.scheduler import Task, growing_budgets, take_turns

FIRST_WORK, LONGEST_WORK = 0.25, 2.0  # of a round. From the latter on, they grow slowly
# The shares of a round for better strategies and for a better bound. Neither helps the full search much, so they fall
# to the second figure once that has decided one of its second queries, and so may well end.
SIDE_SHARES = 0.5, 0.05
RUNGS = 16  # by which the bound is raised, for each query
OTHER_BYTES, TARGET_BYTES = 50 << 20, 500  # for the libraries, and for the list and the stacks
BAND_BITS = 20  # a subset that is lighter than the whole by so many bits has its weights rounded less


class LeastMean:
    """`lower` and `upper` bound the least total at every moment, and `strategy` has the latter once it is set."""

    def __init__(self, targets: Targets, weights: Array, room: int) -> None:
        """The targets are not settled, and some weight is above 0."""
        self.targets, self.weights = targets, weights
        self.room = max(0, room - OTHER_BYTES - targets.count * (TARGET_BYTES + targets.problem.size))  # for the memos
        self.mass = self.lower = int(weights.sum())
        self.upper = self.mass * len(targets.points) + 1
        self.strategy: Node | None = None
        self._bits = 60 - len(targets.points).bit_length()
        self._shift = max(0, self.mass.bit_length() - self._bits)
        self._searches: dict[tuple[int, int], MeanSearch] = {}
        self._breadth, self._advancing = 2, False

    def offer(self, total: int, strategy: Node) -> None:
        if total < self.upper:
            self.upper, self.strategy = total, strategy

    def run(
        self, deadline: Deadline, report: Callable[[], None] = lambda: None, enough: Fraction | float = math.inf
    ) -> None:
        """Return once the bounds meet or the lower one is enough, or raise DeadlinePassed."""
        if self.strategy is None:
            self.try_breadth(1, deadline)

        def task(step: Callable[[Deadline], bool], share: Callable[[], float]) -> Task:
            def repeat(turn: Deadline) -> None:
                while self.lower < self.upper and step(turn):
                    report()

            return Task(repeat, share)

        def done() -> bool:
            report()
            return self.lower >= min(self.upper, enough)

        tasks = [
            task(self._search_fully, lambda: 1),
            task(self._widen, self._side_share),
            task(self._raise_bound, self._side_share),
        ]
        take_turns(tasks, growing_budgets(FIRST_WORK, slow_from=LONGEST_WORK), deadline, done)

    def _side_share(self) -> float:
        return SIDE_SHARES[self._advancing]

    def _search(self, shift: int, breadth: int = INFINITE) -> MeanSearch:
        """On weights that are rounded down, so that its bounds hold. It leaves out those that are still too long."""
        if (shift, breadth) not in self._searches:
            rounded = self.weights >> shift
            weights = np.where(rounded < 1 << self._bits, rounded, 0).astype(np.int64)
            room = self.room // 16 * (14 if (shift, breadth) == (self._shift, INFINITE) else 1)
            self._searches[shift, breadth] = MeanSearch(self.targets, weights, room, breadth)
        return self._searches[shift, breadth]

    @property
    def _budget(self) -> int:
        return -(-self.upper >> self._shift)

    def try_breadth(self, breadth: int, turn: Deadline) -> None:
        """Look for a better strategy with only so many queries at each node."""
        if (
            first := self._search(self._shift, breadth).solve(self.targets.everyone, self._budget, turn)[1]
        ) is not None:
            self._read(breadth, first, turn)
        self._searches = {key: search for key, search in self._searches.items() if key[1] != breadth}

    def _widen(self, turn: Deadline) -> bool:
        if self._breadth < len(self.targets.points):
            self.try_breadth(self._breadth, turn)
            self._breadth += (self._breadth + 1) // 2
        return self._breadth < len(self.targets.points)

    def _raise_bound(self, turn: Deadline) -> bool:
        return self._search_below(min(self._budget, (self.lower + self.mass // RUNGS >> self._shift) + 1), turn)

    def _search_fully(self, turn: Deadline) -> bool:
        return self._search_below(self._budget, turn)

    def _search_below(self, budget: int, turn: Deadline) -> bool:
        search = self._search(self._shift)
        try:
            bound, first = search.solve(self.targets.everyone, budget, turn)
        except DeadlinePassed:
            bound, first, advancing = search.so_far()
            self.lower = max(self.lower, bound << self._shift)
            self._advancing |= advancing and budget == self._budget
            if first is not None:
                self._read(INFINITE, first, turn)
            raise
        self.lower = max(self.lower, bound << self._shift)
        if first is not None:
            self.lower = self._read(INFINITE, None, turn)
        return True

    def _read(self, breadth: int, first: int | None, turn: Deadline) -> int:
        """Take the strategy that starts with this query, or with None the best of all. Return its total."""
        clock = turn.clock_only()
        found = best_strategy(self.targets, self.weights, partial(self._options, breadth, first, clock), clock)
        self.offer(*found)
        return found[0]

    def _options(self, breadth: int, first: int | None, clock: Deadline, subset: Subset) -> list[int]:
        if first is not None and not subset.path:
            return [first]
        lighter = self.mass.bit_length() - (mass := int(self.weights[subset.members].sum())).bit_length()
        shift = max(0, self._shift - lighter // BAND_BITS * BAND_BITS)
        search = self._search(shift, breadth) if mass else self._unweighted
        total, best = search.solve(subset, INFINITE, clock)
        assert best is not None
        if first is not None or not (mass and shift):
            return [best]
        # Rounding takes less than 1 from each weight. So the rounded total of the truly best strategy is below this:
        reach = total + len(subset.members) * len(self.targets.points) - int(search.weights[subset.members].sum())
        near = []
        for query in self.targets.splitting(subset):
            left = reach
            for side in self.targets.sides(subset, query):
                left -= search.solve(side, left, clock)[0] if left > 0 else 0
            near += [query] * (left > 0)
        return near

    @property
    def _unweighted(self) -> MeanSearch:
        """Targets of no weight must be settled too, and any strategy will do for them."""
        if (key := (-1, 1)) not in self._searches:
            self._searches[key] = MeanSearch(self.targets, np.ones(self.targets.count, np.int64), self.room // 16, 1)
        return self._searches[key]
