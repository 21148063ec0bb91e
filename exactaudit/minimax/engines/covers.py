"""The engines that raise the lower bound by specifying sets: for a listed class, and for one with no list."""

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

MILP_WORK = 0.5  # a shorter turn would go to loading a solver
NEARBY = 100_000  # hypotheses of one small version space
NEAREST = 3_000  # of which so many are kept
SAMPLE, NEAREST_SAMPLED = 500, 100  # of a version space that cannot be listed, before the oracle is asked
PRICES = (0.9, 0.5, 0.2)  # of differing from the centre at a point, over the mean size of a coefficient


def _decide(centre: Centre, most: int, solver: Solver, settings: Settings, turn: Deadline) -> Refutation | list[int]:
    solvers = CoverSolvers(solver if turn.work_left >= MILP_WORK else None, settings.most_terms)
    if not isinstance(found := centre.specify(most, turn, solvers), Core):
        return found
    rows = centre.listed.rows[found.members]
    lemma = Lemma("cover", most, list(range(len(rows))))
    return Refutation(most, lambda: Proof(bits.row_masks(rows), [lemma]), found.solver)


def _centre(index: int, rows: Array, scores: Array, problem: Problem) -> Centre:
    listed = Listed.around(index, rows, scores, problem)
    return Centre(listed, listed.everyone, rows[index])


def _majority(rows: Array, size: int) -> int:
    return bits.from_flags(bits.unpack(rows[:: len(rows) // 500 + 1], size).mean(axis=0) > 0.5)


class ListedCovers:
    """The centres are the hypotheses nearest to the two constants and to the majority vote, and the two extremes."""

    def __init__(self, rows: Array, scores: Array, problem: Problem, solver: Solver, settings: Settings) -> None:
        self.rows, self.scores, self.problem, self.solver, self.settings = rows, scores, problem, solver, settings
        masks = [0, problem.everything, _majority(rows, problem.size)]
        self._waiting: list[Array | Centre] = [*bits.rows_of(masks, problem.size), rows[0], rows[-1]]
        self._seen: set[int] = set()

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        """A centre is done with once it has a set as small as the lower bound. One that runs out of work goes last."""
        while self._waiting:
            if not isinstance(centre := self._waiting[0], Centre):
                spend(4 * self.rows.size)
                if (
                    index := int(nearby.distances(self.rows, np.arange(len(self.rows)), centre).argmin())
                ) in self._seen:
                    del self._waiting[0]
                    continue
                self._seen.add(index)
                centre = self._waiting[0] = _centre(index, self.rows, self.scores, self.problem)
            try:
                if isinstance(found := _decide(centre, lower, self.solver, self.settings, turn), Refutation):
                    return found
            except DeadlinePassed:
                self._waiting.append(self._waiting.pop(0))
                raise
            del self._waiting[0]
        return None


class WitnessCovers:
    """The bound needs only hypotheses near a centre. A set that serves those met so far shows where to find more."""

    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings) -> None:
        self.oracle, self.problem, self.answers, self.settings = oracle, oracle.problem, answers, settings
        self.question, self._rng = self.problem.question, np.random.default_rng(oracle.solver.seed)
        self._waiting = [0, self.problem.everything]  # the centres are the hypotheses nearest to these
        if met := oracle.store.witnesses(answers):
            self._waiting.append(_majority(bits.rows_of(met, self.problem.size), self.problem.size))
            self._waiting += VersionSpace(oracle, answers).rivals() or ()
        self._near: dict[int, Array] = {}  # the centre, then the hypotheses met near it, with their scores

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        while self._waiting and len(self._near) <= self.settings.most_listed(self.problem):
            if not self._near:
                self._start(turn)
            centre, count = next(iter(self._near)), len(self._near)
            spend(300 * count)
            rows, scores = bits.rows_of(list(self._near), self.problem.size), self._scores(list(self._near))
            found = _decide(_centre(0, rows, scores, self.problem), lower, self.oracle.solver, self.settings, turn)
            if isinstance(found, Refutation):
                return found
            # With several axes, a set may serve the one that was tried and leave a known conflict on another.
            if not self._keep_survivors(centre, bits.mask_of(found), turn) or len(self._near) == count:
                self._near, self._waiting = {}, self._waiting[1:]
        return None

    def _scores(self, labelings: list[int]) -> Array:
        return np.array([self._near[each] for each in labelings])

    def _keep(self, labelings: list[int], turn: Deadline) -> None:
        scores = self.problem.scores(bits.rows_of(labelings, self.problem.size), turn.clock_only())
        self._near |= zip(labelings, scores, strict=True)

    def _objective(self) -> Objective:
        """Of one of the forms that the question is about."""
        forms = self.question.forms
        return self.problem.tally.objective(forms[int(self._rng.integers(len(forms)))] if forms[1:] else forms[0])

    def _start(self, turn: Deadline) -> None:
        problem, likeness = self.problem, np.where(bits.to_flags(self._waiting[0], self.problem.size), 1, -1)
        centre = self.oracle.maximize(Objective(likeness), self.answers, Goal(turn)).witness
        if centre is None:
            raise DeadlinePassed
        turn.check()
        self._keep([centre], turn)
        # The nearest hypotheses outside a window differ from the centre where that moves a gap one way.
        rising = bits.from_flags(self._objective().coefficients > 0) ^ centre
        for points in (rising, problem.everything ^ rising):
            self._keep_listed(centre, self.answers.union(Answers.on(centre, points)), turn)

    def _keep_listed(self, centre: int, answers: Answers, turn: Deadline, most: int = NEARBY) -> bool:
        """Return whether the class could list it. That cannot be resumed, so only the clock stops it."""
        if (rows := self.oracle.enumerate(answers, NEARBY, turn.clock_only())) is None:
            return False
        labelings = bits.row_masks(rows)
        self._keep(sorted(labelings, key=lambda each: ((each ^ centre).bit_count(), each))[:most], turn)
        return True

    def _keep_sampled(self, centre: int, answers: Answers, turn: Deadline) -> bool:
        """Keep the nearest of a sample that are half a tolerance from the centre. Return whether they conflict."""
        rows, own = self.oracle.contenders(answers, SAMPLE, self._rng, turn.clock_only()), self._scores([centre])
        far = self.question.conflicts_with(2 * own, 2 * self.problem.scores(rows, turn)).any(axis=1)
        nearest = sorted(dict.fromkeys(bits.row_masks(rows[far])), key=lambda each: (each ^ centre).bit_count())
        self._keep(nearest := nearest[:NEAREST_SAMPLED], turn)
        return self.question.conflict(self._scores([centre, *nearest])) is not None

    def _keep_survivors(self, centre: int, points: int, turn: Deadline) -> bool:
        """Return False if these points specify the centre in the whole class."""
        problem, oracle, answers = self.problem, self.oracle, self.answers.union(Answers.on(centre, points))
        listed = self._keep_listed(centre, answers, turn, NEAREST)
        if not listed and self._keep_sampled(centre, answers, turn):
            return True
        if not listed and problem.tally.linear:
            coefficients = self._objective().coefficients.astype(object)
            likeness = np.where(bits.to_flags(centre, problem.size), 1, -1).astype(object)
            for sign, price in ((sign, price) for price in PRICES for sign in (1, -1)):
                fee = int(abs(coefficients).sum()) * round(10 * price) // (10 * problem.size)
                objective = Objective(exact.integers(sign * coefficients + fee * likeness, growth=problem.size))
                found = oracle.maximize(objective, answers, Goal(turn, start=centre)).witness
                assert found is not None
                self._keep([found], turn)
        spend(100 * len(self._near))
        if self.question.conflict(self._scores(list(filter(answers.admit, self._near)))):
            return True
        pair = VersionSpace(oracle, answers, turn).conflict()
        self._keep(list(pair or ()), turn)
        return pair is not None
