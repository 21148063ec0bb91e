"""Depth-first branch and bound on the total, with a stack of its own so that it can pause anywhere."""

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
    """A bound on the total that a query leads to."""
    return frame[MASS] + sides[0, BOUND] + sides[1, BOUND]


@inlined
def _bound_sides(table: Table, stack: Stack, scratch: Scratch, memo: Array, level: int) -> None:
    """By what is quick: a side is settled, or is in the memo, or takes at least one query."""
    frame = stack.frames[at(level)]
    for place in range(frame[LIVE]):
        for answer in range(2):  # only to fetch the entries. These reads are independent, so their cache misses overlap
            side = stack.sides[at(level), place, answer]
            side[ESTIMATE] = (
                memo[at(slot_of(memo, side[KEY]))]["count"] + memo[at(slot_of(memo, side[KEY]) + 1)]["count"]
            )
    for place in range(frame[LIVE]):
        for answer in range(2):
            side = stack.sides[at(level), place, answer]
            if side[MASS] == 0 or is_settled(table, stack, scratch, level, place, answer):
                side[BOUND], side[BEST], side[ESTIMATE] = 0, LEAF, 0
                continue
            side[BOUND], side[BEST], side[ESTIMATE] = side[MASS], NONE, NONE
            slot = recall(table, memo, stack, scratch, level, place, answer)
            if slot != NONE:
                side[BOUND], side[BEST], side[ESTIMATE] = memo[at(slot)]["bound"], memo[at(slot)]["best"], 0
        frame[BOUND] = max(frame[BOUND], parts_bound(stack.sides[at(level), place]))
    stack.registers[TICKS] += frame[LIVE] * (50 + frame[COUNT] // 3)


@inlined
def _bound_by_windows(table: Table, stack: Stack, scratch: Scratch, level: int, heavier: bool) -> None:
    """The heavier or the lighter side of each query that is left, if nothing is known of it."""
    frame, all_sides, lanes = stack.frames[at(level)], stack.sides[at(level)], 0
    for place in range(frame[LIVE]):
        sides = all_sides[place]
        answer = int((sides[1, MASS] > sides[0, MASS]) == heavier)
        scratch.lanes[at(lanes)] = 2 * place + answer
        lanes += sides[answer, ESTIMATE] == NONE and _total(frame, sides) < frame[BUDGET]
        if lanes == len(scratch.lanes) or (lanes and place == frame[LIVE] - 1):
            shift = fill_windows(table, stack, scratch, level, lanes)
            for lane in range(lanes):
                side = all_sides[at(scratch.lanes[lane] >> 1), scratch.lanes[lane] & 1]
                side[BOUND] = max(side[MASS], window_bound(scratch, lane) << shift)
            lanes = 0


@inlined
def _order_choices(stack: Stack, level: int) -> None:
    frame, order, all_sides = stack.frames[at(level)], stack.order[at(level)], stack.sides[at(level)]
    for place in range(frame[LIVE]):
        sides = all_sides[place]
        if _total(frame, sides) >= frame[BUDGET]:
            frame[LEAST] = min(frame[LEAST], _total(frame, sides))
            continue
        sides[0, ESTIMATE], position = estimate(sides[0]) + estimate(sides[1]), frame[CHOICES]
        while position and all_sides[at(order[at(position - 1)]), 0, ESTIMATE] > sides[0, ESTIMATE]:
            order[at(position)], position = order[at(position - 1)], position - 1
        order[at(position)], frame[CHOICES] = place, frame[CHOICES] + 1
    stack.registers[TICKS] += frame[CHOICES] * (20 + frame[CHOICES] // 4)
    frame[CHOICES] = min(frame[CHOICES], stack.registers[BREADTH])


@inlined
def _open(table: Table, stack: Stack, scratch: Scratch, memo: Array, level: int) -> None:
    """For a node that is not settled, and has some mass."""
    frame, above = stack.frames[at(level)], level - (level > stack.registers[TOP])
    frame[LEAST], frame[CHOICES], frame[NEXT], frame[ASKED] = INFINITE, 0, 0, 0
    write_columns(table, stack.members[at(level)], frame[COUNT], scratch.columns)
    stack.registers[TICKS] += 400 + 4 * frame[COUNT] * table.answers.shape[1]
    slot = recall(table, memo, stack, scratch, level, NONE, 0)
    if slot != NONE:
        frame[BOUND], frame[BEST] = max(frame[BOUND], memo[at(slot)]["bound"]), memo[at(slot)]["best"]
        if frame[BEST] != NONE:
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
    """That spares most nodes a search. What is learnt is stored, since other nodes have the same side."""
    frame, sides = stack.frames[at(level)], stack.sides[at(level), at(place)]
    for answer in range(2):
        if sides[answer, BEST] == NONE and _total(frame, sides) < frame[BUDGET]:
            bound = subset_bound(stack, level, place, answer)
            if bound > sides[answer, BOUND]:
                sides[answer, BOUND], stack.path[at(level)] = bound, 2 * stack.live[at(level), at(place)] + answer
                store(table, stack, memo, sides[answer], level + 1)


@inlined
def _next_choice(table: Table, stack: Stack, memo: Array, level: int) -> int:
    """Pass the queries that are ruled out or solved. Return one that is neither, or NONE if the node is decided."""
    frame = stack.frames[at(level)]
    while frame[NEXT] < frame[CHOICES]:
        place = stack.order[at(level), at(frame[NEXT])]
        if frame[ASKED] == 0:
            _learn_from_siblings(table, stack, memo, level, place)
        sides = stack.sides[at(level), at(place)]
        total, frame[BOUND] = _total(frame, sides), max(frame[BOUND], parts_bound(sides))
        if total < frame[BUDGET] and sides[0, BEST] != NONE and sides[1, BEST] != NONE:
            frame[BUDGET], frame[BEST] = total, stack.live[at(level), at(place)]
        if frame[BOUND] >= frame[BUDGET]:
            break
        if total < frame[BUDGET]:
            return place
        frame[LEAST], frame[NEXT], frame[ASKED] = min(frame[LEAST], total), frame[NEXT] + 1, 0
    if frame[BEST] != NONE:
        frame[BOUND] = frame[BUDGET]
    elif frame[BOUND] < frame[BUDGET]:
        frame[BOUND] = frame[LEAST]
    return NONE


@inlined
def _descend(table: Table, stack: Stack, level: int, place: int) -> None:
    """Ask of one side whether it rules the query out.

    Work grows fast with the budget. So the heavier side is first asked only for its share of what is missing, then the
    lighter one for the rest, and the heavier one again if need be.
    """
    frame, child, sides = stack.frames[at(level)], stack.frames[at(level + 1)], stack.sides[at(level), at(place)]
    missing, answer = frame[BUDGET] - _total(frame, sides), int((sides[1, MASS] > sides[0, MASS]) ^ (frame[ASKED] > 0))
    if sides[answer, BEST] != NONE:
        answer = 1 - answer
    elif frame[ASKED] == 0 and sides[1 - answer, BEST] == NONE:
        missing = min(missing, 1 + int(missing * (sides[answer, MASS] / frame[MASS])))
    for field in range(BEST + 1):
        child[field] = sides[answer, field]
    query, count = stack.live[at(level), at(place)], 0
    child[BUDGET], child[NEXT] = child[BOUND] + missing, NONE
    stack.path[at(level)], frame[ASKED] = 2 * query + answer, frame[ASKED] + 1
    for member in stack.members[at(level), : frame[COUNT]]:
        stack.members[at(level + 1), at(count)] = member
        count += (table.answers[at(member), at(query >> 6)] >> at(query & 63)) & ONE == at(answer)


_RANKS, _SUMS = np.zeros((1, 1), np.int32), np.zeros(1, np.int64)
_TABLE = Table(np.zeros((1, 1), np.uint64), _RANKS, _RANKS, _SUMS, _SUMS, mirrored=False)


@compiled(int64(*map(typeof, (_TABLE, state.new_stack(1, 1, 1), state.new_scratch(1, 1), state.new_memo(2), 0))))
def advance(table: Table, stack: Stack, scratch: Scratch, memo: Array, ticks: int) -> int:
    """When it is DONE, the top frame has a BEST, or else a BOUND of at least its budget."""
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
        place = stack.order[at(level - 1), at(stack.frames[at(level - 1), NEXT])]
        side = stack.sides[at(level - 1), at(place), stack.path[at(level - 1)] & 1]
        side[BOUND], side[BEST], registers[LEVEL] = frame[BOUND], frame[BEST], level - 1
    return state.PAUSED
