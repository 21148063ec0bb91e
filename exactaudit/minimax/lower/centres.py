"""A quick estimate of how large a hypothesis's specifying sets are, by which `centres` climbs to hard ones."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import ONE, ZERO, at, bit_at, compiled, lowest_bit, popcount

WEIGHED = 1_000  # of the nearest rivals choose each point


@compiled("(u8[:, ::1], i8, i8, i8, u8[:, ::1], i4[::1])")
def greedy_size(rows: Array, centre: int, low: int, high: int, rivals: Array, distance: Array) -> tuple[float, int]:
    """The size of a greedy set that eliminates the *rivals*, which are all but `rows[low:high]`, and the work.

    A near rival is hard to eliminate by chance, so it weighs more. A fraction is added, which is the larger, the
    further the set seems from doing with one point fewer. The last two arguments are scratch space.
    """
    words = rows.shape[1]
    at_distance = np.zeros(64 * words + 1, np.int64)
    gain = np.zeros(64 * words)
    count = 0
    for hypothesis in range(len(rows)):
        if not low <= hypothesis < high:
            apart = 0
            for word in range(words):
                rivals[at(count), word] = rows[hypothesis, word] ^ rows[centre, word]
                apart += popcount(rivals[at(count), word])
            distance[at(count)] = apart
            at_distance[at(apart)] += 1
            count += 1
    size, first_share, last_count, ticks = 0, 1.0, 1, len(rows) * words
    while count > 0:
        reach = weighed = 0
        while weighed < min(count, WEIGHED):
            reach += 1
            weighed += at_distance[reach]
        total = 0.0
        for rival in range(count):
            if distance[rival] <= reach:
                weight = 1.0 / (float(distance[rival]) * distance[rival])
                total += weight
                ticks += 4 + distance[rival]
                for word in range(words):
                    left = rivals[rival, word]
                    while left != ZERO:
                        gain[at(64 * word + lowest_bit(left))] += weight
                        left &= left - ONE
        best = 0
        for point in range(len(gain)):
            best = point if gain[point] > gain[best] else best
        first_share = gain[best] / total if size == 0 else first_share
        for point in range(len(gain)):
            gain[point] = 0.0
            at_distance[point + 1] = 0
        size, last_count, count = size + 1, count, 0
        for rival in range(last_count):
            survives = 1 - bit_at(rivals[rival], best)
            at_distance[at(distance[rival])] += survives
            distance[at(count)] = distance[rival]
            for word in range(words):
                rivals[at(count), word] = rivals[rival, word]
            count += survives
        ticks += last_count * words + 3 * len(gain)
    return size + 0.5 * (1 - first_share) + 0.4 * (1 - 1 / last_count), ticks
