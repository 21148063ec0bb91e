"""The bounds of nodes that were searched. A hash finds an entry, and an exact test decides whether it is the node's."""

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
    """An entry is here or in the next slot."""
    return abs(key) & (len(memo) - 2)


@inlined
def recall(table: Table, memo: Array, stack: Stack, scratch: Scratch, level: int, place: int, answer: int) -> int:
    """The slot of a side of the open node, or of that node itself if `place` is NONE. NONE if it has no entry.

    An entry stands for the hypotheses that satisfy its path, so it is a set's if that is as large and does too.
    """
    frame, splits = stack.frames[at(level)], stack.splits[at(level)]
    node, count = frame if place == NONE else stack.sides[at(level), at(place), answer], frame[COUNT]
    key, flip = abs(node[KEY]), table.mirrored and node[KEY] < 0
    slot = slot_of(memo, key)
    slot += memo[at(slot)]["key"] != key
    entry, strays = memo[at(slot)], ZERO
    if entry["key"] != key or entry["count"] != node[COUNT]:
        return NONE
    for word in range((count + 63) >> 6):
        members = FULL if place == NONE else side_word(splits, place, answer, count, word)
        for step in range(entry["length"]):
            literal = np.int64(entry["path"][step])
            strays |= members & side_word(scratch.columns, literal >> 1, literal & 1 == flip, count, word)
    return slot if strays == ZERO else NONE


@inlined
def _room_for(memo: Array, key: int) -> int:
    """Its own slot, or else that of the smaller node, which is the cheaper to search again."""
    slot = slot_of(memo, key)
    one, other = memo[at(slot)], memo[at(slot + 1)]
    return slot + (one["key"] != key and (other["key"] == key or other["count"] < one["count"]))


@inlined
def store(table: Table, stack: Stack, memo: Array, node: Array, level: int) -> None:
    if level <= MEMO_PATH:
        entry, flip = memo[at(_room_for(memo, abs(node[KEY])))], table.mirrored and node[KEY] < 0
        entry["key"], entry["count"], entry["bound"], entry["best"] = (
            abs(node[KEY]),
            node[COUNT],
            node[BOUND],
            node[BEST],
        )
        entry["length"], stack.registers[STORES] = level, stack.registers[STORES] + 1
        for step, literal in enumerate(stack.path[:level]):
            entry["path"][step] = literal ^ flip


@compiled(int64(from_dtype(ENTRY)[::1], from_dtype(ENTRY)[::1]))
def move_entries(old: Array, new: Array) -> int:
    moved = 0
    for slot in range(len(old)):
        if old[slot]["count"]:
            new[_room_for(new, old[slot]["key"])], moved = old[slot], moved + 1
    return moved
