"""Branch and bound on the positions of the exceptions, with the inner class's optimiser at each node.

An exception either lets the inner hypothesis contradict an answer, or gives an unanswered point the label that the
objective prefers, which gains the point's absolute coefficient. A node has decided for some points whether they are
exceptions. The exceptions that it has yet to place are *spare*.

A node's bound comes from a relaxation. The inner hypothesis may contradict any undecided answer, and it is *credited*
with the largest gains that the spare exceptions could bring, whether or not it already has those labels. Each answer
that it contradicts uses up a spare exception, and so forfeits at least the smallest credited gain. The inner objective
charges exactly that penalty, so the bound is never too low. The search branches on a point where the relaxation was too
generous. The highest bound of the open and the pruned nodes is valid whenever the search stops.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import DeadlinePassed, spend
from exactaudit.problem.objective import Answers, Goal, Objective, Optimizer, Optimum


class Node(NamedTuple):
    bound: int
    fixed: Answers = Answers()  # the labels that the inner hypothesis must give
    exceptions: int = 0  # the points that are decided to be exceptions
    ordinary: int = 0  # the points that are decided not to be exceptions
    start: int | None = None  # the inner hypothesis last found at this node or its parent, which may not fit `fixed`


class NearOptimizer:
    def __init__(self, inner: Optimizer, max_exceptions: int, on_witness: Callable[[int, int], None]) -> None:
        """`on_witness(labeling, exceptions)` is called for each new incumbent."""
        self.inner = inner
        self.max_exceptions = max_exceptions
        self.on_witness = on_witness
        self.method = f"{inner.method}, branching on the exceptions"

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        return NearSearch(self, objective, answers, goal).run()


class NearSearch:
    """One depth-first search. `witness` is the incumbent, and `value` its objective value."""

    def __init__(self, optimizer: NearOptimizer, objective: Objective, answers: Answers, goal: Goal) -> None:
        self.optimizer = optimizer
        self.objective = objective
        self.answers = answers
        self.goal = goal
        self.size = len(objective.coefficients)
        self.signs = answers.signs(self.size)
        self.free_coefficients = np.where(self.signs == 0, objective.coefficients, 0)  # 0 at the answered points
        self.gains = abs(self.free_coefficients)  # of an exception, if the inner hypothesis lacks the wanted label
        self.by_gain = np.argsort(-self.gains, kind="stable")[: np.count_nonzero(self.gains)]
        self.wanted = bits.from_flags(self.free_coefficients > 0) | answers.ones  # the best labeling that fits
        self.unfit = objective.ceiling(answers) - int(self.gains.sum()) - 1  # below the value of any labeling that fits
        self.witness = goal.start
        self.value = self.unfit if goal.start is None else objective.value(goal.start)

    @property
    def cutoff(self) -> int:
        """Only values above the cutoff matter: they must beat the incumbent, and the goal's floor if it has one."""
        return self.value if self.goal.floor is None else max(self.value, self.goal.floor)

    def run(self) -> Optimum:
        root = Node(self.objective.ceiling(self.answers))
        stack = [root]
        pruned_bound = self.unfit  # the highest bound of a pruned node

        def open_bound() -> int:
            return max([pruned_bound, *(node.bound for node in stack)])

        with suppress(DeadlinePassed):
            if self.answers.asked:  # for a first incumbent, allow no exception on an answer
                self._solve(root._replace(fixed=self.answers, ordinary=self.answers.asked))
            while stack and not self.goal.met(self._incumbent_value, open_bound()):
                # The node stays on the stack while it is solved, so that its bound still counts after a stop.
                if stack[-1].bound > self.cutoff:
                    self.goal.deadline.check()
                    stack[-1] = self._solve(stack[-1])
                node = stack[-1]
                if node.bound <= self.cutoff:
                    pruned_bound = max(pruned_bound, node.bound)
                    stack.pop()
                elif node.start is not None:
                    stack[-1:] = self._children(node, node.start)
        bound = max(self.value, open_bound())
        return Optimum(self.witness, None if bound == self.unfit else bound)

    @property
    def _incumbent_value(self) -> int | None:
        return None if self.witness is None else self.value

    def _largest_gains(self, points: int, count: int) -> Array:
        """Up to `count` of these points with the largest positive gains, in falling order."""
        return self.by_gain[bits.to_flags(points, self.size)[self.by_gain]][:count]

    def _spare(self, node: Node) -> int:
        return self.optimizer.max_exceptions - node.exceptions.bit_count()

    def _credited(self, node: Node) -> Array:
        """The undecided points where the spare exceptions would gain most."""
        undecided = ((1 << self.size) - 1) ^ node.exceptions ^ node.ordinary
        return self._largest_gains(undecided, self._spare(node))

    def _solve(self, node: Node) -> Node:
        """Solve the node's relaxation, and return the node with its new bound and inner hypothesis."""
        spend(60_000 + 40 * self.size)
        answers = self.answers
        spare = self._spare(node)
        credited = self._credited(node)
        undecided_answers = answers.asked & ~node.fixed.asked
        fixed = node.fixed if spare else node.fixed.union(Answers.on(answers.ones, undecided_answers))

        # A contradicted answer costs nothing if there are more spare exceptions than gains to spend them on.
        penalty = int(self.gains[credited[-1]]) if 0 < spare == len(credited) else 0
        penalised = Objective(exact.integers(self.free_coefficients + penalty * self.signs.astype(object), self.size))

        # The relaxation's value is the penalised objective plus `offset`. That objective rewards each answer 1 that is
        # matched, and penalises the answers that are already exceptions. The offset cancels both.
        credit = int(self.gains[credited].sum() + self.gains[list(bits.members(node.exceptions))].sum())
        net_rewards = answers.ones.bit_count() - (node.exceptions & answers.asked).bit_count()
        offset = self.objective.value(answers.ones) + credit - penalty * net_rewards

        # While answers are undecided, any hypothesis above the cutoff is enough to branch on. If the node already has
        # a hypothesis that fits, the inner optimiser goes on to the optimum.
        start = node.start if node.start is not None and fixed.admit(node.start) else None
        floor = self.cutoff - offset
        target = floor + 1 if undecided_answers and spare and start is None else None
        witness, bound = self.optimizer.inner.maximize(penalised, fixed, Goal(self.goal.deadline, floor, target, start))
        if witness is not None:
            self._offer(witness)
        return node._replace(bound=self.unfit if bound is None else min(node.bound, bound + offset), start=witness)

    def _offer(self, inner: int) -> None:
        """Give an inner hypothesis its best exceptions, and make the result the incumbent if it is better."""
        missed = inner ^ self.wanted
        contradicted = missed & self.answers.asked
        spare = self.optimizer.max_exceptions - contradicted.bit_count()
        if spare < 0:
            return
        exceptions = contradicted | bits.mask_of(self._largest_gains(missed, spare))
        labeling = inner ^ exceptions
        value = self.objective.value(labeling)
        if value > self.value:
            self.optimizer.on_witness(labeling, exceptions)
            self.witness, self.value = labeling, value

    def _children(self, node: Node, inner: int) -> list[Node]:
        """Branch on whether one point is an exception.

        The point is an undecided answer that the inner hypothesis contradicts. Failing that, it is a credited point
        that already has its wanted label, so that its gain was counted twice. If there is neither, the hypothesis
        earns all its credit, and the node is returned to be solved again for a better hypothesis.
        """
        missed = inner ^ self.wanted
        candidates = missed & self.answers.asked & ~node.fixed.asked
        if not candidates:
            candidates = bits.mask_of(self._credited(node)) & ~missed
        if not candidates:
            return [node]
        point = candidates & -candidates  # the lowest bit
        if_ordinary = node.fixed.union(Answers.on(self.wanted, point & self.answers.asked))
        if_exception = node.fixed.union(Answers.on(~self.wanted, point))
        return [
            node._replace(fixed=if_ordinary, ordinary=node.ordinary | point),
            node._replace(fixed=if_exception, exceptions=node.exceptions | point),
        ]
