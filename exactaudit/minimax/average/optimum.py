"""Closing the gap between the bounds on an expected number of queries: what both objectives share, and the mean."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import ClassVar

from exactaudit import exact
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.errors import Fault
from exactaudit.minimax.average.targets import Targets
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax, checklist_for_any_class
from exactaudit.minimax.tree import LEAF, Checklist, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

QUICK_WORK, COST_WORK = 0.5, 4.0  # for a mean that counts as quick, and for each bound that comes from Cost's engines


class Expected(ABC):
    """Its fields hold proved bounds at every moment, so it can be stopped anywhere.

    The strategies of `mixture`, drawn by their chances, achieve `upper`.
    """

    searched_by: ClassVar[str]

    def __init__(
        self,
        oracle: Oracle,
        answers: Answers,
        settings: Settings,
        progress: Callable[[Fraction, Fraction], None] | None = None,
    ) -> None:
        self.oracle, self.answers, self.settings, self.progress = oracle, answers, settings, progress
        self.method, self.outside_class = "the bound that holds in every class", False
        strategy = checklist_for_any_class(oracle.problem, answers)
        self.lower, self.upper, self.mixture = Fraction(0), Fraction(strategy.depth), [(Fraction(1), strategy)]
        self.hardest: dict[int, int] = {}  # if the prior is not given: weights of labelings that force `lower`
        self.rests_on: str | None = None  # a solver that `lower` needs

    def run(self, deadline: Deadline) -> None:
        """Return once the bounds can get no closer or no hypothesis fits, or raise DeadlinePassed."""
        listing = self.oracle.whole_list(self.settings.most_listed(self.oracle.problem), deadline)
        if not listing.fitting(self.answers):
            self.outside_class = True
            return
        targets = Targets(*listing.select(self.answers), self.oracle.problem)
        self.method = f"{self.searched_by} on all {targets.count:,} hypotheses"
        self._close(targets, deadline)
        if self.lower > self.upper:
            raise Fault(f"the lower bound {self.lower} passed the upper bound {self.upper}")

    @abstractmethod
    def _close(self, targets: Targets, deadline: Deadline) -> None: ...

    def _strategy_for_cost(self, deadline: Deadline) -> Node:
        """Where the other searches are hopeless, none of their strategies is as good."""
        deadline.check()
        search = Minimax(self.oracle, self.answers, self.settings._replace(certify=False))
        with suppress(DeadlinePassed):
            search.run(deadline.within(COST_WORK, 0.25))
        self._accept(Fraction(search.upper), [(Fraction(1), search.strategy)])
        return search.strategy

    def _accept(self, upper: Fraction, mixture: list[tuple[Fraction, Node]]) -> None:
        if upper <= self.upper:
            self.upper, self.mixture = upper, mixture
        if self.progress:
            self.progress(self.lower, self.upper)


class Mean(Expected):
    """Under the class's prior, or else the uniform one."""

    searched_by = "branch and bound"

    def _close(self, targets: Targets, deadline: Deadline) -> None:
        weights = self.oracle.problem.prior(targets.rows)
        if targets.settled(targets.everyone):
            self._accept(Fraction(0), [(Fraction(1), LEAF)])
            return
        with loading():
            from exactaudit.minimax.average.mean import LeastMean
        search = LeastMean(targets, weights, self.settings.room)

        def report() -> None:
            self.lower = Fraction(search.lower, search.mass)
            if search.strategy is not None:
                self._accept(Fraction(search.upper, search.mass), [(Fraction(1), search.strategy)])

        try:
            with suppress(DeadlinePassed):
                search.run(deadline.within(QUICK_WORK), report)
            if search.lower < search.upper:
                if not isinstance(strategy := self._strategy_for_cost(deadline), Checklist):
                    search.offer(int(exact.product(weights, targets.queries(strategy, deadline))), strategy)
                search.run(deadline, report)
        finally:
            report()
