"""The best box for some gains. Every range of each feature is tried, but for the last, where a scan finds the best."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading, spend
from exactaudit.hypotheses.direct import SCAN_TICKS, DirectOptimizer
from exactaudit.problem.features import Points
from exactaudit.problem.objective import Answers, Objective

PLANE_TICKS = 30_000
MOVED = 0.2  # of the sides in a sample. Without them, a plan does not see how a box can dodge a query


class BoxOptimizer(DirectOptimizer):
    """The features go by their number of values. A *plane* is the points within one range of all but the last two."""

    method = "enumeration of ranges"

    def __init__(self, points: Points) -> None:
        ranks = points.ranks[np.argsort(points.ranks.max(axis=1), kind="stable")]
        self.ranks, self.size = ranks if len(ranks) > 1 else np.vstack((0 * ranks, ranks)), points.size
        *others, width, self.height = (self.ranks.max(axis=1) + 1).tolist()
        planes = math.prod(math.comb(each + 1, 2) for each in others)
        self.ticks = planes * (PLANE_TICKS + width * (self.size + width * self.height))  # for one optimum, at most
        self._order = np.argsort(self.ranks[-2], kind="stable")

    def improvements(self, gains: Array, answers: Answers, least: int, deadline: Deadline) -> Iterator[int]:
        if least < 0:
            yield (least := 0)  # the empty box
        for plane, found in (self._long_boxes if gains.dtype == object else self._boxes)(gains, answers, deadline):
            if len(found) and (best := found[found[:, 0].argmax()])[0] > least:
                least = best[0]
                yield bits.from_flags(self._labels(plane, best[None, 1:])[0])

    def contenders(
        self, gains: Array, answers: Answers, least: int, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """The best boxes within some ranges, with some of their sides moved."""
        batches, share, total = list[tuple[Array, Array]](), 1.0, 0
        for plane, found in self._boxes(gains, answers, deadline):
            batches.append((plane, found[(found[:, 0] > least) & (rng.random(len(found)) < share), 1:]))
            total += len(batches[-1][1])
            while total > 4 * count:  # all would not fit in memory, so each stays with the same, falling chance
                batches = [(plane, sides[rng.random(len(sides)) < 1 / 2]) for plane, sides in batches if len(sides)]
                share, total = share / 2, sum(len(sides) for _, sides in batches)
        labels = [np.zeros((0, self.size), bool)]
        for plane, sides in batches:
            if len(sides := np.repeat(sides, rng.poisson(count / max(1, total), len(sides)), axis=0)):
                others = self.ranks[[[-2, -2, -1, -1]], rng.choice(plane, sides.shape)]
                labels.append(self._labels(plane, np.where(rng.random(sides.shape) < MOVED, others, sides)))
        return np.vstack(labels)

    def _boxes(self, gains: Array, answers: Answers, deadline: Deadline) -> Iterator[tuple[Array, Array]]:
        """Batches of a plane and rows of `best_rectangles` on it."""
        with loading():
            from exactaudit.hypotheses.scans import best_rectangles
        # A box that fits starts at or before the first of the ones, and ends at or after the last.
        ones = self.ranks[:, bits.to_flags(answers.ones, self.size)]
        firsts, lasts = ones.min(axis=1, initial=self.size), ones.max(axis=1, initial=0)
        for plane in self._planes(self._order, 0, firsts, lasts):
            xs, ys = self.ranks[-2][plane], self.ranks[-1][plane]
            starts = np.flatnonzero(np.diff(xs, prepend=-1))
            lefts = starts[xs[starts] <= firsts[-2]]
            step = 1 + SCAN_TICKS // (1 + len(xs) + len(starts) * self.height)
            for some in (lefts[start : start + step] for start in range(0, len(lefts), step)):
                deadline.check()
                found = best_rectangles(gains[plane], xs, ys, self.height, some, lasts[-2])
                spend(PLANE_TICKS + len(some) * len(xs) + len(found) * self.height)
                yield plane, found

    def _long_boxes(self, gains: Array, answers: Answers, deadline: Deadline) -> Iterator[tuple[Array, Array]]:
        """Gains past 64 bits are rounded down, which takes less than 1 from each point.

        So only a range of x within the number of points of the best is scanned again, in full and uncompiled.
        """
        with loading():
            from exactaudit.hypotheses.scans import best_rectangles
        rounded = Objective(gains).shortened.coefficients
        best = max((found[:, 0].max(initial=0) for _, found in self._boxes(rounded, answers, deadline)), default=0)
        for plane, found in self._boxes(rounded, answers, deadline):
            xs, ys = self.ranks[-2][plane], self.ranks[-1][plane]
            for _, left, right, _, _ in found[found[:, 0] >= best - self.size]:
                deadline.check()
                spend(PLANE_TICKS + 400 * (len(plane) + self.height))
                slab = (xs >= left) & (xs <= right)
                yield plane, best_rectangles.py_func(gains[plane[slab]], xs[slab], ys[slab], self.height, [0], right)

    def _planes(self, points: Array, feature: int, firsts: Array, lasts: Array) -> Iterator[Array]:
        if feature == len(self.ranks) - 2:
            yield points
            return
        values = np.unique(ranks := self.ranks[feature][points])
        for low, high in product(values[values <= firsts[feature]], values[values >= lasts[feature]]):
            if low <= high:
                yield from self._planes(points[(ranks >= low) & (ranks <= high)], feature + 1, firsts, lasts)

    def _labels(self, plane: Array, sides: Array) -> Array:
        xs, ys = np.full(self.size, -1, np.int32), self.ranks[-1].astype(np.int32)
        xs[plane] = self.ranks[-2][plane]
        left, right, bottom, top = sides.astype(np.int32).T[:, :, None]
        return np.asarray((xs >= left) & (xs <= right) & (ys >= bottom) & (ys <= top))
