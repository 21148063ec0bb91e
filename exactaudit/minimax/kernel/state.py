"""The arrays of the compiled search.

The table lists the hypotheses by rising score, once for each axis of the question, and each list starts a new word.
A *literal* is a query with an answer, numbered 64·words·answer + query, and a *cube* is a bit set of literals. A
*lemma* of depth d is a cube whose hypotheses need more than d queries.
"""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array

# What `advance` does next, and what it reports.
ENTER, CHOOSE, SOLVED, REFUTED, PAUSED, MEMO_FULL, LOG_FULL = range(7)
# The slots of `Stack.registers`.
DEPTH, LEVEL, STEP, PLAN_SIZE, LEMMA, TICKS = range(6)
# The slots of `Memo.chain`.
USED, OLDER = range(2)
# The rules of the proof log.
APART, PAIRS, SPLIT = range(3)

LEAF = NONE = -1
BLOCK_WORDS = 8  # one cache line of index for each literal
BLOCK = 64 * BLOCK_WORDS
BANDS = 8
KEPT_PREMISES = 256
SHARED_LEMMAS = 3  # threads read each other's lemmas from this depth; shallower ones change too fast to be worth it


class Table(NamedTuple):
    """The version space, which the search only reads."""

    cubes: Array  # [hypothesis] the literals that it satisfies
    columns: Array  # [query] the hypotheses that answer 1
    beyond: Array  # [hypothesis] the first later one on its axis that conflicts with it
    queries: Array  # the bit set of all queries
    commoner: Array  # [query] the answer that most hypotheses give
    starts: Array  # [axis] its first word, and then the number of words
    packing: int  # the most hypotheses on one axis of which every two conflict


class Heuristic(NamedTuple):
    """How queries are chosen."""

    breadth: int  # the most that a deep node tries. If that leaves any out, a refutation proves nothing
    gap: float  # score by the pairs that are so far apart in `Bands.mu`, or with 0, by its spread
    damping: int  # how often a score is divided by the root of the child's size, so that outliers count and not crowds
    centre: int  # a hypothesis, or NONE
    favoured: Array  # the bit set of queries to try first at the nodes that hold the centre


class Bands(NamedTuple):
    """The version space cut into runs of similar scores, each within one word, for scoring queries."""

    start: Array  # [word] its first band
    word: Array
    mask: Array
    mu: Array  # their mean, on a scale where all axes have about the same tolerance
    columns: Array  # [word, query] the transpose of `Table.columns`


class Stack(NamedTuple):
    """One thread's place in the search. Most arrays have a row for each level, from the root down."""

    registers: Array
    masks: Array  # the parent's hypotheses: those of its words that are not empty
    places: Array  # which word each of these is
    slots: Array  # where each axis starts among them, and then how many there are
    path: Array  # the literal that led to the node
    second: Array  # whether the node's first child is solved
    open: Array  # the queries that no lemma has struck out
    tried: Array  # how many queries
    score: Array
    worse: Array  # the answer to try first, for each query
    cube: Array  # the lemma that refutes the node
    plan_start: Array
    plan: Array  # the strategy so far in preorder: the first child's literal, or LEAF
    items: Array  # scratch: the hypotheses behind a lemma
    moments: Array  # scratch for scoring
    sample: Array  # the same: bands, each with the hypotheses that the node has of it


class Premises(NamedTuple):
    """For the node at each depth, the lemmas that have struck out queries there."""

    held: Array  # how many
    cubes: Array  # the first KEPT_PREMISES; the last row is the intersection of all later ones
    ids: Array
    covered: Array  # scratch for `conclude`
    matches: Array  # scratch for `recall`


class Memo(NamedTuple):
    """Lemmas in blocks of one depth, shared by all threads. Only its owner writes to a block."""

    lookup: Array  # [block, literal] the inverted index: the block's lemmas that hold the literal
    cubes: Array  # [block, lemma]
    ids: Array  # [block, lemma] its record in the proof log
    chain: Array  # [block] its number of lemmas, and the previous block of the same thread and depth
    newest: Array  # [thread, depth]
    free: Array  # [thread] the number of its unused blocks, and then those blocks
    window: Array  # [depth] how many of a thread's newest blocks are worth reading
    archive: Array  # [thread, entry] a lemma's cube and then its id. It has no entries until the window overflows
    filed: Array  # [thread, 0] how many lemmas were meant for it, padded so that threads share no cache line


class Log(NamedTuple):
    """The proof: for each thread, records of rule, depth, item count and items. With no room, nothing is logged."""

    records: Array
    size: Array  # [thread, 0], padded so that threads share no cache line


class Threads(NamedTuple):
    """What the threads tell each other. It only steers them, so a stale value does no harm."""

    thread: int
    paths: Array  # [thread] its `Stack.path`
    pause: Array  # set by the first thread to stop


def new_stack(table: Table, members: Array, depth: int, path: Array) -> Stack:
    levels, words, queries = depth + 1, len(table.queries), len(table.columns)
    stack = Stack(
        registers=np.array([depth, 0, ENTER, 0, 0, 0], np.int64),
        masks=np.empty((levels, table.columns.shape[1]), np.uint64),
        places=np.empty((levels, table.columns.shape[1]), np.int32),
        slots=np.tile(table.starts, (levels, 1)),
        path=path,
        second=np.zeros(levels, np.bool_),
        open=np.empty((levels, words), np.uint64),
        tried=np.zeros(levels, np.int64),
        score=np.empty((levels, queries), np.float32),
        worse=np.empty((levels, queries), np.uint8),
        cube=np.empty((levels, 2 * words), np.uint64),
        plan_start=np.zeros(levels, np.int64),
        plan=np.empty(2 * len(table.cubes) + levels, np.int64),  # no two leaves share a hypothesis
        items=np.empty(table.packing + 2 * queries + 2, np.int64),
        moments=np.empty((6, queries), np.float32),
        sample=np.empty((len(members) + BANDS + 2, 2), np.uint64),
    )
    stack.masks[0], stack.places[0] = members, np.arange(len(members))
    return stack


def new_premises(table: Table, depth: int, fallible: int) -> Premises:
    """Room for the nodes whose children may be refuted, which are those up to the depth `fallible`."""
    words, queries = len(table.queries), len(table.columns)
    kept = min(queries, KEPT_PREMISES)
    return Premises(
        held=np.zeros(depth + 1, np.int64),
        cubes=np.empty((fallible + 1, kept + 1, 2 * words), np.uint64),
        ids=np.empty((fallible + 1, queries), np.int64),
        covered=np.empty((kept + 1, words), np.uint64),
        matches=np.empty(BLOCK_WORDS, np.uint64),
    )
