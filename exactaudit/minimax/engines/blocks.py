"""The engine `blocks`: strategies for pools on which no search finishes a whole tree.

The points are divided into *blocks*, and the tolerance is shared out among them. Each block is then audited as a pool
of its own, one after another. A score is the sum of the blocks' scores, so its range is at most the sum of theirs. The
depths add up too, but the trees need not be multiplied out.

A division into fewer blocks usually gives a shallower strategy, and takes far longer to solve. So the engine goes from
many blocks to few. Whenever a division is unfinished, it doubles the work, and gives some to the best division too.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import TICKS, Deadline, DeadlinePassed, spend
from exactaudit.errors import OutOfMemory
from exactaudit.minimax.descent.forest import Stored
from exactaudit.minimax.descent.kinds import HYPOTHESIS_TICKS, listed_search, ordered_search
from exactaudit.minimax.descent.ranked import bytes_per_hypothesis, ranked
from exactaudit.minimax.descent.search import Search
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.shared import Shared
from exactaudit.minimax.tree import LEAF, Node, checklist, in_turn
from exactaudit.minimax.undecided import undecided
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers, sums_of
from exactaudit.problem.question import heaviest_points

FIRST_BLOCK = 12  # points
MOST_BLOCKS = 200
FEWER = 0.7  # blocks in each division than in the last
FIRST_WORK = 0.1  # for one pass over a division
MOST_WORK = 1e7


class Block:
    def __init__(self, engine: "Blocks", points: Array, tolerances: list[int], room: int) -> None:
        self.engine = engine
        self.points = points
        self.coefficients = engine.coefficients[:, points]
        self.tolerances = tolerances
        self.room = room
        self.strategy = checklist(points[heaviest_points(self.coefficients, tolerances)].tolist())
        self.is_solved = self.strategy is LEAF  # whether a search has finished a tree, however deep
        self._search: Search | None = None

    def improve(self, budget: Deadline) -> None:
        with suppress(DeadlinePassed, OutOfMemory):
            if self._search is None and not self.is_solved:
                self._search = self._new_search(budget)
            while self._search and self.strategy.depth > 1:
                found = self._search.seek(self.strategy.depth - self.is_solved, budget)
                self.strategy, self.is_solved = found or self.strategy, True
                if found is None:
                    break
        self.is_solved |= self.strategy.depth <= 1

    def _new_search(self, budget: Deadline) -> Search | None:
        engine, clock = self.engine, budget.clock_only()
        space = engine.problem.space.restricted(self.points)
        assert space is not None
        if order := space.partial_order():
            left = undecided(order, Answers(), self.coefficients, self.tolerances)
            return ordered_search(
                left._replace(points=self.points[left.points]), engine.parameters, self.room, engine.rng
            )
        most = self.room // bytes_per_hypothesis(space.size, len(self.tolerances))
        labelings = space.labelings_that_fit(
            Answers(), min(most, int(budget.work_left * TICKS / HYPOTHESIS_TICKS)), clock
        )
        if labelings is None:
            return None
        rows = bits.packed(labelings, space.size).copy()
        items = ranked(rows, lambda part: sums_of(rows[part], self.coefficients.T, clock), self.tolerances, clock)
        if items is None:
            self.strategy = LEAF
            return None
        search = listed_search(items, self.points, engine.parameters, self.room // 2, engine.rng)
        if space.has_complements:
            search.use_mirror_symmetry()
        return search


class Blocks:
    def __init__(
        self, problem: Problem, answers: Answers, settings: Settings, shared: Shared, rng: np.random.Generator
    ) -> None:
        assert problem.score_coefficients is not None
        self.problem = problem
        self.coefficients = problem.score_coefficients
        self.parameters = settings.parameters
        self.room = settings.room // 12  # for one division
        self.shared = shared
        self.rng = rng
        order = problem.space.partial_order()
        known = order.forced(answers) if order else answers
        self._points, self._ties = _sorted(problem, np.flatnonzero(~bits.to_flags(known.asked, problem.size)))
        self._count = min(MOST_BLOCKS, max(2, len(self._points) // FIRST_BLOCK))
        self._latest = self._best = self._division(self._count)
        self._waiting = list(self._latest)  # the blocks that the current pass has still to visit
        self._work = FIRST_WORK

    def step(self, lower: int, upper: int, turn: Deadline) -> Node | None:
        """The engine retires once `descent` has done better, or no pass can use the work that it is given."""
        while not isinstance(self.shared.best(), Stored) and self._work < MOST_WORK:
            self._best = min(self._latest, self._best, key=_depth)
            if _depth(self._best) < upper:
                return in_turn([block.strategy for block in self._best])
            turn.check()
            if not self._waiting:
                self._start_pass()
            block = self._waiting.pop()
            block.improve(turn.clock_only().within(self._work * len(block.points) / len(self._points)))
        self._latest = self._best = self._waiting = []  # to free their memory
        self._work = MOST_WORK
        return None

    def _start_pass(self) -> None:
        if self._count > 2 and all(block.is_solved for block in self._latest):
            self._count = max(2, int(FEWER * self._count))
            self._latest = self._division(self._count)
        else:
            self._work *= 2
        self._waiting = list(self._latest)
        if self._best is not self._latest:
            self._waiting += self._best

    def _division(self, count: int) -> list[Block]:
        """Blocks of about equal size. A cut moves by up to a third of a block, to where the fewest features tie."""
        size = len(self._points)
        slack = size // count // 3
        cuts = [0]
        for even in range(1, count):
            places = even * size // count + np.array(sorted(range(-slack, slack + 1), key=abs))
            cuts.append(int(places[self._ties[places].argmin()]))
        parts = [self._points[start:stop] for start, stop in pairwise([*cuts, size]) if start < stop]
        tolerances = self.problem.question.tolerances
        by_axis = [_shares(abs(line), parts, each) for line, each in zip(self.coefficients, tolerances, strict=True)]
        spend(200_000 * count * len(tolerances))
        return [
            Block(self, part, list(shares), self.room // count) for part, *shares in zip(parts, *by_axis, strict=True)
        ]


def _depth(division: Sequence[Block]) -> int:
    return sum(block.strategy.depth for block in division)


def _sorted(problem: Problem, points: Array) -> tuple[Array, Array]:
    """The points in lexicographic order, and for each the number of leading features that tie with the point before.

    The feature with the fewest values leads. So blocks tend to be constant in it, and to have few hypotheses.
    """
    ranks = problem.space.points.ranks[:, points]
    ranks = ranks[np.argsort([len(np.unique(each)) for each in ranks], kind="stable")]
    order = np.lexsort(ranks[::-1])
    ranks = ranks[:, order]
    return points[order], (ranks != np.roll(ranks, 1, axis=1)).argmax(axis=0)


def _shares(weights: Array, parts: list[Array], tolerance: int) -> list[int]:
    """Divide a tolerance in proportion to the parts' weights. A share is rounded to whole points, to waste little."""
    shares = []
    weight_left = sum(int(weights[part].sum()) for part in parts)
    for part in parts[:-1]:
        weight = int(weights[part].sum())
        typical = max(1, int(np.sort(weights[part])[3 * len(part) // 4]))
        due = tolerance * weight // max(1, weight_left)
        shares.append(min(tolerance, (due + typical // 2) // typical * typical))
        tolerance -= shares[-1]
        weight_left -= weight
    return [*shares, tolerance]
