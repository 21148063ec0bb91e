"""Which query to try next. Nothing here can change a result, so it works in floats."""

import numpy as np

from exactaudit.compiling import ONE, ZERO, at, inlined, lowest_bit, popcount
from exactaudit.minimax.kernel.state import DEPTH, NONE, TICKS, Bands, Heuristic, Stack, Table, Threads
from exactaudit.minimax.kernel.words import has

# How much worse the rarer answer must look to be tried first. Paths that keep to the same answers share more lemmas.
BIAS = np.float32(4)
SAMPLED_WORDS = 4  # times 2^depth. A shallow node is not worth the reading of a long list
SHALLOW_BREADTH = 6  # how many times as many more queries a node of depth 3 tries. It halves with each depth
TIE = np.float32(1e-4)  # the worth of a hypothesis, where no conflicts are seen


@inlined
def ones_in(word: int) -> np.float32:
    return np.float32(np.int32(popcount(word)))


@inlined
def sample_bands(bands: Bands, stack: Stack, level: int, axis: int) -> int:
    """Fill `stack.sample` from evenly spaced words of the node, both ends among them. Return its length."""
    masks, places, start = stack.masks[at(level + 1)], stack.places[at(level + 1)], stack.slots[at(level + 1), axis]
    slots = stack.slots[at(level + 1), axis + 1] - start
    words, length = min(slots, SAMPLED_WORDS << min(stack.registers[DEPTH] - level, 30)), 0
    for step in range(words):
        slot = at(start + (step if words == slots else step * (slots - 1) // (words - 1)))
        for band in range(bands.start[at(places[slot])], bands.start[at(places[slot] + 1)]):
            stack.sample[at(length), 0], stack.sample[at(length), 1] = band, masks[slot] & bands.mask[at(band)]
            length += stack.sample[at(length), 1] != ZERO
    return length


@inlined
def spreads(bands: Bands, stack: Stack, length: int) -> np.float32:
    """For each answer to each query, the sum of squared differences in score. Return the size of the sample."""
    counts, no, yes = stack.moments[0], stack.moments[1], stack.moments[2]
    count = total = square = np.float32(0)
    for place in range(length):
        band, inside = stack.sample[place, 0], stack.sample[place, 1]
        size, mu, columns = ones_in(inside), bands.mu[band], bands.columns[at(bands.word[band])]
        count, total, square = count + size, total + size * mu, square + size * mu * mu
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
def conflicts(bands: Bands, stack: Stack, length: int, gap: np.float32) -> np.float32:
    """The same for the pairs that are more than `gap` apart, which sees a few outliers in a large node."""
    counts, no, yes, far_counts = stack.moments[0], stack.moments[1], stack.moments[2], stack.moments[3]
    count = far_count = np.float32(0)
    far_counts[:], behind = 0, 0
    for place in range(length):
        band, inside = stack.sample[place, 0], stack.sample[place, 1]
        while behind < place and bands.mu[stack.sample[at(behind), 0]] + gap < bands.mu[band]:
            columns, far = bands.columns[at(bands.word[stack.sample[at(behind), 0]])], stack.sample[at(behind), 1]
            far_count, behind = far_count + ones_in(far), behind + 1
            for query in range(len(counts)):
                far_counts[query] += ones_in(columns[query] & far)
        size, columns = ones_in(inside), bands.columns[at(bands.word[band])]
        count += size
        for query in range(len(counts)):
            ones = ones_in(columns[query] & inside)
            counts[query] += ones
            yes[query] += ones * (far_counts[query] + TIE)
            no[query] += (size - ones) * (far_count - far_counts[query] + TIE)
    return count


@inlined
def measure_answers(bands: Bands, heuristic: Heuristic, stack: Stack, length: int) -> np.float32:
    """How much each answer to each query leaves to do on one axis. Return the size of the sample."""
    counts, no, yes = stack.moments[0], stack.moments[1], stack.moments[2]
    for query in range(len(counts)):
        counts[query] = no[query] = yes[query] = 0
    stack.registers[TICKS] += length * (6 + len(counts) // 4) * (2 if heuristic.gap > 0 else 1)
    count = (
        conflicts(bands, stack, length, np.float32(heuristic.gap))
        if heuristic.gap > 0
        else spreads(bands, stack, length)
    )
    for _ in range(heuristic.damping):
        for query in range(len(counts)):
            yes[query] /= np.sqrt(counts[query] + TIE)
            no[query] /= np.sqrt(count - counts[query] + TIE)
    return count


@inlined
def score_queries(table: Table, bands: Bands, heuristic: Heuristic, stack: Stack, level: int) -> None:
    """Score each query by its worse child, summed over the axes that are not settled."""
    counts, all_no, all_yes = stack.moments[0], stack.moments[4], stack.moments[5]
    score, worse = stack.score[at(level)], stack.worse[at(level)]
    for query in range(len(counts)):
        all_no[query], all_yes[query], score[query] = 0, 0, np.inf
    for axis in range(len(table.starts) - 1):
        length = sample_bands(bands, stack, level, axis)
        if length > 0:
            count = measure_answers(bands, heuristic, stack, length)
            for query in range(len(counts)):
                no, yes = all_no[query] + stack.moments[1, query], all_yes[query] + stack.moments[2, query]
                splits = ((counts[query] > 0) & (counts[query] < count)) | (score[query] < np.inf)
                all_no[query], all_yes[query], score[query] = no, yes, max(yes, no) if splits else np.float32(np.inf)
                worse[query] = yes * BIAS > no if table.commoner[query] else yes > no * BIAS


@inlined
def commoner_literal(table: Table, query: int) -> int:
    return 64 * len(table.queries) * int(table.commoner[at(query)] != 0) + query


@inlined
def gives_up(heuristic: Heuristic, tried: int, depth: int) -> bool:
    """Near the leaves a query is cheap to try, so more are."""
    return depth > 2 and tried >= heuristic.breadth + (SHALLOW_BREADTH * heuristic.breadth >> min(depth - 3, 60))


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
def best_literal(table: Table, heuristic: Heuristic, stack: Stack, threads: Threads, level: int, apart: bool) -> int:
    """The worse child of the open query with the least score. Favoured queries go first, and taken ones last."""
    candidates, score = stack.open[at(level)], stack.score[at(level)]
    best, best_rank, best_score = NONE, 0, np.float32(0)
    favours = heuristic.centre != NONE
    for ancestor in range(1, level + 1):
        favours = favours and has(table.cubes[at(heuristic.centre)], stack.path[ancestor])
    for word in range(len(candidates)):
        left = candidates[word]
        while left != ZERO:
            query = 64 * word + lowest_bit(left)
            left &= left - ONE
            literal = 64 * len(candidates) * int(stack.worse[at(level), at(query)] != 0) + query
            rank = 0 if favours and has(heuristic.favoured, query) else 1
            if score[at(query)] == np.inf:
                rank = 3
            elif apart and is_taken(threads, stack, level, literal):
                rank = 2
            if best == NONE or rank < best_rank or (rank == best_rank and score[at(query)] < best_score):
                best, best_rank, best_score = literal, rank, score[at(query)]
    return best
