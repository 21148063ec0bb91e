"""The proof of a `cover` lemma: for each of some windows, a branching tree with the duals of a linear program."""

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

UNIT = 1 << 16
NARROW, SHORT_WORK = 32, 0.2  # a range of starts wider than this part of a window is split sooner than proved at length


def cover_proof(
    labelings: Sequence[int], items: Sequence[int], depth: int, problem: Problem, deadline: Deadline
) -> list[Any] | None:
    """None if so many points serve on every axis. The first of the items is the centre."""
    rows, question = bits.rows_of([labelings[item] for item in items], problem.size), problem.question
    scores = problem.scores(rows, deadline)
    peers = ~question.conflicts_with(scores[0], scores).any(axis=1)
    for axis in question.unsettled_axes(scores[peers]) or [0]:
        values, tolerance = scores[:, axis], question.tolerances[axis]
        holder = dict(sorted(zip(values[peers].tolist(), np.array(items)[peers].tolist(), strict=True)))
        levels, windows = list(holder), []
        ranges = [levels[: bisect_right(levels, values[0])]]
        while ranges:
            starts = ranges.pop()
            low, high, tree = starts[0], levels[bisect_right(levels, starts[-1] + tolerance) - 1], None
            outside = np.flatnonzero(~peers | (values < low) | (values > high))
            packing = Packing(rows[outside] ^ rows[0], np.array(items)[outside].tolist(), depth, problem, deadline)
            with suppress(DeadlinePassed):
                tree = packing.tree(
                    deadline.within(math.inf if NARROW * (starts[-1] - low) <= tolerance else SHORT_WORK)
                )
            deadline.check()
            if tree is not None:
                windows.append([holder[low], holder[high], tree])
            elif len(starts) == 1:
                break
            else:
                cut = bisect_right(starts, (low + starts[-1]) // 2)
                ranges += starts[:cut], starts[cut:]
        else:
            return [axis, windows]
    return None


class Packing:
    """Weights on sets that sum to at most 1 on each point bound the points that it takes to meet all the sets."""

    def __init__(self, sets: Array, names: list[int], most: int, problem: Problem, deadline: Deadline) -> None:
        left, least = np.argsort(np.bitwise_count(sets).sum(axis=1), kind="stable"), []
        while len(left):  # a superset is met with its subset
            deadline.check()
            spend(10_000 + 5 * len(left) * sets.shape[1])
            least.append(left[0])
            left = left[(sets[left[0]] & ~sets[left]).any(axis=1)]
        self.sets, self.names = bits.unpack(sets[least], problem.size), [names[each] for each in least]
        self.most, self.rows = most, problem.row_of_point.tolist()
        self.lp = PackingLp("use_dual_simplex:true")
        self.row_of = {point: self.lp.add_row(1) for point in np.flatnonzero(self.sets.any(axis=0)).tolist()}
        for points in self.sets:
            self.lp.add_column(((self.row_of[point], 1) for point in np.flatnonzero(points).tolist()), upper=most + 2)
        self.terms = int(self.sets.sum())
        spend(1_000 * self.terms)

    def tree(self, deadline: Deadline) -> list[Any] | None:
        """A proof that `most` points do not meet all the sets, or None if they do."""
        tree, stack, last = list[Any](), [dict[int, int]()], dict[int, int]()
        while stack:
            deadline.check()
            fixed = stack.pop()
            for point in {point for point, _ in fixed.items() ^ last.items()}:
                self.lp.set_capacity(self.row_of[point], {None: 1, 1: 0, 0: math.inf}[fixed.get(point)])
            last, missed = fixed, ~self.sets[:, [point for point, asked in fixed.items() if asked]].any(axis=1)
            room = self.most - sum(fixed.values())
            solved = self.lp.solve(deadline)
            spend(100_000 + self.terms * (100 + 3 * self.lp.iterations))
            free = [point for point in self.row_of if point not in fixed]
            if room < 0 or (solved and self.lp.optimum > room):
                weights = np.zeros(len(self.sets), np.int64)
                if room >= 0:
                    weights = (self.lp.values() * UNIT).astype(np.int64) * missed
                if weights.sum() - (weights @ self.sets[:, free] - UNIT).clip(0).sum() > room * UNIT:
                    tree.append([UNIT, [[self.names[each], int(weights[each])] for each in np.flatnonzero(weights)]])
                    continue
            if not missed.any() or not free:
                return None
            shares = self.lp.duals()[[self.row_of[point] for point in free]] if solved else np.ones(len(free))
            sets = self.sets[missed][:, free]
            if (shares > 0.5).sum() <= room and sets[:, shares > 0.5].any(axis=1).all():
                return None
            urgency = sets.sum(axis=1).clip(1) ** -2.0 @ sets
            point = free[int((urgency * (0.01 + np.minimum(shares, 1 - shares))).argmax())]
            tree.append(self.rows[point])
            stack += fixed | {point: 1}, fixed | {point: 0}
        return tree
