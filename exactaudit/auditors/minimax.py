"""The auditors that follow an optimal strategy: for the worst case, for the mean, or for the randomised optimum."""

import logging
import math
from abc import abstractmethod
from collections import deque
from fractions import Fraction

from exactaudit.auditors.protocol import Auditor
from exactaudit.deadline import DeadlinePassed
from exactaudit.minimax.objectives import search_for
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.minimax.tree import LEAF, Checklist, Node
from exactaudit.problem.objective import Answers

MOST_WAITING = 10_000  # nodes queued while filling a batch. More fills larger batches, and takes longer
PLANNING_SHARE = 0.5  # of the remaining time, for finding the strategy. The rest is left for the audit


class StrategyFollower(Auditor):
    """Draws one strategy from a mixture at the first proposal, and follows that strategy from then on."""

    node: Node | None = None  # the current node of the strategy that was drawn

    @abstractmethod
    def mixture(self, answers: Answers) -> list[tuple[Fraction, Node]]:
        """The strategies that the auditor may follow, with their chances."""

    def draws(self, answers: Answers) -> list[tuple[Fraction, Auditor]]:
        found: list[tuple[Fraction, Auditor]] = []
        for chance, strategy in self.mixture(answers):
            follower = type(self)(self.context)
            follower.node = strategy
            found.append((chance, follower))
        return found

    def propose(self, answers: Answers, count: int) -> list[int]:
        """The next query. A batch is filled with the strategy's later queries, in breadth-first order."""
        if self.node is None:
            chances, strategies = zip(*self.mixture(answers), strict=True)
            self.node = strategies[self.rng.choice(len(chances), p=list(map(float, chances)))]
        self.node = _skip_answered(self.node, answers)
        chosen: dict[int, None] = {}
        waiting = deque([self.node])
        while waiting and len(chosen) < count and len(waiting) < MOST_WAITING:
            node = _skip_answered(waiting.popleft(), answers)
            if node is not LEAF:
                chosen[node.point] = None
                waiting += node.child(0), node.child(1)
        return list(chosen)


class MinimaxAuditor(StrategyFollower):
    def mixture(self, answers: Answers) -> list[tuple[Fraction, Node]]:
        search = Minimax(self.oracle, answers, Settings(self.oracle.solver.threads))
        search.run(self.context.deadline)
        return search.mixture


class MeanAuditor(StrategyFollower):
    objective = "mean"

    def mixture(self, answers: Answers) -> list[tuple[Fraction, Node]]:
        """Plan from the instance's initial answers, so that an audit resumed with the same seed keeps its strategy."""
        search = search_for(self.objective)(self.oracle, self.context.problem.answers, Settings())
        try:
            search.run(self.context.deadline.within(math.inf, PLANNING_SHARE))
        except DeadlinePassed:
            _, strategy = search.mixture[0]
            if isinstance(strategy, Checklist):  # the search has found no strategy tree yet
                raise
            logging.getLogger("exactaudit").warning(
                "The %s optimum did not close; following the best so far.", self.objective
            )
        return search.mixture


class RandomizedAuditor(MeanAuditor):
    objective = "randomized"


def _skip_answered(node: Node, answers: Answers) -> Node:
    """Follow the known answers down to a leaf, or to the first node whose point is unanswered."""
    while node is not LEAF and answers.asked >> node.point & 1:
        node = node.child(answers.ones >> node.point & 1)
    return node
