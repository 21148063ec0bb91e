"""The box with the greatest total gain, by branch and bound on the ranges in which its sides may lie.

The method follows Eckstein, Hammer, Liu, Nediak and Simeone (2002). Feature j has two *sides*. A point's *height* on
side 2j is its rank in the feature, and on side 2j + 1 that rank counted from the top. A box is then a minimum height
for each side. A *node* gives each side a range of heights, and so holds the boxes between an inner and an outer box.

Every box of a node contains the inner box and lies in the outer box. Its total is therefore at most the sum of all
gains in the inner box and of the positive gains between the two. The feature with the most values comes last and has
no ranges, because a linear scan finds its best interval under these relaxed gains.

Branching partitions a node, so the frontier always covers every box that fits the answers, and its highest bound is
valid whenever the search stops. More answers only remove boxes, so a later search resumes from the saved frontier.
"""

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import loading, spend
from exactaudit.hypotheses.boxes.fields import BOUND, HIGH_RANK, INNER, LOW_RANK, OUTER, SPLIT_HEIGHT, SPLIT_SIDE, TOTAL
from exactaudit.hypotheses.direct import SCAN_TICKS, DirectOptimizer, Search
from exactaudit.problem.features import Points

# The chance that a side of a sampled box is moved at random. Moved sides make the boxes worse, but show a planned
# strategy how a box can avoid its queries.
MOVED = 0.2
STARTS = 8  # local searches for a first incumbent on a large pool. More can find a better one, and delay the proof
# Array entries in the frontier. Beyond this, the search saves memory: it goes depth first and discards pruned nodes,
# and a later search can then no longer resume from the frontier.
FRONTIER_NUMBERS = 2_000_000


class BoxOptimizer(DirectOptimizer):
    method = "branch and bound on ranges"

    def __init__(self, points: Points) -> None:
        super().__init__()
        self.size = points.size
        ranks = points.ranks[np.argsort(points.ranks.max(axis=1), kind="stable")]  # most values last
        self.tops = np.repeat(ranks.max(axis=1), 2).astype(np.int32)  # the greatest height on each side
        self.heights = np.array([side for row in ranks for side in (row, row.max() - row)], np.int32)  # [side, point]
        # The compiled loops take the points in the order of the last feature.
        self.order = np.argsort(ranks[-1], kind="stable")
        self.sorted_heights = np.ascontiguousarray(self.heights[:, self.order])

    def _labels(self, boxes: Array) -> Array:
        """[box, point] the labels of the boxes, which are given as [box, side]."""
        spend(5_000 * len(self.tops) + boxes.size * self.size // 3)
        labels = np.ones((len(boxes), self.size), bool)
        for heights, minimum in zip(self.heights, boxes.T, strict=True):
            labels &= heights >= minimum[:, None]
        return labels

    def _labeling(self, box: Array) -> int:
        return bits.from_flags(self._labels(box[None])[0])

    def _hull(self, search: Search) -> Array:
        """The bounding box of the answers 1, which every box that fits must contain. With no such answer, `tops`."""
        return np.minimum(self.heights[:, search.signs > 0].min(axis=1, initial=self.size), self.tops)

    def _climbed(self, search: Search, boxes: Array, schedules: Array) -> Array:
        """The boxes after coordinate ascent on the features in their schedules. The input may be overwritten."""
        with loading():
            from exactaudit.hypotheses.boxes.loops import climb
        spend(30_000 + (3 * int((schedules >= 0).sum()) + boxes.size // 2) * self.size)
        rounded_gains, _ = search.rounded
        boxes = np.ascontiguousarray(boxes)
        climb(rounded_gains[self.order], self.sorted_heights, boxes, schedules)
        return boxes

    def _starts(self, search: Search, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Random boxes and schedules for `_climbed`.

        Each box bounds the answers 1 and up to two random points. Each schedule runs twice through the features in a
        random order.
        """
        corners = self.heights.T[rng.integers(self.size, size=(2, count))]
        included = rng.random((2, count, 1)) < (1 / 3 if search.answers.ones else 1)
        around_corners = np.where(included, corners, self.tops).min(axis=0)
        boxes = np.minimum(around_corners, self._hull(search))
        features = np.arange(len(self.tops) // 2)
        shuffled = rng.permuted(np.tile(features, (count, 1)), axis=1)
        return boxes, np.tile(shuffled, 2)

    def run(self, search: Search) -> None:
        search.offer(0)  # the empty box
        hull = self._hull(search)
        saved = self.recall(search.objective.coefficients, search.answers)
        if search.answers.ones:
            smallest = self._labeling(hull)
            if not search.answers.admit(smallest):  # every box round the answers 1 contains an answer 0
                search.bound = search.unfit
                return
            search.offer(smallest)
        if not saved:
            self._local_search(search)
        frontier = self._first_frontier(search, hull, saved)
        try:
            self._branch(search, frontier)
        finally:
            highest = max(int(frontier.bounds.max(initial=search.unfit)), frontier.discarded_bound)
            search.bound = min(search.bound, highest)
            if frontier.discarded_bound < 0:  # no node was discarded
                feasible = frontier.bounds > search.unfit
                self.keep(search, frontier.nodes[feasible], frontier.bounds[feasible] - search.offset)

    def _local_search(self, search: Search) -> None:
        """Offer the result of a climb from the box that holds every point, and on a large pool from random boxes."""
        starts = STARTS if self.heights.size > 10_000 else 1
        for seed in range(starts):
            search.deadline.check()
            boxes, schedules = self._starts(search, 1, np.random.default_rng(seed))
            if seed == 0:
                boxes[:] = 0
            search.offer(self._labeling(self._climbed(search, boxes, schedules)[0]))

    def _first_frontier(self, search: Search, hull: Array, saved: tuple[Array, Array] | None) -> "Frontier":
        """The saved nodes, or else one root node, restricted to the boxes that contain the hull."""
        hull = hull[:-2]  # a node has no ranges for the last feature
        if saved:
            nodes, bounds = saved  # these bounds are on the objective value, without the offset
        else:
            nodes = np.array([[np.zeros_like(hull), hull]])
            bounds = np.array([search.bound - search.offset])
        usable = (nodes[:, OUTER] <= hull).all(axis=1)
        return Frontier(np.minimum(nodes, hull)[usable], bounds[usable].astype(search.gains.dtype) + search.offset)

    def _branch(self, search: Search, frontier: "Frontier") -> None:
        """Assess and split batches of nodes, until no bound is above the cutoff."""
        with loading():
            from exactaudit.hypotheses.boxes.loops import assess
        gains = search.gains[self.order]
        rounded_gains, shift = search.rounded
        rounded_gains = rounded_gains[self.order]
        node_ticks = 200 + self.size * (12 + len(self.tops)) // 4
        batch = 1 + SCAN_TICKS // node_ticks
        while len(chosen := frontier.choose(search.cutoff, batch)):
            search.deadline.check()
            spend(80_000 + node_ticks * len(chosen) + 10 * len(frontier.bounds))
            nodes = frontier.nodes[chosen]
            found = assess(rounded_gains, self.sorted_heights, nodes).astype(gains.dtype)
            if shift:
                found[:, [BOUND, TOTAL]] <<= shift
                # Rounded gains can leave a node above the cutoff with no side to branch on. Such a node is assessed
                # again on the exact gains, in plain Python.
                stuck = (found[:, SPLIT_SIDE] < 0) & (found[:, BOUND] > search.cutoff)
                for place in np.flatnonzero(stuck):
                    search.deadline.check()
                    spend(300 * node_ticks)
                    found[place] = assess.__wrapped__(gains, self.sorted_heights, nodes[[place]])[0]
                    self._offer(search, nodes[place], found[place])
            best = found[:, TOTAL].argmax()
            self._offer(search, nodes[best], found[best])
            frontier.split(chosen, found, search.cutoff)

    def _offer(self, search: Search, node: Array, assessment: Array) -> None:
        """If a node's outer box seems to beat the incumbent, offer it, and offer it again after one round of ascent."""
        if assessment[TOTAL] > search.total:
            last_sides = assessment[LOW_RANK], self.tops[-1] - assessment[HIGH_RANK]
            box = np.array([*node[OUTER], *last_sides], np.int32)
            search.offer(self._labeling(box))
            schedule = np.arange(len(self.tops) // 2)
            search.offer(self._labeling(self._climbed(search, box[None], schedule[None])[0]))

    def contenders(self, search: Search, count: int, rng: np.random.Generator) -> Array:
        """[box, point] varied boxes that fit: random starts after a partial climb, with some sides then moved."""
        boxes, schedules = self._starts(search, count, rng)
        steps = schedules.shape[1]
        last_steps = rng.integers(steps, size=(count, 1))
        schedules[np.arange(steps) > last_steps] = -1
        boxes = self._climbed(search, boxes, schedules)
        random_points = rng.integers(self.size, size=boxes.T.shape)
        random_heights = np.take_along_axis(self.heights, random_points, axis=1).T
        is_moved = rng.random(boxes.shape) < MOVED
        boxes = np.where(is_moved, np.minimum(random_heights, self._hull(search)), boxes)
        return search.fitting(self._labels(boxes))


class Frontier:
    """Nodes that together hold every box that fits, each with a bound.

    Pruned nodes stay while there is room, because a later search with more answers may have a lower cutoff.
    """

    def __init__(self, nodes: Array, bounds: Array) -> None:
        self.nodes = np.ascontiguousarray(nodes)
        self.bounds = bounds
        self.discarded_bound = -1  # the highest bound of a node that was discarded to save memory

    def choose(self, cutoff: int, limit: int) -> Array:
        """The positions of up to `limit` open nodes: the best, or the newest if the frontier is too large."""
        if self.nodes.size > FRONTIER_NUMBERS:
            pruned = self.bounds <= cutoff
            self.discarded_bound = int(self.bounds[pruned].max(initial=self.discarded_bound))
            self.nodes, self.bounds = self.nodes[~pruned], self.bounds[~pruned]
        waiting = np.flatnonzero(self.bounds > cutoff)
        count = min(limit, 16 + len(waiting) // 4)
        if len(waiting) > count and self.nodes.size <= FRONTIER_NUMBERS:
            waiting = waiting[np.argpartition(self.bounds[waiting], -count)]
        return waiting[-count:]

    def split(self, chosen: Array, found: Array, cutoff: int) -> None:
        """Record the bounds that `assess` found for the chosen nodes, and branch on those that are still open."""
        self.bounds[chosen] = np.minimum(self.bounds[chosen], found[:, BOUND])
        branching = (self.bounds[chosen] > cutoff) & (found[:, SPLIT_SIDE] >= 0)
        parents = chosen[branching]
        sides = found[branching, SPLIT_SIDE].astype(np.int64)
        heights = found[branching, SPLIT_HEIGHT].astype(np.int64)
        upper_children = self.nodes[parents]
        upper_children[np.arange(len(parents)), OUTER, sides] = heights + 1
        nodes = np.concatenate((self.nodes, upper_children))
        bounds = np.append(self.bounds, self.bounds[parents])
        self.nodes, self.bounds = nodes, bounds
        # Each parent becomes its lower child. This comes last, so that Ctrl-C cannot leave a box outside all nodes.
        self.nodes[parents, INNER, sides] = heights
