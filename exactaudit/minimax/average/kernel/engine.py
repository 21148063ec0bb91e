"""Depth-first branch and bound on the total, with an explicit stack so that it can pause anywhere.

Each node is searched with a budget. It ends either solved, with its exact total and best query, or with a lower bound
of at least that budget. Opening a node bounds both sides of every query. The queries that may still beat the budget are
then taken in turn. The search descends into a query's sides until both are solved, or their bounds rule the query out.

Every BOUND is a valid lower bound at all times, and so can be stored and reused under any budget. The exception is a
search whose BREADTH leaves queries out.
"""

from typing import Any

import numpy as np
from numba import int64, typeof

from exactaudit.bits import Array
from exactaudit.compiling import ONE, at, compiled, inlined
from exactaudit.minimax.average.kernel import state
from exactaudit.minimax.average.kernel.memo import recall, slot_of, store
from exactaudit.minimax.average.kernel.rules import estimate, fill_windows, parts_bound, subset_bound, window_bound
from exactaudit.minimax.average.kernel.splits import is_settled, list_splits, weigh_sides, write_columns
from exactaudit.minimax.average.kernel.state import (
    ASKED,
    BEST,
    BOUND,
    BREADTH,
    BUDGET,
    CHOICES,
    COUNT,
    ESTIMATE,
    INFINITE,
    KEY,
    LEAF,
    LEAST,
    LEVEL,
    LIVE,
    MASS,
    NEXT,
    NONE,
    TICKS,
    TOP,
    Scratch,
    Stack,
    Table,
)


@inlined
def _total(frame: Array, sides: Array) -> int:
    """A lower bound on the node's total if it asks the query with these sides first."""
    return frame[MASS] + sides[0, BOUND] + sides[1, BOUND]


@inlined
def _bound_sides(table: Table, stack: Stack, scratch: Scratch, memo: Array, level: int) -> None:
    """Give each side a quick bound: 0 if it is settled or has no mass, else the memo's bound, and else its mass."""
    frame = stack.frames[at(level)]
    # This pass only prefetches the memo's entries. Its reads are independent, so their cache misses overlap. The sum is
    # stored so that the compiler keeps the reads.
    for place in range(frame[LIVE]):
        for answer in range(2):
            side = stack.sides[at(level), place, answer]
            slot = slot_of(memo, side[KEY])
            side[ESTIMATE] = memo[at(slot)]["count"] + memo[at(slot + 1)]["count"]
    for place in range(frame[LIVE]):
        for answer in range(2):
            side = stack.sides[at(level), place, answer]
            if side[MASS] == 0 or is_settled(table, stack, scratch, level, place, answer):
                side[BOUND] = 0
                side[BEST] = LEAF
                side[ESTIMATE] = 0
                continue
            slot = recall(table, memo, stack, scratch, level, place, answer)
            if slot == NONE:
                side[BOUND] = side[MASS]
                side[BEST] = NONE
                side[ESTIMATE] = NONE
            else:
                side[BOUND] = memo[at(slot)]["bound"]
                side[BEST] = memo[at(slot)]["best"]
                side[ESTIMATE] = 0
        frame[BOUND] = max(frame[BOUND], parts_bound(stack.sides[at(level), place]))
    stack.registers[TICKS] += frame[LIVE] * (50 + frame[COUNT] // 3)


@inlined
def _bound_by_windows(table: Table, stack: Stack, scratch: Scratch, level: int, heavier: bool) -> None:
    """Apply the window bound, in batches, to the heavier or the lighter side of each query that is not ruled out.

    Sides that are settled or in the memo are skipped.
    """
    frame = stack.frames[at(level)]
    all_sides = stack.sides[at(level)]
    lanes = 0
    for place in range(frame[LIVE]):
        sides = all_sides[place]
        answer = int((sides[1, MASS] > sides[0, MASS]) == heavier)
        wanted = sides[answer, ESTIMATE] == NONE and _total(frame, sides) < frame[BUDGET]
        scratch.lanes[at(lanes)] = 2 * place + answer
        lanes += wanted  # keeps the lane only if it is wanted, without a branch
        if lanes == len(scratch.lanes) or (lanes and place == frame[LIVE] - 1):
            shift = fill_windows(table, stack, scratch, level, lanes)
            for lane in range(lanes):
                side = all_sides[at(scratch.lanes[lane] >> 1), scratch.lanes[lane] & 1]
                side[BOUND] = max(side[MASS], window_bound(scratch, lane) << shift)
            lanes = 0


@inlined
def _order_choices(stack: Stack, level: int) -> None:
    """Insert the queries that may beat the budget into `order`, by rising estimate, and keep the first BREADTH."""
    frame = stack.frames[at(level)]
    order = stack.order[at(level)]
    all_sides = stack.sides[at(level)]
    for place in range(frame[LIVE]):
        sides = all_sides[place]
        if _total(frame, sides) >= frame[BUDGET]:
            frame[LEAST] = min(frame[LEAST], _total(frame, sides))
            continue
        sides[0, ESTIMATE] = estimate(sides[0]) + estimate(sides[1])
        position = frame[CHOICES]
        while position and all_sides[at(order[at(position - 1)]), 0, ESTIMATE] > sides[0, ESTIMATE]:
            order[at(position)] = order[at(position - 1)]
            position -= 1
        order[at(position)] = place
        frame[CHOICES] += 1
    stack.registers[TICKS] += frame[CHOICES] * (20 + frame[CHOICES] // 4)
    frame[CHOICES] = min(frame[CHOICES], stack.registers[BREADTH])


@inlined
def _open(table: Table, stack: Stack, scratch: Scratch, memo: Array, level: int) -> None:
    """Bound a new node and order its queries, stopping once its bound reaches the budget.

    The node must be unsettled, and have some mass.
    """
    frame = stack.frames[at(level)]
    # Only a query that splits the parent can split this node. The top node starts with all queries in its own list.
    above = level - 1 if level > stack.registers[TOP] else level
    frame[LEAST] = INFINITE
    frame[CHOICES] = 0
    frame[NEXT] = 0
    frame[ASKED] = 0
    write_columns(table, stack.members[at(level)], frame[COUNT], scratch.columns)
    stack.registers[TICKS] += 400 + 4 * frame[COUNT] * table.answers.shape[1]
    slot = recall(table, memo, stack, scratch, level, NONE, 0)
    if slot != NONE:
        frame[BOUND] = max(frame[BOUND], memo[at(slot)]["bound"])
        frame[BEST] = memo[at(slot)]["best"]
        if frame[BEST] != NONE:  # the node is solved already
            frame[BUDGET] = memo[at(slot)]["bound"]
    if frame[BOUND] < frame[BUDGET]:
        list_splits(stack, scratch, level, stack.live[at(above), : stack.frames[at(above), LIVE]])
        weigh_sides(table, stack, scratch, level)
        _bound_sides(table, stack, scratch, memo, level)
    if frame[BOUND] < frame[BUDGET]:
        for heavier in (True, False):
            _bound_by_windows(table, stack, scratch, level, heavier)
        _order_choices(stack, level)


@inlined
def _learn_from_siblings(table: Table, stack: Stack, memo: Array, level: int, place: int) -> None:
    """Raise the bounds of a query's sides by `subset_bound`, which spares most sides a search.

    A raised bound is stored, since other nodes have the same side.
    """
    frame = stack.frames[at(level)]
    sides = stack.sides[at(level), at(place)]
    for answer in range(2):
        if sides[answer, BEST] == NONE and _total(frame, sides) < frame[BUDGET]:
            bound = subset_bound(stack, level, place, answer)
            if bound > sides[answer, BOUND]:
                sides[answer, BOUND] = bound
                stack.path[at(level)] = 2 * stack.live[at(level), at(place)] + answer
                store(table, stack, memo, sides[answer], level + 1)


@inlined
def _next_choice(table: Table, stack: Stack, memo: Array, level: int) -> int:
    """The place of the next query that is neither solved nor ruled out. If none is left, set BOUND and return NONE."""
    frame = stack.frames[at(level)]
    while frame[NEXT] < frame[CHOICES]:
        place = stack.order[at(level), at(frame[NEXT])]
        if frame[ASKED] == 0:
            _learn_from_siblings(table, stack, memo, level, place)
        sides = stack.sides[at(level), at(place)]
        total = _total(frame, sides)
        frame[BOUND] = max(frame[BOUND], parts_bound(sides))
        if total < frame[BUDGET] and sides[0, BEST] != NONE and sides[1, BEST] != NONE:  # a new incumbent
            frame[BUDGET] = total
            frame[BEST] = stack.live[at(level), at(place)]
        if frame[BOUND] >= frame[BUDGET]:
            break
        if total < frame[BUDGET]:
            return place
        frame[LEAST] = min(frame[LEAST], total)
        frame[NEXT] += 1
        frame[ASKED] = 0
    if frame[BEST] != NONE:  # nothing beats the incumbent
        frame[BOUND] = frame[BUDGET]
    elif frame[BOUND] < frame[BUDGET]:  # every query is ruled out, so the least of their bounds holds for the node
        frame[BOUND] = frame[LEAST]
    return NONE


@inlined
def _descend(table: Table, stack: Stack, level: int, place: int) -> None:
    """Write the frame of one side of a query, with a budget that tests whether the query can be ruled out.

    The *shortfall* is how far the sides' bounds must rise to rule the query out. Work grows fast with the budget. So
    the heavier side is first searched only for its share of the shortfall, then the lighter side for the rest, and then
    the heavier side again if need be.
    """
    frame = stack.frames[at(level)]
    child = stack.frames[at(level + 1)]
    sides = stack.sides[at(level), at(place)]
    query = stack.live[at(level), at(place)]
    shortfall = frame[BUDGET] - _total(frame, sides)
    heavier = int(sides[1, MASS] > sides[0, MASS])
    answer = heavier if frame[ASKED] == 0 else 1 - heavier
    if sides[answer, BEST] != NONE:
        answer = 1 - answer
    elif frame[ASKED] == 0 and sides[1 - answer, BEST] == NONE:
        share = sides[answer, MASS] / frame[MASS]
        shortfall = min(shortfall, 1 + int(shortfall * share))
    for field in range(BEST + 1):
        child[field] = sides[answer, field]
    child[BUDGET] = child[BOUND] + shortfall
    child[NEXT] = NONE
    stack.path[at(level)] = 2 * query + answer
    frame[ASKED] += 1
    count = 0
    for member in stack.members[at(level), : frame[COUNT]]:
        stack.members[at(level + 1), at(count)] = member
        given = (table.answers[at(member), at(query >> 6)] >> at(query & 63)) & ONE
        count += given == at(answer)  # keeps only a member of this side, without a branch


def _signature() -> Any:
    """The Numba signature of `advance`, taken from the smallest arguments of the right types."""
    ranks = np.zeros((1, 1), np.int32)
    weights = np.zeros(1, np.int64)
    table = Table(np.zeros((1, 1), np.uint64), ranks, ranks, weights, weights, mirrored=False)
    arguments = table, state.new_stack(1, 1, 1), state.new_scratch(1, 1), state.new_memo(2), 0
    return int64(*map(typeof, arguments))


@compiled(_signature())
def advance(table: Table, stack: Stack, scratch: Scratch, memo: Array, ticks: int) -> int:
    """Continue the search for about `ticks` of work, and leave the work done in the register TICKS.

    After DONE, the top frame has a BEST, or else a BOUND of at least its budget. After PAUSED, another call resumes.
    After STACK_FULL, the search needs a deeper stack.
    """
    registers = stack.registers
    registers[TICKS] = 0
    while registers[TICKS] < ticks:
        level = registers[LEVEL]
        if level + 1 == len(stack.frames):
            return state.STACK_FULL
        frame = stack.frames[at(level)]
        if frame[NEXT] == NONE:
            _open(table, stack, scratch, memo, level)
        place = _next_choice(table, stack, memo, level)
        if place != NONE:
            _descend(table, stack, level, place)
            registers[LEVEL] += 1
            continue
        store(table, stack, memo, frame, level)
        if level == registers[TOP]:
            return state.DONE
        # Hand the result to the parent, as that of a side of its current query.
        place = stack.order[at(level - 1), at(stack.frames[at(level - 1), NEXT])]
        side = stack.sides[at(level - 1), at(place), stack.path[at(level - 1)] & 1]
        side[BOUND] = frame[BOUND]
        side[BEST] = frame[BEST]
        registers[LEVEL] = level - 1
    return state.PAUSED
