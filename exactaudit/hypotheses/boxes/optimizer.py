"""The best box for some gains, by branch and bound on the ranges that its sides may lie in (after Eckstein, Hammer,
Liu, Nediak and Simeone, 2002). The feature with the most values needs no branching."""

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import loading, spend
from exactaudit.hypotheses.direct import SCAN_TICKS, DirectOptimizer, Search
from exactaudit.problem.features import Points

MOVED = 0.2  # of the sides in a sample. Without them, a plan does not see how a box can dodge a query
STARTS = 8  # of the climbs for a first witness
FRONTIER_NUMBERS = 2_000_000  # a longer frontier goes depth first and forgets closed nodes, and so stops growing


class BoxOptimizer(DirectOptimizer):
    method = "branch and bound on ranges"

    def __init__(self, points: Points) -> None:
        super().__init__()
        ranks = points.ranks[np.argsort(points.ranks.max(axis=1), kind="stable")]
        self.order, self.size = np.argsort(ranks[-1], kind="stable"), points.size
        self.tops = np.repeat(ranks.max(axis=1), 2).astype(np.int32)  # by side
        self.by_point = np.array([each for row in ranks for each in (row, row.max() - row)], np.int32)
        self.heights = np.ascontiguousarray(self.by_point[:, self.order])

    def _labels(self, boxes: Array) -> Array:
        spend(5_000 * len(self.tops) + boxes.size * self.size // 3)
        labels = np.ones((len(boxes), self.size), bool)
        for heights, least in zip(self.by_point, boxes.T, strict=True):
            labels &= heights >= least[:, None]
        return labels

    def _hull(self, search: Search) -> Array:
        """The least box round the answers 1. With none, no side is held back."""
        return np.minimum(self.by_point[:, search.signs > 0].min(axis=1, initial=self.size), self.tops)

    def _climbed(self, search: Search, boxes: Array, turns: Array) -> Array:
        with loading():
            from exactaudit.hypotheses.boxes.loops import climb
        spend(30_000 + (3 * int((turns >= 0).sum()) + boxes.size // 2) * self.size)
        climb(search.rounded[0][self.order], self.heights, boxes := np.ascontiguousarray(boxes), turns)
        return boxes

    def _starts(self, search: Search, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Boxes round the answers 1 and up to two random points, and two rounds of the features in random order."""
        corners = self.by_point.T[rng.integers(self.size, size=(2, count))]
        kept = rng.random((2, count, 1)) < (1 / 3 if search.answers.ones else 1)
        boxes = np.minimum(np.where(kept, corners, self.tops).min(axis=0), self._hull(search))
        return boxes, np.tile(rng.permuted(np.tile(np.arange(len(self.tops) // 2), (count, 1)), axis=1), 2)

    def run(self, search: Search) -> None:
        search.offer(0)  # the empty box
        hull, kept = self._hull(search), self.recall(search.objective.coefficients, search.answers)
        if search.answers.ones:
            if not search.answers.admit(least := bits.from_flags(self._labels(hull[None])[0])):
                search.bound = search.unfit
                return
            search.offer(least)
        for seed in range(0 if kept else STARTS if self.heights.size > 10_000 else 1):
            search.deadline.check()
            boxes, turns = self._starts(search, 1, np.random.default_rng(seed))
            search.offer(bits.from_flags(self._labels(self._climbed(search, boxes * (seed > 0), turns))[0]))
        nodes, bounds = kept or (np.array([[0 * hull[:-2], hull[:-2]]]), np.array([search.bound - search.offset]))
        nodes = np.minimum(nodes, hull[:-2])[usable := (nodes[:, 0] <= hull[:-2]).all(axis=1)]
        frontier = Frontier(nodes, bounds[usable].astype(search.gains.dtype) + search.offset)
        try:
            self._branch(search, frontier)
        finally:
            search.bound = min(search.bound, max(int(frontier.bounds.max(initial=search.unfit)), frontier.forgotten))
            if frontier.forgotten < 0:
                possible = frontier.bounds > search.unfit
                self.keep(search, frontier.nodes[possible], frontier.bounds[possible] - search.offset)

    def _branch(self, search: Search, frontier: "Frontier") -> None:
        with loading():
            from exactaudit.hypotheses.boxes.loops import assess
        gains, ticks = search.gains[self.order], 200 + self.size * (12 + len(self.tops)) // 4
        short, shift = search.rounded[0][self.order], search.rounded[1]
        while len(chosen := frontier.choose(search.least, 1 + SCAN_TICKS // ticks)):
            search.deadline.check()
            spend(80_000 + ticks * len(chosen) + 10 * len(frontier.bounds))
            nodes = frontier.nodes[chosen]
            found = assess(short, self.heights, nodes).astype(gains.dtype)
            found[:, :2] <<= shift
            # Rounding cannot tell which run of a finished node is best, so that is worked out in full, uncompiled.
            for place in np.flatnonzero((found[:, 4] < 0) & (found[:, 0] > search.least)) if shift else ():
                search.deadline.check()
                spend(300 * ticks)
                found[place] = assess.__wrapped__(gains, self.heights, nodes[[place]])[0]
                self._offer(search, nodes[place], found[place])
            self._offer(search, nodes[best := found[:, 1].argmax()], found[best])
            frontier.split(chosen, found, search.least)

    def _offer(self, search: Search, node: Array, found: Array) -> None:
        if found[1] > search.total:
            box = np.array([[*node[0], found[2], self.tops[-1] - found[3]]], np.int32)
            search.offer(bits.from_flags(self._labels(box)[0]))
            turns = np.arange(len(self.tops) // 2)[None]
            search.offer(bits.from_flags(self._labels(self._climbed(search, box, turns))[0]))

    def contenders(self, search: Search, count: int, rng: np.random.Generator) -> Array:
        """Boxes that have climbed part of the way, with some of their sides then moved."""
        boxes, turns = self._starts(search, count, rng)
        turns[np.arange(turns.shape[1]) > rng.integers(turns.shape[1], size=(count, 1))] = -1
        boxes = self._climbed(search, boxes, turns)
        others = np.take_along_axis(self.by_point, rng.integers(self.size, size=boxes.T.shape), axis=1).T
        moved = np.where(rng.random(boxes.shape) < MOVED, np.minimum(others, self._hull(search)), boxes)
        return search.fitting(self._labels(moved))


class Frontier:
    """Nodes that together hold every box that fits, each with a bound. The closed ones stay, for later answers."""

    def __init__(self, nodes: Array, bounds: Array) -> None:
        self.nodes, self.bounds = np.ascontiguousarray(nodes), bounds
        self.forgotten = -1  # the highest bound of a node that is no longer here

    def choose(self, least: int, most: int) -> Array:
        """The positions of some open nodes: those with the highest bounds, or the newest."""
        if self.nodes.size > FRONTIER_NUMBERS:
            closed = self.bounds <= least
            self.forgotten = int(self.bounds[closed].max(initial=self.forgotten))
            self.nodes, self.bounds = self.nodes[~closed], self.bounds[~closed]
        waiting = np.flatnonzero(self.bounds > least)
        if len(waiting) > (count := min(most, 16 + len(waiting) // 4)) and self.nodes.size <= FRONTIER_NUMBERS:
            waiting = waiting[np.argpartition(self.bounds[waiting], -count)]
        return waiting[-count:]

    def split(self, chosen: Array, found: Array, least: int) -> None:
        """Take in what `assess` found of these nodes, and halve those that are still open."""
        self.bounds[chosen] = np.minimum(self.bounds[chosen], found[:, 0])
        halved = (self.bounds[chosen] > least) & (found[:, 4] >= 0)
        chosen, (sides, heights) = chosen[halved], found[halved, 4:].astype(np.int64).T
        higher = self.nodes[chosen]
        higher[np.arange(len(chosen)), 0, sides] = heights + 1
        self.nodes, self.bounds = np.concatenate((self.nodes, higher)), np.append(self.bounds, self.bounds[chosen])
        self.nodes[chosen, 1, sides] = heights  # last, so that Ctrl-C leaves no box outside all nodes
