"""Witness-guided search, which never lists the class.

The kernel solves the hypotheses met so far. They are a subset of the version space, so a refutation holds for all of
it. A strategy is only believed once the oracle has proved each leaf settled. A leaf that is not gives new witnesses,
and its node is solved again.
"""

from collections.abc import Callable

import numpy as np

from exactaudit import bits
from exactaudit.deadline import Deadline, spend
from exactaudit.errors import OutOfMemory
from exactaudit.minimax.kernel.search import Search
from exactaudit.minimax.kernel.tables import lay_out
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Branch, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers

FEW_WITNESSES, SAMPLE, ROOT_SAMPLE = 50, 25, 500  # a plan that is made for a few extremes is a poor one for the class
STALE = 2  # a search starts again once there are so many times its witnesses
LEARNT_NODES = 5_000  # the leaves of a larger strategy would slow the kernel more than they help it


class GuidedSearch:
    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, best: Callable[[], Node]) -> None:
        """`best` gives the best strategy that any engine has found."""
        self.oracle, self.problem, self.settings = oracle, oracle.problem, settings
        self.answers, self._best, self._learnt = answers, best, LEAF
        self._solved: dict[Answers, Node] = {}
        self.method = f"witness-guided search, with {oracle.method} as the oracle"
        self._rng = np.random.default_rng(oracle.solver.seed)
        self._sampled: set[Answers] = set()
        self._unfinished: dict[tuple[Answers, int], Search] = {}  # at most one
        self._plans: dict[tuple[Answers, int], Node] = {}  # of the nodes that are open

    def decide(self, depth: int, deadline: Deadline) -> Node | Refutation:
        most = min(LEARNT_NODES, self.settings.most_searched(self.problem) // 4 - len(self.oracle.store))
        if self.oracle.listing and (best := self._best()) is not self._learnt and best.size <= most:
            self._learnt = best
            self._keep_leaves(self.answers, best, deadline.clock_only())
        return self._settle(self.answers, depth, LEAF, deadline)

    def _keep_leaves(self, answers: Answers, node: Node, deadline: Deadline) -> None:
        """The ends of a good strategy's leaves are refuted many times sooner than a random sample of their number."""
        deadline.check()
        if node is LEAF:
            self.oracle.keep_listed_ends(answers, deadline)
        for label in () if node is LEAF else (0, 1):
            self._keep_leaves(answers.plus(node.point, label), node.child(label), deadline)

    def _settle(self, answers: Answers, depth: int, plan: Node, deadline: Deadline) -> Node | Refutation:
        """Check a plan that is right for some witnesses, and mend it until it is right for the whole class."""
        if (known := self._solved.get(answers)) is not None and known.depth <= depth:
            return known
        plan = self._plans.get((answers, depth), plan)
        while True:
            self._plans[answers, depth] = plan
            if plan is LEAF:
                if VersionSpace(self.oracle, answers, deadline, sharp=True).conflict() is None:
                    break
            elif depth > 0 and (branch := self._follow(answers, depth, plan, deadline)) is not None:
                plan = branch
                break
            self._plans[answers, depth] = LEAF
            outcome = self._solve_witnesses(answers, depth, deadline)
            if isinstance(outcome, Refutation):
                del self._plans[answers, depth]
                return outcome
            plan = outcome
        del self._plans[answers, depth]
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

    def _solve_witnesses(self, answers: Answers, depth: int, deadline: Deadline) -> Node | Refutation:
        """A search that a turn cuts short goes on in the next, unless other engines have met far more witnesses."""
        deadline.check()
        oracle, size, settings, at_root = self.oracle, self.problem.size, self.settings, answers == self.answers
        labelings = oracle.store.witnesses(answers)
        if answers not in self._sampled and (len(labelings) < FEW_WITNESSES or at_root):
            count = ROOT_SAMPLE if at_root and not oracle.listing else SAMPLE
            sample = oracle.contenders(answers, count, self._rng, deadline.clock_only())
            for labeling in bits.row_masks(sample[: settings.most_searched(self.problem) // 4]):
                oracle.store.keep(labeling)
            self._sampled.add(answers)
            labelings = oracle.store.witnesses(answers)
        kept = len(oracle.store) + len(self._solved) // 2  # a solved node takes about half as much as a witness
        if kept > settings.most_listed(self.problem) or len(labelings) > settings.most_searched(self.problem):
            raise OutOfMemory("the witnesses of the search outgrew the cap on memory")
        search = self._unfinished.pop((answers, depth), None)
        self._unfinished.clear()
        if search is None or len(labelings) > STALE * len(search.layout.leading.rows):
            spend(400 * len(labelings))
            layout = lay_out(bits.rows_of(labelings, size), oracle.store.scores(labelings), self.problem)
            search = Search(layout, settings._replace(certify=settings.certify and at_root))
        self._unfinished[answers, depth] = search
        found = search.decide(depth, deadline)
        self._unfinished.clear()
        return found
