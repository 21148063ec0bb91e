"""Storing lemmas, and finding those that apply to a node.

A lemma applies to a node if every literal on the node's path is in the lemma's cube. That is sound because the core
satisfies the whole cube, so the node holds the core. The test is exact: it intersects rows of an inverted index, with
no hashing. It matches the same answers in another order, and also any other path within the cube.

Threads read each other's blocks without locks. A writer therefore completes a lemma before it enters the lemma in the
index, and links a block to its chain before it publishes the block.
"""

from exactaudit.bits import Array
from exactaudit.compiling import ONE, ZERO, at, inlined, lowest_bit
from exactaudit.minimax.kernel.rules import strike
from exactaudit.minimax.kernel.state import (
    BLOCK,
    DEPTH,
    NONE,
    OLDER,
    SHARED_LEMMAS,
    TICKS,
    USED,
    Log,
    Memo,
    Premises,
    Stack,
)
from exactaudit.minimax.kernel.words import bit, copy, fence, first, intersect_line


@inlined
def record(log: Log, thread: int, rule: int, depth: int, items: Array, count: int) -> int:
    """Append a step to the proof. Return its id, which is its offset times the number of threads, plus the thread."""
    if log.records.shape[1] == 0:
        return 0
    start = log.size[at(thread), 0]
    records = log.records[at(thread)]
    records[at(start)] = rule
    records[at(start + 1)] = depth
    records[at(start + 2)] = count
    for item in range(count):
        records[at(start + 3 + item)] = items[item]
    log.size[at(thread), 0] = start + 3 + count
    return start * len(log.records) + thread


@inlined
def remember(memo: Memo, thread: int, depth: int, cube: Array, lemma: int) -> None:
    """Store a lemma, if lemmas of its depth are ever read. The thread must have a free block."""
    if memo.window[at(depth)] == 0:
        return
    block = memo.newest[at(thread), at(depth)]
    if block == NONE or memo.chain[at(block), USED] == BLOCK:
        memo.free[at(thread), 0] -= 1
        fresh = memo.free[at(thread), at(memo.free[at(thread), 0] + 1)]
        memo.chain[at(fresh), OLDER] = block
        fence()
        memo.newest[at(thread), at(depth)] = fresh
        block = fresh
    slot = memo.chain[at(block), USED]
    memo.chain[at(block), USED] += 1
    copy(memo.cubes[at(block), at(slot)], cube)
    memo.ids[at(block), at(slot)] = lemma
    fence()  # another thread that finds the lemma in the index must find all of it
    index = memo.lookup[at(block)]
    for word in range(len(cube)):
        literals = cube[word]
        while literals != ZERO:
            index[at(64 * word + lowest_bit(literals)), at(slot >> 6)] |= bit(slot)
            literals &= literals - ONE


@inlined
def recall_block(memo: Memo, block: int, stack: Stack, premises: Premises, level: int) -> bool:
    """Strike out a node's queries by the lemmas of one block. Return True if that leaves no query open."""
    index = memo.lookup[at(block)]
    matches = premises.matches  # the bit set of the block's lemmas that apply. `filled` marks its non-empty words
    stack.registers[TICKS] += 8 + 3 * level
    if level == 0:  # the path is empty, so every lemma in the index applies
        for word in range(len(matches)):
            matches[word] = ZERO
            for literal in range(len(index)):
                matches[word] |= index[literal, word]
        filled = intersect_line(matches, matches, matches)
    else:
        filled = intersect_line(matches, index[at(stack.path[at(level)])], index[at(stack.path[1])])
    for ancestor in range(2, level):
        filled = intersect_line(matches, matches, index[at(stack.path[ancestor])])
    fence()
    while filled != ZERO:
        word = lowest_bit(filled)
        filled &= filled - ONE
        lemmas = matches[at(word)]
        while lemmas != ZERO:
            slot = 64 * word + lowest_bit(lemmas)
            lemmas &= lemmas - ONE
            stack.registers[TICKS] += 10
            strike(stack, premises, level, memo.cubes[at(block), at(slot)], memo.ids[at(block), at(slot)])
        if first(stack.open[at(level)]) == NONE:
            return True
    return False


@inlined
def recall(memo: Memo, stack: Stack, premises: Premises, thread: int, level: int, again: bool) -> None:
    """Strike out a node's queries by the stored lemmas of its children's depth.

    The thread's own lemmas go first, and newer blocks before older ones. With `again`, only the newest block of each
    thread is read, for lemmas that were added since the node was entered.
    """
    depth = stack.registers[DEPTH] - level - 1
    if depth + 1 >= len(premises.ids):  # a greedy run, which has no room for premises here and needs none
        return
    threads = len(memo.newest)
    owners = threads if depth >= SHARED_LEMMAS else 1
    for turn in range(owners):
        owner = thread + turn
        if owner >= threads:
            owner -= threads
        block = memo.newest[at(owner), at(depth)]
        most_blocks = 1 if again else memo.window[at(depth)]
        for _ in range(most_blocks):
            if block == NONE:
                break
            fence()
            if recall_block(memo, block, stack, premises, level):
                return
            block = memo.chain[at(block), OLDER]
