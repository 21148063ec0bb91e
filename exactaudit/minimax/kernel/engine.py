"""The search loop: is Cost(V) at most the stack's depth?"""

from typing import Any

from numba import types

from exactaudit.compiling import at, compiled, inlined
from exactaudit.minimax.kernel.archive import ARCHIVED_DEPTH, file_away, look_up
from exactaudit.minimax.kernel.members import is_settled, list_members, members_of
from exactaudit.minimax.kernel.memo import recall, record, remember
from exactaudit.minimax.kernel.order import best_literal, commoner_literal, gives_up, score_queries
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
    Heuristic,
    Log,
    Memo,
    Premises,
    Stack,
    Table,
    Threads,
)
from exactaudit.minimax.kernel.words import copy, first, has

SHARED_DEPTH = 5  # threads divide the queries of nodes at least this deep


@inlined
def extend_plan(stack: Stack, entry: int) -> None:
    stack.plan[at(stack.registers[PLAN_SIZE])] = entry
    stack.registers[PLAN_SIZE] += 1


@inlined
def enter(table: Table, stack: Stack, premises: Premises, memo: Memo, log: Log, thread: int, level: int) -> int:
    """Solve or refute a new node by a simple rule, or else open it for CHOOSE."""
    registers, cube = stack.registers, stack.cube[at(level)]
    depth = registers[DEPTH] - level
    stack.plan_start[at(level)] = registers[PLAN_SIZE]
    axis, members = 0, members_of(table, stack, level, 0)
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
    premises.held[at(depth)], stack.tried[at(level)] = 0, 0
    if depth == 2:
        strike(stack, premises, level, cube, registers[LEMMA])
    return CHOOSE


@inlined
def try_query(
    table: Table, bands: Bands, heuristic: Heuristic, stack: Stack, threads: Threads, level: int, apart: bool
) -> None:
    """Go down to the first child of the next open query. Just above the leaves, scoring costs more than it saves."""
    if stack.tried[at(level)] == 0:
        list_members(table, stack, level)
    if stack.registers[DEPTH] - level == 2:
        literal = commoner_literal(table, first(stack.open[at(level)]))
    else:
        if stack.tried[at(level)] == 0:
            score_queries(table, bands, heuristic, stack, level)
        literal = best_literal(table, heuristic, stack, threads, level, apart)
    stack.registers[PLAN_SIZE], stack.second[at(level)] = stack.plan_start[at(level)], False
    extend_plan(stack, literal)
    stack.path[at(level + 1)] = literal
    stack.tried[at(level)] += 1


def _signature() -> Any:
    def row(kind: Any, *layout: tuple[Any, int]) -> Any:
        return types.BaseTuple.from_types([types.Array(t, rank, "C") if rank else t for t, rank in layout], kind)

    u64, i64, i32, u8, f32, flag = types.uint64, types.int64, types.int32, types.uint8, types.float32, types.boolean
    stack = [(i64, 1), (u64, 2), (i32, 2), (i64, 2), (i64, 1), (flag, 1), (u64, 2), (i64, 1), (f32, 2), (u8, 2)]
    return i64(
        row(Table, (u64, 2), (u64, 2), (i64, 1), (u64, 1), (u8, 1), (i64, 1), (i64, 0)),
        row(Bands, (i64, 1), (i64, 1), (u64, 1), (f32, 1), (u64, 2)),
        row(Heuristic, (i64, 0), (types.float64, 0), (i64, 0), (i64, 0), (u64, 1)),
        row(Stack, *stack, (u64, 2), (i64, 1), (i64, 1), (i64, 1), (f32, 2), (u64, 2)),
        row(Premises, (i64, 1), (u64, 3), (i64, 2), (u64, 2), (u64, 1)),
        row(Memo, (u64, 3), (u64, 3), (i32, 2), (i64, 2), (i64, 2), (i64, 2), (i64, 1), (u64, 3), (i64, 2)),
        row(Log, (i32, 2), (i64, 2)),
        row(Threads, (i64, 0), (i64, 2), (flag, 1)),
        i64,
    )


@compiled(_signature(), _nrt=False)
def advance(
    table: Table,
    bands: Bands,
    heuristic: Heuristic,
    stack: Stack,
    premises: Premises,
    memo: Memo,
    log: Log,
    threads: Threads,
    ticks: int,
) -> int:
    """Search on for about this much work, and count it in the register TICKS.

    SOLVED leaves a strategy in the plan, and REFUTED the root's lemma in the register LEMMA. After any other outcome
    nothing is known yet, and another call resumes the search.
    """
    registers, thread, width = stack.registers, threads.thread, 64 * len(table.queries)
    level, step, outcome = registers[LEVEL], registers[STEP], PAUSED
    shared = SHARED_DEPTH if len(threads.paths) > 1 else registers[DEPTH] + 1
    registers[TICKS], node_ticks = 0, 40 + 10 * len(table.starts) + 25 * len(table.queries)

    for ancestor in range(min(level, registers[DEPTH] - shared + 1)):  # another thread may have struck out our query
        recall(memo, stack, premises, thread, ancestor, True)
        if not has(stack.open[ancestor], stack.path[ancestor + 1] % width):
            level, step = ancestor, CHOOSE
            break

    while True:
        depth = registers[DEPTH] - level
        if step in (ENTER, CHOOSE):
            if memo.free[at(thread), 0] == 0:
                outcome = MEMO_FULL
            elif 0 < log.records.shape[1] < log.size[at(thread), 0] + 2 * len(stack.items) + 6:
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
            if fresh and depth == ARCHIVED_DEPTH + 1 < len(premises.ids):
                look_up(table, memo, stack, premises, thread, level)
            if first(stack.open[at(level)]) == NONE or gives_up(heuristic, stack.tried[at(level)], depth):
                count = conclude(table, stack, premises, level)
                registers[LEMMA], step = record(log, thread, SPLIT, depth, premises.ids[at(depth)], count), REFUTED
                remember(memo, thread, depth, stack.cube[at(level)], registers[LEMMA])
                if depth == ARCHIVED_DEPTH:
                    file_away(memo, stack, thread, level, registers[LEMMA])
            else:  # threads try a node's first query together, since it often succeeds
                try_query(
                    table, bands, heuristic, stack, threads, level, depth >= shared and premises.held[at(depth)] > 0
                )
                level, step = level + 1, ENTER
        elif level == 0:
            outcome = step
            break
        elif step == REFUTED:
            strike(stack, premises, level - 1, stack.cube[at(level)], registers[LEMMA])
            level, step = level - 1, CHOOSE
        elif stack.second[at(level - 1)]:
            level -= 1
        else:
            stack.second[at(level - 1)], step = True, ENTER
            stack.path[at(level)] = (stack.path[at(level)] + width) % (2 * width)

    registers[LEVEL], registers[STEP], threads.pause[0] = level, step, True
    return outcome
