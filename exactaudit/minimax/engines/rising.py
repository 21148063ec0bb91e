"""The engines `exact` and `guided`: iterative deepening from the lower bound.

Each step decides whether Cost is at most the lower bound. Either answer is progress: a refutation raises the lower
bound by 1, and a strategy is optimal. The lemmas that one depth leaves behind speed up the next.
"""

from typing import Protocol

from exactaudit.deadline import Deadline
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.tree import Node


class Decider(Protocol):
    def decide(self, depth: int, deadline: Deadline) -> Node | Refutation:
        """A strategy of at most this depth, or a refutation. After DeadlinePassed, the same call resumes."""


class Rising:
    def __init__(self, search: Decider, *first_depths: int) -> None:
        """`first_depths` are decided first, whatever the bounds are."""
        self.search = search
        self.waiting_depths = list(first_depths)

    def step(self, lower: int, upper: int, turn: Deadline) -> Node | Refutation:
        if not self.waiting_depths:
            return self.search.decide(lower, turn)
        outcome = self.search.decide(self.waiting_depths[0], turn)
        del self.waiting_depths[0]
        return outcome
