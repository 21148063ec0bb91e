"""The arrays of the compiled search.

A *node* is the set of hypotheses that fit the answers on a path from the root. Its *level* is the length of that path,
and its *depth* is the number of queries that may still be asked. Two hypotheses *conflict* if their scores differ by
more than the tolerance on some axis of the question. A node is *settled* if no two of its hypotheses conflict.

The table lists the hypotheses by rising score, once for each axis, and each list starts at a new 64-bit word. A
hypothesis is known by its position in the table.

A *literal* is a query with an answer. Its number is 64·words·answer + query, where `words` is the length of a bit set
of queries. A *cube* is a bit set of literals, so its first half holds the answers 0 and its second half the answers 1.
A *lemma* of depth d is a cube such that the hypotheses which satisfy all its literals need more than d queries.

A comment that starts with brackets says what the array is indexed by.
"""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array

# The steps of `advance`. The last five are also the outcomes that it returns.
ENTER, CHOOSE, SOLVED, REFUTED, PAUSED, MEMO_FULL, LOG_FULL = range(7)
# The slots of `Stack.registers`: the root's depth, the current level, the next step, the length of the plan, the id of
# the latest lemma, and the work done in this call.
DEPTH, LEVEL, STEP, PLAN_SIZE, LEMMA, TICKS = range(6)
# The rows of `Stack.moments`. `order` describes what each holds.
ONES, NO, YES, TOTAL_NO, TOTAL_YES = range(5)
# The columns of `Stack.sample`: a band, and the bit mask of its hypotheses that are in the node.
BAND, INSIDE = range(2)
# The columns of `Memo.chain`.
USED, OLDER = range(2)
# The rules in the proof log, which come from `packing_refutes`, `single_query` and `conclude`.
APART, PAIRS, SPLIT = range(3)

NONE = -1
LEAF = -1  # an entry of `Stack.plan` that is not a literal
BLOCK_WORDS = 8  # words in a cache line, which is what a block's index takes for each literal
BLOCK = 64 * BLOCK_WORDS  # lemmas in a block of the memo
BANDS = 8  # intervals that an axis is cut into. More make the scores of queries more accurate, and slower to compute
KEPT_PREMISES = 256  # premises that a node stores separately. More take memory, but let `conclude` drop unneeded ones
SHARED_LEMMAS = 3  # the depth from which threads read each other's lemmas. Shallower ones change too fast to pay off


class Table(NamedTuple):
    """The version space, which the search only reads."""

    cubes: Array  # [hypothesis] the literals that it satisfies
    columns: Array  # [query] the bit set of the hypotheses that answer 1
    beyond: Array  # [hypothesis] the first later hypothesis on its axis that conflicts with it
    queries: Array  # the bit set of all queries
    commoner: Array  # [query] the answer that most hypotheses give
    starts: Array  # [axis] the first word of its list. A last entry gives the total number of words
    packing: int  # the size of the largest set of hypotheses that conflict pairwise on one axis


class Bands(NamedTuple):
    """A coarse view of the table, for scoring queries. A *band* is a run of similar scores within one word."""

    start: Array  # [word] its first band. A last entry gives the number of bands
    word: Array  # [band] the word that holds it
    mask: Array  # [band] its hypotheses within that word
    mu: Array  # [band] its mean score, on a scale where all axes have about the same tolerance
    columns: Array  # [word, query] the transpose of `Table.columns`


class Stack(NamedTuple):
    """One thread's position in the search. The search keeps no other state on the path, so it can pause at any node."""

    registers: Array
    masks: Array  # [level, slot] the non-empty words of the parent's bit set of hypotheses
    places: Array  # [level, slot] the position of each such word in the table
    slots: Array  # [level, axis] the first slot of the axis. A last entry gives the number of slots
    path: Array  # [level] the literal that led to the node. Entry 0 means nothing
    second: Array  # [level] whether the current query's first child is solved, so that the search is in the second
    open: Array  # [level] the bit set of the queries that no lemma has struck out
    tried: Array  # [level] how many queries the node has tried
    score: Array  # [level, query] lower scores are tried first
    worse: Array  # [level, query] the answer to try first
    cube: Array  # [level] the lemma that refutes the node
    plan_start: Array  # [level] where the node's strategy starts in `plan`
    plan: Array  # the strategy so far, in preorder. An entry is the literal of a node's first child, or LEAF
    items: Array  # scratch: the hypotheses that prove a lemma
    moments: Array  # [row, query] scratch for scoring queries
    sample: Array  # [entry, BAND or INSIDE] scratch: the part of a node that its queries are scored on


class Premises(NamedTuple):
    """For the node at each depth of the path, its *premises*: the lemmas that have struck out queries there."""

    held: Array  # [depth] the number of premises
    cubes: Array  # [depth, premise] the first KEPT_PREMISES. The last row is the intersection of all later premises
    ids: Array  # [depth, premise] its record in the proof log
    covered: Array  # scratch for `conclude`
    matches: Array  # scratch for `recall_block`


class Memo(NamedTuple):
    """Stored lemmas, in blocks that each hold one depth. Any thread may read a block, but only its owner writes."""

    lookup: Array  # [block, literal] the inverted index: the block's lemmas that hold the literal
    cubes: Array  # [block, lemma]
    ids: Array  # [block, lemma] its record in the proof log
    chain: Array  # [block, USED or OLDER] its number of lemmas, and the previous block of the same thread and depth
    newest: Array  # [thread, depth] the block that is being filled, or NONE
    free: Array  # [thread] the number of its unused blocks, followed by those blocks
    window: Array  # [depth] how many of a thread's newest blocks are read
    archive: Array  # [thread, entry] a lemma's cube, followed by its id. Short searches have no entries
    filed: Array  # [thread, 0] how many lemmas were offered to the archive. Padded so that threads share no cache line


class Log(NamedTuple):
    """The steps of the proof. If `records` has no columns, nothing is logged."""

    records: Array  # [thread] consecutive records, each of a rule, a depth, the number of items, and the items
    size: Array  # [thread, 0] how much of its row is used. Padded so that threads share no cache line


class Threads(NamedTuple):
    """What the threads tell each other. These values only steer the search, so a stale one does no harm."""

    thread: int  # the number of the running thread
    paths: Array  # [thread] its `Stack.path`
    pause: Array  # a single flag, which the first thread to stop sets to stop the others


def new_stack(table: Table, members: Array, depth: int, path: Array) -> Stack:
    """A stack at the root, whose hypotheses are the bit set `members`."""
    levels = depth + 1
    words = len(table.queries)
    queries = len(table.columns)
    registers = np.zeros(TICKS + 1, np.int64)
    registers[DEPTH] = depth
    registers[STEP] = ENTER
    stack = Stack(
        registers=registers,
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
        moments=np.empty((TOTAL_YES + 1, queries), np.float32),
        sample=np.empty((len(members) + BANDS + 2, 2), np.uint64),
    )
    stack.masks[0] = members
    stack.places[0] = np.arange(len(members))
    return stack


def new_premises(table: Table, depth: int, fallible: int) -> Premises:
    """Room for the premises of the nodes of depth at most `fallible`. No child of a deeper node may be refuted."""
    words = len(table.queries)
    queries = len(table.columns)
    kept = min(queries, KEPT_PREMISES)
    return Premises(
        held=np.zeros(depth + 1, np.int64),
        cubes=np.empty((fallible + 1, kept + 1, 2 * words), np.uint64),
        ids=np.empty((fallible + 1, queries), np.int64),
        covered=np.empty((kept + 1, words), np.uint64),
        matches=np.empty(BLOCK_WORDS, np.uint64),
    )
