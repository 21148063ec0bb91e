"""Closing the gap between the bounds on Cost."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from exactaudit import limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime, loading
from exactaudit.errors import Fault
from exactaudit.hypotheses.dictionary import DictionarySpace
from exactaudit.minimax.bounds import checklist_for_any_class, specifying_bound, widest_star
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.small import OutOfWork, SmallSearch
from exactaudit.minimax.tree import LEAF, Node, checklist
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

if TYPE_CHECKING:
    from exactaudit.minimax.guided import GuidedSearch
    from exactaudit.minimax.kernel.search import Search

Progress = Callable[[int, int], None]

# The kernel takes a whole list up to this size. Beyond it, witness-guided search over the list is faster.
WHOLE_HYPOTHESES, WHOLE_BITS = 150_000, 1 << 25
SMALL_BITS, SMALL_WORK = 1_600, 50_000  # up to here, and for so many splits, plain Python is tried first
FIRST_TURN_SECONDS = 0.25
SOLVER_BYTES, TERM_BYTES = 60 << 20, 300  # to load a MILP solver, and for each coefficient of its model


class Minimax:
    """Its fields hold proved bounds at every moment, so it can be stopped anywhere."""

    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, progress: Progress | None = None) -> None:
        self.oracle, self.problem, self.settings, self.progress = oracle, oracle.problem, settings, progress
        self.answers, self.outside_class = answers, False
        self.method = "the bound that holds in every class"
        self.strategy = checklist_for_any_class(self.problem, answers)
        self.refutation = self.certified = Refutation(-1)  # the best one, and the best one that has a proof
        self.strategy_rests_on: str | None = None
        self._covered: set[tuple[int, int]] = set()  # the stars whose least cover is known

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
        elif bracket.settled(problem.reach):
            self.method = f"the diameter, by {self.oracle.method}"
            self._accept(LEAF)
        elif bracket.unsettled(problem.reach):
            self._search(deadline)
        else:
            raise OutOfTime

    def _by_symmetry(self, space: DictionarySpace) -> bool:
        answers = self.answers
        if (room := space.most - answers.ones.bit_count()) < 0 or answers.clash:
            return False
        strategy = checklist(space.optimal_queries(self.problem.objective, answers, self.problem.reach), room)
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
                strategy = SmallSearch(rows, values, problem.size, problem.reach, SMALL_WORK).optimal()
                self.method = f"search on all {len(rows):,} hypotheses"
                self._accept(strategy)
                self._accept(Refutation(strategy.depth - 1))
                return True
        return False

    def _search(self, deadline: Deadline) -> None:
        with loading():
            from exactaudit.minimax.guided import GuidedSearch
            from exactaudit.minimax.kernel.search import Search
        problem, listing = self.problem, self.oracle.listing
        count = None if listing is None else listing.fitting(self.answers).bit_count()
        engine: Search | GuidedSearch
        most = min(WHOLE_HYPOTHESES, WHOLE_BITS // problem.size, self.settings.most_searched(problem.size))
        if listing and count and count <= most:
            self.method = f"search on all {count:,} hypotheses"
            whole = listing.select(self.answers)
            engine = Search(*whole, problem.size, problem.reach, self.settings)
            self._accept(engine.decide(0, deadline))
            self._accept(engine.decide(engine.enough, deadline))  # the greedy strategy
        else:
            self.method = f"witness-guided search, with {self.oracle.method} as the oracle"
            engine = GuidedSearch(self.oracle, self.answers, self.settings)

        seconds = FIRST_TURN_SECONDS
        while self.lower < self.upper:
            with suppress(OutOfTime):
                turn = deadline.within(seconds)
                while self.lower < self.upper:
                    self._accept(engine.decide(self.lower, turn))
            if self.lower < self.upper:
                deadline.check()
                if listing and isinstance(engine, GuidedSearch) and seconds == FIRST_TURN_SECONDS:
                    with suppress(OutOfTime):
                        turn = deadline.within(deadline.remaining / 2)
                        self._accept(engine.greedy(*listing.select(self.answers), turn))
                hypotheses = engine.witnesses(self.answers) if isinstance(engine, GuidedSearch) else whole
                self._try_cover(engine, *hypotheses, deadline.within(seconds / 2), deadline)
            with suppress(OutOfTime):  # a run that is stopped should also leave a good strategy
                turn = deadline.within(seconds / 8)
                while self.lower < self.upper - 1:
                    self._accept(engine.decide(min(self.upper - 1, 1 + 3 * self.lower // 2), turn))
            seconds = min(2 * seconds, max(FIRST_TURN_SECONDS, deadline.remaining / 2))

    def _try_cover(
        self, engine: "Search | GuidedSearch", rows: Array, values: Array, turn: Deadline, deadline: Deadline
    ) -> None:
        """Solve the set-cover bound if it might beat the search. If it might close the gap, it gets all the time."""
        if (terms := min((self.settings.room - SOLVER_BYTES) // TERM_BYTES, limits.MODEL_TERMS // 2)) <= 0:
            return
        star = widest_star(rows, values, self.strategy, self.problem, terms)
        if len(star.greedy) <= self.lower + 1 or (star.centre, len(star.rivals)) in self._covered:
            return
        decisive = len(star.greedy) >= self.upper - 1
        turn = deadline.within(0.8 * deadline.remaining) if decisive else turn
        refutation, points = specifying_bound(star, self.oracle.solver, turn)
        if refutation.depth + 1 == len(points):
            self._covered.add((star.centre, len(star.rivals)))
        if refutation.depth >= self.lower:
            self._accept(refutation)
            engine.favour(points)
            with suppress(OutOfTime):
                self._accept(engine.decide(len(points), deadline.within(FIRST_TURN_SECONDS)))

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
