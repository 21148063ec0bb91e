"""Witness-guided search: an exact search for a class that is not enumerated, or is too long for the kernel.

This is constraint generation. The kernel solves the *witnesses*, which are the hypotheses that have been met so far.
They are a subset of the version space, so a depth that is too small for them is too small for all of it. A strategy for
the witnesses is only a *plan*. The oracle checks each of its leaves against the whole class. A leaf that is not settled
gives new witnesses, and the node above it is solved again.

The invariants are that every refutation comes from witnesses that fit the node's answers, and that every strategy in
`_solved` has had all its leaves proved by the oracle.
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

FEW_WITNESSES = 50  # a node with fewer gets a sample before it is planned
SHALLOW = 3  # beyond this depth, each further query doubles the root's sample
MOST_DOUBLINGS = 2
CUT_COST = 4  # of a leaf's extremes by minimum cuts, against those from a list
STALE_FACTOR = 2  # an unfinished search starts again once there are so many times as many witnesses as it has


class GuidedSearch:
    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, best: Callable[[], Node]) -> None:
        """`best` gives the best strategy that any engine has found."""
        self.oracle = oracle
        self.problem = oracle.problem
        self.answers = answers
        self.settings = settings
        self._best = best
        self._learnt = LEAF  # the last such strategy whose leaves were made witnesses
        self._rng = np.random.default_rng(oracle.solver.seed)
        self._solved: dict[Answers, Node] = {}
        self._sampled: set[tuple[Answers, int]] = set()  # nodes, each with the size of a sample that it has had
        # These let a search that its turn cuts short go on in the next. Their keys are a node and its depth.
        self._plans: dict[tuple[Answers, int], Node] = {}  # of the nodes that are being checked
        self._unfinished: dict[tuple[Answers, int], Search] = {}  # at most one

    def decide(self, depth: int, deadline: Deadline) -> Node | Refutation:
        self._learn_from_best(deadline)
        return self._settle(self.answers, depth, LEAF, deadline)

    def _learn_from_best(self, deadline: Deadline) -> None:
        """The extremes in a good strategy's leaves are refuted many times sooner than as many random hypotheses."""
        room = self.settings.most_searched(self.problem) // 4 - len(self.oracle.store)
        best = self._best()
        most = min(self.settings.parameters.learnt_nodes // (1 if self.oracle.listing else CUT_COST), room)
        # Any other strategy was proved by the oracle, which has left its witnesses already.
        is_unseen = self.oracle.listing or (self.oracle.solver.automatic and self.problem.space.partial_order())
        if is_unseen and best is not self._learnt and best.depth < most and best.size <= most:
            self._learnt = best
            self._keep_leaves(self.answers, best, deadline.clock_only())

    def _keep_leaves(self, answers: Answers, node: Node, deadline: Deadline) -> None:
        deadline.check()
        if node is LEAF:
            self.oracle.keep_ends(answers, deadline)
            return
        for label in (0, 1):
            self._keep_leaves(answers.plus(node.point, label), node.child(label), deadline)

    def _settle(self, answers: Answers, depth: int, plan: Node, deadline: Deadline) -> Node | Refutation:
        """Check a plan that is right for some witnesses, and repair it until it is right for the whole class."""
        known = self._solved.get(answers)
        if known is not None and known.depth <= depth:
            return known
        key = answers, depth
        plan = self._plans.setdefault(key, plan)
        while (strategy := self._checked(answers, depth, plan, deadline)) is None:
            self._plans[key] = LEAF
            outcome = self._solve_witnesses(answers, depth, deadline)
            if isinstance(outcome, Refutation):
                del self._plans[key]
                return outcome
            plan = self._plans[key] = outcome
        del self._plans[key]
        self._solved[answers] = strategy
        return strategy

    def _checked(self, answers: Answers, depth: int, plan: Node, deadline: Deadline) -> Node | None:
        """A proved strategy that starts as the plan does. None if there is none, and then there are new witnesses."""
        if plan is LEAF:
            conflict = VersionSpace(self.oracle, answers, deadline, extreme_witnesses=True).conflict()
            return LEAF if conflict is None else None
        if depth == 0:
            return None
        children = [LEAF, LEAF]
        for label in sorted((0, 1), key=lambda label: -plan.child(label).depth):  # the deeper child fails sooner
            outcome = self._settle(answers.plus(plan.point, label), depth - 1, plan.child(label), deadline)
            if isinstance(outcome, Refutation):
                return None
            children[label] = outcome
        return Branch(plan.point, *children)

    def _solve_witnesses(self, answers: Answers, depth: int, deadline: Deadline) -> Node | Refutation:
        """A plan for the witnesses that fit these answers, or a refutation."""
        deadline.check()
        labelings = self._witnesses(answers, depth, deadline)
        search = self._unfinished.pop((answers, depth), None)
        self._unfinished.clear()
        if search is None or len(labelings) > STALE_FACTOR * search.layout.hypotheses:
            spend(400 * len(labelings))
            rows = bits.rows_of(labelings, self.problem.size)
            layout = lay_out(rows, self.oracle.store.scores(labelings), self.problem)
            certify = self.settings.certify and answers == self.answers  # only the root's refutation is reported
            search = Search(layout, self.settings._replace(certify=certify))
        self._unfinished[answers, depth] = search
        outcome = search.decide(depth, deadline)
        self._unfinished.clear()
        return outcome

    def _witnesses(self, answers: Answers, depth: int, deadline: Deadline) -> list[int]:
        """The witnesses that fit. The root, and any node with few of them, first gets a sample.

        A deeper strategy tells more hypotheses apart, so the root of a class with no list gets more at each depth.
        """
        store, settings = self.oracle.store, self.settings
        most_searched = settings.most_searched(self.problem)
        at_root = answers == self.answers
        labelings = store.witnesses(answers)
        count = settings.parameters.node_samples
        if at_root and not self.oracle.listing:
            doublings = min(max(0, depth - SHALLOW), MOST_DOUBLINGS) if self.oracle.solver.automatic else 0
            count = settings.parameters.root_samples << doublings
        if (answers, count) not in self._sampled and (len(labelings) < FEW_WITNESSES or at_root):
            sample = self.oracle.contenders(answers, count, self._rng, deadline.clock_only())
            for labeling in bits.row_masks(sample[: most_searched // 4]):
                store.keep(labeling)
            self._sampled.add((answers, count))
            labelings = store.witnesses(answers)
        kept = len(store) + len(self._solved) // 2  # a solved node takes about half as much memory as a witness
        if kept > settings.most_listed(self.problem) or len(labelings) > most_searched:
            raise OutOfMemory("the witnesses of the search outgrew the cap on memory")
        return labelings
