"""The best monotone labeling, by minimum cuts on only those implications that turn out to matter."""

from contextlib import suppress

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.hypotheses.monotone.order import Order
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum

FIRST_SHARES = (1, 1 / 2, 1 / 4, 1 / 16)  # of the points, among which each first gets a neighbour above and below


class MinimumCuts:
    """A cut on some of the implications is a bound, and what it implies is a witness. Those that it breaks are added,
    and are kept for all later calls."""

    method = "minimum cuts"

    def __init__(self, order: Order) -> None:
        self.order, self.size = order, len(order.ranks)
        self.steps, self._shares = np.zeros((2, 0), np.int64), list(FIRST_SHARES)  # lows and highs
        self.last_flow: tuple[Array, ...] = ()  # lows, highs and flows, which prove the last cut's bound

    def forced(self, answers: Answers, deadline: Deadline) -> tuple[Array, Array]:
        """Flags of the points that must be 1, and of those that must be 0."""
        ones, zeros = (bits.to_flags(each, self.size) for each in answers)
        return self.order.closed(ones, True, deadline), self.order.closed(zeros, False, deadline)

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        with loading():
            from exactaudit.hypotheses.monotone.closure import best_closure
        self.last_flow = ()
        ones, zeros = self.forced(answers, goal.deadline)
        if (ones & zeros).any():
            return NOTHING_FITS
        free, least = ~(ones | zeros), bits.from_flags(ones)
        gains, base = exact.integers(objective.coefficients * free, 2 * self.size), objective.value(least)
        witness, bound = max(least, goal.start or least, key=objective.value), base + int(gains[gains > 0].sum())
        if self._shares:  # the first cuts are loose, and on many points slow
            np.add.at(sums := np.zeros(self.order.score.max() + 1, gains.dtype), self.order.score, gains)
            high = self.order.score >= len(sums) - 1 - np.cumsum(sums[::-1]).argmax()
            witness = max(witness, bits.from_flags(high & free | ones), key=objective.value)
        flows = gains[:0]
        with suppress(DeadlinePassed):
            while not goal.met(objective.value(witness), bound):
                goal.deadline.check()
                lows, highs = self.steps[:, free[self.steps].all(axis=0)]
                flows = np.append(flows, np.zeros(len(lows) - len(flows), gains.dtype))  # new steps come last
                inside, gain = best_closure(gains, lows, highs, flows)
                self.last_flow = lows, highs, flows
                bound, outside = min(bound, base + gain), free & ~inside
                # Only a gain that is taken and a loss that is avoided need to agree. The other points can follow them.
                taken, avoided = inside & (gains > 0), outside & (gains < 0)
                for flags in (
                    self.order.closed(taken, True, goal.deadline),
                    ~self.order.closed(avoided, False, goal.deadline),
                ):
                    witness = max(witness, bits.from_flags(flags & free | ones), key=objective.value)
                if not goal.met(objective.value(witness), bound):
                    self._connect(inside, outside, goal.deadline)
                    while self._shares:
                        some = np.random.default_rng(len(self._shares)).random(self.size) < self._shares[-1]
                        self._connect(some, some, goal.deadline, everyone=True)
                        self._shares.pop()
        return Optimum(witness, bound)

    def _connect(self, lows: Array, highs: Array, deadline: Deadline, everyone: bool = False) -> None:
        """Add a step from each of some points to one of some others above it, and to each of those from below."""
        upward = self.order.pairs(lows | everyone, highs, True, deadline)
        downward = self.order.pairs(highs | everyone, lows, False, deadline)
        new = np.sort(np.concatenate([self.size * low + high for low, high in (upward, downward[::-1])]))
        self.steps = np.hstack((self.steps, np.divmod(new[np.diff(new, prepend=-1) > 0], self.size)))
