"""The search for an expected number of queries: what both objectives share, and the least mean.

As in the search for Cost, the bounds are proved at every moment, so a search can be stopped anywhere.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from exactaudit import exact
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.errors import Fault
from exactaudit.minimax.average.targets import Targets
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax, checklist_for_any_class
from exactaudit.minimax.statistics import Improvement, Recorder
from exactaudit.minimax.tree import LEAF, Checklist, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

QUICK_WORK = 0.5  # a least mean that takes no more needs no help from the engines for the worst case
COST_WORK = 4.0  # for each bound that those engines give
COST_SHARE = 0.25  # and at most this share of a time limit


class Expected(ABC):
    """The strategies of `mixture`, drawn by their chances, achieve `upper`."""

    def __init__(
        self,
        oracle: Oracle,
        answers: Answers,
        settings: Settings,
        listener: Callable[[Improvement], None] | None = None,
    ) -> None:
        self.oracle = oracle
        self.answers = answers
        self.settings = settings
        self.outside_class = False
        strategy = checklist_for_any_class(oracle.problem, answers)
        self.lower = Fraction(0)
        self.upper = Fraction(strategy.depth)
        self.mixture = [(Fraction(1), strategy)]
        self.hardest: dict[int, int] = {}  # if the prior is not given: weights of labelings that force `lower`
        self.rests_on: str | None = None  # a MILP solver that `lower` depends on
        self.recorder = Recorder(oracle, self.lower, self.upper, listener)
        self._searched: str | None = None

    @property
    def method(self) -> str:
        return self.recorder.method(self._searched)

    def run(self, deadline: Deadline) -> None:
        """Return once the bounds can get no closer or no hypothesis fits, or raise DeadlinePassed."""
        with self.recorder.turn("enumeration"):
            listing = self.oracle.whole_list(self.settings.most_targets(self.oracle.problem), deadline)
            if not listing.fitting(self.answers):
                self.outside_class = True
                return
            targets = Targets(*listing.select(self.answers), self.oracle.problem)
        self._searched = f"search on all {targets.count:,} hypotheses"
        self._solve(targets, deadline)
        if self.lower > self.upper:
            raise Fault(f"the lower bound {self.lower} passed the upper bound {self.upper}")

    @abstractmethod
    def _solve(self, targets: Targets, deadline: Deadline) -> None: ...

    def _is_settled(self, targets: Targets) -> bool:
        with self.recorder.turn("diameter"):
            if settled := targets.settled(targets.everyone):
                self._accept(Fraction(0), [(Fraction(1), LEAF)])
        return settled

    def _strategy_for_cost(self, deadline: Deadline) -> Node:
        """A strategy for the worst case. On a large instance, it is far better than this search's own first ones."""
        deadline.check()
        parameters = replace(self.settings.parameters, fooling=False, centres=False)  # they give no strategy
        search = Minimax(self.oracle, self.answers, self.settings._replace(certify=False, parameters=parameters))
        with self.recorder.turn("worst_case"):
            with suppress(DeadlinePassed):
                search.run(deadline.within(COST_WORK, COST_SHARE))
            self._accept(Fraction(search.upper), [(Fraction(1), search.strategy)])
        return search.strategy

    def _accept(self, upper: Fraction, mixture: list[tuple[Fraction, Node]]) -> None:
        if upper <= self.upper:
            self.upper = upper
            self.mixture = mixture
        self.recorder.note(self.lower, self.upper)

    def _raise_lower(self, lower: Fraction) -> None:
        self.lower = lower
        self.recorder.note(self.lower, self.upper)


class Mean(Expected):
    """The least mean under the class's prior, or else the uniform one."""

    def _solve(self, targets: Targets, deadline: Deadline) -> None:
        weights = self.oracle.problem.prior(targets.rows)
        if self._is_settled(targets):
            return
        with loading():
            from exactaudit.minimax.average.mean import LeastMean
        search = LeastMean(targets, weights, self.settings.room)

        def report() -> None:
            self._raise_lower(Fraction(search.lower, search.mass))
            if search.strategy is not None:
                self._accept(Fraction(search.upper, search.mass), [(Fraction(1), search.strategy)])

        with suppress(DeadlinePassed):
            search.run(deadline.within(QUICK_WORK), report, account=self.recorder.turn)
        if search.lower < search.upper:
            strategy = self._strategy_for_cost(deadline)
            if not isinstance(strategy, Checklist):
                search.offer(int(exact.product(weights, targets.queries(strategy, deadline))), strategy)
                report()
            search.run(deadline, report, account=self.recorder.turn)
