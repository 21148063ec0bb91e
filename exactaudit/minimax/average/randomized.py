"""The optimum of an auditor that flips coins: the value of a game against whoever picks the target.

Any mix of strategies bounds it from above, and the least mean under any prior bounds it from below (Yao). The two meet,
by column generation: a linear program mixes the strategies found so far, and a search answers its prior with a new one.
"""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.minimax.average.mean import LeastMean
from exactaudit.minimax.average.mixing import TOLERANCE, Mixing
from exactaudit.minimax.average.optimum import COST_SHARE, COST_WORK, QUICK_WORK, Expected
from exactaudit.minimax.average.targets import Targets
from exactaudit.minimax.tree import Mirrored, Node

BREADTHS = (2, 4)  # of the narrow searches that answer the priors at first, if the least mean is not quick
# The linear program's prior jumps about. One that is answered is only these shares of the way there from the hardest
# so far, each in turn until a strategy helps (Wentges, 1997). That takes far fewer searches.
STEPS = (0.2, 0.4, 0.7, 1)
PRIOR_UNIT, CHANCE_UNIT = 1 << 42, 10**6
NEAR = 1e-4  # a gap that may be only the chances' rounding


class Randomized(Expected):
    def _solve(self, targets: Targets, deadline: Deadline) -> None:
        self.targets = targets
        self.hardest = {bits.row_mask(targets.rows[0]): 1}
        if self._is_settled(targets):
            return
        cost_upper = self._strategy_for_cost(deadline).depth  # that strategy needs no coins
        with self.recorder.turn("specifying"), suppress(DeadlinePassed):
            self._bound_by_specifying_sets(cost_upper, deadline.within(COST_WORK, COST_SHARE))
        if self.lower < self.upper:
            with self.recorder.turn("column_generation"):
                self._generate(deadline)

    def _bound_by_specifying_sets(self, cost_upper: int, turn: Deadline) -> None:
        """A hypothesis's smallest specifying set is the least mean under the prior that has only that target."""
        with loading():
            from exactaudit.minimax.engines.covers import ListedCovers
        oracle = self.oracle
        assert oracle.listing is not None
        covers = ListedCovers(*oracle.listing.select(self.answers), oracle.problem, oracle.solver, self.settings)
        while self.lower < self.upper and (found := covers.step(int(self.lower), cost_upper, turn)):
            assert found.proof is not None
            self.hardest = {found.proof().labelings[0]: 1}
            self.rests_on = found.solver
            self._raise_lower(Fraction(found.depth + 1))

    def _generate(self, deadline: Deadline) -> None:
        # If the class has a mirror image, so has an optimal mix, and a hardest prior. A strategy then stands for itself
        # and its image, with half its chance each, and the linear program has one row for a target and its image.
        everyone, mirror = self.targets.everyone.members, self.targets.mirror
        self._images = everyone if mirror is None else mirror
        self._kept, self._row_of = np.unique(np.minimum(everyone, self._images), return_inverse=True)
        first = self._least_mean(uniform := np.ones(len(self._kept), np.int64))
        first.try_breadth(1, deadline)
        assert first.strategy is not None
        self._strategies, self._mixing = [first.strategy], Mixing(self._doubled(first.strategy, deadline))
        try:
            self._answer(uniform, None, deadline.within(QUICK_WORK))
        except DeadlinePassed:
            for breadth in BREADTHS:
                self._descend(breadth, deadline)
        self._descend(None, deadline)

    def _descend(self, breadth: int | None, deadline: Deadline) -> None:
        """Add strategies while searches of this breadth find any that help. With None, that closes the gap."""
        self._centre, clock, due = np.full(len(self._kept), 1 / len(self._kept)), Deadline(), QUICK_WORK
        last = None
        while self.lower < self.upper:
            if (solution := self._mixing.solve(deadline)) is None:
                return
            chances, prior = solution
            self._mix(np.rint(chances * CHANCE_UNIT).astype(np.int64))
            if self.upper - self.lower < NEAR:
                self._mix(self._mixing.exactly()[0])
            if self.lower == self.upper:
                break
            if breadth and clock.work_done > due:  # a narrow search proves nothing
                with suppress(DeadlinePassed):
                    self._answer(self._rounded(self._centre), None, deadline.within(due / 2, 0.5))
                due = 2 * clock.work_done
            elif not self._improve(prior, breadth, deadline):
                if breadth:
                    return
                chances, prior = self._mixing.exactly()
                if prior.tolist() == last:
                    return  # floats cannot see what is left of the gap, so the bounds stay apart
                last = prior.tolist()
                self._mix(chances)
                self._answer(prior, None, deadline)

    def _doubled(self, strategy: Node, deadline: Deadline) -> Array:
        """[row] the queries of a target and of its image."""
        queries = self.targets.queries(strategy, deadline.clock_only())
        return (queries + queries[self._images])[self._kept]

    def _mix(self, weights: Array) -> None:
        """Take the mix with these weights, if it is the best so far."""
        used, total = np.flatnonzero(weights), int(weights.sum())
        upper = Fraction(int(exact.product(weights[used], self._mixing.queries[used]).max()), 2 * total)
        if upper < self.upper:
            mixture = [(Fraction(int(weights[each]), total), self._strategies[each]) for each in used]
            if self.targets.mirror is not None:
                mixture = [(chance / 2, each) for chance, one in mixture for each in (one, Mirrored(one))]
            self._accept(upper, mixture)

    def _improve(self, prior: Array, breadth: int | None, deadline: Deadline) -> bool:
        """Look for a strategy that beats all known ones under this prior."""
        known = (self._mixing.queries @ prior).min()
        for step in STEPS:
            between = self._centre + step * (prior - self._centre)
            found = self._answer(self._rounded(between), breadth, deadline)
            if (self._mixing.queries @ between).min() > (self._mixing.queries @ self._centre).min():
                self._centre = between
            if found @ prior < known * (1 - TOLERANCE):
                return True
        return False

    @staticmethod
    def _rounded(prior: Array) -> Array:
        return np.rint(prior * PRIOR_UNIT).astype(np.int64)

    def _least_mean(self, prior: Array) -> LeastMean:
        return LeastMean(self.targets, prior[self._row_of], self.settings.room)

    def _answer(self, prior: Array, breadth: int | None, deadline: Deadline) -> Array:
        """Add a good strategy for a prior, or with no breadth the best, and return what `_doubled` says of it."""
        search = self._least_mean(prior)
        best = int((self._mixing.queries @ exact.quotients(prior, int(prior.max()))).argmin())
        known = self._strategies[best]
        search.offer(int(exact.product(search.weights, self.targets.queries(known, deadline))), known)
        try:
            search.run(deadline) if breadth is None else search.try_breadth(breadth, deadline)
        finally:
            if (lower := Fraction(search.lower, search.mass)) > self.lower:
                likely = np.flatnonzero(search.weights)
                labelings = bits.row_masks(self.targets.rows[likely])
                self.hardest = dict(zip(labelings, search.weights[likely].tolist(), strict=True))
                self.rests_on = None
                self._raise_lower(lower)
        if search.strategy is known or search.strategy is None:
            return self._mixing.queries[best]
        self._mixing.add(found := self._doubled(search.strategy, deadline))
        self._strategies.append(search.strategy)
        return found
