"""The search loop: is Cost(V) at most the stack's depth?"""

from typing import Any

from numba import types

from exactaudit.compiling import compiled
from exactaudit.minimax.kernel.memo import recall, record, remember
from exactaudit.minimax.kernel.order import best_literal, score_queries
from exactaudit.minimax.kernel.rules import conclude, is_settled, packing_refutes, single_query, strike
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
    Crew,
    Log,
    Memo,
    Premises,
    Stack,
    Table,
)
from exactaudit.minimax.kernel.words import FULL, ZERO, at, copy, first, has, inlined

SHARED_DEPTH = 5  # threads divide the queries of nodes at least this deep


@inlined
def descend(table: Table, stack: Stack, level: int, literal: int) -> None:
    width = 64 * len(table.queries)
    column, flip = (
        table.columns[at(literal - width if literal >= width else literal)],
        ZERO if literal >= width else FULL,
    )
    parent, child = stack.members[at(level)], stack.members[at(level + 1)]
    for word in range(len(child)):
        child[word] = parent[word] & (column[word] ^ flip)
    stack.path[at(level + 1)] = literal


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
    if is_settled(table, stack.members[at(level)]):
        extend_plan(stack, LEAF)
        return SOLVED
    if packing_refutes(table, stack, level, depth):
        registers[LEMMA] = record(log, thread, APART, depth, stack.items, (1 << depth) + 1)
        return REFUTED
    if depth <= 2:
        query = single_query(table, stack, level)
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
    premises.held[at(depth)], stack.scored[at(level)] = 0, False
    if depth == 2:
        strike(stack, premises, level, cube, registers[LEMMA])
    return CHOOSE


@inlined
def try_query(table: Table, bands: Bands, stack: Stack, crew: Crew, level: int, apart: bool) -> None:
    """Go down to the first child of the next open query. Just above the leaves, scoring costs more than it saves."""
    if stack.registers[DEPTH] - level == 2:
        query = first(stack.open[at(level)])
        literal = 64 * len(table.queries) * table.commoner[at(query)] + query
    else:
        if not stack.scored[at(level)]:
            score_queries(table, bands, stack, level)
            stack.scored[at(level)] = True
        literal = best_literal(table, stack, crew, level, apart)
    stack.registers[PLAN_SIZE], stack.second[at(level)] = stack.plan_start[at(level)], False
    extend_plan(stack, literal)
    descend(table, stack, level, literal)


def _signature() -> Any:
    def row(kind: Any, *layout: tuple[Any, int]) -> Any:
        return types.BaseTuple.from_types([types.Array(t, rank, "C") if rank else t for t, rank in layout], kind)

    u64, i64, i32, u8, f32, flag = types.uint64, types.int64, types.int32, types.uint8, types.float32, types.boolean
    stack = [(i64, 1), (u64, 2), (i64, 1), (flag, 1), (u64, 2), (flag, 1), (f32, 2), (u8, 2), (u64, 2)]
    return i64(
        row(Table, (u64, 2), (u64, 2), (i64, 1), (u64, 1), (u8, 1), (u64, 1), (i64, 0)),
        row(Bands, (i64, 1), (u64, 1), (f32, 1), (u64, 2)),
        row(Stack, *stack, (i64, 1), (i64, 1), (i64, 1), (f32, 2)),
        row(Premises, (i64, 1), (u64, 3), (i64, 2), (u64, 2), (u64, 1)),
        row(Memo, (u64, 3), (u64, 3), (i32, 2), (i64, 2), (i64, 2), (i64, 2), (i64, 1)),
        row(Log, (i32, 2), (i64, 2)),
        row(Crew, (i64, 0), (i64, 2), (flag, 1)),
        i64,
    )


@compiled(_signature(), _nrt=False)
def advance(
    table: Table, bands: Bands, stack: Stack, premises: Premises, memo: Memo, log: Log, crew: Crew, ticks: int
) -> int:
    """Search on for about this much work, and count it in the register TICKS.

    SOLVED leaves a strategy in the plan, and REFUTED the root's lemma in the register LEMMA. After any other outcome
    nothing is known yet, and another call resumes the search.
    """
    registers, thread, width = stack.registers, crew.thread, 64 * len(table.queries)
    level, step, outcome = registers[LEVEL], registers[STEP], PAUSED
    shared = SHARED_DEPTH if len(crew.paths) > 1 else registers[DEPTH] + 1
    registers[TICKS], node_ticks = 0, 60 + stack.members.shape[1] // 2 + 25 * len(table.queries)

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
            if outcome != PAUSED or registers[TICKS] >= ticks or crew.pause[0]:
                break
            fresh = step == ENTER
            if fresh:
                registers[TICKS] += node_ticks
                step = enter(table, stack, premises, memo, log, thread, level)
                if step != CHOOSE:
                    continue
            if fresh or depth >= shared:
                recall(memo, stack, premises, thread, level, not fresh)
            if first(stack.open[at(level)]) == NONE:
                count = conclude(table, stack, premises, level)
                registers[LEMMA], step = record(log, thread, SPLIT, depth, premises.ids[at(depth)], count), REFUTED
                remember(memo, thread, depth, stack.cube[at(level)], registers[LEMMA])
            else:  # threads try a node's first query together, since it often succeeds
                try_query(table, bands, stack, crew, level, depth >= shared and premises.held[at(depth)] > 0)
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
            descend(table, stack, level - 1, (stack.path[at(level)] + width) % (2 * width))

    registers[LEVEL], registers[STEP], crew.pause[0] = level, step, True
    return outcome
