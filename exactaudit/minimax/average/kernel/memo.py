"""The memo: a hash table of the bounds and best queries of nodes.

The hash only says where to look. An entry keeps its node's path and size, and these give an exact test of whether the
entry belongs to a given node. In a mirrored table, a node and its mirror image have opposite keys and equal totals.
They share one entry, which describes the one with the positive key.
"""

import numpy as np
from numba import from_dtype, int64

from exactaudit.bits import Array
from exactaudit.compiling import FULL, ZERO, at, compiled, inlined
from exactaudit.minimax.average.kernel.splits import side_word
from exactaudit.minimax.average.kernel.state import (
    BEST,
    BOUND,
    COUNT,
    ENTRY,
    KEY,
    MEMO_PATH,
    NONE,
    STORES,
    Scratch,
    Stack,
    Table,
)


@inlined
def slot_of(memo: Array, key: int) -> int:
    """The first of the two adjacent slots that may hold a key. The length of the memo is a power of 2."""
    return abs(key) & (len(memo) - 2)


@inlined
def recall(table: Table, memo: Array, stack: Stack, scratch: Scratch, level: int, place: int, answer: int) -> int:
    """The slot of the entry for a side of the node that is being opened, or NONE if there is no entry.

    If `place` is NONE, the node itself is looked up. An entry stands for all the hypotheses that satisfy its path. So a
    set is the entry's own if it has the same size, and all its members satisfy that path.
    """
    frame = stack.frames[at(level)]
    splits = stack.splits[at(level)]
    count = frame[COUNT]
    node = frame if place == NONE else stack.sides[at(level), at(place), answer]
    key = abs(node[KEY])
    flip = table.mirrored and node[KEY] < 0
    slot = slot_of(memo, key)
    slot += memo[at(slot)]["key"] != key  # the second slot, if the first has another key
    entry = memo[at(slot)]
    if entry["key"] != key or entry["count"] != node[COUNT]:
        return NONE
    strays = ZERO  # members that contradict the entry's path
    for word in range((count + 63) >> 6):
        members = FULL if place == NONE else side_word(splits, place, answer, count, word)
        for step in range(entry["length"]):
            literal = np.int64(entry["path"][step])
            opposite = (literal & 1) == flip
            strays |= members & side_word(scratch.columns, literal >> 1, opposite, count, word)
    return slot if strays == ZERO else NONE


@inlined
def _room_for(memo: Array, key: int) -> int:
    """The slot that has this key already, or else the slot of the smaller node, which is cheaper to search again."""
    slot = slot_of(memo, key)
    first, second = memo[at(slot)], memo[at(slot + 1)]
    use_second = first["key"] != key and (second["key"] == key or second["count"] < first["count"])
    return slot + int(use_second)


@inlined
def store(table: Table, stack: Stack, memo: Array, node: Array, level: int) -> None:
    """Record a node that is reached by the first `level` literals of the stack's path."""
    if level > MEMO_PATH:
        return
    key = abs(node[KEY])
    flip = table.mirrored and node[KEY] < 0
    entry = memo[at(_room_for(memo, key))]
    entry["key"] = key
    entry["count"] = node[COUNT]
    entry["bound"] = node[BOUND]
    entry["best"] = node[BEST]
    entry["length"] = level
    for step, literal in enumerate(stack.path[:level]):
        entry["path"][step] = literal ^ flip
    stack.registers[STORES] += 1


@compiled(int64(from_dtype(ENTRY)[::1], from_dtype(ENTRY)[::1]))
def move_entries(old: Array, new: Array) -> int:
    """Copy the entries into a larger memo, and return their number."""
    moved = 0
    for slot in range(len(old)):
        if old[slot]["count"]:
            new[_room_for(new, old[slot]["key"])] = old[slot]
            moved += 1
    return moved
