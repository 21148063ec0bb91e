"""An enumerated version space in the least memory that the strategy search can work with.

There is an *item* for each hypothesis and each unsettled axis. The items are sorted by axis and then by score. A score
is stored as its *level*, which is its rank among the distinct scores. So comparisons are exact for scores of any size.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.compiling import compiled
from exactaudit.deadline import Deadline, spend
from exactaudit.oracle.problem import Problem

CHUNK_SCORES = 1 << 19  # that are held at once


class Ranked(NamedTuple):
    rows: Array  # [item] its labeling
    level: Array  # [item]
    starts: Array  # [axis] its first item, and at the end the number of items
    low_end: Array  # [level] the items of its axis before this one conflict with it
    high_start: Array  # [level] and so do those from this one on
    value: Array  # [level] the score as a float, scaled so that the axis has the range 1
    tolerance: Array  # [axis] on that scale


def bytes_per_hypothesis(size: int, axes: int) -> int:
    """At the peak of enumerating, ranking or searching: its rows with room to grow, its levels, and the stack."""
    copies = 1 if axes == 1 else axes + 1
    return 9 * bits.words_for(size) * copies + 13 * axes


def ranked(
    rows: Array, scores_of: Callable[[slice], Array], tolerances: Sequence[int], deadline: Deadline
) -> Ranked | None:
    """None if the hypotheses are settled. `scores_of(part)` gives the scores of `rows[part]`, before they move.

    To save memory, `rows` may be sorted in place and become part of the result.
    """
    step = max(1, CHUNK_SCORES // len(tolerances))
    parts = [slice(start, start + step) for start in range(0, len(rows), step)]
    kept = scores_of(parts[0]) if len(parts) == 1 else None  # the scores of a long list are worked out twice

    def columns(part: slice) -> Array:
        deadline.check()
        scores = scores_of(part) if kept is None else kept
        spend(20_000 + 12 * scores.size)
        return scores.T

    distinct = [[_distinct(column) for column in columns(part)] for part in parts]
    values = [_distinct(np.concatenate(each)) for each in zip(*distinct, strict=True)]
    axes = [axis for axis, each in enumerate(values) if exact.width(each) > tolerances[axis]]
    if not axes:
        return None
    first_levels = np.cumsum([0, *(len(values[axis]) for axis in axes)])
    level = np.empty((len(axes), len(rows)), np.int32)
    for part in parts:
        scores = columns(part)
        for place, axis in enumerate(axes):
            level[place, part] = first_levels[place] + np.searchsorted(values[axis], scores[axis])
    items = rows if len(axes) == 1 else np.tile(rows, (len(axes), 1))
    first_items = _sort_by_level(items, level.ravel(), int(first_levels[-1]))
    spend(50_000 + 15 * len(items) + 2 * items.size)

    low_end, high_start, scaled, scaled_tolerances = [], [], [], []
    for first_level, axis in zip(first_levels, axes, strict=False):
        above_least = exact.integers(values[axis], growth=4) - int(values[axis][0])
        tolerance, width = tolerances[axis], int(above_least[-1])
        low_end.append(first_level + np.searchsorted(above_least, above_least - tolerance, "left"))
        high_start.append(first_level + np.searchsorted(above_least, above_least + tolerance, "right"))
        scaled.append(exact.quotients(above_least, width))
        scaled_tolerances.append(tolerance / width)
    return Ranked(
        rows=items,
        level=level.ravel(),
        starts=first_items[first_levels],
        low_end=first_items[np.concatenate(low_end)],
        high_start=first_items[np.concatenate(high_start)],
        value=np.concatenate(scaled),
        tolerance=np.array(scaled_tolerances),
    )


def ranked_by(problem: Problem, rows: Array, deadline: Deadline) -> Ranked | None:
    """`ranked`, with the problem's own scores."""
    return ranked(rows, lambda part: problem.scores(rows[part], deadline), problem.question.tolerances, deadline)


def _distinct(values: Array) -> Array:
    ordered = np.sort(values)
    return np.concatenate((ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]))


@compiled("i8[::1](u8[:, ::1], i4[::1], i8)")
def _sort_by_level(rows: Array, level: Array, levels: int) -> Array:
    """A counting sort in place. Return the first item of each level, and at the end the number of items."""
    first = np.zeros(levels + 1, np.int64)
    for each in level:
        first[each + 1] += 1
    for each in range(levels):
        first[each + 1] += first[each]
    unsorted = first.copy()  # [level] its first item that may not belong there
    for current in range(levels):
        while unsorted[current] < first[current + 1]:
            item = unsorted[current]
            own = level[item]
            target = unsorted[own]
            unsorted[own] += 1
            level[item], level[target] = level[target], own
            for word in range(rows.shape[1]):
                rows[item, word], rows[target, word] = rows[target, word], rows[item, word]
    return first


def any_ranked() -> Ranked:
    """An example for a signature."""
    whole, real = np.zeros(1, np.int64), np.zeros(1)
    return Ranked(bits.rows_of([0], 1), whole.astype(np.int32), whole, whole, whole, real, real)
