"""The arrays of the strategy search that do not depend on the kind of node."""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array

NONE = -1
DEEPEST = 500  # strategy that is sought. Each level of the path takes memory for every point

# The outcome at a node is one of these, or else the number of a tree.
FAILED = -1
OPEN = -2
LEAF_TREE = 0  # the trees from 1 to the number of points ask the point before their number, and then stop


def solved_by(tree: int) -> int:
    """What a node gives in place of its next query, if it has found its tree by other means."""
    return NONE - 1 - tree


# The columns of `Walk.trees`. The child after an answer is in the column CHILD + label.
POINT, DEPTH, CHILD = 0, 1, 2

# The columns of `Memo.facts`: the shallowest tree, and the greatest depth that has failed in the latest round.
BEST, FAILED_DEPTH, FAILED_ROUND = 0, 1, 2

# The entries of `Walk.registers`. HAS_FAILED is 1 once any node of this round has failed. MIRRORS is 1 if flipping all
# labels maps the version space to itself and keeps its conflicts. The root's tree then names its first child twice.
LEVEL, OUTCOME, TREES, ENTRIES, HAS_FAILED, MIRRORS = range(6)


class Style(NamedTuple):
    """How one round searches. No value here can make a strategy wrong."""

    number: int  # of the round. A failure counts only within its own round
    repairs: bool  # whether a node first tries the query of a known tree that is too deep
    effort: float  # 1 at first, and more after each failure
    tries: int  # the queries that a node tries whatever they take
    patience: Array  # [depth] the work after which a node tries no further query
    size_power: float  # the weight of a child's size in its score, against that of its diameter
    spread_power: float  # and that of its variance
    breadth: int  # the queries that are scored exactly, where that is costly
    hints: Array  # [hint, centre or set, word] hypotheses, each with a small specifying set


class Memo(NamedTuple):
    """A hash table with linear probing. A look-up compares the whole key."""

    slots: Array  # the entry in each slot, or NONE
    keys: Array  # [entry, word]
    facts: Array  # [entry, fact]


class Walk(NamedTuple):
    """The path from the root to the current node, by level, and the trees that have been found."""

    registers: Array
    keys: Array  # [level, word] equal only for nodes that have the same strategies
    depth: Array  # the queries that are left
    started: Array  # the work that had been done when the node was entered
    known_point: Array  # the query of the node's best tree, or NONE
    tried: Array  # the number of queries so far
    literal: Array  # the query, as 2·point + the answer that is searched first. NONE if a new one is needed
    first_tree: Array  # the tree for that answer, or NONE
    trees: Array  # [tree, column] children come before their parents


def new_memo(entries: int, words: int) -> Memo:
    """`entries` is a power of 2."""
    return Memo(
        np.full(2 * entries, NONE, np.int32), np.empty((entries, words), np.uint64), np.empty((entries, 3), np.int32)
    )


def new_walk(levels: int, words: int, points: int, spare_trees: int) -> Walk:
    trees = np.zeros((1 + points + spare_trees, 4), np.int32)
    trees[: points + 1, POINT] = np.arange(-1, points)
    trees[1 : points + 1, DEPTH] = 1
    registers = np.zeros(MIRRORS + 1, np.int64)
    registers[TREES] = 1 + points
    depth, started, known_point, tried, literal, first_tree = np.zeros((6, levels), np.int64)
    keys = np.zeros((levels, words), np.uint64)
    return Walk(registers, keys, depth, started, known_point, tried, literal, first_tree, trees)


NO_HINTS = np.zeros((0, 2, 1), np.uint64)


def any_walk() -> tuple[Walk, Memo, Style]:
    """Examples for a signature."""
    return new_walk(1, 1, 1, 1), new_memo(1, 1), Style(0, False, 1.0, 1, np.zeros(1), 0.0, 0.0, 0, NO_HINTS)
