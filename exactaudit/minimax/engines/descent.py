"""The engine `descent`: ever shallower strategies, for any class. The package `minimax.descent` has the search.

This module chooses the kind of node, and asks for one query fewer than the upper bound. It reports no lower bound.
"""

import math

import numpy as np

from exactaudit.deadline import Deadline
from exactaudit.errors import OutOfMemory
from exactaudit.minimax.descent.kinds import listed_search, ordered_search
from exactaudit.minimax.descent.ranked import Ranked, bytes_per_hypothesis, ranked
from exactaudit.minimax.descent.sampled import SampledNodes
from exactaudit.minimax.descent.search import Search
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.shared import Shared
from exactaudit.minimax.tree import Node
from exactaudit.minimax.undecided import undecided_of
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

# A search on samples that is so many levels from finishing any child of the root takes only this share of its turn.
HOPELESS_LEVELS = 9
HOPELESS_SHARE = 0.15


class Descent:
    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, shared: Shared) -> None:
        self.oracle = oracle
        self.problem = oracle.problem
        self.answers = answers
        self.settings = settings
        self.shared = shared
        self.rng = np.random.default_rng(oracle.solver.seed)
        self.room = settings.room // 4
        self._search: Search | None = None
        self._is_sampled = False
        self._is_out_of_memory = False

    def step(self, lower: int, upper: int, turn: Deadline) -> Node | None:
        if self._is_sampled and self.shared.long_list:
            self._search, self._is_sampled, self._is_out_of_memory = None, False, False
        if upper <= 1 or self._is_out_of_memory:
            return None
        if self._search is None:
            self._search = self._new_search(turn.clock_only())
            problem = self.problem
            if problem.space.has_complements and problem.score_coefficients is not None and not self.answers.asked:
                self._search.use_mirror_symmetry()
        if self.settings.parameters.hints:
            self._search.hints = self.shared.hints
        if self._is_sampled and self._search.unfinished_levels > HOPELESS_LEVELS:
            turn = turn.within(math.inf, HOPELESS_SHARE)
        try:
            return self._search.seek(upper - 1, turn)
        except OutOfMemory:
            self._search, self._is_out_of_memory = None, True
            return None

    def _new_search(self, clock: Deadline) -> Search:
        problem, parameters = self.problem, self.settings.parameters
        order = undecided_of(problem, self.answers) if self.oracle.solver.automatic and parameters.orders else None
        if order and (search := ordered_search(order, parameters, self.room, self.rng)):
            return search
        if items := self.shared.long_list or self._listed(clock):
            return listed_search(items, np.arange(problem.size), parameters, self.room, self.rng)
        self._is_sampled = True
        return Search(
            SampledNodes(self.oracle, self.answers, self.settings, self.rng), parameters, self.room // 2, self.rng
        )

    def _listed(self, clock: Deadline) -> Ranked | None:
        """A copy of the oracle's list, if it has one and memory has room."""
        if self.oracle.listing is None:
            return None
        rows, scores = self.oracle.listing.select(self.answers)
        question = self.problem.question
        if len(rows) * bytes_per_hypothesis(self.problem.size, len(question.unsettled_axes(scores))) > self.room:
            return None
        return ranked(rows.copy(), scores.__getitem__, question.tolerances, clock)
