"""The oracle of one problem: it picks an optimiser, checks the optimiser's results, and keeps the witnesses.

The oracle maximises a linear objective over the hypotheses that fit some answers. It uses the enumerated class if it
has one, else the class's own optimiser, else the class's MILP encoding. Each call gives a proved upper bound, and
usually a *witness*: a labeling of the class that fits the answers.

The witness is checked in integers against the answers and the bound. That check can expose a wrong bound, but the
bound's proof is the optimiser's. An optimiser that runs out of time with nothing to report is replaced by the bound
that holds in every class, so a stop never makes a result unsound.
"""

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

QUICKLY_LISTED = 100_000  # labelings. A class this small is enumerated: slower to start, but faster for each call
CONTENDERS_KEPT = 24  # hypotheses, as the `count` of `store_contenders`. More give more witnesses for all to scan
CONTENDER_WORK = 1.0  # units of work after which `store_contenders` gives up
CONTENDED_FORMS = 3  # forms whose extremes one sample aims at. With more forms, each would get fewer hypotheses


class Oracle:
    def __init__(self, problem: Problem, solver: Solver) -> None:
        self.problem = problem
        self.solver = solver
        self.store = Store(problem)
        self.listing: Listing | None = None
        self._own: Optimizer | None = problem.space.optimizer(solver)
        self._encoded = EncodedOptimizer(problem.space, solver)
        self.declined_limit = 0  # the largest limit under which the class has declined to enumerate itself
        self.calls = 0  # of `maximize`

    @property
    def method(self) -> str:
        return (self.listing or self._own or self._encoded).method

    @property
    def rests_on(self) -> str | None:
        """The name of the MILP solver that the proofs depend on, or None if the solver has not been used."""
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
        limit = self.problem.space.listing_limit(min(most, most_scored))
        if self.listing is None and limit > self.declined_limit:
            if (rows := self.enumerate(Answers(), limit, deadline)) is None:
                self.declined_limit = limit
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
        """Maximise over the hypotheses that fit the answers, until the goal is met. The witness is stored.

        For a form, the bound is on the form's integer value, not on the fraction that the value stands for.
        """
        if answers.clash:
            return NOTHING_FITS
        self.calls += 1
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
            witness = goal.start
            bound = objective.ceiling(answers)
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
        rows = bits.pack(labels)
        self._keep_extreme_rows(rows, self.problem.scores(rows, Deadline()))
        return labels

    def keep_ends(self, answers: Answers, deadline: Deadline) -> None:
        """Store as witnesses hypotheses that fit the answers and are extreme in some score, or with no list, form."""
        if self.listing and not self.problem.question.single_gap:
            self._keep_extreme_rows(*self.listing.select(answers))
            return
        for form in self.problem.question.forms:  # a list is sorted by its one gap, so no score need be read
            for end in (form, form.negated):
                self.maximize(end, answers, Goal(deadline))

    def _keep_extreme_rows(self, rows: Array, scores: Array) -> None:
        if len(rows) == 0:
            return
        for axis_scores in scores.T:
            self.store.keep(bits.row_mask(rows[axis_scores.argmin()]))
            self.store.keep(bits.row_mask(rows[axis_scores.argmax()]))

    def contenders(self, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline) -> Array:
        """A bit matrix of about 2·count varied hypotheses that fit, biased towards the extremes of each form."""
        problem = self.problem
        forms = problem.question.forms
        if self.listing:
            return self.listing.contenders(answers, count, rng)
        if len(forms) > CONTENDED_FORMS:
            forms = [forms[each] for each in rng.permutation(len(forms))[:CONTENDED_FORMS]]
        per_end = -(-count // len(forms))  # rounded up
        labels = [
            problem.space.contenders(problem.tally.objective(end), answers, per_end, rng, deadline)
            for form in forms
            for end in (form, form.negated)
        ]
        spend(sum(2 * each.size for each in labels))
        return bits.pack(np.vstack(labels))

    def store_contenders(self, answers: Answers, rng: np.random.Generator, deadline: Deadline) -> None:
        """Store a few `contenders` as witnesses, unless finding them takes more than CONTENDER_WORK."""
        with suppress(DeadlinePassed):
            rows = self.contenders(answers, CONTENDERS_KEPT, rng, deadline.within(CONTENDER_WORK))
            for labeling in bits.row_masks(rows):
                self.store.keep(labeling)

    def find_dissenter(self, answers: Answers, deadline: Deadline, *, any_will_do: bool = False) -> bool:
        """Look for the hypothesis that disagrees with the witnesses on the most rows where they are unanimous.

        At least one stored witness must fit the answers. With `any_will_do`, disagreement on one row is enough.
        Return whether a new witness was found.
        """
        witnesses = self.store.witnesses(answers)
        always_one = bits.to_flags(reduce(and_, witnesses), self.problem.size)
        always_zero = ~bits.to_flags(reduce(or_, witnesses), self.problem.size)
        rows_per_point = np.bincount(self.problem.point_of_row)
        objective = Objective(rows_per_point * (always_zero.astype(np.int64) - always_one))
        start = witnesses[-1]
        target = objective.value(start) + 1 if any_will_do else None
        optimum = self.maximize(objective, answers, Goal(deadline, target=target, start=start))
        return optimum.witness not in witnesses
