"""Nodes of a version space that is not enumerated. This kind needs only the oracle, and runs the loop in Python.

A node holds a sample of its hypotheses. It takes the first query of a *plan*, which is a strategy for the sample. A
child that fails adds its sample to its parent's, and the parent plans again. A node is enumerated as soon as that looks
cheaper than an oracle call at each leaf below it. It is then solved by a search of its own, as a *graft*.

The invariant is that samples only steer. A node is settled only if the oracle says so.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import TICKS, Deadline, DeadlinePassed, spend
from exactaudit.errors import OutOfMemory
from exactaudit.minimax.descent.kinds import HYPOTHESIS_TICKS, listed_search
from exactaudit.minimax.descent.ranked import Ranked, bytes_per_hypothesis, ranked, ranked_by
from exactaudit.minimax.descent.search import Search
from exactaudit.minimax.descent.state import DEEPEST, LEAF_TREE, NONE, OPEN, Memo, Style, Walk, solved_by
from exactaudit.minimax.descent.walk import add_tree, walker
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers

MOST_SAMPLED = 8_000  # hypotheses at one node
DEEPEST_GUESS = 12  # a node that seems to need more queries gets the sample and the work of this depth
WASTED_SHARE = 0.25  # of the work may go to enumerations that are given up
FIRST_LEAFINESS = 0.5  # before any graft has shown it
SOLVING_TICKS = 500  # that a graft gets for each hypothesis, before the round's effort multiplies it
KEPT_SEARCHES = 16  # of enumerated nodes, for the next round. Each has a memo of its own
LEAST_SEARCH_BYTES = 2 << 20  # for the memo and the trees of such a search, however low the cap is
GRAFT_BYTES = 600  # apart from its array of trees


@dataclass
class Frame:
    """A node on the path."""

    answers: Answers
    rows: Array  # its sample
    scores: Array
    guess: int = DEEPEST_GUESS  # at the queries that it needs
    plan: Node = LEAF  # which here means that there is none
    plan_is_inherited: bool = False  # it is a part of the parent's plan


class Enumerated(NamedTuple):
    search: Search
    hypotheses: int


class SampledNodes:
    size_powers = 1.0, 1.0  # The searches that plan a node draw their own

    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, rng: np.random.Generator) -> None:
        self.oracle = oracle
        self.problem = problem = oracle.problem
        self.settings = settings
        self.parameters = settings.parameters
        self.rng = rng
        self.points = np.arange(problem.size)
        self.key_words = 2 * bits.words_for(problem.size)
        self.levels = min(problem.size, DEEPEST) + 1
        self.ticks = np.zeros(1, np.int64)
        self.node_ticks = 2e6
        self.grafts: list[Node] = []
        self._graft_bytes = 0
        self._leafiness = FIRST_LEAFINESS  # the nodes of a strategy over 2^guess, as the grafts so far have shown it
        self._credit = 0.0  # of work, for enumerations that may be given up
        self._most_enumerated = (
            settings.room // 8 // bytes_per_hypothesis(problem.size, len(problem.question.tolerances))
        )
        self._most_sampled = max(2, min(MOST_SAMPLED, self._most_enumerated // 8))
        no_rows = bits.rows_of([], problem.size)
        self._path = [Frame(answers, no_rows, problem.scores(no_rows, Deadline()))]
        self._searches: dict[Answers, Enumerated] = {}  # of the latest enumerated nodes, the oldest first
        self._too_many: dict[Answers, int] = {}  # a number of hypotheses that the node could not be enumerated within
        self._walk_on = walker(SampledNodes._enter, SampledNodes._next_query)

    def walk_on(self, walk: Walk, memo: Memo, style: Style, deadline: Deadline) -> None:
        """One step that does any work."""
        self._walk, self._turn = walk, deadline
        with np.errstate(over="ignore"):  # the memo's hash wraps around
            self._walk_on(self, walk, memo, style, self.ticks[0] + 1)

    def _enter(self, level: int, point: int, label: int, depth: int, key: Array) -> int:
        parent = self._path[level - 1]
        agrees = bits.column(parent.rows, point) == label
        spend(60_000 + 20 * len(agrees))
        child = Frame(parent.answers.plus(point, label), parent.rows[agrees], parent.scores[agrees])
        child.guess = min(depth, DEEPEST_GUESS)
        if parent.plan.point == point:
            planned = parent.plan.child(label)
            child.guess = min(child.guess, planned.depth + 1)
            if not parent.plan_is_inherited:  # two levels down, the sample would be too thin
                child.plan, child.plan_is_inherited = planned, True
        self._path[level:] = [child]
        key[:] = bits.rows_of(child.answers, self.problem.size).ravel()
        return OPEN

    def _next_query(self, level: int, depth: int, tried: int, known_point: int, style: Style) -> int:
        meter = Deadline()
        try:
            if tried > 0:  # a graft that fails has no query, so this node is not enumerated
                failed = self._path[level + 1]
                self._add_to_sample(self._path[level], failed.rows, failed.scores)
                return self._plan(self._path[level], depth, style)
            return self._first_query(self._path[level], depth, known_point, style)
        finally:
            self.ticks[0] += 1 + round(TICKS * meter.work_done)
            self._credit += meter.work_done
            # A moving average, in which an enumeration counts as only a few nodes.
            self.node_ticks += (min(TICKS * meter.work_done, 3 * self.node_ticks) - self.node_ticks) / 20

    def _first_query(self, frame: Frame, depth: int, known_point: int, style: Style) -> int:
        if self._is_settled(frame):
            return solved_by(LEAF_TREE)
        if depth == 0:
            return NONE
        if enumerated := self._enumerated(frame):
            return self._graft(frame, enumerated, depth, style)
        if known_point != NONE:
            frame.plan = LEAF
            return 2 * known_point
        if frame.plan_is_inherited and frame.plan is not LEAF:
            return _first_literal(frame.plan)
        return self._plan(frame, depth, style)

    def _is_settled(self, frame: Frame) -> bool:
        """A conflict in the sample says no. Only the oracle can say yes."""
        if self.problem.question.unsettled_axes(frame.scores):
            return False
        pair = VersionSpace(self.oracle, frame.answers, self._turn, extreme_witnesses=True).conflict()
        if pair is not None:
            self._add_to_sample(frame, bits.rows_of(pair, self.problem.size), self.oracle.store.scores(list(pair)))
        return pair is None

    def _add_to_sample(self, frame: Frame, rows: Array, scores: Array) -> None:
        rows, scores = np.vstack((rows, frame.rows)), np.vstack((scores, frame.scores))
        spend(30_000 + 100 * len(rows) + 10 * scores.size)
        kept = bits.first_of_each(rows)
        if len(kept) > self._most_sampled:  # the newest stay, and so do the extremes of each score
            extremes = np.append(scores[kept].argmin(axis=0), scores[kept].argmax(axis=0))
            kept = np.union1d(kept[: self._most_sampled], kept[extremes])
        frame.rows, frame.scores = rows[kept], scores[kept]

    def _search_of(self, items: Ranked | None) -> Search:
        assert items is not None  # the node is not settled
        room = max(self.settings.room // (8 * KEPT_SEARCHES), LEAST_SEARCH_BYTES)
        return listed_search(items, self.points, self.parameters, room, self.rng)

    def _hints_for(self, frame: Frame, style: Style) -> Array:
        return style.hints[frame.answers.admit_rows(style.hints[:, 0])] if len(style.hints) else style.hints

    def _plan(self, frame: Frame, depth: int, style: Style) -> int:
        """Planning cannot be resumed, so it may outlast the turn."""
        parameters, clock = self.parameters, self._turn.clock_only()
        count = min(int(parameters.samples * parameters.sample_growth**frame.guess), self._most_sampled // 2)
        missing = count - 3 * len(frame.rows) // 4  # an inherited hypothesis is worth less than a fresh one
        if missing > count // 4 and len(rows := self.oracle.contenders(frame.answers, missing, self.rng, clock)):
            self._add_to_sample(frame, rows, self.problem.scores(rows, clock))
        tolerances = self.problem.question.tolerances
        search = self._search_of(ranked(frame.rows.copy(), frame.scores.__getitem__, tolerances, clock))
        search.hints = self._hints_for(frame, style)
        work = style.effort * parameters.planning_work * parameters.planning_growth**frame.guess
        plan = search.shallowest(depth, clock.within(work))
        frame.plan, frame.plan_is_inherited = plan or LEAF, False
        return NONE if plan is None else _first_literal(plan)

    def _enumerated(self, frame: Frame) -> Enumerated | None:
        """A search of all the node's hypotheses, if they can be enumerated in the work that its leaves would take."""
        if frame.answers in self._searches:
            return self._searches[frame.answers]
        if frame.guess < self.parameters.enumerated_depth or not self.oracle.solver.automatic:
            return None
        ticks = self._leafiness * 2**frame.guess * self.node_ticks
        most = min(int(ticks / HYPOTHESIS_TICKS), self._most_enumerated)
        if self._credit < 0 or most <= 2 * self._too_many.get(frame.answers, 0):
            return None
        attempt, rows = self._turn.clock_only().within(ticks / TICKS), None
        with suppress(DeadlinePassed):
            rows = self.oracle.enumerate(frame.answers, most, attempt)
        if rows is None:
            self._too_many[frame.answers] = most
            self._credit -= attempt.work_done / WASTED_SHARE
            return None
        own_rows = rows.copy()  # the class may have returned its own list
        search = self._search_of(ranked_by(self.problem, own_rows, self._turn.clock_only()))
        self._searches[frame.answers] = Enumerated(search, len(rows))
        held = sum(each.hypotheses for each in self._searches.values())
        while len(self._searches) > KEPT_SEARCHES or held > self._most_enumerated:
            held -= self._searches.pop(next(iter(self._searches))).hypotheses
        return self._searches[frame.answers]

    def _graft(self, frame: Frame, enumerated: Enumerated, depth: int, style: Style) -> int:
        search, hypotheses = enumerated
        search.hints = self._hints_for(frame, style)
        work = style.effort * (self.parameters.solving_work + SOLVING_TICKS * hypotheses / TICKS)
        strategy = search.shallowest(depth, self._turn.clock_only().within(work))
        if strategy is None:
            return NONE
        self._graft_bytes += GRAFT_BYTES + strategy.forest.trees.nbytes
        if self._graft_bytes > self.settings.room // 4:
            raise OutOfMemory("the strategy outgrew the cap on memory")
        self.grafts.append(strategy)
        self._leafiness = math.sqrt(self._leafiness * len(strategy.forest.trees) / 2**frame.guess)
        return solved_by(add_tree(self._walk, -1 - len(self.grafts), strategy.depth))


def _first_literal(plan: Node) -> int:
    """The deeper child fails sooner."""
    return 2 * plan.point + (plan.child(1).depth > plan.child(0).depth)
