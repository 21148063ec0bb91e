"""The auditors that follow an optimal strategy: for the worst case, for the mean, or with coins."""

import logging
import math
from abc import abstractmethod
from collections import deque
from fractions import Fraction

from exactaudit.auditors.protocol import Auditor
from exactaudit.deadline import DeadlinePassed
from exactaudit.minimax.average.objectives import search_for
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.minimax.tree import LEAF, Checklist, Node
from exactaudit.problem.objective import Answers

MOST_VISITED = 10_000
PLANNING_SHARE = 0.5  # of a time limit


class Following(Auditor):
    node: Node | None = None

    @abstractmethod
    def mixture(self, answers: Answers) -> list[tuple[Fraction, Node]]:
        """The strategies that it may follow, with their chances."""

    def draws(self, answers: Answers) -> list[tuple[Fraction, Auditor]]:
        found: list[tuple[Fraction, Auditor]] = []
        for chance, strategy in self.mixture(answers):
            found.append((chance, follower := type(self)(self.context)))
            follower.node = strategy
        return found

    def propose(self, answers: Answers, count: int) -> list[int]:
        """The next query; for a batch, also those that the strategy may ask soonest after it."""
        if self.node is None:
            chances, strategies = zip(*self.mixture(answers), strict=True)
            self.node = strategies[self.rng.choice(len(chances), p=list(map(float, chances)))]
        self.node = _skip_answered(self.node, answers)
        chosen: dict[int, None] = {}
        waiting = deque([self.node])
        while waiting and len(chosen) < count and len(waiting) < MOST_VISITED:
            if (node := _skip_answered(waiting.popleft(), answers)) is not LEAF:
                chosen[node.point] = None
                waiting += node.child(0), node.child(1)
        return list(chosen)


class MinimaxAuditor(Following):
    def mixture(self, answers: Answers) -> list[tuple[Fraction, Node]]:
        search = Minimax(self.oracle, answers, Settings(self.oracle.solver.threads))
        search.run(self.context.deadline)
        return [(Fraction(1), search.strategy)]


class MeanAuditor(Following):
    objective = "mean"

    def mixture(self, answers: Answers) -> list[tuple[Fraction, Node]]:
        """From the instance's own answers, so that an audit that resumes with its seed goes on with its strategy."""
        search = search_for(self.objective)(self.oracle, self.context.problem.answers, Settings())
        try:
            search.run(self.context.deadline.within(math.inf, PLANNING_SHARE))
        except DeadlinePassed:
            if isinstance(search.mixture[0][1], Checklist):
                raise
            logging.getLogger("exactaudit").warning(
                "The %s optimum did not close; following the best so far.", self.objective
            )
        return search.mixture


class RandomizedAuditor(MeanAuditor):
    objective = "randomized"


def _skip_answered(node: Node, answers: Answers) -> Node:
    while node is not LEAF and answers.asked >> node.point & 1:
        node = node.child(answers.ones >> node.point & 1)
    return node
