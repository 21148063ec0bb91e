"""The engine `specifying`: lower bounds on Cost from the specifying sets of a few hypotheses.

If some hypothesis, the *centre*, has no specifying set of k points, then Cost is above k. The `specifying` package
explains that bound and decides it. This module chooses the centres. Hypotheses near a constant labeling or near the
majority vote have many close neighbours, each of which few points refute, so their sets tend to be the largest.

The invariant is that a refutation uses only hypotheses of the version space. Any subset of them gives a valid bound, so
a class that is not enumerated needs only those near the centre.
"""

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.milp import Solver
from exactaudit.minimax.proof import Lemma, Proof, Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers, Goal, Objective
from exactaudit.specifying import nearby
from exactaudit.specifying.hitting import CoverSolvers
from exactaudit.specifying.listed import Listed
from exactaudit.specifying.windows import Centre, Core

MILP_WORK = 0.5  # a turn that is shorter would go to loading a MILP solver, so it uses none
MOST_ENUMERATED = 100_000  # hypotheses of one small version space around the centre
NEAREST_ENUMERATED = 3_000  # of those that survive a set are kept. More make the next hitting set slower
SAMPLES = 500  # of a version space that cannot be enumerated
NEAREST_SAMPLED = 100  # of those are kept
# The penalties for differing from the centre at a point, in tenths of a mean coefficient. A high one finds a near
# hypothesis, and a low one finds a hypothesis that conflicts with the centre.
PENALTIES = (9, 5, 2)


def _decide(centre: Centre, most: int, solver: Solver, settings: Settings, turn: Deadline) -> Refutation | list[int]:
    """A specifying set of at most `most` points, or a refutation of that depth."""
    solvers = CoverSolvers(solver if turn.work_left >= MILP_WORK else None, settings.most_terms)
    found = centre.specify(most, turn, solvers)
    if not isinstance(found, Core):
        return found
    rows = centre.listed.rows[found.members]
    lemma = Lemma("cover", most, list(range(len(rows))))
    return Refutation(most, lambda: Proof(bits.row_masks(rows), [lemma]), found.solver)


def _centre(index: int, rows: Array, scores: Array, problem: Problem) -> Centre:
    listed = Listed.around(index, rows, scores, problem)
    return Centre(listed, listed.everyone, rows[index])


def _majority(rows: Array, size: int) -> int:
    """The majority vote of up to 500 evenly spaced hypotheses."""
    voters = bits.unpack(rows[:: len(rows) // 500 + 1], size)
    return bits.from_flags(voters.mean(axis=0) > 0.5)


class ListedCovers:
    """For an enumerated version space.

    The centres are the hypotheses nearest to the two constants and to the majority vote, and the two extremes.
    """

    def __init__(self, rows: Array, scores: Array, problem: Problem, solver: Solver, settings: Settings) -> None:
        self.rows = rows
        self.scores = scores
        self.problem = problem
        self.solver = solver
        self.settings = settings
        labelings = bits.rows_of([0, problem.everything, _majority(rows, problem.size)], problem.size)
        # A labeling is replaced by the centre nearest to it when it first comes up.
        self._waiting: list[Array | Centre] = [*labelings, rows[0], rows[-1]]
        self._used: set[int] = set()  # the positions of the centres so far

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        """A centre is finished once it has a set as small as the lower bound. One whose turn ends goes last."""
        while (centre := self._next_centre()) is not None:
            try:
                found = _decide(centre, lower, self.solver, self.settings, turn)
            except DeadlinePassed:
                self._waiting.append(self._waiting.pop(0))
                raise
            if isinstance(found, Refutation):
                return found
            del self._waiting[0]
        return None

    def _next_centre(self) -> Centre | None:
        while self._waiting:
            first = self._waiting[0]
            if isinstance(first, Centre):
                return first
            spend(4 * self.rows.size)
            index = int(nearby.distances(self.rows, np.arange(len(self.rows)), first).argmin())
            if index in self._used:
                del self._waiting[0]
            else:
                self._used.add(index)
                self._waiting[0] = _centre(index, self.rows, self.scores, self.problem)
        return None


class WitnessCovers:
    """For a version space that is not enumerated.

    This is constraint generation. A set that specifies the centre among its known *neighbours* is tested on the whole
    class. If it fails, the hypotheses that survive it become neighbours too.
    """

    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings) -> None:
        self.oracle = oracle
        self.problem = oracle.problem
        self.question = oracle.problem.question
        self.answers = answers
        self.settings = settings
        self._rng = np.random.default_rng(oracle.solver.seed)
        self._waiting = [0, self.problem.everything]  # the centres are the hypotheses nearest to these labelings
        if witnesses := oracle.store.witnesses(answers):
            self._waiting.append(_majority(bits.rows_of(witnesses, self.problem.size), self.problem.size))
            self._waiting += VersionSpace(oracle, answers).known_conflict() or ()
        self._neighbours: dict[int, Array] = {}  # labelings with their scores. The first is the centre itself

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        while self._waiting and len(self._neighbours) <= self.settings.most_listed(self.problem):
            if not self._neighbours:
                self._start_centre(turn)
            labelings = list(self._neighbours)
            spend(300 * len(labelings))
            centre = _centre(0, bits.rows_of(labelings, self.problem.size), self._scores(labelings), self.problem)
            found = _decide(centre, lower, self.oracle.solver, self.settings, turn)
            if isinstance(found, Refutation):
                return found
            has_conflict = self._keep_survivors(labelings[0], bits.mask_of(found), turn)
            # With several axes, the conflict may be a known one on an axis that this centre does not try.
            if not has_conflict or len(self._neighbours) == len(labelings):
                self._neighbours = {}
                del self._waiting[0]
        return None

    def _scores(self, labelings: list[int]) -> Array:
        return np.array([self._neighbours[each] for each in labelings])

    def _keep(self, labelings: list[int], turn: Deadline) -> None:
        scores = self.problem.scores(bits.rows_of(labelings, self.problem.size), turn.clock_only())
        self._neighbours |= zip(labelings, scores, strict=True)

    def _some_objective(self) -> Objective:
        """The objective of a random one of the forms that the question is about."""
        forms = self.question.forms
        chosen = int(self._rng.integers(len(forms))) if len(forms) > 1 else 0
        return self.problem.tally.objective(forms[chosen])

    def _agreement(self, labeling: int) -> Array:
        """Coefficients that reward each point on which a hypothesis agrees with the labeling."""
        return np.where(bits.to_flags(labeling, self.problem.size), 1, -1)

    def _start_centre(self, turn: Deadline) -> None:
        centre = self.oracle.maximize(Objective(self._agreement(self._waiting[0])), self.answers, Goal(turn)).witness
        if centre is None:
            raise DeadlinePassed
        turn.check()
        self._keep([centre], turn)
        # The nearest hypotheses that conflict with the centre differ from it only where that moves a gap one way.
        raising = bits.from_flags(self._some_objective().coefficients > 0) ^ centre
        for fixed in (raising, self.problem.everything ^ raising):
            self._keep_enumerated(centre, self.answers.union(Answers.on(centre, fixed)), turn, MOST_ENUMERATED)

    def _keep_enumerated(self, centre: int, answers: Answers, turn: Deadline, most: int) -> bool:
        """Keep the nearest hypotheses that fit, and return whether the class could enumerate them.

        Enumeration cannot be resumed, so only the clock stops it.
        """
        rows = self.oracle.enumerate(answers, MOST_ENUMERATED, turn.clock_only())
        if rows is None:
            return False
        by_distance = sorted(bits.row_masks(rows), key=lambda each: ((each ^ centre).bit_count(), each))
        self._keep(by_distance[:most], turn)
        return True

    def _keep_sampled(self, centre: int, answers: Answers, turn: Deadline) -> bool:
        """Of a sample, keep the nearest whose score is over half a tolerance away. Return whether any two conflict."""
        rows = self.oracle.contenders(answers, SAMPLES, self._rng, turn.clock_only())
        doubled_scores = 2 * self.problem.scores(rows, turn)
        is_far = self.question.conflicts_with(2 * self._scores([centre]), doubled_scores).any(axis=1)
        distinct = dict.fromkeys(bits.row_masks(rows[is_far]))
        nearest = sorted(distinct, key=lambda each: (each ^ centre).bit_count())[:NEAREST_SAMPLED]
        self._keep(nearest, turn)
        return self.question.conflict(self._scores([centre, *nearest])) is not None

    def _keep_penalised_optima(self, centre: int, answers: Answers, turn: Deadline) -> None:
        """Keep hypotheses that move a gap far, up and down, while they differ from the centre on few points."""
        size = self.problem.size
        coefficients = self._some_objective().coefficients.astype(object)
        agreement = self._agreement(centre).astype(object)
        for tenths in PENALTIES:
            penalty = int(abs(coefficients).sum()) * tenths // (10 * size)
            for sign in (1, -1):
                objective = Objective(exact.integers(sign * coefficients + penalty * agreement, growth=size))
                found = self.oracle.maximize(objective, answers, Goal(turn, start=centre)).witness
                assert found is not None
                self._keep([found], turn)

    def _keep_survivors(self, centre: int, points: int, turn: Deadline) -> bool:
        """Keep some hypotheses that agree with the centre on these points. Return whether any two such conflict."""
        answers = self.answers.union(Answers.on(centre, points))
        if not self._keep_enumerated(centre, answers, turn, NEAREST_ENUMERATED):
            if self._keep_sampled(centre, answers, turn):
                return True
            if self.problem.tally.linear:
                self._keep_penalised_optima(centre, answers, turn)
        spend(100 * len(self._neighbours))
        survivors = list(filter(answers.admit, self._neighbours))
        if self.question.conflict(self._scores(survivors)):
            return True
        pair = VersionSpace(self.oracle, answers, turn).conflict()
        self._keep(list(pair or ()), turn)
        return pair is not None
