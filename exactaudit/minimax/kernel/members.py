"""The hypotheses of a node, called its *members*.

A node's bit set is stored sparsely, as a list of its non-empty words, so a deep node costs little however long the
table is. Most nodes are decided from their lowest and highest members alone. A node is therefore read as its parent's
list masked by one answer, and gets a list of its own only when it branches.
"""

from typing import Any, NamedTuple

from exactaudit.bits import Array
from exactaudit.compiling import FULL, ZERO, at, highest_bit, inlined, lowest_bit
from exactaudit.minimax.kernel.state import NONE, TICKS, Stack, Table


class Members(NamedTuple):
    """A node's members on one axis. A *slot* is a position in the parent's list of words."""

    masks: Array  # [slot] a word of the parent's bit set
    places: Array  # [slot] the position of that word in the table
    column: Array  # the hypotheses that answer 1 to the query that led to the node
    flip: Any  # FULL if the answer was 0, which complements the column, and otherwise ZERO
    first: int  # the first slot that holds a member
    last: int  # the last such slot. It is less than `first` if there are no members


@inlined
def mask_at(members: Members, slot: int) -> int:
    """The members within one slot, as a word."""
    return members.masks[at(slot)] & (members.column[at(members.places[at(slot)])] ^ members.flip)


@inlined
def members_of(table: Table, stack: Stack, level: int, axis: int) -> Members:
    """The members of the node at this level, with the empty slots at both ends trimmed off."""
    masks = stack.masks[at(level)]
    places = stack.places[at(level)]
    width = 64 * len(table.queries)
    literal = stack.path[at(level)]
    # No answer leads to the root. Its list has every word in order, so the list can serve as its own column.
    column = masks
    flip = ZERO
    if level > 0:
        query = literal - width if literal >= width else literal
        column = table.columns[at(query)]
        flip = ZERO if literal >= width else FULL
    start = stack.slots[at(level), at(axis)]
    first = start
    last = stack.slots[at(level), at(axis + 1)] - 1
    whole = Members(masks, places, column, flip, first, last)
    while first <= last and mask_at(whole, first) == ZERO:
        first += 1
    while first < last and mask_at(whole, last) == ZERO:
        last -= 1
    stack.registers[TICKS] += first - start + whole.last - last
    return Members(masks, places, column, flip, first, last)


@inlined
def lowest(members: Members) -> int:
    return 64 * members.places[at(members.first)] + lowest_bit(mask_at(members, members.first))


@inlined
def highest(members: Members) -> int:
    return 64 * members.places[at(members.last)] + highest_bit(mask_at(members, members.last))


@inlined
def first_from(members: Members, start: int) -> int:
    """The first member at position `start` or later, or NONE."""
    below = members.first
    count = members.last - members.first + 1
    while count > 1:  # a binary search for the word of `start`. The product avoids an unpredictable branch
        half = count >> 1
        below += half * (members.places[at(below + half)] <= start >> 6)
        count -= half
    for slot in range(below, members.last + 1):
        base = 64 * members.places[at(slot)]
        skipped = min(63, max(0, start - base))
        mask = mask_at(members, slot) & (FULL << at(skipped))
        if base + 64 > start and mask != ZERO:
            return base + lowest_bit(mask)
    return NONE


@inlined
def is_settled(table: Table, members: Members) -> bool:
    """Whether no two members conflict on this axis. They are sorted by score, so only the extremes are compared."""
    return members.first > members.last or highest(members) < table.beyond[at(lowest(members))]


@inlined
def list_members(table: Table, stack: Stack, level: int) -> None:
    """Write the list from which the node's children are read. A settled axis stays settled, and is left out."""
    masks = stack.masks[at(level + 1)]
    places = stack.places[at(level + 1)]
    count = 0
    for axis in range(len(table.starts) - 1):
        members = members_of(table, stack, level, axis)
        if not is_settled(table, members):
            for slot in range(members.first, members.last + 1):
                masks[at(count)] = mask_at(members, slot)
                places[at(count)] = members.places[at(slot)]
                count += masks[at(count)] != ZERO  # keeps only a non-empty word, without a branch
            stack.registers[TICKS] += members.last - members.first
        stack.slots[at(level + 1), axis + 1] = count
