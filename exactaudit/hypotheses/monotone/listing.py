"""Enumerating the monotone labelings that fit some answers, each once.

The search labels the first undecided point in both ways. The label 1 decides all points above it, and the label 0 all
points below it. Both choices always lead to a labeling, so the work is proportional to the result.
"""

from functools import partial

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.compiling import ZERO, compiled, lowest_bit
from exactaudit.deadline import Deadline
from exactaudit.problem.enumerating import SLICE_TICKS, Collector, Progress
from exactaudit.problem.objective import Answers
from exactaudit.problem.protocol import PartialOrder

ONES, UNDECIDED = 0, 1


@compiled("(u8[:, :, ::1], u8[:, :, ::1], i8[::1], u8[:, ::1], i8)")
def _advance(decided: Array, stack: Array, height: Array, rows: Array, count: int) -> Progress:
    """`stack[:height]` has the open nodes, each as its ONES and its UNDECIDED points."""
    words = rows.shape[1]
    ticks = 0
    while height[0] > 0 and count < len(rows) and ticks < SLICE_TICKS:
        top = height[0] - 1
        ticks += 10 + 3 * words
        first = 0
        while first < words and stack[top, UNDECIDED, first] == ZERO:
            first += 1
        if first == words:
            for word in range(words):
                rows[count, word] = stack[top, ONES, word]
            count += 1
            height[0] -= 1
            continue
        point = 64 * first + lowest_bit(stack[top, UNDECIDED, first])
        for word in range(words):
            stack[top + 1, ONES, word] = stack[top, ONES, word] | decided[1, point, word]
            stack[top + 1, UNDECIDED, word] = stack[top, UNDECIDED, word] & ~decided[1, point, word]
            stack[top, UNDECIDED, word] &= ~decided[0, point, word]
        height[0] += 1
    return Progress(count, ticks, height[0] == 0)


def list_upper_sets(order: PartialOrder, answers: Answers, limit: int, deadline: Deadline) -> Array | None:
    """A bit matrix of the labelings, or None if there are more than `limit`."""
    size = order.decided.shape[1]
    found = Collector(size)
    forced = order.forced(answers)
    if forced.clash:
        return found.result()
    stack = np.zeros((size + 1, 2, bits.words_for(size)), np.uint64)
    stack[0] = bits.rows_of([forced.ones, ((1 << size) - 1) ^ forced.asked], size)
    advance = partial(_advance, order.decided, stack, np.ones(1, np.int64))
    return found.result() if found.fill(advance, limit, deadline) else None
