"""Which query to try next.

Each answer to each query gets a measure of how much it leaves to do, taken on a sample of the node. A query's score is
the measure of its worse answer, and low scores go first. The order cannot change whether a strategy exists, so it is
computed in floats.

The rows of `Stack.moments` have an entry for each query. For the current axis, ONES counts the sampled hypotheses that
answer 1, and NO and YES are the measures of the two answers. TOTAL_NO and TOTAL_YES sum those measures over the axes.
"""

import numpy as np

from exactaudit.compiling import ONE, ZERO, at, inlined, lowest_bit, popcount
from exactaudit.minimax.kernel.state import (
    BAND,
    DEPTH,
    INSIDE,
    NO,
    NONE,
    ONES,
    TICKS,
    TOTAL_NO,
    TOTAL_YES,
    YES,
    Bands,
    Stack,
    Table,
    Threads,
)

# The factor by which the rarer answer must look worse to be tried first. A larger factor keeps paths to the same
# answers, so that they share more lemmas, but tries the easier child first more often.
BIAS = np.float32(4)
# A node samples at most this many words times 2^depth. More words give better scores, which a shallow node cannot
# repay.
SAMPLED_WORDS = 4
# Added to a count, to prevent division by zero.
TIE = np.float32(1e-4)


@inlined
def ones_in(word: int) -> np.float32:
    return np.float32(np.int32(popcount(word)))


@inlined
def sample_bands(bands: Bands, stack: Stack, level: int, axis: int) -> int:
    """Fill `stack.sample` from evenly spaced words of the node, both ends among them. Return its length."""
    masks = stack.masks[at(level + 1)]
    places = stack.places[at(level + 1)]
    start = stack.slots[at(level + 1), axis]
    slots = stack.slots[at(level + 1), axis + 1] - start
    depth = stack.registers[DEPTH] - level
    words = min(slots, SAMPLED_WORDS << min(depth, 30))
    length = 0
    for step in range(words):
        offset = step if words == slots else step * (slots - 1) // (words - 1)
        slot = at(start + offset)
        for band in range(bands.start[at(places[slot])], bands.start[at(places[slot] + 1)]):
            inside = masks[slot] & bands.mask[at(band)]
            stack.sample[at(length), BAND] = band
            stack.sample[at(length), INSIDE] = inside
            length += inside != ZERO  # keeps only a non-empty band, without a branch
    return length


@inlined
def spreads(bands: Bands, stack: Stack, length: int) -> np.float32:
    """Measure each answer by the squared differences in score, summed over the pairs of hypotheses that give it.

    For n hypotheses that sum is n·Σμ² − (Σμ)². Return the number of hypotheses in the sample.
    """
    counts = stack.moments[ONES]
    no = stack.moments[NO]
    yes = stack.moments[YES]
    count = total = square = np.float32(0)
    # During this pass, `no` collects Σμ and `yes` collects Σμ², both over the hypotheses that answer 1.
    for place in range(length):
        band = stack.sample[place, BAND]
        inside = stack.sample[place, INSIDE]
        size = ones_in(inside)
        mu = bands.mu[band]
        columns = bands.columns[at(bands.word[band])]
        count += size
        total += size * mu
        square += size * mu * mu
        for query in range(len(counts)):
            ones = ones_in(columns[query] & inside)
            counts[query] += ones
            no[query] += ones * mu
            yes[query] += ones * (mu * mu)
    for query in range(len(counts)):
        sums, squares = no[query], yes[query]
        yes[query] = counts[query] * squares - sums * sums
        no[query] = (count - counts[query]) * (square - squares) - (total - sums) * (total - sums)
    return count


@inlined
def measure_answers(bands: Bands, stack: Stack, length: int) -> np.float32:
    """Fill the rows ONES, NO and YES for the sampled axis. Return the number of hypotheses in the sample."""
    counts = stack.moments[ONES]
    no = stack.moments[NO]
    yes = stack.moments[YES]
    for query in range(len(counts)):
        counts[query] = no[query] = yes[query] = 0
    stack.registers[TICKS] += length * (6 + len(counts) // 4)
    count = spreads(bands, stack, length)
    for query in range(len(counts)):
        yes[query] /= counts[query] + TIE
        no[query] /= count - counts[query] + TIE
    return count


@inlined
def score_queries(table: Table, bands: Bands, stack: Stack, level: int) -> None:
    """Score each query by its worse child, summed over the unsettled axes, and choose the answer to try first.

    A query that splits the sample on no axis gets an infinite score.
    """
    counts = stack.moments[ONES]
    all_no = stack.moments[TOTAL_NO]
    all_yes = stack.moments[TOTAL_YES]
    score = stack.score[at(level)]
    worse = stack.worse[at(level)]
    for query in range(len(counts)):
        all_no[query] = 0
        all_yes[query] = 0
        score[query] = np.inf
    for axis in range(len(table.starts) - 1):
        length = sample_bands(bands, stack, level, axis)
        if length > 0:
            count = measure_answers(bands, stack, length)
            for query in range(len(counts)):
                no = all_no[query] + stack.moments[NO, query]
                yes = all_yes[query] + stack.moments[YES, query]
                splits_here = (counts[query] > 0) & (counts[query] < count)
                split_earlier = score[query] < np.inf
                all_no[query] = no
                all_yes[query] = yes
                score[query] = max(yes, no) if splits_here | split_earlier else np.float32(np.inf)
                worse[query] = yes * BIAS > no if table.commoner[query] else yes > no * BIAS


@inlined
def commoner_literal(table: Table, query: int) -> int:
    return 64 * len(table.queries) * int(table.commoner[at(query)] != 0) + query


@inlined
def is_taken(threads: Threads, stack: Stack, level: int, literal: int) -> bool:
    """Whether another thread is at work below this child of this node."""
    for thread in range(len(threads.paths)):
        same = thread != threads.thread and threads.paths[thread, level + 1] == literal
        for ancestor in range(1, level + 1):
            same = same and threads.paths[thread, ancestor] == stack.path[ancestor]
        if same:
            return True
    return False


@inlined
def best_literal(stack: Stack, threads: Threads, level: int, apart: bool) -> int:
    """The literal to try next: the worse answer to the open query of least rank, and then of least score.

    The ranks are 0 for an ordinary query, 1 for one that another thread has taken, and 2 for one that does not split
    the sample. Other threads are considered only if `apart` is set.
    """
    candidates = stack.open[at(level)]
    score = stack.score[at(level)]
    best = NONE
    best_rank = 0
    best_score = np.float32(0)
    for word in range(len(candidates)):
        left = candidates[word]
        while left != ZERO:
            query = 64 * word + lowest_bit(left)
            left &= left - ONE
            literal = 64 * len(candidates) * int(stack.worse[at(level), at(query)] != 0) + query
            rank = 0
            if score[at(query)] == np.inf:
                rank = 2
            elif apart and is_taken(threads, stack, level, literal):
                rank = 1
            if best == NONE or rank < best_rank or (rank == best_rank and score[at(query)] < best_score):
                best, best_rank, best_score = literal, rank, score[at(query)]
    return best
