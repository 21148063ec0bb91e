"""The search for Cost: a lower and an upper bound, which several engines move until they meet.

The upper bound is the depth of a strategy, and the lower bound comes from a refutation: a proof that some depth is
too small. Both start as bounds that hold in every class. A few shortcuts are tried first. Then the engines of
`portfolio.py` take turns under the scheduler, and each is told the best bounds that any of them has found.

The invariant is that `strategy` and `refutation` are proved at every moment. So the search can be stopped anywhere,
and `run` can be called again to go on.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property
from itertools import takewhile

import numpy as np

from exactaudit import bits, limits
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.errors import Fault
from exactaudit.minimax.engines.protocol import Entry
from exactaudit.minimax.engines.small import SmallSearch
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.statistics import Improvement, Recorder
from exactaudit.minimax.tree import LEAF, Node, checklist
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers
from exactaudit.scheduler import Task, growing_budgets, take_turns

FADING = 0.6  # of an engine's momentum, with each turn that improves no bound
IDLE_ROUND_WORK = 1e9  # rounds grow this long only if some engines are off, and the others have nothing left to try


def checklist_for_any_class(problem: Problem, answers: Answers) -> Node:
    """The strategy that asks points until the others are too light to matter, whatever the answers are."""
    unasked = np.flatnonzero(~bits.to_flags(answers.asked, problem.size))
    return checklist(problem.question.checklist(problem.tally, unasked).tolist())


class Minimax:
    def __init__(
        self,
        oracle: Oracle,
        answers: Answers,
        settings: Settings,
        listener: Callable[[Improvement], None] | None = None,
        known_lower: int = 0,
    ) -> None:
        """`listener` is told of each improved bound. `known_lower` is a lower bound that the caller has proved."""
        self.oracle = oracle
        self.problem = oracle.problem
        self.answers = answers
        self.settings = settings
        self.parameters = settings.parameters
        self.outside_class = False  # whether no hypothesis gives the answers
        self.strategy = checklist_for_any_class(self.problem, answers)
        self.certified_strategy = self.strategy  # the best one that can go into a certificate
        self.strategy_rests_on: str | None = None  # the MILP solver that checked its leaves
        self.refutation = Refutation(known_lower - 1)
        self.certified = Refutation(-1)  # the best refutation that can go into a certificate
        self.recorder = Recorder(oracle, self.lower, self.upper, listener)
        self._searched: str | None = None  # what the engines work on, in words
        self._shortcuts_done = False
        self._ran_out = False
        budgets = growing_budgets(self.parameters.first_round_work, slow_from=self.parameters.long_round_work)
        self._budgets = takewhile(lambda budget: budget < IDLE_ROUND_WORK, budgets)

    @property
    def lower(self) -> int:
        return self.refutation.depth + 1

    @property
    def upper(self) -> int:
        return self.strategy.depth

    @property
    def mixture(self) -> list[tuple[Fraction, Node]]:
        """The strategy, in the form that the searches for the other objectives give theirs."""
        return [(Fraction(1), self.strategy)]

    @property
    def method(self) -> str:
        method = self.recorder.method(self._searched)
        return f"{method}; the engines that are on have nothing left to try" if self._ran_out else method

    def run(self, deadline: Deadline, most: float = math.inf) -> None:
        """Return once Cost is known, is known to be above `most`, or no hypothesis fits. Or raise DeadlinePassed."""

        def done() -> bool:
            return self.outside_class or self.lower == self.upper or self.lower > most

        if not self._shortcuts_done:
            self._take_shortcuts(deadline)
            self._shortcuts_done = True
        if not done():
            take_turns(self._tasks, self._budgets, deadline, done)
            self._ran_out = not done()

    def _take_shortcuts(self, deadline: Deadline) -> None:
        """A user who names a MILP solver wants that solver's work, and so gets only the last of these steps."""
        if self.oracle.solver.automatic:
            if self.parameters.closed_form and self._by_closed_form():
                return
            with self.recorder.turn("enumeration"):
                most = min(self.parameters.first_listed, self.settings.most_listed(self.problem))
                self.oracle.list_class(most, deadline)
            if self.parameters.small and self._by_small_search(deadline):
                return
        with self.recorder.turn("diameter"):
            self._check_root(deadline)

    def _by_closed_form(self) -> bool:
        problem, question = self.problem, self.problem.question
        if not question.single_gap:
            return False
        found = problem.space.optimal_checklist(problem.objective, self.answers, *question.tolerances)
        if not found:
            return False
        with self.recorder.turn("closed_form"):
            self.strategy = self.certified_strategy = checklist(*found)
            self.refutation = self.certified = Refutation(self.upper - 1)  # the verifier knows this form too
            self._check_bounds()
        self._searched = "the class is symmetric"
        return True

    def _by_small_search(self, deadline: Deadline) -> bool:
        """This search has one axis and leaves no proof, so several gaps or a certificate need the kernel."""
        problem, listing = self.problem, self.oracle.listing
        tolerance, *other_tolerances = problem.question.tolerances
        if self.settings.certify or other_tolerances or listing is None:
            return False
        if len(listing.rows) * problem.size > self.parameters.small_labels:
            return False
        deadline.check()
        rows, scores = listing.select(self.answers)
        if len(rows) == 0:
            return False
        with self.recorder.turn("small"), suppress(DeadlinePassed):
            turn = deadline.within(self.parameters.small_work)
            strategy = SmallSearch(rows, scores[:, 0], problem.size, tolerance, turn).optimal()
            self._searched = f"search on all {len(rows):,} hypotheses"
            self._accept(strategy)
            self._accept(Refutation(strategy.depth - 1))
            return True
        return False

    def _check_root(self, deadline: Deadline) -> None:
        """The engines assume that some two hypotheses conflict. Otherwise Cost is 0, or no hypothesis fits."""
        listing = self.oracle.listing
        if listing and self.problem.question.conflict(listing.select(self.answers)[1]):
            return
        version_space = VersionSpace(self.oracle, self.answers, deadline, extreme_witnesses=True)
        if version_space.conflict():
            return
        if version_space.empty:
            self.outside_class = True
        else:
            self._searched = f"with {self.oracle.method} as the oracle"
            self._accept(LEAF)

    @cached_property
    def _tasks(self) -> list[Task]:
        with loading():
            from exactaudit.minimax.portfolio import portfolio
        self._searched, entries = portfolio(self.oracle, self.answers, self.settings, lambda: self.strategy)
        return [self._task(entry) for entry in entries if getattr(self.parameters, entry.name)]

    def _task(self, entry: Entry) -> Task:
        engine = cache(entry.make)  # it is made in its first turn, so an easy instance pays for only one engine
        momentum = 1.0

        def run(turn: Deadline) -> None:
            nonlocal momentum
            momentum *= FADING
            with self.recorder.turn(entry.name):
                while self.lower < self.upper and (outcome := engine().step(self.lower, self.upper, turn)):
                    bounds = self.lower, self.upper
                    self._accept(outcome)
                    if bounds == (self.lower, self.upper):  # an engine that only repeats itself must still stop
                        turn.check()
                    else:
                        momentum = self.parameters.momentum

        def share() -> float:
            return entry.shares.at(self.lower, self.upper, self.recorder.lower_by == entry.name, momentum)

        return Task(run, share, credit=-entry.setup_work)

    def _accept(self, outcome: Node | Refutation) -> None:
        if isinstance(outcome, Node):
            if outcome.depth <= self.upper:
                self.strategy = outcome
                self.strategy_rests_on = self.oracle.rests_on
                if self.settings.certify and outcome.size <= limits.STRATEGY_NODES:
                    self.certified_strategy = outcome
        elif outcome.depth >= self.lower:
            self.refutation = outcome
            if outcome.proof is not None:
                self.certified = outcome
        self._check_bounds()

    def _check_bounds(self) -> None:
        if self.lower > self.upper:
            raise Fault(f"the lower bound {self.lower} passed the upper bound {self.upper}")
        self.recorder.note(self.lower, self.upper)
