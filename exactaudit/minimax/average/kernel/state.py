"""The arrays of the search.

The *total* of a strategy is the sum over the hypotheses of weight times queries. A node's total is that of its best
strategy: 0 if it is settled, and else its *mass*, the sum of its weights, plus the totals of some query's two sides.
"""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array

NONE, LEAF, INFINITE = -1, -2, 1 << 62
DONE, PAUSED, STACK_FULL = range(3)

# The registers. `TOP` is the level of the node that was asked about.
LEVEL, TOP, TICKS, STORES, BREADTH = range(5)

# A node's total is at least its `BOUND`, and equals that once it has a `BEST`: a query, or LEAF if the total is 0.
COUNT, MASS, KEY, BOUND, BEST = range(5)
ESTIMATE = 5  # for the side of a query

# A frame is a node on the stack. Only a total below its `BUDGET` is of interest. Finding one lowers the budget, and
# sets `BEST` for the time being. `LEAST` is the least bound of the queries that are ruled out. Of the `LIVE` queries,
# `CHOICES` are worth a search. The `NEXT` of those has been `ASKED` about so many times. It is NONE in a new frame.
BUDGET, LEAST, LIVE, CHOICES, NEXT, ASKED = range(5, 11)

WINDOWS = 6  # whose masses the window bound works out. More give a better bound, and take longer
LANES, LANE_MEMBERS = 64, 1 << 19  # the most sides whose windows are worked out together, and that times hypotheses
MEMO_PATH = 20  # literals, which fill an entry up to one cache line
_FIELDS = {"key": "i8", "bound": "i8", "count": "i4", "best": "i2", "length": "i2", "path": f"{MEMO_PATH}u2"}
ENTRY = np.dtype(list(_FIELDS.items()))


class Table(NamedTuple):
    """The hypotheses, sorted on the first axis. A *literal* is 2·query + answer."""

    answers: Array  # [hypothesis, word] a bit for each query
    ranks: Array  # [axis, hypothesis] the first place of its score in the order of that axis
    beyond: Array  # [axis, hypothesis] the first later place that conflicts with it
    weights: Array
    keys: Array  # random numbers, whose sum over a set says where in the memo to look for it
    mirrored: bool  # flipping all answers keeps the class, the weights and the conflicts. It also negates the keys


class Stack(NamedTuple):
    """By level, which is the number of answers so far."""

    registers: Array
    frames: Array
    path: Array  # the literals
    members: Array  # the hypotheses, rising
    live: Array  # one query for each way in which they can be split
    splits: Array  # [level, word, place in `live`] the members that answer 1. Bit i stands for the i-th member
    sides: Array  # [level, place in `live`, answer]
    order: Array  # the places in `live` that are worth a search, best first


class Scratch(NamedTuple):
    """For the node that is being opened."""

    columns: Array  # [word, query] as `splits`, for all queries
    masses: Array  # [place in `live`] of the members that answer 1
    keys: Array
    seen: Array  # a hash table of the splits
    side: Array  # the hypotheses of one side
    lanes: Array  # sides whose windows are worked out together, each as 2·(place in `live`) + answer
    words: Array  # [lane] 32 of its members
    sums: Array  # two for each lane
    held: Array  # [member, windows, lane]
    leaves: Array


def new_stack(count: int, queries: int, levels: int) -> Stack:
    """Deep levels use little of their rows, and the rest never takes up memory."""
    return Stack(
        np.zeros(BREADTH + 1, np.int64),
        np.zeros((levels, ASKED + 1), np.int64),
        np.zeros(levels, np.int64),
        np.empty((levels, count + 1), np.int32),
        np.empty((levels, queries), np.int32),
        np.empty((levels, (count + 63) // 64, queries), np.uint64),
        np.empty((levels, queries, 2, ESTIMATE + 1), np.int64),
        np.empty((levels, queries), np.int32),
    )


def new_scratch(count: int, queries: int) -> Scratch:
    columns = np.empty(((count + 63) // 64, (queries + 63) // 64 * 64), np.uint64)
    masses, keys = np.empty((2, queries), np.int64)
    seen, side = np.empty(4 * queries, np.int32), np.empty(count, np.int32)
    lanes = np.zeros(max(1, min(LANES, LANE_MEMBERS // count)), np.int64)
    held, leaves = np.empty((count + 1, WINDOWS + 1, len(lanes)), np.int32), np.empty(count + 1, np.int64)
    words, sums = np.zeros(len(lanes), np.uint32), np.zeros((2, len(lanes)), np.int32)
    return Scratch(columns, masses, keys, seen, side, lanes, words, sums, held, leaves)


def new_memo(entries: int) -> Array:
    """It starts at the edge of a pair of cache lines."""
    raw = np.zeros(entries * ENTRY.itemsize + 128, np.uint8)
    return raw[-raw.ctypes.data % 128 :][: entries * ENTRY.itemsize].view(ENTRY)
