"""Closing the gap between the bounds on Cost."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from exactaudit import bits, limits
from exactaudit.deadline import Deadline, OutOfTime, loading
from exactaudit.errors import Fault
from exactaudit.hypotheses.dictionary import DictionarySpace
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.small import OutOfWork, SmallSearch
from exactaudit.minimax.tree import LEAF, Node, checklist
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.instance import Problem
from exactaudit.problem.objective import Answers

Progress = Callable[[int, int], None]

SMALL_BITS, SMALL_WORK = 1_600, 50_000  # up to here, and for so many splits, plain Python is tried first
# The first round's work. What the kernel closes within it needs no other engine.
FIRST_WORK = 0.25
LONGEST_WORK = 4.0  # from here, rounds grow slowly, so that a stopped run has given each engine its share


def checklist_for_any_class(problem: Problem, answers: Answers) -> Node:
    """Ask the largest coefficients until the rest sum to at most 2ε. Where μ is given outright, ask everything."""
    points = np.flatnonzero(~bits.to_flags(answers.asked, problem.size))
    if problem.objective.given is not None:
        return checklist(points.tolist())
    sizes = abs(problem.objective.coefficients[points])
    order = np.argsort(sizes, kind="stable")
    return checklist(points[order[np.cumsum(sizes[order]) > problem.tolerance]][::-1].tolist())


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
        """Return once Cost is known or no hypothesis fits, or raise OutOfTime."""
        problem, space, automatic = self.problem, self.problem.space, self.oracle.solver.automatic
        self._report()
        if automatic and isinstance(space, DictionarySpace) and self._by_symmetry(space):
            return
        if automatic:
            self.oracle.list_class(self.settings.most_listed(problem.size), deadline)
        if automatic and self._by_small_search(deadline):
            return
        bracket = self.oracle.decide(self.answers, deadline, sharp=True)
        if bracket is None:
            self.outside_class = True
        elif bracket.settled(problem.tolerance):
            self.method = f"the diameter, by {self.oracle.method}"
            self._accept(LEAF)
        elif bracket.unsettled(problem.tolerance):
            self._search(deadline)
        else:
            raise OutOfTime

    def _by_symmetry(self, space: DictionarySpace) -> bool:
        answers = self.answers
        if (room := space.most - answers.ones.bit_count()) < 0 or answers.clash:
            return False
        strategy = checklist(space.optimal_queries(self.problem.objective, answers, self.problem.tolerance), room)
        if self.settings.certify and strategy.size <= limits.STRATEGY_NODES:
            return False  # the closed form leaves no lemmas
        self.method, self.strategy, self.refutation = "symmetry", strategy, Refutation(strategy.depth - 1)
        return True

    def _by_small_search(self, deadline: Deadline) -> bool:
        """It leaves no lemmas, so a certificate needs the kernel."""
        problem, listing = self.problem, self.oracle.listing
        if self.settings.certify or listing is None or len(listing.rows) * problem.size > SMALL_BITS:
            return False
        deadline.check()
        rows, values = listing.select(self.answers)
        with suppress(OutOfWork):
            if len(rows):
                strategy = SmallSearch(rows, values, problem.size, problem.tolerance, SMALL_WORK).optimal()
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
                    with suppress(OutOfTime):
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
