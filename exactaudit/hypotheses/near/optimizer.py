"""Branch and bound on where the exceptions are, with the inner class's optimiser at each node.

An exception either lets a hypothesis contradict an answer, or gives an unanswered point the label that the objective
wants. A node lets the hypothesis contradict all the answers that are not yet decided, and credits it with the greatest
gains that its spare exceptions could bring. It is split on a point where that is too kind.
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
    kept: Answers = Answers()  # labels of the inner hypothesis
    exceptions: int = 0  # the points that are exceptions
    ordinary: int = 0  # and those that are not
    start: int | None = None  # an inner hypothesis that may fit


class NearOptimizer:
    def __init__(self, inner: Optimizer, most: int, found: Callable[[int, int], None]) -> None:
        """`found(labeling, exceptions)` is told of each witness."""
        self.inner, self.most, self.found = inner, most, found
        self.method = f"{inner.method}, branching on the exceptions"

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        return NearSearch(self, objective, answers, goal).run()


class NearSearch:
    def __init__(self, optimizer: NearOptimizer, objective: Objective, answers: Answers, goal: Goal) -> None:
        self.optimizer, self.objective, self.answers, self.goal = optimizer, objective, answers, goal
        self.size = len(objective.coefficients)
        self.signs = answers.signs(self.size)
        self.free = np.where(self.signs == 0, objective.coefficients, 0)
        self.gains = abs(self.free)  # of an exception, where the hypothesis does not give the wanted label
        self.by_gain = np.argsort(-self.gains, kind="stable")[: np.count_nonzero(self.gains)]
        self.wanted = bits.from_flags(self.free > 0) | answers.ones
        self.unfit = objective.ceiling(answers) - int(self.gains.sum()) - 1  # below every value
        self.witness, self.value = goal.start, self.unfit if goal.start is None else objective.value(goal.start)

    @property
    def least(self) -> int:
        """No value up to this one is of interest."""
        return self.value if self.goal.floor is None else max(self.value, self.goal.floor)

    def run(self) -> Optimum:
        """The first node has no exception on an answer. It is solved only for a good witness."""
        stack, dropped = [Node(self.objective.ceiling(self.answers))], self.unfit
        with suppress(DeadlinePassed):
            if self.answers.asked:
                self._solve(stack[0]._replace(kept=self.answers, ordinary=self.answers.asked))
            while stack and not self.goal.met(self._value, max(dropped, *(node.bound for node in stack))):
                if stack[-1].bound > self.least:
                    self.goal.deadline.check()
                    stack[-1] = self._solve(stack[-1])
                if stack[-1].bound <= self.least:
                    dropped = max(dropped, stack.pop().bound)
                elif stack[-1].start is not None:
                    stack[-1:] = self._children(stack[-1], stack[-1].start)
        bound = max(self.value, dropped, *(node.bound for node in stack))
        return Optimum(self.witness, None if bound == self.unfit else bound)

    @property
    def _value(self) -> int | None:
        return None if self.witness is None else self.value

    def _greatest(self, points: int, count: int) -> Array:
        """Those of these points where an exception gains most."""
        return self.by_gain[bits.to_flags(points, self.size)[self.by_gain]][:count]

    def _credited(self, node: Node) -> tuple[int, Array]:
        spare = self.optimizer.most - node.exceptions.bit_count()
        return spare, self._greatest(((1 << self.size) - 1) ^ node.exceptions ^ node.ordinary, spare)

    def _solve(self, node: Node) -> Node:
        """Each undecided answer that a hypothesis contradicts uses up a spare exception, and so costs the least of the
        gains that it is credited with. While there are any, a hypothesis that beats the best value will do."""
        spend(60_000 + 40 * self.size)
        (spare, credited), answers = self._credited(node), self.answers
        doubted = answers.asked & ~node.kept.asked
        kept = node.kept if spare else node.kept.union(Answers.on(answers.ones, doubted))
        price = int(self.gains[credited[-1]]) if 0 < spare == len(credited) else 0
        priced = Objective(exact.integers(self.free + price * self.signs.astype(object), self.size))
        gained = int(self.gains[credited].sum() + self.gains[list(bits.members(node.exceptions))].sum())
        charged = answers.ones.bit_count() - (node.exceptions & answers.asked).bit_count()
        offset = self.objective.value(answers.ones) + gained - price * charged
        start = node.start if node.start is not None and kept.admit(node.start) else None
        target = self.least - offset + 1 if doubted and spare and start is None else None
        goal = Goal(self.goal.deadline, self.least - offset, target, start)
        witness, bound = self.optimizer.inner.maximize(priced, kept, goal)
        if witness is not None:
            self._offer(witness)
        return node._replace(bound=self.unfit if bound is None else min(node.bound, bound + offset), start=witness)

    def _offer(self, inner: int) -> None:
        """With its best exceptions."""
        missed = inner ^ self.wanted
        if (spare := self.optimizer.most - (missed & self.answers.asked).bit_count()) >= 0:
            exceptions = missed & self.answers.asked | bits.mask_of(self._greatest(missed, spare))
            if (value := self.objective.value(inner ^ exceptions)) > self.value:
                self.optimizer.found(inner ^ exceptions, exceptions)
                self.witness, self.value = inner ^ exceptions, value

    def _children(self, node: Node, inner: int) -> list[Node]:
        """Split on an undecided answer that the hypothesis contradicts, or a gain that it was credited with twice.

        If there is neither, the hypothesis has all of its credit, and the node is solved again for a better one.
        """
        missed = inner ^ self.wanted
        points = missed & self.answers.asked & ~node.kept.asked or bits.mask_of(self._credited(node)[1]) & ~missed
        if not (point := points & -points):
            return [node]
        kept = node.kept.union(Answers.on(self.wanted, point & self.answers.asked))
        return [
            node._replace(kept=kept, ordinary=node.ordinary | point),
            node._replace(kept=node.kept.union(Answers.on(~self.wanted, point)), exceptions=node.exceptions | point),
        ]
