"""The engines that raise the lower bound by specifying sets: for a listed class, and for one with no list."""

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime, spend
from exactaudit.milp import Solver
from exactaudit.minimax.covers.hitting import Aid
from exactaudit.minimax.covers.windows import Centre, Core
from exactaudit.minimax.listed import Listed
from exactaudit.minimax.proof import Lemma, Proof, Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.oracle.listing import values_of
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers, Goal, Objective

MILP_WORK = 0.5  # a shorter turn would go to loading a solver
NEARBY = 100_000  # hypotheses of one small version space
NEAREST = 3_000  # of which so many are kept
SAMPLE, NEAREST_SAMPLED = 500, 100  # of a version space that cannot be listed, before the oracle is asked
PRICES = (0.9, 0.5, 0.2)  # of differing from the centre at a point, over the mean size of a coefficient


def _decide(centre: Centre, most: int, solver: Solver, settings: Settings, turn: Deadline) -> Refutation | list[int]:
    aid = Aid(solver if turn.work_left >= MILP_WORK else None, settings.most_terms)
    if not isinstance(found := centre.specify(most, turn, aid), Core):
        return found
    rows = centre.listed.rows[found.members]
    lemma = Lemma("cover", most, list(range(len(rows))))
    return Refutation(most, lambda: Proof(bits.row_masks(rows), [lemma]), found.solver)


def _majority(rows: Array, size: int) -> int:
    return bits.from_flags(bits.unpack(rows[:: len(rows) // 500 + 1], size).mean(axis=0) > 0.5)


class ListedCovers:
    """The centres are the hypotheses nearest to the two constants and to the majority vote, and the two extremes."""

    def __init__(self, listed: Listed, solver: Solver, settings: Settings) -> None:
        self.listed, self.solver, self.settings = listed, solver, settings
        masks = [0, (1 << listed.size) - 1, _majority(listed.rows, listed.size)]
        self._waiting: list[Array | Centre] = [*bits.rows_of(masks, listed.size), listed.rows[0], listed.rows[-1]]
        self._seen: set[int] = set()

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        """A centre is done with once it has a set as small as the lower bound. One that runs out of work goes last."""
        while self._waiting:
            if not isinstance(centre := self._waiting[0], Centre):
                centre = self._waiting[0] = Centre(self.listed, self.listed.everyone, centre)
                if centre.index in self._seen:
                    del self._waiting[0]
                    continue
                self._seen.add(centre.index)
            try:
                if isinstance(found := _decide(centre, lower, self.solver, self.settings, turn), Refutation):
                    return found
            except OutOfTime:
                self._waiting.append(self._waiting.pop(0))
                raise
            del self._waiting[0]
        return None


class WitnessCovers:
    """The bound needs only hypotheses near a centre. A set that serves those met so far shows where to find more."""

    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings) -> None:
        self.oracle, self.problem, self.answers, self.settings = oracle, oracle.problem, answers, settings
        self._rng = np.random.default_rng(oracle.solver.seed)
        self._waiting = [0, self.problem.everything]  # the centres are the hypotheses nearest to these
        if met := oracle.witnesses_of(answers):
            self._waiting.append(_majority(bits.rows_of(met, self.problem.size), self.problem.size))
            self._waiting += min(met, key=oracle.values.__getitem__), max(met, key=oracle.values.__getitem__)
        self._near: dict[int, int] = {}  # the centre, then the hypotheses met near it, with their values

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        while self._waiting and len(self._near) <= self.settings.most_listed(self.problem.size):
            if not self._near:
                self._start(turn)
            centre = next(iter(self._near))
            listed, row = self._listed(), bits.rows_of([centre], self.problem.size)[0]
            found = _decide(Centre(listed, listed.everyone, row), lower, self.oracle.solver, self.settings, turn)
            if isinstance(found, Refutation):
                return found
            if not self._keep_survivors(centre, bits.mask_of(found), turn):
                self._near, self._waiting = {}, self._waiting[1:]
        return None

    def _listed(self) -> Listed:
        spend(300 * len(self._near))
        labelings = sorted(self._near, key=self._near.__getitem__)
        values = exact.integers([self._near[each] for each in labelings], growth=4)
        return Listed(bits.rows_of(labelings, self.problem.size), values, self.problem.size, self.problem.tolerance)

    def _start(self, turn: Deadline) -> None:
        problem, likeness = self.problem, np.where(bits.to_flags(self._waiting[0], self.problem.size), 1, -1)
        centre = self.oracle.maximize(Objective(likeness), self.answers, Goal(turn)).witness
        if centre is None:
            raise OutOfTime
        turn.check()
        self._near = {centre: problem.objective.value(centre)}
        # The nearest hypotheses outside a window differ from the centre where that moves μ one way.
        rising = bits.from_flags(problem.objective.coefficients > 0) ^ centre
        for points in (rising, problem.everything ^ rising):
            self._keep_listed(centre, self.answers.union(Answers.on(centre, points)), turn)

    def _keep_listed(self, centre: int, answers: Answers, turn: Deadline, most: int = NEARBY) -> bool:
        """Return whether the class could list it. That cannot be resumed, so only the clock stops it."""
        turn = turn.clock_only()
        if (labelings := self.problem.space.labelings_that_fit(answers, NEARBY, turn)) is None:
            return False
        labelings = sorted(labelings, key=lambda each: ((each ^ centre).bit_count(), each))[:most]
        values = values_of(bits.rows_of(labelings, self.problem.size), self.problem.objective, turn)
        self._near |= zip(labelings, values.tolist(), strict=True)
        return True

    def _keep_sampled(self, centre: int, answers: Answers, turn: Deadline) -> bool:
        """Keep the nearest of a sample that are more than ε from the centre. Return whether that leaves a conflict."""
        rows = self.oracle.contenders(answers, SAMPLE, self._rng, turn.clock_only())
        values = values_of(rows, self.problem.objective, turn).tolist() if len(rows) else []
        far = {
            each: value
            for each, value in zip(bits.row_masks(rows), values, strict=True)
            if abs(value - self._near[centre]) > self.problem.tolerance // 2
        }
        nearest = sorted(far, key=lambda each: (each ^ centre).bit_count())[:NEAREST_SAMPLED]
        self._near |= {each: far[each] for each in nearest}
        kept = [self._near[centre], *(far[each] for each in nearest)]
        return max(kept) - min(kept) > self.problem.tolerance

    def _keep_survivors(self, centre: int, points: int, turn: Deadline) -> bool:
        """Return False if these points specify the centre in the whole class."""
        problem, oracle, answers = self.problem, self.oracle, self.answers.union(Answers.on(centre, points))
        listed = self._keep_listed(centre, answers, turn, NEAREST)
        if not listed and self._keep_sampled(centre, answers, turn):
            return True
        if not listed and problem.objective.given is None:
            coefficients = problem.objective.coefficients.astype(object)
            likeness = np.where(bits.to_flags(centre, problem.size), 1, -1).astype(object)
            for sign, price in ((sign, price) for price in PRICES for sign in (1, -1)):
                fee = int(abs(coefficients).sum()) * round(10 * price) // (10 * problem.size)
                objective = Objective(exact.integers(sign * coefficients + fee * likeness, growth=problem.size))
                found = oracle.maximize(objective, answers, Goal(turn, start=centre)).witness
                assert found is not None
                self._near[found] = problem.objective.value(found)
        values = [value for each, value in self._near.items() if answers.admit(each)]
        spend(100 * len(self._near))
        if max(values) - min(values) > problem.tolerance:
            return True
        pair = oracle.conflict(answers, turn, sharp=False)
        self._near |= {each: oracle.values[each] for each in pair or ()}
        return pair is not None
