"""The search loop, which decides whether the root's Cost is at most the stack's depth.

This is a depth-first search of an AND/OR tree. A node is solved if it is settled, or if some query has both children
solved. A refuted child yields a lemma, which strikes out the child's query and often many others. A node is refuted
when all its queries are struck out.

The loop is a state machine on an explicit stack, so that it can pause and resume. Its steps are:

- ENTER: decide a new node by a simple rule if possible. Otherwise open all its queries, and apply the stored lemmas.
- CHOOSE: go down into a child of the best open query. If no query is open, derive the node's lemma.
- REFUTED: apply the node's lemma to the parent, which then chooses again.
- SOLVED: enter the node's sibling. If the sibling is solved already, then so is the parent.

Every query that is no longer open at a node is accounted for by one of that node's premises.
"""

from typing import Any

from numba import types

from exactaudit.compiling import at, compiled, inlined
from exactaudit.minimax.kernel.archive import ARCHIVED_DEPTH, file_away, look_up
from exactaudit.minimax.kernel.members import is_settled, list_members, members_of
from exactaudit.minimax.kernel.memo import recall, record, remember
from exactaudit.minimax.kernel.order import best_literal, commoner_literal, score_queries
from exactaudit.minimax.kernel.rules import conclude, packing_refutes, single_query, strike
from exactaudit.minimax.kernel.state import (
    APART,
    CHOOSE,
    DEPTH,
    ENTER,
    LEAF,
    LEMMA,
    LEVEL,
    LOG_FULL,
    MEMO_FULL,
    NONE,
    PAIRS,
    PAUSED,
    PLAN_SIZE,
    REFUTED,
    SOLVED,
    SPLIT,
    STEP,
    TICKS,
    Bands,
    Log,
    Memo,
    Premises,
    Stack,
    Table,
    Threads,
)
from exactaudit.minimax.kernel.words import copy, first, has

SHARED_DEPTH = 5  # threads divide the queries of the nodes that have at least this many queries left


@inlined
def extend_plan(stack: Stack, entry: int) -> None:
    stack.plan[at(stack.registers[PLAN_SIZE])] = entry
    stack.registers[PLAN_SIZE] += 1


@inlined
def enter(table: Table, stack: Stack, premises: Premises, memo: Memo, log: Log, thread: int, level: int) -> int:
    """Solve or refute a new node by a simple rule, or else open its queries. Return the next step."""
    registers = stack.registers
    cube = stack.cube[at(level)]
    depth = registers[DEPTH] - level
    stack.plan_start[at(level)] = registers[PLAN_SIZE]
    axis = 0
    members = members_of(table, stack, level, 0)
    while is_settled(table, members):
        axis += 1
        if axis == len(table.starts) - 1:
            extend_plan(stack, LEAF)
            return SOLVED
        members = members_of(table, stack, level, axis)
    if packing_refutes(table, members, stack, level, depth):
        registers[LEMMA] = record(log, thread, APART, depth, stack.items, (1 << depth) + 1)
        return REFUTED
    if depth <= 2:
        query = single_query(table, members, axis, stack, level)
        if query >= 0:
            extend_plan(stack, query)
            extend_plan(stack, LEAF)
            extend_plan(stack, LEAF)
            return SOLVED
        registers[LEMMA] = record(log, thread, PAIRS, 1, stack.items, -query)
        if depth == 1:
            remember(memo, thread, 1, cube, registers[LEMMA])
            return REFUTED
    copy(stack.open[at(level)], table.queries)
    premises.held[at(depth)] = 0
    stack.tried[at(level)] = 0
    if depth == 2:  # `single_query` left a lemma of depth 1 whose core is in this node
        strike(stack, premises, level, cube, registers[LEMMA])
    return CHOOSE


@inlined
def try_query(table: Table, bands: Bands, stack: Stack, threads: Threads, level: int, apart: bool) -> None:
    """Choose the next open query, and put its first child on the path and in the plan."""
    if stack.tried[at(level)] == 0:
        list_members(table, stack, level)
    if stack.registers[DEPTH] - level == 2:  # just above the leaves, scoring costs more than it saves
        literal = commoner_literal(table, first(stack.open[at(level)]))
    else:
        if stack.tried[at(level)] == 0:
            score_queries(table, bands, stack, level)
        literal = best_literal(stack, threads, level, apart)
    stack.registers[PLAN_SIZE] = stack.plan_start[at(level)]  # discard the plan of the query that failed
    stack.second[at(level)] = False
    extend_plan(stack, literal)
    stack.path[at(level + 1)] = literal
    stack.tried[at(level)] += 1


def _signature() -> Any:
    """The Numba signature of `advance`. All arrays are C-contiguous."""

    def named(kind: Any, **fields: Any) -> Any:
        return types.BaseTuple.from_types([fields[name] for name in kind._fields], kind)

    u64, i64, i32, u8, f32, flag = types.uint64, types.int64, types.int32, types.uint8, types.float32, types.boolean
    table = named(
        Table,
        cubes=u64[:, ::1],
        columns=u64[:, ::1],
        beyond=i64[::1],
        queries=u64[::1],
        commoner=u8[::1],
        starts=i64[::1],
        packing=i64,
    )
    bands = named(Bands, start=i64[::1], word=i64[::1], mask=u64[::1], mu=f32[::1], columns=u64[:, ::1])
    stack = named(
        Stack,
        registers=i64[::1],
        masks=u64[:, ::1],
        places=i32[:, ::1],
        slots=i64[:, ::1],
        path=i64[::1],
        second=flag[::1],
        open=u64[:, ::1],
        tried=i64[::1],
        score=f32[:, ::1],
        worse=u8[:, ::1],
        cube=u64[:, ::1],
        plan_start=i64[::1],
        plan=i64[::1],
        items=i64[::1],
        moments=f32[:, ::1],
        sample=u64[:, ::1],
    )
    premises = named(
        Premises, held=i64[::1], cubes=u64[:, :, ::1], ids=i64[:, ::1], covered=u64[:, ::1], matches=u64[::1]
    )
    memo = named(
        Memo,
        lookup=u64[:, :, ::1],
        cubes=u64[:, :, ::1],
        ids=i32[:, ::1],
        chain=i64[:, ::1],
        newest=i64[:, ::1],
        free=i64[:, ::1],
        window=i64[::1],
        archive=u64[:, :, ::1],
        filed=i64[:, ::1],
    )
    log = named(Log, records=i32[:, ::1], size=i64[:, ::1])
    threads = named(Threads, thread=i64, paths=i64[:, ::1], pause=flag[::1])
    return i64(table, bands, stack, premises, memo, log, threads, i64)


@compiled(_signature(), _nrt=False)
def advance(
    table: Table,
    bands: Bands,
    stack: Stack,
    premises: Premises,
    memo: Memo,
    log: Log,
    threads: Threads,
    ticks: int,
) -> int:
    """Continue the search for about `ticks` of work, and leave the work done in the register TICKS.

    SOLVED leaves a strategy in the plan, and REFUTED the root's lemma in the register LEMMA. After any other outcome
    nothing is known yet, and another call resumes the search.
    """
    registers = stack.registers
    thread = threads.thread
    width = 64 * len(table.queries)  # the difference between the two literals of a query
    level = registers[LEVEL]
    step = registers[STEP]
    outcome = PAUSED
    shared = SHARED_DEPTH if len(threads.paths) > 1 else registers[DEPTH] + 1  # a lone thread shares no node
    node_ticks = 40 + 10 * len(table.starts) + 25 * len(table.queries)
    log_room = log.records.shape[1]
    registers[TICKS] = 0

    # During the pause, another thread's lemma may have struck out a query on this path. If so, back up to that node.
    for ancestor in range(min(level, registers[DEPTH] - shared + 1)):
        recall(memo, stack, premises, thread, ancestor, True)
        if not has(stack.open[ancestor], stack.path[ancestor + 1] % width):
            level = ancestor
            step = CHOOSE
            break

    while True:
        depth = registers[DEPTH] - level
        if step in (ENTER, CHOOSE):
            if memo.free[at(thread), 0] == 0:
                outcome = MEMO_FULL
            elif 0 < log_room < log.size[at(thread), 0] + 2 * len(stack.items) + 6:  # a step logs up to two records
                outcome = LOG_FULL
            if outcome != PAUSED or registers[TICKS] >= ticks or threads.pause[0]:
                break
            fresh = step == ENTER
            if fresh:
                registers[TICKS] += node_ticks
                step = enter(table, stack, premises, memo, log, thread, level)
                if step != CHOOSE:
                    continue
            if fresh or depth >= shared:
                recall(memo, stack, premises, thread, level, not fresh)
            if fresh and depth == ARCHIVED_DEPTH + 1 and depth < len(premises.ids):
                look_up(table, memo, stack, premises, thread, level)
            if first(stack.open[at(level)]) == NONE:
                count = conclude(table, stack, premises, level)
                registers[LEMMA] = record(log, thread, SPLIT, depth, premises.ids[at(depth)], count)
                step = REFUTED
                remember(memo, thread, depth, stack.cube[at(level)], registers[LEMMA])
                if depth == ARCHIVED_DEPTH:
                    file_away(memo, stack, thread, level, registers[LEMMA])
            else:
                # A node's first query often succeeds, so threads move apart only once the node has a premise.
                apart = depth >= shared and premises.held[at(depth)] > 0
                try_query(table, bands, stack, threads, level, apart)
                level += 1
                step = ENTER
        elif level == 0:  # the root is solved or refuted
            outcome = step
            break
        elif step == REFUTED:
            strike(stack, premises, level - 1, stack.cube[at(level)], registers[LEMMA])
            level -= 1
            step = CHOOSE
        elif stack.second[at(level - 1)]:  # both children are solved, and so is the parent
            level -= 1
        else:  # the first child is solved, so enter the child with the other answer
            stack.second[at(level - 1)] = True
            stack.path[at(level)] = (stack.path[at(level)] + width) % (2 * width)
            step = ENTER

    registers[LEVEL] = level
    registers[STEP] = step
    threads.pause[0] = True
    return outcome
