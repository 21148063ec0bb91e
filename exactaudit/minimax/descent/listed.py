"""Nodes of an enumerated version space.

A node is a list of items, in their order. An item that conflicts with neither end of its axis can conflict with nothing
in any descendant, so it is dropped. The node's key is its *cube*: the labels that all its remaining items share. Every
hypothesis in that cube is in the node, and both ends are among them, so the cube determines the list.

A node that fails leaves a *core*, which is the cube of the items that made it fail. Any query on which the core is
constant has all those items in one child, and so is not tried.
"""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import FULL, ONE, ZERO, at, bit_at, bit_of, compiled, inlined, like, lowest_bit, popcount
from exactaudit.deadline import Deadline
from exactaudit.minimax.descent import state
from exactaudit.minimax.descent.choices import Choices, new_choices, offer, remove, take_best
from exactaudit.minimax.descent.ranked import Ranked, any_ranked
from exactaudit.minimax.descent.search import run_slice
from exactaudit.minimax.descent.state import FAILED, LEAF_TREE, NONE, OPEN, Memo, Style, Walk
from exactaudit.minimax.descent.walk import walker

SAMPLED = 24  # items for each query that is left, from which the size and the variance of the children are estimated
CACHED_ITEMS = 2_000_000  # in a longer list, reading an item is counted as slower
BATCH = 512  # items between two tests of whether a cube can still grow
LOW, HIGH = 0, 1


class Lists(NamedTuple):
    """A cube is two bit sets: the points that all its items label 1, and those that any of them does."""

    ranked: Ranked
    stack: Array  # the items of the nodes on the path
    starts: Array  # [level, axis] where its items start in the stack, and at the end where the last axis stops
    is_intact: Array  # [level] false once a descendant has taken its place in the stack
    answer: Array  # [level] the literal that led here
    cube: Array  # [level, all or any, word]
    core: Array  # [level, all or any, word] what its parent may conclude if it fails now
    causes: Array  # [level, all or any, word] the cube of its children's cores
    choices: Choices
    points: Array  # [word] scratch space, as are the next four
    splitting: Array  # the points that split one node
    ends: Array  # [end, point] the item nearest to that end of those that differ from it here, or NONE
    moments: Array  # [point, power]
    hardness: Array  # [label, point]
    ticks: Array


def _new_lists(ranked: Ranked, size: int, levels: int, capacity: int) -> Lists:
    words = ranked.rows.shape[1]
    return Lists(
        ranked=ranked,
        stack=np.empty(capacity, np.int32),
        starts=np.zeros((levels, len(ranked.starts)), np.int64),
        is_intact=np.ones(levels, bool),
        answer=np.zeros(levels, np.int64),
        cube=np.zeros((levels, 2, words), np.uint64),
        core=np.zeros((levels, 2, words), np.uint64),
        causes=np.zeros((levels, 2, words), np.uint64),
        choices=new_choices(levels, size),
        points=np.zeros(words, np.uint64),
        splitting=np.zeros(size, np.int64),
        ends=np.zeros((2, size), np.int64),
        moments=np.zeros((size, 4)),
        hardness=np.zeros((2, size)),
        ticks=np.zeros(1, np.int64),
    )


@inlined
def _clear(cube: Array) -> None:
    for word in range(cube.shape[1]):
        cube[0, word] = FULL
        cube[1, word] = ZERO


@inlined
def _widen(cube: Array, all_ones: Array, any_ones: Array) -> None:
    for word in range(cube.shape[1]):
        cube[0, word] &= all_ones[word]
        cube[1, word] |= any_ones[word]


@inlined
def _fits(lists: Lists, place: int, literal: int) -> bool:
    return bit_at(lists.ranked.rows[at(lists.stack[at(place)])], literal >> 1) == literal & 1


@inlined
def _conflicting_ends(lists: Lists, start: int, stop: int, literal: int) -> tuple[int, int]:
    """The places of the first and the last item that give an answer, if those two conflict. Otherwise NONE twice."""
    first, last = start, stop - 1
    while first < last and not _fits(lists, first, literal):
        first += 1
    while first < last and not _fits(lists, last, literal):
        last -= 1
    lists.ticks[0] += 10 + 2 * (first - start + stop - last)
    if first >= last or lists.stack[last] < lists.ranked.high_start[lists.ranked.level[lists.stack[first]]]:
        return NONE, NONE
    return first, last


@inlined
def _filter(lists: Lists, level: int) -> None:
    """List the node's items after those of its parent, or in their place if the stack is short of room."""
    ranked, stack, literal = lists.ranked, lists.stack, lists.answer[level]
    parent, axes = lists.starts[level - 1], lists.starts.shape[1] - 1
    words, bit = ranked.rows[:, literal >> 7], bit_of(literal >> 1)
    wanted = bit if literal & 1 else ZERO
    top = parent[axes]
    if level > 1 and top + 3 * (top - parent[0]) > len(stack):
        top = parent[0]
        lists.is_intact[level - 1] = False
    for axis in range(axes):
        lists.starts[level, axis] = top
        first, last = _conflicting_ends(lists, parent[axis], parent[axis + 1], literal)
        if first == NONE:
            continue
        low_end = ranked.low_end[ranked.level[stack[last]]]
        high_start = ranked.high_start[ranked.level[stack[first]]]
        for place in range(at(first), at(last + 1)):
            item = stack[place]
            stack[at(top)] = item
            top += (words[at(item)] & bit == wanted) & ((item < low_end) | (item >= high_start))
        lists.ticks[0] += (last - first) * (2 if len(words) < CACHED_ITEMS else 4)
    lists.starts[level, axes] = top
    lists.is_intact[level] = True


@inlined
def _find_cube(lists: Lists, level: int) -> None:
    """A word is finished early once all points split that split the parent, apart from the query."""
    rows, cube, query = lists.ranked.rows, lists.cube[level], lists.answer[level] >> 1
    start, stop = lists.starts[level, 0], lists.starts[level, -1]
    for word in range(rows.shape[1]):
        widest = lists.cube[level - 1, 0, word] ^ lists.cube[level - 1, 1, word] if level > 0 else FULL
        widest &= ~bit_of(query) if level > 0 and word == query >> 6 else FULL
        all_ones = any_ones = rows[lists.stack[stop - 1], word]
        place = start
        while place < stop and all_ones ^ any_ones != widest:
            for item in lists.stack[place : min(stop, place + BATCH)]:
                all_ones &= rows[at(item), word]
                any_ones |= rows[at(item), word]
            place = min(stop, place + BATCH)
        cube[0, word], cube[1, word] = all_ones, any_ones
        lists.ticks[0] += 10 + place - start


@inlined
def _separate(lists: Lists, core: Array, one: int, other: int) -> bool:
    """Keep in `lists.points` those where two conflicting items differ. Return whether any point is left."""
    rows = lists.ranked.rows
    lost = left = ZERO
    for word in range(rows.shape[1]):
        differ = rows[at(one), word] ^ rows[at(other), word]
        lost |= lists.points[word] & ~differ
        lists.points[word] &= differ
        left |= lists.points[word]
    if lost != ZERO:
        _widen(core, rows[at(one)], rows[at(one)])
        _widen(core, rows[at(other)], rows[at(other)])
    lists.ticks[0] += 4 + rows.shape[1]
    return bool(left != ZERO)


@inlined
def _solve_shallow(lists: Lists, level: int, depth: int) -> int:
    """The exact outcome at the depth 0 or 1, from the parent's list.

    One query is enough if it separates each end from all the items that conflict with that end. The items on either
    side of it are then within the tolerance of one end.
    """
    ranked, stack, literal, core = lists.ranked, lists.stack, lists.answer[level], lists.core[level]
    parent = lists.starts[level - 1]
    _clear(core)
    for word in range(len(lists.points)):
        lists.points[word] = FULL
    is_settled = True
    for axis in range(len(parent) - 1):
        first, last = _conflicting_ends(lists, parent[axis], parent[axis + 1], literal)
        if first == NONE:
            continue
        is_settled = False
        lowest, highest = stack[first], stack[last]
        if not _separate(lists, core, lowest, highest) or depth == 0:
            return FAILED
        low_end, high_start = ranked.low_end[ranked.level[highest]], ranked.high_start[ranked.level[lowest]]
        for place in range(first + 1, last):
            lists.ticks[0] += 2
            if _fits(lists, place, literal):
                if stack[place] < low_end and not _separate(lists, core, stack[place], highest):
                    return FAILED
                if stack[place] >= high_start and not _separate(lists, core, stack[place], lowest):
                    return FAILED
    if is_settled:
        return LEAF_TREE
    word = 0
    while lists.points[word] == ZERO:
        word += 1
    return 1 + 64 * word + lowest_bit(lists.points[word])


@inlined
def _enter(lists: Lists, level: int, point: int, label: int, depth: int, key: Array) -> int:
    lists.answer[level] = 2 * point + label
    first_missing = level
    while not lists.is_intact[first_missing - 1]:
        first_missing -= 1
    for missing in range(first_missing, level + (depth > 1)):
        _filter(lists, missing)
    if depth <= 1:
        return _solve_shallow(lists, level, depth)
    if lists.starts[level, 0] == lists.starts[level, -1]:
        return LEAF_TREE
    _find_cube(lists, level)
    words = len(lists.points)
    for side in range(2):
        for word in range(words):
            key[side * words + word] = lists.core[level, side, word] = lists.cube[level, side, word]
    lists.ticks[0] += 150  # for the memo
    return OPEN


@inlined
def _find_ends(lists: Lists, level: int, items: Array, end: int) -> None:
    """Scan inward from one end, as long as the items conflict with the other end and some point has not changed."""
    ranked, cube = lists.ranked, lists.cube[level]
    lowest, highest = items[0], items[-1]
    low_end, high_start = ranked.low_end[ranked.level[highest]], ranked.high_start[ranked.level[lowest]]
    outermost = ranked.rows[highest if end == HIGH else lowest]
    for word in range(len(outermost)):
        unchanged = cube[0, word] ^ cube[1, word]
        step = 1
        while unchanged != ZERO:
            item = items[at(len(items) - 1 - step if end == HIGH else step)]
            matters = item >= high_start if end == HIGH else item < low_end
            changed = unchanged & (ranked.rows[at(item), word] ^ outermost[word]) if matters else unchanged
            unchanged ^= changed
            while changed != ZERO:
                lists.ends[end, at(64 * word + lowest_bit(changed))] = item if matters else NONE
                changed &= changed - ONE
            step += 1
        lists.ticks[0] += 2 * step


@inlined
def _sample_moments(lists: Lists, level: int, items: Array, sampled: int) -> tuple[float, float]:
    """Sum the powers 0, 1 and 2 of the values of evenly spaced items, over those that differ from the middle item.

    Return the sum and the sum of squares over all the sampled items.
    """
    ranked, moments = lists.ranked, lists.moments
    middle = ranked.rows[items[len(items) // 2]]
    total = squares = 0.0
    stride = len(items) / sampled
    for step in range(sampled):
        item = items[at(int((step + 0.5) * stride))]
        value = ranked.value[at(ranked.level[at(item)])]
        total += value
        squares += value * value
        for word in range(len(middle)):
            differ = ranked.rows[at(item), word] ^ middle[word]
            while differ != ZERO:
                point = at(64 * word + lowest_bit(differ))
                differ &= differ - ONE
                moments[point, 0] += 1.0
                moments[point, 1] += value
                moments[point, 2] += value * value
                lists.ticks[0] += 2
    lists.ticks[0] += sampled * (10 + 2 * len(middle))
    return total, squares


@inlined
def _add_hardness(lists: Lists, level: int, axis: int, depth: int, points: Array, style: Style) -> None:
    """A child is the harder, the more its range exceeds the tolerance, and the larger and more varied its items are."""
    ranked = lists.ranked
    items = lists.stack[lists.starts[level, axis] : lists.starts[level, axis + 1]]
    if len(items) == 0:
        return
    for point in points:
        for power in range(3):
            lists.moments[point, power] = 0.0
    for end in range(2):
        _find_ends(lists, level, items, end)
    sampled = min(len(items), SAMPLED * depth + len(items) // 64)
    total, squares = _sample_moments(lists, level, items, sampled)
    for point in points:
        for label in range(2):
            lowest = items[0] if bit_at(ranked.rows[items[0]], point) == label else lists.ends[LOW, point]
            highest = items[-1] if bit_at(ranked.rows[items[-1]], point) == label else lists.ends[HIGH, point]
            if lowest == NONE or highest < ranked.high_start[ranked.level[lowest]]:
                continue
            width = ranked.value[ranked.level[highest]] - ranked.value[ranked.level[lowest]]
            count, first, second = lists.moments[point, 0], lists.moments[point, 1], lists.moments[point, 2]
            if bit_at(ranked.rows[items[len(items) // 2]], point) == label:
                count, first, second = sampled - count, total - first, squares - second
            count += 0.5
            variance = max(second - first * first / max(count - 0.5, 1.0), 0.0) + 0.1 * width * width
            size = count * len(items) / sampled
            weight = np.exp(style.size_power * (np.log(size) + style.spread_power * np.log(variance / count + 1e-300)))
            lists.hardness[label, point] += (max(width - ranked.tolerance[axis], 0.0) + 1e-12) * weight
    lists.ticks[0] += 60 * len(points)


@inlined
def _score_queries(lists: Lists, level: int, depth: int, known_point: int, style: Style) -> None:
    choices, cube = lists.choices, lists.cube[level]
    count = 0
    for word in range(cube.shape[1]):
        splitting = cube[0, word] ^ cube[1, word]
        while splitting != ZERO:
            point = 64 * word + lowest_bit(splitting)
            splitting &= splitting - ONE
            lists.splitting[count] = point
            count += 1
            lists.hardness[0, point] = lists.hardness[1, point] = 0.0
    points = lists.splitting[:count]
    for axis in range(lists.starts.shape[1] - 1):
        _add_hardness(lists, level, axis, depth, points, style)
    choices.left[level] = 0
    for point in points:
        offer(choices, level, point, lists.hardness[0, point], lists.hardness[1, point], known_point)


@inlined
def _follow_hints(lists: Lists, level: int, depth: int, style: Style) -> None:
    """If a centre has survived, and its specifying set leaves no query to spare, try the points of that set first."""
    choices, cube = lists.choices, lists.cube[level]
    for hint in style.hints:
        survives = True
        for literal in lists.answer[1 : level + 1]:
            survives &= bit_at(hint[0], literal >> 1) == literal & 1
        needed = 0
        for word in range(cube.shape[1]):
            needed += popcount(hint[1, word] & (cube[0, word] ^ cube[1, word]))
        if survives and needed == depth:
            for choice in range(choices.left[level]):
                if bit_at(hint[1], choices.literal[level, choice] >> 1):
                    choices.score[level, choice] *= 1e-20


@inlined
def _strike_out(lists: Lists, level: int) -> None:
    """Remove the queries that do not split the core of the child that has just failed."""
    choices, core = lists.choices, lists.core[level + 1]
    _widen(lists.causes[level], core[0], core[1])
    lists.ticks[0] += 3 * choices.left[level]
    for choice in range(choices.left[level] - 1, -1, -1):
        point = choices.literal[level, choice] >> 1
        if bit_at(core[0], point) == bit_at(core[1], point):
            remove(choices, level, choice)


@inlined
def _next_query(lists: Lists, level: int, depth: int, tried: int, known_point: int, style: Style) -> int:
    if tried > 0:
        _strike_out(lists, level)
    else:
        if level == 0:
            _find_cube(lists, level)
        _clear(lists.causes[level])
        _score_queries(lists, level, depth, known_point, style)
        _follow_hints(lists, level, depth, style)
    literal = take_best(lists.choices, level)
    if literal == NONE and tried > 0:  # every query is accounted for, so the children's cores are a core of this node
        _clear(lists.core[level])
        _widen(lists.core[level], lists.causes[level, 0], lists.causes[level, 1])
    return literal


_walk_on = inlined(walker(_enter, _next_query))


@compiled(like(_new_lists(any_ranked(), 1, 1, 1), *state.any_walk(), 0))
def _advance(lists: Lists, walk: Walk, memo: Memo, style: Style, last_tick: int) -> None:
    _walk_on(lists, walk, memo, style, last_tick)


class ListedNodes:
    grafts = ()
    size_powers = 0.2, 2.0

    def __init__(self, ranked: Ranked, points: Array, stack_bytes: int) -> None:
        """The stack takes at least 8 bytes for each item, whatever `stack_bytes` is."""
        items, size = len(ranked.rows), len(points)
        self.points = points
        self.key_words = 2 * ranked.rows.shape[1]
        self.levels = min(size, items, state.DEEPEST) + 1
        capacity = max(2 * items + 1, min(stack_bytes // 4, (self.levels + 3) * items))
        self._lists = _new_lists(ranked, size, self.levels, capacity)
        self._lists.stack[:items] = 1
        np.cumsum(self._lists.stack[:items], out=self._lists.stack[:items])
        self._lists.stack[:items] -= 1
        self._lists.starts[0] = ranked.starts
        self.ticks = self._lists.ticks
        self.node_ticks = 2_000.0 + 20 * size

    def walk_on(self, walk: Walk, memo: Memo, style: Style, deadline: Deadline) -> None:
        run_slice(_advance, self._lists, walk, memo, style, deadline)
