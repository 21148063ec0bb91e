"""The driver of the strategy search: its rounds, its memory, and the strategies that it returns.

A round is one walk from the root in one style. After a failure, the next round scores queries in another way, and has
more patience. So the search has no fixed breadth. A round that runs far longer than all earlier ones is abandoned, and
the trees that it has finished stay in the memo.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.errors import OutOfMemory
from exactaudit.minimax.descent import state
from exactaudit.minimax.descent.forest import Forest, Stored
from exactaudit.minimax.descent.state import (
    BEST,
    CHILD,
    DEPTH,
    ENTRIES,
    NONE,
    OPEN,
    OUTCOME,
    POINT,
    TREES,
    Memo,
    Style,
    Walk,
)
from exactaudit.minimax.descent.walk import has_room, index_entries, mark_descendants, open_node
from exactaudit.minimax.parameters import Parameters
from exactaudit.minimax.tree import Node

SLICE_TICKS = 10_000_000  # between two looks at the deadline
FIRST_ENTRIES = 1 << 10
MOST_FAILURES = 100  # The patience is then so great that the rounds must have tried every query that they are offered
FAILURES_KEPT = 0.7  # after a success, since the next depth is seldom much easier
# Each round draws its style from these ranges, since the best values differ from one instance to the next.
PATIENCE_GROWTH = 1.3, 1.9  # for each query that a node has left
SPREAD_POWER = 0.0, 0.5
REPAIRING_SHARE = 0.5  # of the rounds. A repair is quick, but may cling to a bad first query
HINTED_SHARE = 0.8  # of the rounds. The others cover for a hint that misleads
ROUND_GROWTH = 3  # A round is abandoned once the work so far is so many times what it was at the first failure
FIRST_STRATEGY_FACTOR = 200  # times the budget of `shallowest`
FIRST_BREADTH = 6  # `Style.breadth`, which grows with the failures
# In a *uniform* round every node tries two queries, whatever they take. That finds what lies behind a costly failure.
UNIFORM_SHARE = 0.5  # of the rounds, once two have failed
UNIFORM_WORK = 0.5  # as a share of all the work so far, after which such a round is abandoned


class Nodes(Protocol):
    """A kind of node, with its root in place. The root must not be settled."""

    points: Array  # the problem's point for each of the kind's own
    key_words: int
    levels: int  # more than the depth of any path
    ticks: Array  # one entry: the work so far
    node_ticks: float  # the work of a small node, in which patience is measured
    size_powers: tuple[float, float]  # the range from which `Style.size_power` is drawn

    @property
    def grafts(self) -> Sequence[Node]:
        """Strategies from elsewhere. The tree whose point is −2 − k stands for the k-th."""

    def walk_on(self, walk: Walk, memo: Memo, style: Style, deadline: Deadline) -> None:
        """Run the loop of `walk.py` for a slice of work."""


class Search:
    def __init__(self, nodes: Nodes, parameters: Parameters, room: int, rng: np.random.Generator) -> None:
        """`room` is the bytes for the memo and the trees."""
        self.nodes = nodes
        self.parameters = parameters
        self.room = room
        self.rng = rng
        entries = max(FIRST_ENTRIES, 1 << (2 * nodes.levels).bit_length())
        self.memo = state.new_memo(entries, nodes.key_words)
        self.walk = state.new_walk(nodes.levels, nodes.key_words, len(nodes.points), entries)
        self.failures = 0.0  # sets the patience
        self.rounds = 0
        self.hints = state.NO_HINTS
        self._style: Style | None = None  # of the round that is under way
        self._last_tick = math.inf  # at which that round is abandoned
        self._best: Stored | None = None
        self._known_point = NONE  # its first query

    def use_mirror_symmetry(self) -> None:
        """Halve the work. The version space must be closed under complement, with scores that are sums over points."""
        self.walk.registers[state.MIRRORS] = 1

    @property
    def unfinished_levels(self) -> int:
        """The levels of the path above the first node with a finished child. The work left is exponential in it."""
        has_child = self.walk.first_tree[: self.walk.registers[state.LEVEL]] != NONE
        return int(np.append(has_child, True).argmax())

    def seek(self, depth: int, deadline: Deadline) -> Stored | None:
        """A strategy of at most this depth, which is at least 1, or None if there seems to be none.

        After DeadlinePassed, the same call resumes. Raises OutOfMemory if the trees outgrow their room.
        """
        while self.failures < MOST_FAILURES:
            if strategy := self._round(depth, deadline):
                return strategy
        return None

    def shallowest(self, wanted: int, budget: Deadline) -> Stored | None:
        """The shallowest strategy that is easy to find, or None if that is deeper than `wanted`.

        A failure ends the search only once `wanted` is reached. The first strategy may take far more than the budget.
        """
        with suppress(DeadlinePassed):
            if self._best is None:
                self.seek(self.nodes.levels, budget.clock_only().within(FIRST_STRATEGY_FACTOR * budget.work_left))
            while self._best and self._best.depth > 1 and self.failures < MOST_FAILURES:
                if self._round(self._best.depth - 1, budget) is None and self._best.depth <= wanted:
                    break
        return self._best if self._best and self._best.depth <= wanted else None

    def _round(self, depth: int, deadline: Deadline) -> Stored | None:
        depth = min(depth, self.nodes.levels - 1)
        if self._style is None or self.walk.depth[0] > depth:
            self._style = self._next_style(depth)
            self.walk.registers[[OUTCOME, state.HAS_FAILED]] = OPEN, 0
            open_node(self.walk, 0, depth, self._known_point if self._style.repairs else NONE, self.nodes.ticks[0])
        while self.walk.registers[OUTCOME] == OPEN and self.nodes.ticks[0] < self._last_tick:
            deadline.check()
            if not has_room(self.walk, self.memo):
                self._make_room()
            self.nodes.walk_on(self.walk, self.memo, self._style, deadline)
            if self.walk.registers[state.HAS_FAILED] and self._last_tick == math.inf:
                self._last_tick = ROUND_GROWTH * self.nodes.ticks[0]
        self._style = None
        tree = int(self.walk.registers[OUTCOME])
        if tree in (OPEN, state.FAILED):
            self.failures += 1
            return None
        self.failures *= FAILURES_KEPT
        self._known_point = max(NONE, int(self.walk.trees[tree, POINT]))
        self._best = self._strategy(tree)
        return self._best

    def _next_style(self, depth: int) -> Style:
        rng, parameters = self.rng, self.parameters
        self.rounds += 1
        spend(30_000)
        effort = parameters.effort_growth**self.failures
        growth = rng.uniform(*PATIENCE_GROWTH) ** np.arange(depth + 1).clip(max=100)
        is_uniform = self.failures >= 2 and rng.random() < UNIFORM_SHARE
        self._last_tick = self.nodes.ticks[0] * (1 + UNIFORM_WORK) if is_uniform else math.inf
        return Style(
            tries=2 if is_uniform else 1,
            number=self.rounds,
            repairs=bool(rng.random() < REPAIRING_SHARE),
            effort=float(effort),
            patience=growth * (0 if is_uniform else self.nodes.node_ticks * parameters.patience * effort),
            size_power=math.exp(rng.uniform(*np.log(self.nodes.size_powers))),
            spread_power=rng.uniform(*SPREAD_POWER),
            breadth=FIRST_BREADTH + int(self.failures / 2),
            hints=self.hints if rng.random() < HINTED_SHARE else state.NO_HINTS,
        )

    def _strategy(self, tree: int) -> Stored:
        is_used = np.zeros(tree + 1, bool)
        is_used[tree] = True
        trees, _ = self._kept_trees(is_used)
        asks = trees[:, POINT] >= 0
        trees[asks, POINT] = self.nodes.points[trees[asks, POINT]]
        is_mirrored = self.walk.registers[state.MIRRORS] and self.walk.literal[0] >= 0
        mirrored = 1 - int(self.walk.literal[0]) % 2 if is_mirrored else None
        root = Forest(trees, self.nodes.grafts, mirrored).node(len(trees) - 1)
        assert isinstance(root, Stored)  # as every graft is
        return root

    def _kept_trees(self, is_used: Array) -> tuple[Array, Array]:
        """A copy of the flagged trees and their descendants, and each old tree's new number."""
        is_used[state.LEAF_TREE] = True
        mark_descendants(self.walk.trees, is_used)
        numbers = np.cumsum(is_used, dtype=np.int32) - 1
        trees = self.walk.trees[: len(is_used)][is_used]
        trees[:, CHILD:] = numbers[trees[:, CHILD:]]
        spend(30_000 + 5 * len(is_used) + 30 * len(trees))
        return trees, numbers

    def _make_room(self) -> None:
        """Double whichever is full. If that would take too much memory, forget the shallower half of the memo."""
        walk, memo = self.walk, self.memo
        entries = int(walk.registers[ENTRIES])
        # While it is copied, an array takes its old room too.
        if entries + self.nodes.levels >= len(memo.keys):
            if 3 * sum(each.nbytes for each in memo) <= self.room // 2:
                self._rebuild_memo(2 * len(memo.keys), slice(entries))
            else:
                self._forget()
        else:
            if 3 * walk.trees.nbytes <= self.room // 2:
                self.walk = walk._replace(trees=np.vstack((walk.trees, np.zeros_like(walk.trees))))
            else:
                self._forget()
                self._drop_unused_trees()

    def _forget(self) -> None:
        facts = self.memo.facts[: self.walk.registers[ENTRIES]]
        depths = np.where(facts[:, BEST] == NONE, 0, self.walk.trees[facts[:, BEST], DEPTH])
        self._rebuild_memo(len(self.memo.keys), np.flatnonzero(depths > np.median(depths)) if len(depths) else slice(0))

    def _rebuild_memo(self, capacity: int, kept: Array | slice) -> None:
        keys, facts = self.memo.keys[kept], self.memo.facts[kept]
        self.memo = state.new_memo(capacity, self.nodes.key_words)
        self.memo.keys[: len(keys)] = keys
        self.memo.facts[: len(keys)] = facts
        self.walk.registers[ENTRIES] = len(keys)
        index_entries(self.memo, len(keys))
        spend(50 * len(keys) + 5 * keys.size)

    def _drop_unused_trees(self) -> None:
        walk = self.walk
        holders = self.memo.facts[: walk.registers[ENTRIES], BEST], walk.first_tree[: walk.registers[state.LEVEL] + 1]
        is_used = np.zeros(walk.registers[TREES], bool)
        is_used[: len(self.nodes.points) + 1] = True
        for held in holders:
            is_used[held[held != NONE]] = True
        trees, numbers = self._kept_trees(is_used)
        if 4 * (len(trees) + self.nodes.levels) > 3 * len(walk.trees):
            raise OutOfMemory("the strategy outgrew the cap on memory")
        walk.trees[: len(trees)] = trees
        walk.registers[TREES] = len(trees)
        for held in holders:
            held[held != NONE] = numbers[held[held != NONE]]


def run_slice(advance: Any, arrays: Any, walk: Walk, memo: Memo, style: Style, deadline: Deadline) -> None:
    """`Nodes.walk_on` for a compiled kind."""
    before = int(arrays.ticks[0])
    advance(arrays, walk, memo, style, before + 1 + int(min(SLICE_TICKS, 1e9 * deadline.work_left)))
    spend(15_000 + arrays.ticks[0] - before)
