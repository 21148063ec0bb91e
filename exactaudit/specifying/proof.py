"""The proof of a `cover` lemma, which says that a centre has no specifying set of some size.

The argument is that of `windows`: the chosen points must eliminate every hypothesis outside some window that holds the
centre. For each range of windows, the proof is a branching tree on points, with a dual solution of the linear
relaxation at each leaf. docs/certificates.md gives the format that the verifier reads.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.milp.glop import PackingLp
from exactaudit.oracle.problem import Problem
from exactaudit.specifying.listed import NARROW

UNIT = 1 << 16  # the integer that stands for a weight of 1. A larger one loses less to rounding, in a longer proof
SHORT_WORK = 0.2  # units of work for a range of windows that is not narrow. After that the range is split


def cover_proof(
    labelings: Sequence[int], items: Sequence[int], depth: int, problem: Problem, deadline: Deadline
) -> list[Any] | None:
    """A proof, as [axis, windows], that no `depth` points specify the centre. None if no single axis gives a proof.

    `items` are positions in `labelings`, and the first is the centre. Its *peers* are those that do not conflict with
    it.
    """
    question = problem.question
    rows = bits.rows_of([labelings[item] for item in items], problem.size)
    scores = problem.scores(rows, deadline)
    peers = ~question.conflicts_with(scores[0], scores).any(axis=1)
    for axis in question.unsettled_axes(scores[peers]) or [0]:
        values = scores[:, axis]
        tolerance = question.tolerances[axis]
        # For each score of a peer, in rising order, one item that has that score.
        holder = dict(sorted(zip(values[peers].tolist(), np.array(items)[peers].tolist(), strict=True)))
        levels = list(holder)
        windows = []
        # A window starts at a peer's score that is at most the centre's. A range of starts is tried as one wide window.
        ranges = [levels[: bisect_right(levels, values[0])]]
        while ranges:
            starts = ranges.pop()
            low = starts[0]
            high = levels[bisect_right(levels, starts[-1] + tolerance) - 1]
            outside = np.flatnonzero(~peers | (values < low) | (values > high))
            packing = Packing(rows[outside] ^ rows[0], np.array(items)[outside].tolist(), depth, problem, deadline)
            narrow = NARROW * (starts[-1] - low) <= tolerance
            tree = None
            with suppress(DeadlinePassed):
                tree = packing.tree(deadline.within(math.inf if narrow else SHORT_WORK))
            deadline.check()
            if tree is not None:
                windows.append([holder[low], holder[high], tree])
            elif len(starts) == 1:
                break  # `depth` points suffice for this window, so this axis gives no proof
            else:
                cut = bisect_right(starts, (low + starts[-1]) // 2)
                ranges += starts[:cut], starts[cut:]
        else:
            return [axis, windows]
    return None


class Packing:
    """Branch and bound for a hitting set that records its proof.

    The bound is a fractional packing: if the weights of the sets through each point sum to at most 1, then a hitting
    set has at least as many points as the sum of all weights. `names` has the number of each set in the certificate.
    """

    def __init__(self, sets: Array, names: list[int], most: int, problem: Problem, deadline: Deadline) -> None:
        # Keep only the minimal sets, since a point that meets a set also meets its supersets.
        minimal = []
        left = np.argsort(np.bitwise_count(sets).sum(axis=1), kind="stable")
        while len(left):
            deadline.check()
            spend(10_000 + 5 * len(left) * sets.shape[1])
            minimal.append(left[0])
            left = left[(sets[left[0]] & ~sets[left]).any(axis=1)]
        self.sets = bits.unpack(sets[minimal], problem.size)
        self.names = [names[each] for each in minimal]
        self.most = most
        self.pool_rows = problem.row_of_point.tolist()  # a certificate names a point by a row of the pool
        self.lp = PackingLp("use_dual_simplex:true")  # a row for each point, and a column for each set
        self.row_of = {point: self.lp.add_row(1) for point in np.flatnonzero(self.sets.any(axis=0)).tolist()}
        for points in self.sets:
            self.lp.add_column(((self.row_of[point], 1) for point in np.flatnonzero(points).tolist()), upper=most + 2)
        self.terms = int(self.sets.sum())
        spend(1_000 * self.terms)

    def tree(self, deadline: Deadline) -> list[Any] | None:
        """A proof that no `most` points meet all the sets, or None if some do.

        The tree is listed in preorder. A branch is a point, followed by the subtree that forbids the point and the
        subtree that chooses it. A leaf is [UNIT, pairs of a set's name and its weight].
        """
        tree: list[Any] = []
        stack: list[dict[int, int]] = [{}]  # a node maps each point on its path to 1 if chosen, and to 0 if forbidden
        previous: dict[int, int] = {}
        while stack:
            deadline.check()
            fixed = stack.pop()
            self._set_capacities(fixed, previous)
            previous = fixed
            chosen = [point for point, taken in fixed.items() if taken]
            free = [point for point in self.row_of if point not in fixed]
            missed = ~self.sets[:, chosen].any(axis=1)
            room = self.most - len(chosen)
            solved = self.lp.solve(deadline)
            spend(100_000 + self.terms * (100 + 3 * self.lp.iterations))

            if room < 0 or (solved and self.lp.optimum > room):
                weights = np.zeros(len(self.sets), np.int64)
                if room >= 0:
                    weights = (self.lp.values() * UNIT).astype(np.int64) * missed
                # Sound for any weights: `room` free points meet at most UNIT each, plus their excess over UNIT.
                excess = (weights @ self.sets[:, free] - UNIT).clip(0).sum()
                if weights.sum() - excess > room * UNIT:
                    tree.append([UNIT, [[self.names[each], int(weights[each])] for each in np.flatnonzero(weights)]])
                    continue
            if not missed.any() or not free:
                return None

            # The duals are a fractional hitting set. If rounding it gives a true one, there is no proof.
            shares = self.lp.duals()[[self.row_of[point] for point in free]] if solved else np.ones(len(free))
            rounded = shares > 0.5
            sets = self.sets[missed][:, free]
            if rounded.sum() <= room and sets[:, rounded].any(axis=1).all():
                return None

            # Branch on a point that is fractional, and lies in many small sets.
            urgency = sets.sum(axis=1).clip(1) ** -2.0 @ sets
            fractionality = np.minimum(shares, 1 - shares)
            point = free[int((urgency * (0.01 + fractionality)).argmax())]
            tree.append(self.pool_rows[point])
            stack.append(fixed | {point: 1})
            stack.append(fixed | {point: 0})
        return tree

    def _set_capacities(self, fixed: dict[int, int], previous: dict[int, int]) -> None:
        """Move the linear program from the previous node to this one."""
        changed = {point for point, _ in fixed.items() ^ previous.items()}
        for point in changed:
            if point not in fixed:
                capacity = 1.0
            elif fixed[point]:  # the sets through a chosen point are met, and get no weight
                capacity = 0.0
            else:  # a forbidden point limits no weight
                capacity = math.inf
            self.lp.set_capacity(self.row_of[point], capacity)
