"""The least mean number of queries under one prior, whose integer weights may exceed 64 bits.

A strategy's *total* is Σ weight · queries over the targets, so its mean is the total over the sum of the weights. Four
tasks take turns: the full branch and bound, narrow searches that find good strategies, searches with a low budget that
raise the lower bound, and the bound by entropy.

The compiled search works in 64 bits, so large weights are shifted right. The shift rounds down, so a lower bound on the
rounded total, shifted back, also bounds the true total. An upper bound is always the total of a strategy under the true
weights. To reach the exact optimum, every query whose rounded total is within the rounding error of the best is
compared under the true weights.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.minimax.average.kernel.state import INFINITE
from exactaudit.minimax.average.reading import best_strategy
from exactaudit.minimax.average.search import MeanSearch
from exactaudit.minimax.average.targets import Subset, Targets
from exactaudit.minimax.tree import Node
from exactaudit.scheduler import Task, growing_budgets, take_turns

if TYPE_CHECKING:
    from exactaudit.minimax.average.entropy import LeafEntropy

FIRST_WORK = 0.25  # work in the first round. With more, the full search runs longer before the other tasks start
LONG_ROUND_WORK = 2.0  # work in a round, from which on the rounds grow slowly
# The share of a round for each of the two side tasks, where the full search has 1. They improve the bounds of a stopped
# run, but hardly help the full search. So their share falls once the full search advances, and may well finish.
SIDE_SHARE = 0.5
SIDE_SHARE_ONCE_ADVANCING = 0.05
LEADING_SHARE = 8  # of the bound by entropy, while it is the best
BOUND_STEPS = 16  # steps in which the lower bound on the mean rises by one query. Smaller steps each finish sooner
OTHER_BYTES = 50 << 20  # bytes kept from the memos, for the libraries
TARGET_BYTES = 600  # bytes kept from the memos for each target, for the list, its index and the stacks
SHIFT_STEP = 20  # bits by which the shift falls for light subsets. Smaller steps round less, but need more searches


class LeastMean:
    """`lower` and `upper` bound the least total at every moment. Once `strategy` is set, its total is `upper`."""

    def __init__(self, targets: Targets, weights: Array, room: int) -> None:
        """The targets must not be settled, and some weight must be above 0. `room` is the memory in bytes."""
        self.targets = targets
        self.weights = weights
        self.room = max(0, room - OTHER_BYTES - targets.count * (TARGET_BYTES + targets.problem.size))  # for the memos
        self.mass = int(weights.sum())
        self.lower = self.mass  # every target is asked at least one query
        self.upper = self.mass * len(targets.points) + 1  # above the total of asking every point
        self.strategy: Node | None = None
        self._mass_bits = 60 - len(targets.points).bit_length()  # keeps a rounded total below 2⁶⁰
        self._shift = max(0, self.mass.bit_length() - self._mass_bits)
        self._searches: dict[tuple[int, int], MeanSearch] = {}  # by shift and breadth
        self._breadth = 2  # of the next narrow search
        self._entropy: LeafEntropy | None = None
        self._advancing = False  # whether the full search has got past a first query, at the root or at its child

    def offer(self, total: int, strategy: Node) -> None:
        """Keep a strategy with this total, if it is the best so far."""
        if total < self.upper:
            self.upper = total
            self.strategy = strategy

    def run(
        self,
        deadline: Deadline,
        report: Callable[[], None] = lambda: None,
        enough: Fraction | float = math.inf,
        account: Callable[[str], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """Return once the bounds meet or the lower bound reaches `enough`, or raise DeadlinePassed.

        Each turn runs inside `account(engine)`, and calls `report` after each step.
        """

        def is_done() -> bool:
            return self.lower >= min(self.upper, enough)

        def task(engine: str, step: Callable[[Deadline], bool], share: Callable[[], float]) -> Task:
            def repeat(turn: Deadline) -> None:
                with account(engine):
                    try:
                        while not is_done() and step(turn):
                            report()
                    finally:
                        report()

            return Task(repeat, share)

        if self.strategy is None:
            with account("branch_and_bound"):
                self.try_breadth(1, deadline)
                report()
        tasks = [
            task("branch_and_bound", self._search_fully, lambda: 1),
            task("entropy", self.raise_by_entropy, self._entropy_share),
            task("branch_and_bound", self._widen, self._side_share),
            task("branch_and_bound", self._raise_bound, self._side_share),
        ]
        take_turns(tasks, growing_budgets(FIRST_WORK, slow_from=LONG_ROUND_WORK), deadline, is_done)

    def raise_by_entropy(self, turn: Deadline) -> bool:
        """One step of that bound. Return whether there are more."""
        if self._entropy is None:
            with loading():
                from exactaudit.minimax.average.entropy import LeafEntropy
            self._entropy = LeafEntropy(self.targets, self.weights)
        has_more = self._entropy.improve(turn)
        self.lower = max(self.lower, self._entropy.total)
        return has_more

    def _entropy_share(self) -> float:
        """Most of the work, as long as this is the best lower bound."""
        is_leading = self._entropy is not None and self._entropy.total == self.lower
        return LEADING_SHARE if is_leading else 2 * self._side_share()

    def _side_share(self) -> float:
        return SIDE_SHARE_ONCE_ADVANCING if self._advancing else SIDE_SHARE

    def _search(self, shift: int, breadth: int = INFINITE) -> MeanSearch:
        """The cached search on the weights shifted right by `shift` bits.

        A weight that is still too large becomes 0. That happens only with a reduced shift, which serves subsets that
        are too light to contain such a target.
        """
        if (shift, breadth) not in self._searches:
            rounded = self.weights >> shift
            weights = np.where(rounded < 1 << self._mass_bits, rounded, 0).astype(np.int64)
            is_full_search = shift == self._shift and breadth == INFINITE
            room = self.room // 16 * (14 if is_full_search else 1)
            self._searches[shift, breadth] = MeanSearch(self.targets, weights, room, breadth)
        return self._searches[shift, breadth]

    @property
    def _budget(self) -> int:
        """The upper bound in units of the shifted weights, rounded up."""
        return -(-self.upper >> self._shift)

    def try_breadth(self, breadth: int, turn: Deadline) -> None:
        """Look for a better strategy, trying only `breadth` queries at each node. Then free that search's memos."""
        _, first = self._search(self._shift, breadth).solve(self.targets.everyone, self._budget, turn)
        if first is not None:
            self._extract_strategy(breadth, first, turn)
        self._searches = {key: search for key, search in self._searches.items() if key[1] != breadth}

    def _widen(self, turn: Deadline) -> bool:
        """Run the next narrow search, and return whether a wider one remains."""
        if self._breadth < len(self.targets.points):
            self.try_breadth(self._breadth, turn)
            self._breadth += (self._breadth + 1) // 2
        return self._breadth < len(self.targets.points)

    def _raise_bound(self, turn: Deadline) -> bool:
        next_bound = self.lower + self.mass // BOUND_STEPS
        budget = min(self._budget, (next_bound >> self._shift) + 1)
        return self._search_below(budget, turn)

    def _search_fully(self, turn: Deadline) -> bool:
        return self._search_below(self._budget, turn)

    def _search_below(self, budget: int, turn: Deadline) -> bool:
        """Find the optimum, or prove that the rounded total is at least `budget`. A stopped search keeps its bounds."""
        search = self._search(self._shift)
        try:
            bound, first = search.solve(self.targets.everyone, budget, turn)
        except DeadlinePassed:
            bound, first, advancing = search.so_far()
            self.lower = max(self.lower, bound << self._shift)
            if advancing and budget == self._budget:
                self._advancing = True
            if first is not None:
                self._extract_strategy(INFINITE, first, turn)
            raise
        self.lower = max(self.lower, bound << self._shift)
        if first is not None:
            self.lower = self._extract_strategy(INFINITE, None, turn)
        return True

    def _extract_strategy(self, breadth: int, first: int | None, turn: Deadline) -> int:
        """Offer a strategy that starts with the query `first`, or for None an optimal one. Return its true total."""
        clock = turn.clock_only()
        candidates = partial(self._candidate_queries, breadth, first, clock)
        total, strategy = best_strategy(self.targets, self.weights, candidates, clock)
        self.offer(total, strategy)
        return total

    def _candidate_queries(self, breadth: int, first: int | None, clock: Deadline, subset: Subset) -> list[int]:
        """The queries to compare at a node. If `first` is None, they include one that is best for the true weights."""
        if first is not None and not subset.path:
            return [first]
        mass = int(self.weights[subset.members].sum())
        spare_bits = self.mass.bit_length() - mass.bit_length()
        shift = max(0, self._shift - spare_bits // SHIFT_STEP * SHIFT_STEP)
        search = self._search(shift, breadth) if mass else self._unweighted
        total, best = search.solve(subset, INFINITE, clock)
        assert best is not None
        if first is not None or mass == 0 or shift == 0:  # either optimality is not needed, or nothing was rounded
            return [best]
        return self._within_rounding_error(search, subset, total, clock)

    def _within_rounding_error(self, search: MeanSearch, subset: Subset, total: int, clock: Deadline) -> list[int]:
        """The queries that may be best for the true weights, given the least rounded `total`.

        Rounding takes less than 1 from each weight, and no target is asked more queries than there are points. So the
        rounded total of a truly optimal strategy is below `total` + targets · points.
        """
        rounding_error = len(subset.members) * len(self.targets.points)
        first_query_total = int(search.weights[subset.members].sum())
        budget_for_sides = total + rounding_error - first_query_total
        candidates = []
        for query in self.targets.splitting(subset):
            left = budget_for_sides
            for side in self.targets.sides(subset, query):
                if left > 0:
                    side_total, _ = search.solve(side, left, clock)
                    left -= side_total
            if left > 0:
                candidates.append(query)
        return candidates

    @property
    def _unweighted(self) -> MeanSearch:
        """A greedy search for subsets of weight 0. They must be settled too, but any strategy will do."""
        key = (-1, 1)  # no other search has a negative shift
        if key not in self._searches:
            self._searches[key] = MeanSearch(self.targets, np.ones(self.targets.count, np.int64), self.room // 16, 1)
        return self._searches[key]
