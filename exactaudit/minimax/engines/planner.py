"""Short searches for a strategy on some hypotheses in hand. They try few queries, so most failures prove nothing."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.minimax.kernel.search import seek
from exactaudit.minimax.kernel.state import NONE, Heuristic
from exactaudit.minimax.kernel.tables import Layout
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import Node
from exactaudit.problem.objective import Answers
from exactaudit.specifying.hitting import CoverSolvers
from exactaudit.specifying.windows import Centre, Core

FIRST_BREADTH = 2
TERMS_PER_WORK = 500_000  # a larger linear program would take most of a budget
# The shares of searches that score by conflicts, and that take the advice. A blind spot of one is not another's.
BY_CONFLICTS, ADVISED = 0.7, 0.8


class Advice(NamedTuple):
    """What the specifying sets of a node's centres say, on the widest axis."""

    refuted: bool = False  # one has no set within the depth
    core: tuple[int, ...] = ()  # the hypotheses that make the sets so large
    centre: Array | None = None  # a labeling whose set takes most of the depth
    points: tuple[int, ...] = ()  # that set, which leaves a strategy little choice while the centre survives


class Planner:
    def __init__(self, layout: Layout, settings: Settings, rng: np.random.Generator) -> None:
        self.layout, self.settings, self.rng = layout, settings, rng
        self._kept: list[Centre] = []

    def advise(self, members: Array, depth: int, earlier: Advice, budget: Deadline) -> Advice:
        """The centres are the members nearest to the two constants. If they say nothing, `earlier` stands."""
        advice = Advice()
        solvers = CoverSolvers(terms=int(min(self.settings.most_terms, budget.work_left * TERMS_PER_WORK)))
        for share, centre in zip((1 / 2, 1), self._centres(members), strict=True):
            turn, points, core = budget.within(math.inf, share), None, []
            with suppress(DeadlinePassed):
                while points is None or len(points) >= depth - 1:
                    most = depth if points is None else len(points) - 1
                    if isinstance(found := centre.specify(most, turn, solvers), Core):
                        core = found.members
                        break
                    points = found
            if core and points is None:
                return Advice(True, tuple(core))
            if points and len(points) > max(len(advice.points), 2 * depth // 3):
                advice = Advice(False, (*advice.core, *core), centre.row, tuple(points))
        return advice if advice.points else Advice(False, (), earlier.centre, earlier.points)

    def _centres(self, members: Array) -> list[Centre]:
        """Those of the whole list are kept, with all that they have found out."""
        listed = self.layout.leading
        spend(len(listed.rows))
        positions = np.flatnonzero(bits.unpack(members[None], len(listed.rows))[0])
        if self._kept and len(positions) == len(listed.rows):
            return self._kept
        centres = [Centre(listed, positions, row) for row in bits.rows_of([0, (1 << listed.size) - 1], listed.size)]
        if len(positions) == len(listed.rows):
            self._kept = centres
        return centres

    def solve(self, members: Array, depth: int, advice: Advice, budget: Deadline) -> Node | Refutation | None:
        """Ever broader searches, until one finds a strategy or leaves no query out."""
        breadth = FIRST_BREADTH
        with suppress(DeadlinePassed):
            while not (found := self._seek(members, depth, breadth, advice, budget)):
                if self._is_complete(depth, breadth):
                    return Refutation(depth)
                breadth += 1 + breadth // 2
                budget.check()
            return found
        return None

    def greedy(self, advice: Advice, deadline: Deadline) -> Node:
        """The first choice at every node of the whole list. Only the clock stops it."""
        plan = self._seek(self.layout.members(Answers()), len(self.layout.points), 1, advice, deadline.clock_only())
        assert plan is not None
        return plan

    def sketch(self, depth: int, advice: Advice, budget: Deadline) -> Node | Refutation:
        """The shallowest strategy for the whole list that is easy to find. It tries harder to get within `depth`."""
        members, breadth, plan = self.layout.members(Answers()), FIRST_BREADTH, self.greedy(advice, budget)
        with suppress(DeadlinePassed):
            while plan.depth > 1:
                budget.check()
                if found := self._seek(members, plan.depth - 1, breadth, advice, budget):
                    plan = found
                elif plan.depth <= depth:
                    break
                elif self._is_complete(plan.depth - 1, breadth):
                    return Refutation(depth)
                else:
                    breadth *= 3
        return plan

    def _is_complete(self, depth: int, breadth: int) -> bool:
        return depth <= 2 or breadth >= len(self.layout.points)

    def _seek(self, members: Array, depth: int, breadth: int, advice: Advice, budget: Deadline) -> Node | None:
        layout, rng = self.layout, self.rng
        heuristic = Heuristic(breadth, 0.0, int(rng.integers(1, 4)), NONE, layout.table.queries)
        if rng.random() < BY_CONFLICTS:
            heuristic = heuristic._replace(
                gap=layout.tolerance * rng.uniform(0.85, 1) + 1e-6, damping=heuristic.damping - 1
            )
        if advice.centre is not None and rng.random() < ADVISED:
            spend(layout.leading.rows.size)
            for centre in np.flatnonzero((layout.leading.rows == advice.centre).all(axis=1)).tolist():
                heuristic = heuristic._replace(centre=centre, favoured=layout.queries_of(advice.points))
        return seek(layout, members, depth, heuristic, self.settings, budget)
