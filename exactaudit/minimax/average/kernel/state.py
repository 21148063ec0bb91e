"""The arrays of the search.

A *node* is the set of hypotheses that fit the answers so far, and these hypotheses are its *members*. Its *mass* is the
sum of their weights. A query splits a node into two *sides*, one for each answer.

The *total* of a strategy is the sum, over the hypotheses, of the weight times the number of queries asked. A node's
total is that of its best strategy. It is 0 if the node is settled, and otherwise the node's mass plus the least sum of
the totals of a query's two sides.

A comment that starts with brackets says what the array is indexed by. A *place* is a position in `Stack.live`.
"""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array

NONE = -1
LEAF = -2  # the BEST of a node that needs no search, because its total is 0
INFINITE = 1 << 62  # above every total
# The outcomes of `advance`.
DONE, PAUSED, STACK_FULL = range(3)

# The slots of `Stack.registers`.
LEVEL = 0  # the level of the current node
TOP = 1  # the level of the node that the caller asked about
TICKS = 2  # the work done in this call
STORES = 3  # the writes to the memo, as an upper estimate of the entries in use
BREADTH = 4  # the most queries that are searched at a node

# The fields of a node, which may be a row of `Stack.frames` or of `Stack.sides`.
COUNT = 0  # the number of members
MASS = 1
KEY = 2  # the sum of the members' `Table.keys`
BOUND = 3  # a lower bound on the total. It equals the total once the node is solved
BEST = 4  # the first query of the best strategy, or LEAF. NONE if the node is not solved

# A side has one more field. At first it is NONE if the side is neither settled nor in the memo, and otherwise 0.
# `_order_choices` then puts its guess for the whole query in the side of the answer 0.
ESTIMATE = 5

# A *frame* is a node on the stack, and has these further fields.
BUDGET = 5  # only a lower total is of interest. Finding one lowers the budget, and makes BEST the incumbent
LEAST = 6  # the least bound of the queries that are ruled out
LIVE = 7  # the number of queries in `Stack.live`
CHOICES = 8  # the number of places in `Stack.order`
NEXT = 9  # the position in `Stack.order` of the current query. NONE if the frame is not yet opened
ASKED = 10  # how many times the search has descended into a side of the current query

WINDOWS = 6  # the windows whose masses the window bound computes. More give a better bound, and take longer
LANES = 64  # the most sides whose window bounds are computed together. More share more work, and take more memory
LANE_MEMBERS = 1 << 19  # the most lanes times hypotheses, which limits the size of `Scratch.held`
MEMO_PATH = 20  # literals in a memo entry, which then fills one cache line. Deeper nodes are not stored
_FIELDS = {"key": "i8", "bound": "i8", "count": "i4", "best": "i2", "length": "i2", "path": f"{MEMO_PATH}u2"}
ENTRY = np.dtype(list(_FIELDS.items()))


class Table(NamedTuple):
    """The hypotheses, sorted on the first axis. A *literal* is 2·query + answer."""

    answers: Array  # [hypothesis, word] a bit for each query
    ranks: Array  # [axis, hypothesis] the first position of its score, in the sorted order of that axis
    beyond: Array  # [axis, hypothesis] the first later position in that order that conflicts with it
    weights: Array  # [hypothesis]
    keys: Array  # [hypothesis] random numbers. Their sum over a node is the node's hash
    mirrored: bool  # whether flipping all answers keeps the class, weights and conflicts. It then negates the keys


class Stack(NamedTuple):
    """The state of the search. The *level* of a node is the number of answers that lead to it."""

    registers: Array
    frames: Array  # [level, field]
    path: Array  # [level] the literal that leads from this node to the next
    members: Array  # [level, i] the node's hypotheses, in rising order
    live: Array  # [level, place] one query for each distinct way to split the node
    splits: Array  # [level, word, place] the members that answer 1. Bit i stands for the i-th member
    sides: Array  # [level, place, answer, field]
    order: Array  # [level, position] the places that are worth a search, best first


class Scratch(NamedTuple):
    """Working space for the node that is being opened. A *lane* is one of the sides that `fill_windows` works on."""

    columns: Array  # [word, query] like `Stack.splits`, but for all queries
    masses: Array  # [place] the mass of the members that answer 1
    keys: Array  # [place] the sum of their keys
    seen: Array  # a hash table from a split to its place
    side: Array  # the hypotheses of one side
    lanes: Array  # [lane] its side, as 2·place + answer
    words: Array  # [lane] 32 bits of its set of members
    sums: Array  # [0 or 1, lane] the running masses of `fill_windows`
    held: Array  # [member, windows, lane] the result of `fill_windows`
    leaves: Array  # the masses of the leaves in `window_bound`


def new_stack(count: int, queries: int, levels: int) -> Stack:
    """A stack for `count` hypotheses. Deep levels use little of their rows, and untouched pages take no memory."""
    return Stack(
        registers=np.zeros(BREADTH + 1, np.int64),
        frames=np.zeros((levels, ASKED + 1), np.int64),
        path=np.zeros(levels, np.int64),
        members=np.empty((levels, count + 1), np.int32),
        live=np.empty((levels, queries), np.int32),
        splits=np.empty((levels, (count + 63) // 64, queries), np.uint64),
        sides=np.empty((levels, queries, 2, ESTIMATE + 1), np.int64),
        order=np.empty((levels, queries), np.int32),
    )


def new_scratch(count: int, queries: int) -> Scratch:
    lanes = max(1, min(LANES, LANE_MEMBERS // count))
    return Scratch(
        columns=np.empty(((count + 63) // 64, (queries + 63) // 64 * 64), np.uint64),
        masses=np.empty(queries, np.int64),
        keys=np.empty(queries, np.int64),
        seen=np.empty(4 * queries, np.int32),
        side=np.empty(count, np.int32),
        lanes=np.zeros(lanes, np.int64),
        words=np.zeros(lanes, np.uint32),
        sums=np.zeros((2, lanes), np.int32),
        held=np.empty((count + 1, WINDOWS + 1, lanes), np.int32),
        leaves=np.empty(count + 1, np.int64),
    )


def new_memo(entries: int) -> Array:
    """An empty memo. It is aligned to 128 bytes, so that the two slots of a key are an aligned pair of cache lines."""
    size = entries * ENTRY.itemsize
    raw = np.zeros(size + 128, np.uint8)
    start = -raw.ctypes.data % 128
    return raw[start : start + size].view(ENTRY)
