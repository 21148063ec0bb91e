"""The oracle of one problem: it picks an optimiser, checks what that says, and keeps the witnesses."""

from contextlib import suppress
from functools import reduce
from operator import and_, or_

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.errors import Fault, TooLarge
from exactaudit.milp import Solver
from exactaudit.oracle.listing import Listing
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.store import Store
from exactaudit.problem.encoded import EncodedOptimizer
from exactaudit.problem.forms import Form
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimizer, Optimum, any_fitting

QUICKLY_LISTED = 100_000
MET, MEETING_WORK = 24, 1.0
CONTENDED_FORMS = 3  # of more, a sample stresses a random few


class Oracle:
    def __init__(self, problem: Problem, solver: Solver) -> None:
        self.problem, self.solver, self.store = problem, solver, Store(problem)
        self.listing: Listing | None = None
        self._own: Optimizer | None = problem.space.optimizer(solver)
        self._encoded = EncodedOptimizer(problem.space, solver)
        self._unlistable = 0  # the largest limit under which listing has failed

    @property
    def method(self) -> str:
        return (self.listing or self._own or self._encoded).method

    @property
    def rests_on(self) -> str | None:
        return self.solver.name if self.solver.name in self.solver.used else None

    def enumerate(self, answers: Answers, most: int, deadline: Deadline) -> Array | None:
        """The labelings of a version space as a bit matrix. None if there are over `most`, or the class declines."""
        if self.listing:
            return self.listing.select(answers)[0] if self.listing.fitting(answers).bit_count() <= most else None
        labelings = self.problem.space.labelings_that_fit(answers, most, deadline)
        return None if labelings is None else bits.packed(labelings, self.problem.size)

    def list_class(self, most: int, deadline: Deadline) -> Listing | None:
        """Enumerate the class if it has at most `most` labelings. From then on, the oracle answers from the list."""
        rates = self.problem.question.rates
        most_scored = limits.SCORES // (len(rates.gaps) + len(rates.each))
        limit = self.problem.space.listing_limit(min(most, limits.LISTED, most_scored))
        if self.listing is None and limit > self._unlistable:
            if (rows := self.enumerate(Answers(), limit, deadline)) is None:
                self._unlistable = limit
            else:
                self.listing = Listing(rows, self.problem, deadline)
        return self.listing

    def whole_list(self, most: int, deadline: Deadline) -> Listing:
        """`list_class`, for a computation that cannot do without the list."""
        if (listing := self.list_class(most, deadline)) is None:
            raise TooLarge(
                "this needs every hypothesis listed, and the class has too many (see docs/limits.md); "
                "take fewer points. The worst-case cost and the diameter need no list"
            )
        return listing

    def short_list(self, deadline: Deadline) -> Listing | None:
        """`list_class`, where the list only saves time: if the solver is `auto` and the class is small."""
        return self.list_class(QUICKLY_LISTED, deadline) if self.solver.automatic else None

    def maximize(self, aim: Objective | Form, answers: Answers, goal: Goal) -> Optimum:
        """For a form, the bound is on its value."""
        if answers.clash:
            return NOTHING_FITS
        spend(30_000 + 30 * self.problem.size)
        objective = aim if isinstance(aim, Objective) else self.problem.tally.objective(aim)
        try:
            goal.deadline.check()
            if self._own is None:
                self.short_list(goal.deadline)
            if self.listing:
                witness = self.listing.best(aim, answers, goal.deadline)
                bound = None if witness is None else objective.value(witness)
            else:
                witness, bound = (self._own or self._encoded).maximize(objective, answers, goal)
        except DeadlinePassed:
            witness, bound = goal.start, objective.ceiling(answers)
        found = [each for each in (witness, goal.start) if each is not None]
        if any(bound is None or not answers.admit(each) or objective.value(each) > bound for each in found):
            values = [objective.value(each) for each in found]
            raise Fault(
                f"{self.method} gave the bound {bound}, but an exact check of witnesses with {values} refutes it"
            )
        if witness is not None:
            self.store.keep(witness)
        return Optimum(max(found, key=objective.value, default=None), bound)

    def any_hypothesis(self, answers: Answers, deadline: Deadline) -> int | None:
        """A labeling that fits, or None if there is none. Raises DeadlinePassed if it cannot tell."""
        if fitting := self.store.positions(answers):
            return self.store.labelings[fitting[-1]]
        return any_fitting(self.maximize, answers, self.problem.size, deadline)

    def sample(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        """The class's own samples of the version space, if it has any. The extreme ones are kept as witnesses."""
        labels = self.problem.space.sample(answers, count, rng)
        spend(8 * labels.size)
        self._keep_ends(rows := bits.pack(labels), self.problem.scores(rows, Deadline()))
        return labels

    def keep_listed_ends(self, answers: Answers, deadline: Deadline) -> None:
        """Keep the hypotheses of the list that fit and have the least or the greatest of some score."""
        assert self.listing is not None
        if gap := self.problem.question.single_gap:  # the list is sorted by it, so there is no need to read it
            for end in (gap, gap.negated):
                self.maximize(end, answers, Goal(deadline))
        else:
            self._keep_ends(*self.listing.select(answers))

    def _keep_ends(self, rows: Array, scores: Array) -> None:
        for each in scores.T if len(rows) else ():
            self.store.keep(bits.row_mask(rows[each.argmin()]))
            self.store.keep(bits.row_mask(rows[each.argmax()]))

    def contenders(self, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline) -> Array:
        """Rows of about twice so many varied hypotheses that fit, with the stress on the ends of the ranges."""
        problem, forms = self.problem, self.problem.question.forms
        if self.listing:
            return self.listing.contenders(answers, count, rng)
        if len(forms) > CONTENDED_FORMS:
            forms = [forms[each] for each in rng.permutation(len(forms))[:CONTENDED_FORMS]]
        labels = [
            problem.space.contenders(problem.tally.objective(end), answers, -(-count // len(forms)), rng, deadline)
            for form in forms
            for end in (form, form.negated)
        ]
        spend(sum(2 * each.size for each in labels))
        return bits.pack(np.vstack(labels))

    def meet_contenders(self, answers: Answers, rng: np.random.Generator, deadline: Deadline) -> None:
        """Keep a few as witnesses, if that is quick."""
        with suppress(DeadlinePassed):
            for labeling in bits.row_masks(self.contenders(answers, MET, rng, deadline.within(MEETING_WORK))):
                self.store.keep(labeling)

    def meet_dissenter(self, answers: Answers, deadline: Deadline, *, any_will_do: bool = False) -> bool:
        """Look for the hypothesis that differs on most rows where all witnesses agree. True if one differs there."""
        witnesses = self.store.witnesses(answers)
        ones, some = (bits.to_flags(reduce(join, witnesses), self.problem.size) for join in (and_, or_))
        objective = Objective(np.bincount(self.problem.point_of_row) * (~some * 1 - ones))
        target = objective.value(witnesses[-1]) + 1 if any_will_do else None
        return self.maximize(objective, answers, Goal(deadline, None, target, witnesses[-1])).witness not in witnesses
