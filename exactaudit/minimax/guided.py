"""Witness-guided search, which never lists the class.

The kernel solves the hypotheses met so far. They are a subset of the version space, so a refutation holds for all of
it. A strategy is only believed once the oracle has proved each leaf settled. A leaf that is not gives new witnesses,
and its node is solved again.
"""

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime
from exactaudit.errors import OutOfMemory
from exactaudit.minimax.kernel.search import Search
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Branch, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

FEW_WITNESSES, SAMPLES = 50, 200  # a plan that is made for a few extremes is a poor one for the class


class GuidedSearch:
    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings) -> None:
        self.oracle, self.problem, self.settings = oracle, oracle.problem, settings
        self.answers = answers
        self._solved: dict[Answers, Node] = {}
        self.method = f"witness-guided search, with {oracle.method} as the oracle"
        self._rng = np.random.default_rng(oracle.solver.seed)
        self._sampled: set[Answers] = set()

    def witnesses(self, answers: Answers) -> tuple[Array, Array]:
        labelings = self.oracle.witnesses_of(answers)
        values = exact.integers([self.oracle.values[each] for each in labelings], growth=4)
        return bits.rows_of(labelings, self.problem.size), values

    def decide(self, depth: int, deadline: Deadline) -> Node | Refutation:
        return self._settle(self.answers, depth, self._solved.get(self.answers, LEAF), deadline)

    def _settle(self, answers: Answers, depth: int, plan: Node, deadline: Deadline) -> Node | Refutation:
        """Check a plan that is right for some witnesses, and mend it until it is right for the whole class."""
        if (known := self._solved.get(answers)) is not None and known.depth <= depth:
            return known
        if plan is not LEAF and plan.depth > depth + 1:  # too far off to be worth mending
            plan = LEAF
        while True:
            if plan is LEAF:
                if self._is_settled(answers, deadline):
                    break
            elif depth > 0 and (branch := self._follow(answers, depth, plan, deadline)) is not None:
                plan = branch
                break
            outcome = self._solve_witnesses(answers, depth, deadline)
            if isinstance(outcome, Refutation):
                return outcome
            plan = outcome
        self._solved[answers] = plan
        return plan

    def _follow(self, answers: Answers, depth: int, plan: Node, deadline: Deadline) -> Node | None:
        children = [LEAF, LEAF]
        for label in sorted((0, 1), key=lambda label: -plan.child(label).depth):  # the deeper one fails sooner
            outcome = self._settle(answers.plus(plan.point, label), depth - 1, plan.child(label), deadline)
            if isinstance(outcome, Refutation):
                return None
            children[label] = outcome
        return Branch(plan.point, *children)

    def _is_settled(self, answers: Answers, deadline: Deadline) -> bool:
        bracket = self.oracle.decide(answers, deadline, sharp=True)
        if bracket is None or bracket.settled(self.problem.reach):
            return True
        if not bracket.unsettled(self.problem.reach):
            raise OutOfTime
        return False

    def _solve_witnesses(self, answers: Answers, depth: int, deadline: Deadline) -> Node | Refutation:
        deadline.check()
        size, settings = self.problem.size, self.settings
        kept = len(self.oracle.values) + len(self._solved) // 2  # a solved node takes about half as much as a witness
        fitting = len(self.oracle.witnesses_of(answers))
        if kept > settings.most_listed(size) or fitting > settings.most_searched(size):
            raise OutOfMemory("the witnesses of the search outgrew the cap on memory")
        if not self.oracle.listing and answers not in self._sampled and fitting < FEW_WITNESSES:
            self._sampled.add(answers)
            for labeling in bits.row_masks(bits.pack(self.oracle.sample(answers, SAMPLES, self._rng))):
                self.oracle.meet(labeling)
        at_root = answers == self.answers
        settings = settings._replace(certify=settings.certify and at_root)
        search = Search(*self.witnesses(answers), self.problem.size, self.problem.reach, settings)
        return search.decide(depth, deadline)
