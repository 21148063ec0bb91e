"""The oracle of one problem. It keeps its witnesses and bounds, since a search or an audit asks thousands of times."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactaudit import bits, exact, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime, spend
from exactaudit.errors import Fault
from exactaudit.hypotheses.encoded import EncodedOptimizer
from exactaudit.milp import Solver
from exactaudit.oracle.listing import Listing, values_of
from exactaudit.problem.instance import Problem
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimizer, Optimum

QUICKLY_LISTED = 100_000
SHARP_WORK = 1.0
REFRESHING_SAMPLES = 64


class Bracket(NamedTuple):
    """The range of the objective over a version space: proved outer ends, and the inner ones that witnesses attain."""

    low: int
    high: int
    lowest: int | None = None  # the witnesses
    highest: int | None = None
    attained: tuple[int, int] | None = None

    @property
    def closed(self) -> bool:
        return self.attained == (self.low, self.high)

    def settled(self, tolerance: int) -> bool:
        """Proved settled, and not for want of any hypothesis."""
        return self.attained is not None and self.high - self.low <= tolerance

    def unsettled(self, tolerance: int) -> bool:
        return self.attained is not None and self.attained[1] - self.attained[0] > tolerance


class Oracle:
    """Its methods give None for a version space that is proved empty."""

    def __init__(self, problem: Problem, solver: Solver) -> None:
        self.problem, self.solver = problem, solver
        self.listing: Listing | None = None
        self.values: dict[int, int] = {}  # the objective of each witness met so far
        self._own: Optimizer | None = problem.space.optimizer(solver)
        self._encoded = EncodedOptimizer(problem.space, solver)
        self._unlistable = 0  # the largest limit under which listing has failed
        self._proved: deque[tuple[Answers, int, int]] = deque(maxlen=64)
        self._fitting: deque[tuple[Answers, list[int], int]] = deque(maxlen=16)
        self._met: list[int] = []
        self._last_extremes: tuple[int | None, int | None] = (None, None)

    @property
    def method(self) -> str:
        return (self.listing or self._own or self._encoded).method

    @property
    def rests_on(self) -> str | None:
        return self.solver.name if self.solver.name in self.solver.used else None

    def list_class(self, most: int, deadline: Deadline) -> Listing | None:
        """List the class if it has at most so many labelings, and from then on answer from the list."""
        limit = self.problem.space.listing_limit(min(most, limits.LISTED))
        if self.listing is None and limit > self._unlistable:
            if (rows := self.problem.space.listing(limit, deadline)) is None:
                self._unlistable = limit
            else:
                self.listing = Listing(rows, self.problem.objective, deadline)
        return self.listing

    def short_list(self, deadline: Deadline) -> Listing | None:
        """The listed class, if the solver is `auto` and listing is quick."""
        return self.list_class(QUICKLY_LISTED, deadline) if self.solver.automatic else None

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        if answers.clash:
            return NOTHING_FITS
        spend(30_000 + 30 * self.problem.size)
        try:
            goal.deadline.check()
            if self._own is None:
                self.short_list(goal.deadline)
            witness, bound = (self.listing or self._own or self._encoded).maximize(objective, answers, goal)
        except OutOfTime:
            witness, bound = goal.start, objective.ceiling(answers)
        found = [each for each in (witness, goal.start) if each is not None]
        if any(bound is None or not answers.admit(each) or objective.value(each) > bound for each in found):
            values = [objective.value(each) for each in found]
            raise Fault(
                f"{self.method} gave the bound {bound}, but an exact check of witnesses with {values} refutes it"
            )
        if witness is not None:
            self.keep(witness)
        return Optimum(max(found, key=objective.value, default=None), bound)

    def keep(self, labeling: int) -> None:
        """Keep a labeling of the class as a witness."""
        if labeling not in self.values:
            self.values[labeling] = self.problem.objective.value(labeling)
            self._met.append(labeling)

    def sample(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        """The class's own samples of the version space, if it has any. The two extreme ones are kept as witnesses."""
        labels = self.problem.space.sample(answers, count, rng)
        spend(10 * labels.size)
        if len(labels):
            values = exact.product(labels, self.problem.objective.coefficients)
            self.keep(bits.from_flags(labels[values.argmin()]))
            self.keep(bits.from_flags(labels[values.argmax()]))
        return labels

    def contenders(self, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline) -> Array:
        """Rows of about twice so many varied hypotheses that fit, with the stress on both ends of the range."""
        objective = self.problem.objective
        if self.listing:
            return self.listing.contenders(answers, count, rng)
        labels = [
            self.problem.space.contenders(each, answers, count, rng, deadline)
            for each in (objective, objective.negated)
        ]
        spend(sum(2 * each.size for each in labels))
        return bits.pack(np.vstack(labels))

    def version_space(self, answers: Answers, most: int, deadline: Deadline) -> tuple[Array, Array] | None:
        """The rows and values of all hypotheses that fit, if they are at most so many and can be listed."""
        if self.listing:
            return self.listing.select(answers) if self.listing.fitting(answers).bit_count() <= most else None
        if not self.solver.automatic or not (
            labelings := self.problem.space.labelings_that_fit(answers, most, deadline)
        ):
            return None
        rows = bits.rows_of(sorted(labelings), self.problem.size)
        return rows, values_of(rows, self.problem.objective, deadline.clock_only())

    def refresh(self, answers: Answers, rng: np.random.Generator, deadline: Deadline) -> None:
        """After a new answer, look cheaply for witnesses that V is still unsettled: samples, then the old extremes."""
        problem = self.problem
        if not self.listing and not self.known(answers).unsettled(problem.tolerance):
            self.sample(answers, REFRESHING_SAMPLES, rng)
        if not self.listing and not self.known(answers).unsettled(problem.tolerance):
            for old, objective in zip(self._last_extremes, (problem.objective.negated, problem.objective), strict=True):
                if old is not None and (new := problem.space.repair(old, objective, answers, deadline)) is not None:
                    self.keep(new)

    def witnesses_of(self, answers: Answers) -> list[int]:
        """The witnesses that fit, sifted from those of a recent subset of the answers."""
        usable = (each for each in self._fitting if each[0].within(answers))
        _, earlier, seen = min(usable, key=lambda each: len(each[1]) - each[2], default=(answers, [], 0))
        ones, asked = answers.ones, answers.asked
        fitting = [each for each in earlier + self._met[seen:] if each & asked == ones and not answers.clash]
        spend(5_000 + 150 * (len(earlier) + len(self._met) - seen))
        self._fitting.append((answers, fitting, len(self._met)))
        return fitting

    def any_hypothesis(self, answers: Answers, deadline: Deadline) -> int | None:
        """A labeling that fits. Raises OutOfTime if it cannot tell."""
        if fitting := self.witnesses_of(answers):
            return fitting[-1]
        nothing = Objective(np.zeros(self.problem.size, np.int64))
        witness, bound = self.maximize(nothing, answers, Goal(deadline, target=0))
        if witness is None and bound is not None:
            raise OutOfTime
        return witness

    def known(self, answers: Answers) -> Bracket:
        """What is known without solving anything. A bound for some answers also holds for more of them."""
        objective = self.problem.objective
        spend(30_000)
        low, high = -objective.negated.ceiling(answers), objective.ceiling(answers)
        for earlier, earlier_low, earlier_high in self._proved:
            if earlier.within(answers):
                low, high = max(low, earlier_low), min(high, earlier_high)
        if not (fitting := self.witnesses_of(answers)):
            return Bracket(low, high)
        lowest, highest = min(fitting, key=self.values.__getitem__), max(fitting, key=self.values.__getitem__)
        return Bracket(low, high, lowest, highest, (self.values[lowest], self.values[highest]))

    def _push(self, bracket: Bracket, answers: Answers, upward: bool, goal: Goal) -> Bracket | None:
        """Work on one end. For the lower one, the goal is in terms of the negated objective."""
        objective = self.problem.objective if upward else self.problem.objective.negated
        bound = self.maximize(
            objective, answers, goal._replace(start=bracket.highest if upward else bracket.lowest)
        ).bound
        if bound is None:
            return None
        low, high = (bracket.low, min(bracket.high, bound)) if upward else (max(bracket.low, -bound), bracket.high)
        self._proved.append((answers, low, high))
        return self.known(answers)

    def extremes(
        self, answers: Answers, deadline: Deadline, report: Callable[[Bracket], None] | None = None
    ) -> Bracket | None:
        """Close both ends, or get as far as the deadline allows. They take ever longer turns, so neither starves."""
        bracket: Bracket | None = None if answers.clash else self.known(answers)
        work = 1.0
        while bracket is not None and not bracket.closed and not deadline.passed:
            inner = bracket.attained or (None, None)
            ends = [up for up, outer in ((True, bracket.high), (False, bracket.low)) if inner[up] != outer]
            for done, upward in enumerate(ends):
                share = 1 / (len(ends) - done)
                last = 2 * work >= share * min(deadline.work_left, deadline.remaining)
                turn = deadline.within(math.inf if last else work, share)
                if (bracket := self._push(bracket, answers, upward, Goal(turn))) is None:
                    return None
                if report:
                    report(bracket)
            work *= 5
        return bracket

    def conflict(self, answers: Answers, deadline: Deadline, *, sharp: bool = True) -> tuple[int, int] | None:
        """Two witnesses that are more than 2ε apart, or None if V is settled or empty. Or it raises OutOfTime."""
        bracket, tolerance = self.decide(answers, deadline, sharp=sharp), self.problem.tolerance
        if bracket is None or bracket.settled(tolerance):
            return None
        if bracket.lowest is None or bracket.highest is None or not bracket.unsettled(tolerance):
            raise OutOfTime
        return bracket.lowest, bracket.highest

    def decide(self, answers: Answers, deadline: Deadline, *, sharp: bool = False) -> Bracket | None:
        """Find out just whether V is settled: two witnesses say no, and two bounds say yes. Time may run out first.

        With `sharp`, a witness that says no is also the most extreme one, if that is quick to find.
        """
        tolerance, upward, patience = self.problem.tolerance, True, deadline.within(SHARP_WORK if sharp else 0)
        bracket: Bracket | None = None if answers.clash else self.known(answers)
        work = 0.5
        while bracket is not None and not (
            bracket.settled(tolerance) or bracket.unsettled(tolerance) or deadline.passed
        ):
            if bracket.attained is None:
                goal = Goal(deadline, target=bracket.low)
            else:
                inner_low, inner_high = bracket.attained
                outer, near, far, far_outer = bracket.high, inner_high, inner_low, bracket.low
                if not upward:
                    outer, near, far, far_outer = -bracket.low, -inner_low, -inner_high, -bracket.high
                # The bound that is needed, if the other end's is good enough; else half of the slack.
                floor = max(far_outer + tolerance, near + (tolerance - (near - far)) // 2)
                goal = Goal(deadline, floor, far + tolerance + 1)
                if outer <= floor:
                    upward = not upward
                    continue
            if not patience.passed:
                goal = Goal(patience, goal.floor)
            else:  # one end may be hard to prove while the other has an easy witness
                goal, work = goal._replace(deadline=deadline.within(work)), 1.5 * work
            bracket, upward = self._push(bracket, answers, upward, goal), not upward
        if bracket is not None:
            self._last_extremes = bracket.lowest, bracket.highest
        return bracket
