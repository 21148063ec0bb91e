"""A hash table of old lemmas of depth 2, keyed by the path at which each was found.

The memo reads only its newest lemmas. In a table with no structure, a lemma is hardly more general than its path. It is
next needed much later, when the same answers recur in another order, and a hash of the path then finds it. Collisions
are harmless: an entry is used only if its cube holds the node's whole path, which is the memo's own exact test.
"""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import ONE, ZERO, at, inlined, lowest_bit
from exactaudit.minimax.kernel.order import commoner_literal
from exactaudit.minimax.kernel.rules import strike
from exactaudit.minimax.kernel.state import TICKS, Memo, Premises, Stack, Table
from exactaudit.minimax.kernel.words import bit, has

ARCHIVED_DEPTH = 2  # the depth of the lemmas that are archived
MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ divided by the golden ratio, for multiplicative hashing


@inlined
def _mixed(literal: int) -> np.uint64:
    spread = np.uint64(literal + 1) * MIXER
    return (spread ^ (spread >> np.uint64(29))) * MIXER


@inlined
def _key(stack: Stack, level: int) -> np.uint64:
    """The hash of the node's path. It is a sum, so the order of the answers does not matter."""
    key = ZERO
    for ancestor in range(1, level + 1):
        key += _mixed(stack.path[ancestor])
    return key


@inlined
def _place(archive: Array, key: np.uint64) -> np.uint64:
    """The entry for a key. The key's leading bits choose it, so the archive can grow by repeating each entry."""
    return (key >> np.uint64(32)) * np.uint64(len(archive)) >> np.uint64(32)


@inlined
def file_away(memo: Memo, stack: Stack, thread: int, level: int, lemma: int) -> None:
    """Store the node's lemma under its path, over whatever was in that entry."""
    memo.filed[at(thread), 0] += 1
    archive = memo.archive[at(thread)]
    if len(archive):
        entry = archive[_place(archive, _key(stack, level))]
        cube = stack.cube[at(level)]
        for word in range(len(cube)):
            entry[word] = cube[word]
        entry[len(cube)] = lemma


@inlined
def look_up(table: Table, memo: Memo, stack: Stack, premises: Premises, thread: int, level: int) -> None:
    """Strike out queries by the lemmas filed for the commoner child of each open query. An empty entry strikes none."""
    archive = memo.archive[at(thread)]
    if len(archive) == 0:
        return
    words = len(table.queries)
    for word in range(words):
        key = _key(stack, level)
        left = stack.open[at(level), word]
        found = ZERO
        while left != ZERO:  # this pass never branches on what it reads, so that its cache misses overlap
            query = 64 * word + lowest_bit(left)
            left &= left - ONE
            holds = True
            entry = archive[_place(archive, key + _mixed(commoner_literal(table, query)))]
            for ancestor in range(1, level + 1):
                holds &= has(entry, stack.path[ancestor])
            found |= bit(query) * np.uint64(holds)
            stack.registers[TICKS] += 25
        while found != ZERO:
            query = 64 * word + lowest_bit(found)
            found &= found - ONE
            entry = archive[_place(archive, key + _mixed(commoner_literal(table, query)))]
            cube = entry[: 2 * words]
            lemma = np.int64(entry[2 * words])
            strike(stack, premises, level, cube, lemma)
