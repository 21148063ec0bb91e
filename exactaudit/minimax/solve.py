"""Closing the gap between the bounds on Cost."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from exactaudit import bits
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.errors import Fault
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.small import SmallSearch
from exactaudit.minimax.tree import LEAF, Node, checklist
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers

Progress = Callable[[int, int], None]

SMALL_BITS, SMALL_WORK = 1_600, 0.012  # up to here, and for so much work, plain Python is tried first
# The first round's work. What the kernel closes within it needs no other engine.
FIRST_WORK = 0.25
LONGEST_WORK = 4.0  # from here, rounds grow slowly, so that a stopped run has given each engine its share


def checklist_for_any_class(problem: Problem, answers: Answers) -> Node:
    unasked = np.flatnonzero(~bits.to_flags(answers.asked, problem.size))
    return checklist(problem.question.checklist(problem.tally, unasked).tolist())


class Minimax:
    """Its fields hold proved bounds at every moment, so it can be stopped anywhere."""

    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, progress: Progress | None = None) -> None:
        self.oracle, self.problem, self.settings, self.progress = oracle, oracle.problem, settings, progress
        self.answers, self.outside_class = answers, False
        self.method = "the bound that holds in every class"
        self.strategy = checklist_for_any_class(self.problem, answers)
        self.refutation = self.certified = Refutation(-1)  # the best one, and the best one that has a proof
        self.strategy_rests_on: str | None = None

    @property
    def lower(self) -> int:
        return self.refutation.depth + 1

    @property
    def upper(self) -> int:
        return self.strategy.depth

    def run(self, deadline: Deadline) -> None:
        """Return once Cost is known or no hypothesis fits, or raise DeadlinePassed."""
        automatic = self.oracle.solver.automatic
        self._report()
        if automatic and self._by_closed_form():
            return
        if automatic:
            self.oracle.list_class(self.settings.most_listed(self.problem), deadline)
        if automatic and self._by_small_search(deadline):
            return
        version_space = VersionSpace(self.oracle, self.answers, deadline, sharp=True)
        listing = self.oracle.listing
        if (listing and self.problem.question.conflict(listing.select(self.answers)[1])) or version_space.conflict():
            self._search(deadline)
        elif version_space.empty:
            self.outside_class = True
        else:
            self.method = f"the diameter, by {self.oracle.method}"
            self._accept(LEAF)

    def _by_closed_form(self) -> bool:
        problem, question = self.problem, self.problem.question
        found = question.single_gap and problem.space.optimal_checklist(
            problem.objective, self.answers, *question.tolerances
        )
        if not found:
            return False
        self.method, self.strategy = "symmetry", checklist(*found)
        self.refutation = self.certified = Refutation(self.upper - 1)  # the verifier knows this form too
        return True

    def _by_small_search(self, deadline: Deadline) -> bool:
        """It has one axis and leaves no lemmas, so anything more needs the kernel."""
        problem, listing, (tolerance, *others) = self.problem, self.oracle.listing, self.problem.question.tolerances
        if self.settings.certify or others or listing is None or len(listing.rows) * problem.size > SMALL_BITS:
            return False
        deadline.check()
        rows, scores = listing.select(self.answers)
        with suppress(DeadlinePassed):
            if len(rows):
                strategy = SmallSearch(
                    rows, scores[:, 0], problem.size, tolerance, deadline.within(SMALL_WORK)
                ).optimal()
                self.method = f"search on all {len(rows):,} hypotheses"
                self._accept(strategy)
                self._accept(Refutation(strategy.depth - 1))
                return True
        return False

    def _search(self, deadline: Deadline) -> None:
        """Rounds of ever longer turns. An engine that overruns one has that much less of the next."""
        with loading():
            from exactaudit.minimax.portfolio import portfolio
        self.method, entries = portfolio(self.oracle, self.answers, self.settings, lambda: self.strategy)
        engines = [cache(entry.make) for entry in entries]
        credits, work = [-entry.setup for entry in entries], FIRST_WORK
        while self.lower < self.upper:
            for place, (engine, entry) in enumerate(zip(engines, entries, strict=True)):
                if self.lower == self.upper:
                    return
                deadline.check()
                credits[place] += work * entry.share(self.lower, self.upper)
                if credits[place] > 0:
                    turn = deadline.within(credits[place])
                    with suppress(DeadlinePassed):
                        while self.lower < self.upper and (found := engine().step(self.lower, self.upper, turn)):
                            self._accept(found)
                    credits[place] = -turn.overrun
            work = min(2 * work, max(LONGEST_WORK, 1.1 * work))

    def _accept(self, outcome: Node | Refutation) -> None:
        if isinstance(outcome, Node):
            if outcome.depth <= self.upper:
                self.strategy, self.strategy_rests_on = outcome, self.oracle.rests_on
        elif outcome.depth >= self.lower:
            self.refutation = outcome
            if outcome.proof is not None:
                self.certified = outcome
        self._report()

    def _report(self) -> None:
        if self.lower > self.upper:
            raise Fault(f"the lower bound {self.lower} passed the upper bound {self.upper}")
        if self.progress:
            self.progress(self.lower, self.upper)
