"""The auditor that follows an optimal strategy, and so never asks more than Cost."""

from collections import deque

from exactaudit.auditors.protocol import Auditor
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.minimax.tree import LEAF, Node
from exactaudit.problem.objective import Answers

MOST_VISITED = 10_000


class MinimaxAuditor(Auditor):
    node: Node | None = None

    def propose(self, answers: Answers, count: int) -> list[int]:
        """The next query; for a batch, also those that the strategy may ask soonest after it."""
        if self.node is None:
            search = Minimax(self.oracle, answers, Settings(self.oracle.solver.threads))
            search.run(self.context.deadline)
            self.node = search.strategy
        self.node = _skip_answered(self.node, answers)
        chosen: dict[int, None] = {}
        waiting = deque([self.node])
        while waiting and len(chosen) < count and len(waiting) < MOST_VISITED:
            if (node := _skip_answered(waiting.popleft(), answers)) is not LEAF:
                chosen[node.point] = None
                waiting += node.child(0), node.child(1)
        return list(chosen)


def _skip_answered(node: Node, answers: Answers) -> Node:
    while node is not LEAF and answers.asked >> node.point & 1:
        node = node.child(answers.ones >> node.point & 1)
    return node
