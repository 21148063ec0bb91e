"""The best monotone labeling, by minimum cuts with lazily generated implications.

The positive points of a monotone labeling are a closure: a positive point implies every point above it. There can be
quadratically many implications, so the optimiser keeps only some, as *arcs*. The best closure under those arcs is a
relaxation, and so gives an upper bound. Repairing that closure gives a monotone labeling. While the two differ in
value, implications that the closure violates are added. Arcs depend only on the order, so all later calls reuse them.
"""

from contextlib import suppress

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.hypotheses.monotone.order import Order
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum

# The first arcs link every point to a neighbour above and below it, in a random subset with each of these shares of the
# points. Sparser subsets give longer arcs. More shares tighten the early bounds, and enlarge every network.
FIRST_SHARES = (1, 1 / 2, 1 / 4, 1 / 16)


class MinimumCuts:
    method = "minimum cuts"

    def __init__(self, order: Order) -> None:
        self.order = order
        self.size = len(order.ranks)
        self.arcs = np.zeros((2, 0), np.int64)  # the lower points in row 0, and the points that they imply in row 1
        self._pending_shares = list(FIRST_SHARES)
        self.last_flow: tuple[Array, ...] = ()  # lows, highs and flows, which prove the last cut's bound

    def forced(self, answers: Answers, deadline: Deadline) -> tuple[Array, Array]:
        """Flags of the points that the answers force to 1, and of those that they force to 0."""
        ones = self.order.closed(bits.to_flags(answers.ones, self.size), True, deadline)
        zeros = self.order.closed(bits.to_flags(answers.zeros, self.size), False, deadline)
        return ones, zeros

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        with loading():
            from exactaudit.hypotheses.monotone.closure import best_closure
        self.last_flow = ()
        ones, zeros = self.forced(answers, goal.deadline)
        if (ones & zeros).any():
            return NOTHING_FITS
        free = ~(ones | zeros)
        gains = exact.integers(objective.coefficients * free, 2 * self.size)
        smallest = bits.from_flags(ones)
        base = objective.value(smallest)
        bound = base + int(gains[gains > 0].sum())

        def better_of(incumbent: int, upper_set: Array) -> int:
            """An upper set is still monotone after its forced points are given their labels."""
            return max(incumbent, bits.from_flags((upper_set & free) | ones), key=objective.value)

        witness = max(smallest, goal.start or smallest, key=objective.value)
        if self._pending_shares:  # the first cuts are loose, and slow on many points, so start from a quick witness
            witness = better_of(witness, self._best_score_threshold(gains))
        flows = np.zeros(0, gains.dtype)
        with suppress(DeadlinePassed):
            while not goal.met(objective.value(witness), bound):
                goal.deadline.check()
                lows, highs = self.arcs[:, free[self.arcs].all(axis=0)]
                flows = np.append(flows, np.zeros(len(lows) - len(flows), gains.dtype))  # new arcs come last
                inside, gain = best_closure(gains, lows, highs, flows)
                self.last_flow = lows, highs, flows
                bound = min(bound, base + gain)
                outside = free & ~inside
                # Repair the closure in two ways: keep the positive gains that it takes, or the losses that it avoids.
                above_taken = self.order.closed(inside & (gains > 0), True, goal.deadline)
                below_avoided = self.order.closed(outside & (gains < 0), False, goal.deadline)
                witness = better_of(witness, above_taken)
                witness = better_of(witness, ~below_avoided)
                if not goal.met(objective.value(witness), bound):
                    self._add_arcs(inside, outside, goal.deadline)
                    self._add_first_arcs(goal.deadline)
        return Optimum(witness, bound)

    def _best_score_threshold(self, gains: Array) -> Array:
        """Flags of the best set of the form score ≥ t. It is an upper set, because the score is monotone."""
        score = self.order.score
        gain_at_score = np.zeros(score.max() + 1, gains.dtype)
        np.add.at(gain_at_score, score, gains)
        steps_from_top = np.cumsum(gain_at_score[::-1]).argmax()
        return score >= len(gain_at_score) - 1 - steps_from_top

    def _add_first_arcs(self, deadline: Deadline) -> None:
        """Add the arcs of `FIRST_SHARES`, once. A share stays pending until it is done, so that a stop loses none."""
        while self._pending_shares:
            rng = np.random.default_rng(len(self._pending_shares))
            subset = rng.random(self.size) < self._pending_shares[-1]
            self._add_arcs(subset, subset, deadline, all_points=True)
            self._pending_shares.pop()

    def _add_arcs(self, lows: Array, highs: Array, deadline: Deadline, all_points: bool = False) -> None:
        """Link each point flagged in `lows` to one of `highs` above it, and each of `highs` to one of `lows` below it.

        With `all_points`, every point is linked to one of `highs` above it and one of `lows` below it.
        """
        sources, above = self.order.pairs(lows | all_points, highs, True, deadline)
        targets, below = self.order.pairs(highs | all_points, lows, False, deadline)
        codes = np.sort(np.concatenate([self.size * sources + above, self.size * below + targets]))  # one for each arc
        distinct = codes[np.diff(codes, prepend=-1) > 0]
        self.arcs = np.hstack((self.arcs, np.divmod(distinct, self.size)))
