"""The optimum of a randomised auditor: the value of a game against an adversary who picks the target.

Any mix of strategies bounds the value from above. The least mean under any prior bounds it from below, by Yao's
principle. Column generation makes the two meet. A linear program mixes the strategies found so far, and its dual is a
prior. The search for the least mean then finds a best response to that prior, which becomes a new column.

Floats only propose the mixes and the priors. Each is turned into integer weights, and its bound is computed exactly.

If the class has mirror symmetry, some optimal mix and some hardest prior are symmetric too. A column then stands for a
strategy and its mirror image, with half the chance each, and a row stands for a target and its image. Without
symmetry, each target counts as its own image. So an entry of the program is always the sum of two numbers of queries.
"""

import math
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
from exactaudit.minimax.engines.protocol import Engine
from exactaudit.minimax.makers import Makers
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.tree import Mirrored, Node

BREADTHS = (2, 4)  # queries tried at a node by the quick, inexact searches that come first if the full search is slow
# Dual smoothing (Wentges, 1997). The linear program's prior oscillates, so the search gets a prior between the hardest
# so far and the program's. These shares of the way are tried in turn until a strategy helps, which saves many searches.
SMOOTHING_STEPS = (0.2, 0.4, 0.7, 1)
CENTRES_WORK = 2.0  # for the search for a hard centre, which never ends by itself
PRIOR_UNIT = 1 << 42  # the integer weight of probability 1 in a rounded prior. More is finer, but gives larger totals
CHANCE_UNIT = 10**6  # the same for a rounded mix. More is finer, but gives longer fractions
ROUNDING_GAP = 1e-4  # queries. A smaller gap may be due to rounding the mix, so the mix is then computed exactly


class Randomized(Expected):
    def _solve(self, targets: Targets, deadline: Deadline) -> None:
        self.targets = targets
        self.hardest = {bits.row_mask(targets.rows[0]): 1}
        if self._is_settled(targets):
            return
        strategy = self._strategy_for_cost(deadline)  # a deterministic strategy is a mix too
        makers = Makers(self.oracle, self.answers, self.settings, lambda: strategy)
        with self.recorder.turn("specifying"), suppress(DeadlinePassed):
            self._bound_by_centres(makers.specifying(), deadline.within(COST_WORK, COST_SHARE))
        with self.recorder.turn("column_generation"):
            is_easy = self.lower == self.upper or self._start_columns(deadline)
        if not is_easy:
            with self.recorder.turn("fooling"):
                self._bound_by_fooling_set(deadline)
            with self.recorder.turn("centres"), suppress(DeadlinePassed):
                self._bound_by_centres(makers.centres(), deadline.within(CENTRES_WORK, COST_SHARE))
        with self.recorder.turn("column_generation"):
            for breadth in (None,) if is_easy else (*BREADTHS, None):
                if self.lower < self.upper:
                    self._add_columns(breadth, deadline)

    def _bound_by_centres(self, engine: Engine, turn: Deadline) -> None:
        """A hypothesis's smallest specifying set is the least mean under the prior that has only that target."""
        while self.lower < self.upper and (found := engine.step(int(self.lower), math.ceil(self.upper), turn)):
            assert isinstance(found, Refutation) and found.proof is not None
            self.hardest = {found.proof().labelings[0]: 1}
            self.rests_on = found.solver
            self._raise_lower(Fraction(found.depth + 1))

    def _bound_by_fooling_set(self, deadline: Deadline) -> None:
        """Under the uniform prior on k hypotheses that need a leaf each, the mean is at least log₂ k."""
        with loading():
            from exactaudit.minimax.engines.fooling import large_fooling_set
        index, turn = self.targets.index, deadline.within(COST_WORK, COST_SHARE)
        weights = np.zeros(self.targets.count, np.int64)
        weights[index.origin[large_fooling_set(index, np.random.default_rng(self.oracle.solver.seed), turn)]] = 1
        search = LeastMean(self.targets, weights, self.settings.room)
        with suppress(DeadlinePassed):
            while search.raise_by_entropy(deadline):
                pass
        self._offer_lower_bound(search)

    def _start_columns(self, deadline: Deadline) -> bool:
        """Make the first columns. Return whether the least mean under the uniform prior was quick to find."""
        everyone = self.targets.everyone.members
        self._images = everyone if self.targets.mirror is None else self.targets.mirror
        self._target_of_row, self._row_of_target = np.unique(np.minimum(everyone, self._images), return_inverse=True)
        uniform = np.ones(len(self._target_of_row), np.int64)
        greedy = self._least_mean(uniform)
        greedy.try_breadth(1, deadline)
        assert greedy.strategy is not None
        self._strategies = [greedy.strategy]
        self._mixing = Mixing(self._column(greedy.strategy, deadline))
        with suppress(DeadlinePassed):
            self._respond(uniform, None, deadline.within(QUICK_WORK))
            return True
        return False

    def _add_columns(self, breadth: int | None, deadline: Deadline) -> None:
        """Add strategies while searches of this breadth find any that help. None stands for the full search."""
        rows = len(self._target_of_row)
        self._centre = np.full(rows, 1 / rows)  # the centre of the smoothing: the hardest prior so far
        meter = Deadline()
        full_search_due = QUICK_WORK
        last_exact_prior = None
        while self.lower < self.upper:
            solution = self._mixing.solve(deadline)
            if solution is None:
                return
            chances, prior = solution
            self._offer_mix(np.rint(chances * CHANCE_UNIT).astype(np.int64))
            if self.upper - self.lower < ROUNDING_GAP:
                exact_chances, _ = self._mixing.exactly()
                self._offer_mix(exact_chances)
            if self.lower == self.upper:
                break
            if breadth and meter.work_done > full_search_due:
                # A narrow search proves no lower bound, so the full search gets a turn whenever the work has doubled.
                with suppress(DeadlinePassed):
                    self._respond(self._rounded(self._centre), None, deadline.within(full_search_due / 2, 0.5))
                full_search_due = 2 * meter.work_done
            elif not self._find_improving_column(prior, breadth, deadline):
                if breadth:
                    return
                exact_chances, exact_prior = self._mixing.exactly()
                if exact_prior.tolist() == last_exact_prior:
                    return  # the remaining gap is below the precision of floats, so the bounds stay apart
                last_exact_prior = exact_prior.tolist()
                self._offer_mix(exact_chances)
                self._respond(exact_prior, None, deadline)

    def _column(self, strategy: Node, deadline: Deadline) -> Array:
        """[row] the number of queries that the strategy asks of the row's target, plus that of the target's image."""
        queries = self.targets.queries(strategy, deadline.clock_only())
        return (queries + queries[self._images])[self._target_of_row]

    def _offer_mix(self, weights: Array) -> None:
        """Keep the mix that gives the strategies these integer weights, if it is the best so far."""
        used = np.flatnonzero(weights)
        total = int(weights.sum())
        worst_row = int(exact.product(weights[used], self._mixing.queries[used]).max())
        upper = Fraction(worst_row, 2 * total)  # a row counts two targets
        if upper < self.upper:
            mixture = [(Fraction(int(weights[each]), total), self._strategies[each]) for each in used]
            if self.targets.mirror is not None:
                mixture = [
                    (chance / 2, each) for chance, strategy in mixture for each in (strategy, Mirrored(strategy))
                ]
            self._accept(upper, mixture)

    def _find_improving_column(self, prior: Array, breadth: int | None, deadline: Deadline) -> bool:
        """Look for a strategy that beats all known strategies under this prior, and return whether one was found."""
        best_known = self._least_known_total(prior)
        for step in SMOOTHING_STEPS:
            smoothed = self._centre + step * (prior - self._centre)
            column = self._respond(self._rounded(smoothed), breadth, deadline)
            if self._least_known_total(smoothed) > self._least_known_total(self._centre):
                self._centre = smoothed
            if column @ prior < best_known * (1 - TOLERANCE):
                return True
        return False

    def _least_known_total(self, prior: Array) -> float:
        return float((self._mixing.queries @ prior).min())

    @staticmethod
    def _rounded(prior: Array) -> Array:
        return np.rint(prior * PRIOR_UNIT).astype(np.int64)

    def _least_mean(self, prior: Array) -> LeastMean:
        return LeastMean(self.targets, prior[self._row_of_target], self.settings.room)

    def _respond(self, prior: Array, breadth: int | None, deadline: Deadline) -> Array:
        """Return the column of a good strategy for an integer prior, and add that column if it is new.

        With no breadth, the strategy is optimal. The search may raise the lower bound, even if it is stopped.
        """
        search = self._least_mean(prior)
        best = int((self._mixing.queries @ exact.quotients(prior, int(prior.max()))).argmin())
        known = self._strategies[best]
        search.offer(int(exact.product(search.weights, self.targets.queries(known, deadline))), known)
        try:
            if breadth is None:
                search.run(deadline)
            else:
                search.try_breadth(breadth, deadline)
        finally:
            self._offer_lower_bound(search)
        if search.strategy is known or search.strategy is None:
            return self._mixing.queries[best]
        column = self._column(search.strategy, deadline)
        self._mixing.add(column)
        self._strategies.append(search.strategy)
        return column

    def _offer_lower_bound(self, search: LeastMean) -> None:
        """Keep the search's lower bound and its prior, if the bound is the best so far."""
        lower = Fraction(search.lower, search.mass)
        if lower > self.lower:
            support = np.flatnonzero(search.weights)
            labelings = bits.row_masks(self.targets.rows[support])
            self.hardest = dict(zip(labelings, search.weights[support].tolist(), strict=True))
            self.rests_on = None
            self._raise_lower(lower)
