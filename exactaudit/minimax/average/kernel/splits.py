"""How the queries split a node.

Each node numbers its own members from 0, so its bit sets are as short as the node is small. The inner loops run over
queries, so that they compile to vector instructions.
"""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import FULL, ONE, ZERO, at, highest_bit, inlined, lowest_bit, popcount
from exactaudit.minimax.average.kernel.state import COUNT, KEY, LIVE, MASS, NONE, Scratch, Stack, Table

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ divided by the golden ratio, for multiplicative hashing


@inlined
def side_word(columns: Array, column: int, answer: int, count: int, word: int) -> np.uint64:
    """One word of the bit set of the members that give an answer, in a node of `count` members."""
    everyone = FULL >> at(max(0, 64 * word + 64 - count))
    return columns[at(word), at(column)] ^ (ZERO if answer else everyone)


@inlined
def write_columns(table: Table, members: Array, count: int, columns: Array) -> None:
    """For every query, write the bit set of the members that answer 1."""
    for word in range((count + 63) >> 6):
        for block in range(table.answers.shape[1]):
            ones = columns[at(word), 64 * block :]
            for query in range(64):
                ones[query] = ZERO
            for member in range(64 * word, min(count, 64 * word + 64)):
                row = table.answers[at(members[at(member)]), block]
                bit = ONE << at(member & 63)
                for query in range(64):
                    ones[query] |= bit if row & (ONE << at(query)) else ZERO


@inlined
def _same_split(columns: Array, splits: Array, query: int, place: int, count: int) -> bool:
    """Whether a query splits the node as the live query at `place` does, perhaps with the answers swapped."""
    answer = (columns[0, at(query)] & ONE) == (splits[0, at(place)] & ONE)
    same = True
    for word in range((count + 63) >> 6):
        same &= side_word(columns, query, answer, count, word) == splits[word, at(place)]
    return same


@inlined
def list_splits(stack: Stack, scratch: Scratch, level: int, queries: Array) -> None:
    """Fill the node's `live` and `splits` with the first of `queries` for each distinct split.

    Sound because queries that split the node alike have the same total, and one that does not split it gains nothing.
    """
    count = stack.frames[at(level), COUNT]
    splits = stack.splits[at(level)]
    live = 0
    seen = scratch.seen
    width = highest_bit(at(len(queries))) + 2  # bits of hash. The table stays less than half full
    seen[: 1 << width] = NONE
    for query in queries:
        # Hash the side that lacks the first member, so that swapping the answers gives the same hash.
        other = (scratch.columns[0, at(query)] & ONE) == ZERO
        mixed = filled = ZERO
        for word in range((count + 63) >> 6):
            apart = side_word(scratch.columns, query, other, count, word)
            mixed = (mixed ^ apart ^ (mixed >> at(32))) * MIXER
            filled |= apart
        if filled == ZERO:
            continue
        slot = np.int64(mixed >> at(64 - width))
        while seen[at(slot)] != NONE and not _same_split(scratch.columns, splits, query, seen[at(slot)], count):
            slot = (slot + 1) & ((1 << width) - 1)
        if seen[at(slot)] == NONE:
            seen[at(slot)] = live
            stack.live[at(level), at(live)] = query
            for word in range((count + 63) >> 6):
                splits[word, at(live)] = scratch.columns[word, at(query)]
            live += 1
    stack.frames[at(level), LIVE] = live


@inlined
def weigh_sides(table: Table, stack: Stack, scratch: Scratch, level: int) -> None:
    """Set the COUNT, MASS and KEY of both sides of each live query."""
    frame = stack.frames[at(level)]
    splits = stack.splits[at(level)]
    live = frame[LIVE]
    count = frame[COUNT]
    masses = scratch.masses
    keys = scratch.keys
    for place in range(live):
        masses[place] = keys[place] = 0
    for member in range(count):
        hypothesis = stack.members[at(level), member]
        weight = table.weights[at(hypothesis)]
        key = table.keys[at(hypothesis)]
        ones = splits[member >> 6]
        bit = ONE << at(member & 63)
        for place in range(live):
            masses[place] += weight if ones[place] & bit else 0
            keys[place] += key if ones[place] & bit else 0
    for place in range(live):
        sides = stack.sides[at(level), place]
        ones_count = 0
        for word in range((count + 63) >> 6):
            ones_count += popcount(splits[word, place])
        sides[1, COUNT] = ones_count
        sides[1, MASS] = masses[place]
        sides[1, KEY] = keys[place]
        for field in (COUNT, MASS, KEY):
            sides[0, field] = frame[field] - sides[1, field]


@inlined
def list_side(stack: Stack, scratch: Scratch, level: int, place: int, answer: int) -> int:
    """Write the hypotheses of a side to `scratch.side`, and return their number."""
    members = stack.members[at(level)]
    count = stack.frames[at(level), COUNT]
    listed = 0
    for word in range((count + 63) >> 6):
        left = side_word(stack.splits[at(level)], place, answer, count, word)
        while left:
            scratch.side[at(listed)] = members[at(64 * word + lowest_bit(left))]
            listed += 1
            left &= left - ONE
    return listed


@inlined
def is_settled(table: Table, stack: Stack, scratch: Scratch, level: int, place: int, answer: int) -> bool:
    """Whether no two hypotheses of a non-empty side conflict. They are sorted on the first axis, but on no other."""
    members = stack.members[at(level)]
    count = stack.frames[at(level), COUNT]
    splits = stack.splits[at(level)]
    first, last = 0, (count - 1) >> 6
    while side_word(splits, place, answer, count, first) == ZERO:
        first += 1
    while side_word(splits, place, answer, count, last) == ZERO:
        last -= 1
    low = members[at(64 * first + lowest_bit(side_word(splits, place, answer, count, first)))]
    high = members[at(64 * last + highest_bit(side_word(splits, place, answer, count, last)))]
    if high >= table.beyond[0, at(low)]:
        return False
    if len(table.ranks) > 1:
        side = scratch.side[: list_side(stack, scratch, level, place, answer)]
        for axis in range(1, len(table.ranks)):
            highest = 0
            beyond = table.ranks.shape[1]
            for each in side:
                highest = max(highest, table.ranks[axis, each])
                beyond = min(beyond, table.beyond[axis, each])
            if highest >= beyond:
                return False
    return True
