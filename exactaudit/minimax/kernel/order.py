"""Which query to try next. Nothing here can change a result, so it works in floats."""

import numpy as np

from exactaudit.compiling import lowest_bit, popcount
from exactaudit.minimax.kernel.state import NONE, TICKS, Bands, Crew, Stack, Table
from exactaudit.minimax.kernel.words import ONE, ZERO, at, has, inlined

# How much worse the rarer answer must look to be tried first. Paths that keep to the same answers share more lemmas.
BIAS = np.float32(2)


@inlined
def score_queries(table: Table, bands: Bands, stack: Stack, level: int) -> None:
    """Score each query by its worse child's sum of squared differences in μ."""
    members, queries = stack.members[at(level)], len(table.columns)
    counts, sums, squares = stack.moments[0], stack.moments[1], stack.moments[2]
    for query in range(queries):
        counts[query] = sums[query] = squares[query] = 0
    count = total = square = np.float32(0)
    for band in range(len(bands.word)):
        inside, mu = members[at(bands.word[band])] & bands.mask[band], bands.mu[band]
        if inside == ZERO:
            continue
        stack.registers[TICKS] += 4 + queries // 3
        size = np.float32(popcount(inside))
        count, total, square = count + size, total + size * mu, square + size * mu * mu
        columns = bands.columns[at(bands.word[band])]
        for query in range(queries):
            ones = np.float32(np.int32(popcount(columns[query] & inside)))
            counts[query] += ones
            sums[query] += ones * mu
            squares[query] += ones * (mu * mu)
    score, worse = stack.score[at(level)], stack.worse[at(level)]
    for query in range(queries):
        yes = counts[query] * squares[query] - sums[query] * sums[query]
        no = (count - counts[query]) * (square - squares[query]) - (total - sums[query]) * (total - sums[query])
        splits = (counts[query] > 0) & (counts[query] < count)
        score[query] = max(yes, no) if splits else np.float32(np.inf)
        worse[query] = yes * BIAS > no if table.commoner[query] else yes > no * BIAS


@inlined
def is_taken(crew: Crew, stack: Stack, level: int, literal: int) -> bool:
    """Whether another thread is at work below this child of this node."""
    for thread in range(len(crew.paths)):
        same = thread != crew.thread and crew.paths[thread, level + 1] == literal
        for ancestor in range(1, level + 1):
            same = same and crew.paths[thread, ancestor] == stack.path[ancestor]
        if same:
            return True
    return False


@inlined
def best_literal(table: Table, stack: Stack, crew: Crew, level: int, apart: bool) -> int:
    """The worse child of the open query with the least score. Favoured queries go first, and taken ones last."""
    candidates, score = stack.open[at(level)], stack.score[at(level)]
    best, best_rank, best_score = NONE, 0, np.float32(0)
    for word in range(len(candidates)):
        left = candidates[word]
        while left != ZERO:
            query = 64 * word + lowest_bit(left)
            left &= left - ONE
            literal = 64 * len(candidates) * stack.worse[at(level), at(query)] + query
            rank = 0 if has(table.favoured, query) else 1
            if score[at(query)] == np.inf:
                rank = 3
            elif apart and is_taken(crew, stack, level, literal):
                rank = 2
            if best == NONE or rank < best_rank or (rank == best_rank and score[at(query)] < best_score):
                best, best_rank, best_score = literal, rank, score[at(query)]
    return best
