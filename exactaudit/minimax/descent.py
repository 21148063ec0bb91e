"""Strategies for a listed class, from the top down.

The kernel gets each node for a short while. Where that decides nothing, only a few good queries are tried. A failure
then proves nothing, but a success is a strategy. When the root fails, everything is tried again with more effort.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime, spend
from exactaudit.minimax.covers.windows import Centre, Core
from exactaudit.minimax.kernel.matrices import transposed
from exactaudit.minimax.kernel.search import Search
from exactaudit.minimax.listed import Listed, thinned
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Branch, Node
from exactaudit.problem.objective import Answers

KERNEL_BITS = 1 << 24  # of a larger node, the kernel gets a sample, which can refute it and not solve it
SAMPLE = 2_000
SAMPLE_BYTES = 64  # of room for each label in a sample: every open node keeps it unpacked, and scoring makes it a float
KERNEL_SHARE = 4  # the kernel gets one part in so many of the room, which the list and the other engines also use
# At the first effort: the work of the kernel or of a centre at one node, and the queries tried there. With more of
# either, fewer nodes are seen.
NODE_WORK, QUERIES = 0.02, 2
WORK_GROWTH = 3
BLAME = 3  # how much more a child that failed weighs in the choice of the next query
IMPOSSIBLE = math.inf  # as the effort at which a node has failed


class Guide(NamedTuple):
    """A labeling that tends to be hard to specify, and points that do so for the nearest hypothesis, if known."""

    row: Array
    points: list[int] | None = None


class Descent:
    def __init__(self, listed: Listed, settings: Settings) -> None:
        self.listed, self.settings, self.effort = listed, Settings(memory=settings.memory), 0
        self.most_searched = max(
            2, min(KERNEL_BITS // listed.size, settings.most_searched(listed.size) // KERNEL_SHARE)
        )
        self.most_scored = max(2, min(SAMPLE, settings.room // (SAMPLE_BYTES * listed.size)))
        self._solved: dict[Answers, Node] = {}
        self._failed: dict[tuple[Answers, int], float] = {}
        self._started = False
        self._out_of_reach = -1  # the greatest depth that has failed at this effort

    def step(self, lower: int, upper: int, turn: Deadline) -> Node | None:
        """A greedy strategy first. Then aim halfway down while the gap is wide, and else one query at a time."""
        listed = self.listed
        if not self._started and upper > 3 * lower:
            found = self._solve(Answers(), listed.everyone, upper - 1, [], turn)
            self._started = True
            if found:
                return found
        guides = list(map(Guide, bits.rows_of([0, (1 << listed.size) - 1], listed.size)))
        while self._failed.get((Answers(), upper - 1)) != IMPOSSIBLE:
            floor = max(lower, self._out_of_reach + 1)
            if floor >= upper:
                self.effort, self._out_of_reach, floor = self.effort + 1, -1, upper - 1
            depth = upper - 1 - max(0, upper - floor - 4) // 2
            self._out_of_reach = min(depth, upper - 2)  # if this turn does not get there, the next aims higher
            if found := self._solve(Answers(), listed.everyone, depth, guides, turn):
                self._out_of_reach = min(floor - 1, found.depth - 2)
                return found
            self._out_of_reach = depth
            turn.check()
        return None

    def _solve(self, answers: Answers, members: Array, depth: int, guides: list[Guide], turn: Deadline) -> Node | None:
        if len(members) == 0 or self.listed.settled(members):
            return LEAF
        if (known := self._solved.get(answers)) is not None and known.depth <= depth:
            return known
        if depth == 0 or self._failed.get((answers, depth), -1) >= self.effort:
            return None
        turn.check()
        found = self._attempt(answers, members, depth, guides, turn)
        if isinstance(found, Node):
            self._solved[answers] = found
            return found
        self._failed[answers, depth] = found
        return None

    def _node_turn(self, turn: Deadline) -> Deadline:
        """It is not cut short by the turn's work, or what a node gives would depend on when it is reached."""
        return Deadline(turn.remaining).within(NODE_WORK * WORK_GROWTH ** min(self.effort, 20))

    def _attempt(
        self, answers: Answers, members: Array, depth: int, guides: list[Guide], turn: Deadline
    ) -> Node | float:
        """A strategy, or the effort up to which there is none to be found."""
        listed = self.listed
        if (consulted := self._consult(answers, members, depth, guides, turn)) is None:
            return IMPOSSIBLE
        guides, tight, close = consulted
        kept = members
        if len(members) > self.most_searched:
            kept = np.union1d(thinned(members, min(SAMPLE, self.most_searched)), np.array(close, np.int64))
        search = Search(listed.rows[kept], listed.values[kept], listed.size, listed.reach, self.settings)
        if tight:
            search.favour(tight)
        with suppress(OutOfTime):
            if not isinstance(found := search.decide(depth, self._node_turn(turn)), Node):
                return IMPOSSIBLE
            if len(kept) == len(members):
                return found
        del search
        queries = Queries(listed, thinned(members, self.most_scored), tight if self.effort % 2 == 0 else [])
        for point, worse in queries.best(QUERIES + self.effort):
            sides, children = listed.split(members, point), [LEAF, LEAF]
            for label in (worse, 1 - worse):
                if (child := self._solve(answers.plus(point, label), sides[label], depth - 1, guides, turn)) is None:
                    queries.blame(point, label)
                    break
                children[label] = child
            else:
                return Branch(point, *children)
        return self.effort

    def _consult(
        self, answers: Answers, members: Array, depth: int, guides: list[Guide], turn: Deadline
    ) -> tuple[list[Guide], list[int], list[int]] | None:
        """None if some centre has no specifying set within the depth. Otherwise the guides for the children, the points
        of a set that takes the whole depth, if one does, and the hypotheses that make it so large.
        """
        passed_on, tight, close = [], list[int](), list[int]()
        for row, earlier in guides:
            points = earlier and [point for point in earlier if not answers.asked >> point & 1]
            if points is not None and not answers.admit(bits.row_mask(row)):
                if len(points) < depth - 1:  # it was far from tight, and its successor is unlikely to be
                    continue
                points = None
            if points is None or len(points) >= depth:
                centre, node_turn, points = Centre(self.listed, members, row), self._node_turn(turn), None
                with suppress(OutOfTime):
                    if isinstance(found := centre.specify(depth - 1, node_turn), Core):
                        close += found.members
                        if isinstance(found := centre.specify(depth, node_turn), Core):
                            return None
                        tight = found
                    row, points = centre.row, found
            passed_on.append(Guide(row, points))
        return passed_on, tight, close


class Queries:
    """The queries of a node by their worse child's spread of μ in a sample. Only the tight ones count, if any are."""

    def __init__(self, listed: Listed, sample: Array, tight: list[int]) -> None:
        spend(200_000 + 2 * len(sample) * listed.size)
        values, columns = listed.values[sample], transposed(listed.rows[sample], listed.size)
        mu = ((values - values[0]) / (values[-1] - values[0])).astype(np.float32)
        self.points = tight or bits.first_of_each(bits.splits(columns, len(sample))).tolist()
        self.ones = bits.unpack(columns[self.points], len(sample))
        self.moments = (mu - mu.mean()) ** np.arange(3, dtype=np.float32)[:, None]

    def best(self, count: int) -> Iterator[tuple[int, int]]:
        """Each point with its worse answer."""
        untried = np.ones(len(self.points), bool)
        for _ in range(min(count, len(self.points))):
            yes = self.moments @ self.ones.T
            sizes, sums, squares = np.stack((self.moments.sum(axis=1)[:, None] - yes, yes), axis=1)
            spreads = (sizes * squares - sums**2) / np.sqrt(abs(sizes) + 1e-6)
            place = int(np.argmin(np.where(untried, spreads.max(axis=0), np.inf)))
            untried[place] = False
            yield self.points[place], int(spreads[1, place] > spreads[0, place])

    def blame(self, point: int, label: int) -> None:
        """Neighbouring points score alike and fail alike. This makes the next query split the child that failed."""
        self.moments[:, self.ones[self.points.index(point)] == label] *= BLAME
