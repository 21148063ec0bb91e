"""Nodes for the upper sets of points in the plane. One dynamic program gives the size and the range of every child.

Points with the same first coordinate form a *column*, and a point's *height* is the rank of its second coordinate. An
upper set labels 1 the points of each column from some *threshold* up, and the thresholds never rise from one column to
the next. If a threshold may fall only to the height of a point in its column, each upper set is exactly one path.

A *cell* is a column with a threshold. The forward pass summarises the paths up to each cell, and the backward pass
those after it. A summary is the number of paths, and the greatest and least weight of any. The label of a point is 1 on
just the paths that pass through its column at or below its height.

A column needs cells only in a *band*. No threshold is below all the points so far, and thresholds above all the points
still to come are alike.
"""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import at, compiled, inlined, like
from exactaudit.minimax.descent import state
from exactaudit.minimax.descent.choices import take_best
from exactaudit.minimax.descent.ordered import OrderedNodes, Sets, enter, list_members, new_sets, offer_point
from exactaudit.minimax.descent.state import Memo, Style, Walk
from exactaudit.minimax.descent.walk import walker
from exactaudit.minimax.undecided import Undecided, any_undecided

Summary = tuple[float, float, float]
NO_PATH = (0.0, -np.inf, np.inf)
EMPTY_PATH = (1.0, 0.0, 0.0)
MOST_PATHS = 1e100  # that count towards a child's hardness, so that no power of the number overflows
FIRST_MEMBER, LOWEST, HIGHEST, OFFSET = range(4)  # of a column. A cell's number is its OFFSET plus its threshold


class Grid(NamedTuple):
    """Apart from the first three fields, this is scratch space for one node."""

    sets: Sets
    root_height: Array  # [point]
    ticks: Array
    rank: Array  # [height at the root] the height in this node
    height: Array  # [member]
    columns: Array  # [column, fact]
    weight: Array  # [cell] of the column's points from the threshold up
    has_point: Array  # [cell]
    forward: Array  # [cell, 3]
    backward: Array  # [threshold, 3] for the current column


def cells_of(order: Undecided) -> int:
    """The most cells that any node has."""
    columns, heights = (len(np.unique(order.coordinates[:, each])) for each in (0, -1))
    return columns * (heights + 1)


def _new_grid(order: Undecided) -> Grid:
    size, cells = len(order.points), cells_of(order)
    heights, root_height = np.unique(order.coordinates[:, -1], return_inverse=True)
    return Grid(
        sets=new_sets(order),
        root_height=root_height.astype(np.int64),
        ticks=np.zeros(1, np.int64),
        rank=np.zeros(len(heights), np.int64),
        height=np.zeros(size, np.int64),
        columns=np.zeros((size + 1, 4), np.int64),
        weight=np.empty(cells),
        has_point=np.empty(cells, bool),
        forward=np.empty((cells, 3)),
        backward=np.empty((len(heights) + 1, 3)),
    )


@inlined
def _either(one: Summary, other: Summary) -> Summary:
    return one[0] + other[0], one[1] if one[1] > other[1] else other[1], one[2] if one[2] < other[2] else other[2]


@inlined
def _joined(one: Summary, other: Summary) -> Summary:
    return one[0] * other[0], one[1] + other[1], one[2] + other[2]


@inlined
def _read(summaries: Array, place: int) -> Summary:
    return summaries[at(place), 0], summaries[at(place), 1], summaries[at(place), 2]


@inlined
def _write(summaries: Array, place: int, summary: Summary) -> None:
    summaries[at(place), 0], summaries[at(place), 1], summaries[at(place), 2] = summary


@inlined
def _lay_out(grid: Grid, members: Array) -> int:
    """Find the heights, the columns and their bands. Return the number of columns."""
    rank, height, columns = grid.rank, grid.height, grid.columns
    for each in range(len(rank)):
        rank[each] = 0
    for point in members:
        rank[at(grid.root_height[at(point)])] = 1
    heights = 0
    for each in range(len(rank)):
        heights, rank[each] = heights + rank[each], heights
    count, lowest = 0, heights
    coordinates = grid.sets.order.coordinates
    for place, point in enumerate(members):
        height[place] = rank[at(grid.root_height[at(point)])]
        if place == 0 or coordinates[point, 0] != coordinates[members[place - 1], 0]:
            lowest = min(lowest, height[place])
            columns[count, FIRST_MEMBER], columns[count, LOWEST] = place, lowest
            count += 1
    columns[count, FIRST_MEMBER] = len(members)
    cells = highest = 0
    for column in range(count - 1, -1, -1):
        highest = max(highest, height[columns[column + 1, FIRST_MEMBER] - 1] + 1)
        columns[column, HIGHEST] = highest
        columns[column, OFFSET] = cells - columns[column, LOWEST]
        cells += highest + 1 - columns[column, LOWEST]
    grid.ticks[0] += 100 + 2 * len(rank) + (40 * len(members) + 4 * cells) * len(grid.sets.order.weights)
    return count


@inlined
def _pass_forward(grid: Grid, members: Array, count: int, weights: Array) -> None:
    columns, forward = grid.columns, grid.forward
    for column in range(count):
        lowest, highest, offset = columns[column, LOWEST], columns[column, HIGHEST], columns[column, OFFSET]
        above = EMPTY_PATH  # the paths that come in above the current threshold
        last_lowest, last_offset = highest, 0
        if column > 0:
            above = NO_PATH
            last_lowest, last_offset = columns[column - 1, LOWEST], columns[column - 1, OFFSET]
            for threshold in range(max(highest, last_lowest), columns[column - 1, HIGHEST] + 1):
                above = _either(above, _read(forward, last_offset + threshold))
        _write(forward, offset + highest, above)
        grid.weight[offset + highest] = weight = 0.0
        grid.has_point[offset + highest] = False
        place = columns[column + 1, FIRST_MEMBER] - 1
        for threshold in range(highest - 1, lowest - 1, -1):
            arriving = _read(forward, last_offset + threshold) if threshold >= last_lowest else NO_PATH
            above = _either(above, arriving)
            has_point = place >= columns[column, FIRST_MEMBER] and grid.height[at(place)] == threshold
            if has_point:
                arriving = above
                weight += weights[members[place]]
                place -= 1
            grid.weight[at(offset + threshold)] = weight
            grid.has_point[at(offset + threshold)] = has_point
            _write(forward, offset + threshold, _joined(arriving, (1.0, weight, weight)))


@inlined
def _hardness(paths: Summary, tolerance: float, power: float) -> float:
    excess = paths[1] - paths[2] - tolerance
    return excess * max(1.0, min(MOST_PATHS, paths[0])) ** power if excess > 0 else 0.0


@inlined
def _pass_backward(grid: Grid, members: Array, count: int, tolerance: float, power: float) -> None:
    """Add each child's hardness on one axis."""
    columns, backward, hardness = grid.columns, grid.backward, grid.sets.hardness
    for threshold in range(columns[count - 1, HIGHEST] + 1):
        _write(backward, threshold, EMPTY_PATH)
    for column in range(count - 1, -1, -1):
        lowest, highest, offset = columns[column, LOWEST], columns[column, HIGHEST], columns[column, OFFSET]
        first, place = columns[column, FIRST_MEMBER], columns[column + 1, FIRST_MEMBER] - 1
        paths = NO_PATH
        for threshold in range(highest, grid.height[first], -1):
            paths = _either(paths, _joined(_read(grid.forward, offset + threshold), _read(backward, threshold)))
            if threshold - 1 == grid.height[at(place)]:
                hardness[0, members[place]] += _hardness(paths, tolerance, power)
                place -= 1
        paths = falling = NO_PATH  # `falling` has the paths that fall to a point below the current threshold
        place = first
        for threshold in range(lowest, highest + 1):
            cell, after = at(offset + threshold), _read(backward, threshold)
            paths = _either(paths, _joined(_read(grid.forward, cell), after))
            staying = _joined(after, (1.0, grid.weight[cell], grid.weight[cell]))
            _write(backward, threshold, _either(staying, falling))
            if grid.has_point[cell]:
                falling = _either(falling, staying)
                hardness[1, members[place]] += _hardness(paths, tolerance, power)
                place += 1
        if column > 0:
            for threshold in range(highest + 1, columns[column - 1, HIGHEST] + 1):
                _write(backward, threshold, _read(backward, highest))


@inlined
def _next_query(grid: Grid, level: int, depth: int, tried: int, known_point: int, style: Style) -> int:
    sets = grid.sets
    if tried == 0:
        members = sets.members[: list_members(sets, level)]
        count = _lay_out(grid, members)
        for axis in range(len(sets.order.weights)):
            _pass_forward(grid, members, count, sets.order.weights[axis])
            _pass_backward(grid, members, count, sets.order.tolerances[axis], style.size_power)
        sets.choices.left[level] = 0
        for point in members:
            offer_point(sets, level, depth, point, known_point)
    grid.ticks[0] += sets.choices.left[level]
    return take_best(sets.choices, level)


_walk_on = inlined(walker(enter, _next_query))


@compiled(like(_new_grid(any_undecided()), *state.any_walk(), 0))
def _advance(grid: Grid, walk: Walk, memo: Memo, style: Style, last_tick: int) -> None:
    _walk_on(grid, walk, memo, style, last_tick)


def staircase_nodes(order: Undecided) -> OrderedNodes:
    """The points must have one or two coordinates."""
    return OrderedNodes(_advance, _new_grid(order), node_ticks=3_000 + 20 * len(order.points))
