"""The loop of the strategy search: depth first, with a limit on the depth, for any kind of node.

A node tries its queries from the most promising down, and for each query the harder child first. It fails once its
patience has run out, so a failure proves nothing. Trees stay in the memo from round to round.

The invariant is that every tree is a strategy for the node under whose key it is stored. That rests on the kind of node
alone: it must call a node settled only if it is, and give two nodes one key only if they have the same strategies.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import also_inlined, compiled, like
from exactaudit.minimax.descent.state import (
    BEST,
    CHILD,
    DEPTH,
    ENTRIES,
    FAILED,
    FAILED_DEPTH,
    FAILED_ROUND,
    HAS_FAILED,
    LEAF_TREE,
    LEVEL,
    MIRRORS,
    NONE,
    OPEN,
    OUTCOME,
    POINT,
    TREES,
    Memo,
    Style,
    Walk,
    new_memo,
)

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, with evenly mixed bits


def walker(enter: Callable[..., int], next_query: Callable[..., int]) -> Callable[..., None]:
    """The loop for one kind of node, as a function that may be compiled or run as it is.

    `nodes` holds the kind's own data for each level of the path, and counts its work in `nodes.ticks[0]`.

    `enter(nodes, level, point, label, depth, key)` makes the node at this level, as its parent's child for this answer.
    It returns a tree of at most this depth, or FAILED. Or it writes the node's key and returns OPEN.

    `next_query(nodes, level, depth, tried, known_point, style)` returns a literal, NONE, or `solved_by(tree)`. If
    `tried` is above 0, the previous query has failed, and the next level still holds the child that did.
    """

    def walk_on(nodes: Any, walk: Walk, memo: Memo, style: Style, last_tick: int) -> None:
        """Go on until the root has an outcome, the work is done, or the memo or the trees need more room."""
        while walk.registers[OUTCOME] == OPEN and nodes.ticks[0] < last_tick and has_room(walk, memo):
            level = walk.registers[LEVEL]
            depth = walk.depth[level]
            if walk.literal[level] == NONE:
                tried = walk.tried[level]
                is_owed = tried < style.tries + (walk.known_point[level] != NONE)
                if is_owed or nodes.ticks[0] - walk.started[level] < style.patience[depth]:
                    walk.literal[level] = next_query(nodes, level, depth, tried, walk.known_point[level], style)
                walk.tried[level] += 1
                walk.first_tree[level] = NONE
            if walk.literal[level] <= NONE:
                _close(walk, memo, style, NONE - 1 - walk.literal[level] if walk.literal[level] < NONE else FAILED)
                continue
            label = (walk.literal[level] & 1) ^ (walk.first_tree[level] != NONE)
            outcome = enter(nodes, level + 1, walk.literal[level] >> 1, label, depth - 1, walk.keys[level + 1])
            if outcome == OPEN:
                outcome = _recall_or_open(walk, memo, style, nodes.ticks[0])
            if outcome != OPEN:
                _close(walk, memo, style, _take(walk, outcome))

    return walk_on


@also_inlined
def has_room(walk: Walk, memo: Memo) -> bool:
    """One step may close every node of the path."""
    levels = len(walk.depth)
    return walk.registers[TREES] + levels < len(walk.trees) and walk.registers[ENTRIES] + levels < len(memo.keys)


@also_inlined
def _slot(memo: Memo, key: Array) -> int:
    """The slot that holds this key, or the empty one where it belongs."""
    mixed = np.uint64(0)
    for word in key:
        mixed = (mixed ^ word) * MULTIPLIER
        mixed ^= mixed >> np.uint64(32)
    last = len(memo.slots) - 1
    slot = np.int64((mixed * MULTIPLIER) >> np.uint64(33)) & last
    while memo.slots[slot] != NONE:
        word = 0
        while word < len(key) and memo.keys[memo.slots[slot], word] == key[word]:
            word += 1
        if word == len(key):
            break
        slot = (slot + 1) & last
    return slot  # type: ignore[return-value]


@also_inlined
def open_node(walk: Walk, level: int, depth: int, known_point: int, ticks: int) -> None:
    walk.registers[LEVEL] = level
    walk.depth[level] = depth
    walk.started[level] = ticks
    walk.known_point[level] = known_point
    walk.tried[level] = 0
    walk.literal[level] = NONE


@also_inlined
def _recall_or_open(walk: Walk, memo: Memo, style: Style, ticks: int) -> int:
    """The outcome that the memo has for the child that was just entered. If it has none, go down to that child."""
    level = walk.registers[LEVEL] + 1
    depth = walk.depth[level - 1] - 1
    entry = memo.slots[_slot(memo, walk.keys[level])]
    known_point = NONE
    if entry != NONE:
        best = np.int64(memo.facts[entry, BEST])
        if best != NONE and walk.trees[best, DEPTH] <= depth:
            return best  # type: ignore[return-value]
        if memo.facts[entry, FAILED_ROUND] == style.number and memo.facts[entry, FAILED_DEPTH] >= depth:
            return FAILED
        if best != NONE and style.repairs:
            known_point = max(NONE, walk.trees[best, POINT])  # a leaf or a graft has no query to repair
    open_node(walk, level, depth, known_point, ticks)
    return OPEN


@also_inlined
def add_tree(walk: Walk, point: int, depth: int) -> int:
    """Its children are leaves, until the caller sets them."""
    tree: int = walk.registers[TREES]
    walk.registers[TREES] += 1
    walk.trees[tree, POINT] = point
    walk.trees[tree, DEPTH] = depth
    walk.trees[tree, CHILD] = walk.trees[tree, CHILD + 1] = LEAF_TREE
    return tree


@also_inlined
def _take(walk: Walk, outcome: int) -> int:
    """Give the current node the outcome of one child. Return the node's tree if that completes it, or else OPEN."""
    level = walk.registers[LEVEL]
    if outcome == FAILED:
        walk.literal[level] = NONE
        walk.registers[HAS_FAILED] = 1
        return OPEN
    first = outcome if level == 0 and walk.registers[MIRRORS] else walk.first_tree[level]
    if first == NONE:
        walk.first_tree[level] = outcome
        return OPEN
    tree = add_tree(walk, walk.literal[level] >> 1, 1 + max(walk.trees[first, DEPTH], walk.trees[outcome, DEPTH]))
    first_label = walk.literal[level] & 1
    walk.trees[tree, CHILD + first_label] = first
    walk.trees[tree, CHILD + 1 - first_label] = outcome
    return tree


@also_inlined
def _close(walk: Walk, memo: Memo, style: Style, outcome: int) -> None:
    """Leave the current node with this outcome, unless that is OPEN. Then leave each ancestor that it completes."""
    while outcome != OPEN:
        level = walk.registers[LEVEL]
        if level == 0:
            walk.registers[OUTCOME] = outcome
            return
        slot = _slot(memo, walk.keys[level])
        if memo.slots[slot] == NONE:
            entry = walk.registers[ENTRIES]
            walk.registers[ENTRIES] += 1
            memo.slots[slot] = entry
            for word in range(walk.keys.shape[1]):
                memo.keys[entry, word] = walk.keys[level, word]
            memo.facts[entry, BEST] = NONE
            memo.facts[entry, FAILED_ROUND] = NONE
        facts = memo.facts[memo.slots[slot]]
        if outcome == FAILED:
            facts[FAILED_DEPTH] = walk.depth[level]
            facts[FAILED_ROUND] = style.number
        else:
            facts[BEST] = outcome
        walk.registers[LEVEL] = level - 1
        outcome = _take(walk, outcome)


@compiled(like(new_memo(1, 1), 0))
def index_entries(memo: Memo, entries: int) -> None:
    """Fill the empty slots of a new memo, into which these entries have been copied."""
    for entry in range(entries):
        memo.slots[_slot(memo, memo.keys[entry])] = entry


@compiled("void(i4[:, ::1], b1[::1])")
def mark_descendants(trees: Array, is_marked: Array) -> None:
    for tree in range(len(is_marked) - 1, 0, -1):
        if is_marked[tree]:
            is_marked[trees[tree, CHILD]] = True
            is_marked[trees[tree, CHILD + 1]] = True
