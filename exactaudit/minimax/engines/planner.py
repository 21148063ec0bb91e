"""Short heuristic searches for a strategy on enumerated hypotheses, which `descent` plans its nodes with.

Each search runs the kernel with only the best few queries at each node, which is its *breadth*, and with a scoring rule
that varies at random. A strategy that it finds is right for the hypotheses that it was given. A failure proves nothing,
unless the breadth left no query out: only then does the planner return a refutation.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.minimax.kernel.search import heuristic_search
from exactaudit.minimax.kernel.state import NONE, Heuristic
from exactaudit.minimax.kernel.tables import Layout
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import Node
from exactaudit.problem.objective import Answers
from exactaudit.specifying.hitting import CoverSolvers
from exactaudit.specifying.windows import Centre, Core

FIRST_BREADTH = 2
TERMS_PER_WORK = 500_000  # of a linear program. A larger one would take most of the budget
HINTED_SHARE = 0.8  # of the searches follow a hint. The others cover for a hint that misleads


class Hint(NamedTuple):
    """What the specifying sets of a node's centres say about it, on the widest axis."""

    refuted: bool = False  # some centre has no specifying set within the depth, so the node has no strategy
    core: tuple[int, ...] = ()  # the positions of the hypotheses that make the sets so large
    centre: Array | None = None  # a labeling whose smallest set takes most of the depth
    points: tuple[int, ...] = ()  # that set. While the centre survives, a strategy has little choice but to ask these


class Planner:
    """A node is given as `members`, a bit set of the layout's hypotheses."""

    def __init__(self, layout: Layout, settings: Settings, rng: np.random.Generator) -> None:
        self.layout = layout
        self.settings = settings
        self.rng = rng
        self._root_centres: list[Centre] = []  # kept, since they remember what they have found out

    def hint(self, members: Array, depth: int, inherited: Hint, budget: Deadline) -> Hint:
        """Look for the smallest specifying sets of two centres. If neither set is large, the inherited one stands."""
        if not self.settings.parameters.hints:
            return Hint()
        best = Hint()
        solvers = CoverSolvers(terms=int(min(self.settings.most_terms, budget.work_left * TERMS_PER_WORK)))
        for share, centre in zip((1 / 2, 1), self._centres(members), strict=True):
            points, core = _small_set(centre, depth, budget.within(math.inf, share), solvers)
            if core and points is None:
                return Hint(refuted=True, core=tuple(core))
            if points and len(points) > max(len(best.points), 2 * depth // 3):
                best = Hint(core=(*best.core, *core), centre=centre.row, points=tuple(points))
        return best if best.points else Hint(centre=inherited.centre, points=inherited.points)

    def _centres(self, members: Array) -> list[Centre]:
        """The members that are nearest to the two constant labelings."""
        listed = self.layout.leading
        spend(len(listed.rows))
        positions = np.flatnonzero(bits.unpack(members[None], len(listed.rows))[0])
        is_root = len(positions) == len(listed.rows)
        if is_root and self._root_centres:
            return self._root_centres
        constants = bits.rows_of([0, (1 << listed.size) - 1], listed.size)
        centres = [Centre(listed, positions, constant) for constant in constants]
        if is_root:
            self._root_centres = centres
        return centres

    def solve(self, members: Array, depth: int, hint: Hint, budget: Deadline) -> Node | Refutation | None:
        """Run ever broader searches, until one finds a strategy or leaves no query out. None if the budget ends."""
        breadth = FIRST_BREADTH
        with suppress(DeadlinePassed):
            while not (strategy := self._seek(members, depth, breadth, hint, budget)):
                if self._is_complete(depth, breadth):
                    return Refutation(depth)
                breadth += 1 + breadth // 2
                budget.check()
            return strategy
        return None

    def greedy(self, hint: Hint, deadline: Deadline) -> Node:
        """The strategy for the whole layout that takes the best-scored query at every node. Only the clock stops it."""
        everyone, any_depth = self.layout.members(Answers()), len(self.layout.points)
        strategy = self._seek(everyone, any_depth, 1, hint, deadline.clock_only())
        assert strategy is not None
        return strategy

    def shallowest(self, depth: int, hint: Hint, budget: Deadline) -> Node | Refutation:
        """The shallowest strategy for the whole layout that is easy to find. It may be deeper than `depth`.

        The breadth grows only as long as the strategy is deeper than that.
        """
        everyone, breadth = self.layout.members(Answers()), FIRST_BREADTH
        best = self.greedy(hint, budget)
        with suppress(DeadlinePassed):
            while best.depth > 1:
                budget.check()
                if shallower := self._seek(everyone, best.depth - 1, breadth, hint, budget):
                    best = shallower
                elif best.depth <= depth:
                    break
                elif self._is_complete(best.depth - 1, breadth):
                    return Refutation(depth)
                else:
                    breadth *= 3
        return best

    def _is_complete(self, depth: int, breadth: int) -> bool:
        """The kernel tries every query in the last two levels, whatever the breadth is."""
        return depth <= 2 or breadth >= len(self.layout.points)

    def _seek(self, members: Array, depth: int, breadth: int, hint: Hint, budget: Deadline) -> Node | None:
        layout, rng = self.layout, self.rng
        damping = int(rng.integers(1, 4))
        heuristic = Heuristic(breadth, 0.0, damping, NONE, layout.table.queries)
        if rng.random() < self.settings.parameters.conflict_share:
            gap = layout.tolerance * rng.uniform(0.85, 1) + 1e-6
            heuristic = heuristic._replace(gap=gap, damping=damping - 1)
        if hint.centre is not None and rng.random() < HINTED_SHARE:
            spend(layout.leading.rows.size)
            positions = np.flatnonzero((layout.leading.rows == hint.centre).all(axis=1))
            if len(positions):  # a sample may lack the centre
                heuristic = heuristic._replace(centre=int(positions[-1]), favoured=layout.queries_of(hint.points))
        return heuristic_search(layout, members, depth, heuristic, self.settings, budget)


def _small_set(centre: Centre, depth: int, turn: Deadline, solvers: CoverSolvers) -> tuple[list[int] | None, list[int]]:
    """The smallest specifying set found within the depth, and the hypotheses that rule out any smaller one.

    It stops at a set that leaves two queries to spare, since that does not constrain a strategy much.
    """
    points: list[int] | None = None
    with suppress(DeadlinePassed):
        while points is None or len(points) >= depth - 1:
            found = centre.specify(depth if points is None else len(points) - 1, turn, solvers)
            if isinstance(found, Core):
                return points, found.members
            points = found
    return points, []
