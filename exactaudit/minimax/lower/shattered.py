"""Simulated annealing for heavy *blocks* of points that an upper set can label independently of one another.

The invariant is that no point of one block is comparable with a point of another, and that each block holds every point
between two of its own. Then any union of blocks, with all the other points above them, is an upper set.

The k heaviest blocks may be asked, so what counts is the weight of the rest. That is the greatest value, over all caps,
of the blocks' capped weights less k caps. One run fixes a cap, and maximises the sum of the capped weights.
"""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import ONE, ZERO, at, bit_of, compiled, inlined, like, lowest_bit, random_below

NONE = -1


class Blocks(NamedTuple):
    decided: Array  # [below or above, point, word]
    weights: Array  # [point]
    block_of: Array  # [point] or NONE
    in_blocks: Array  # [word]
    weight: Array  # [block]
    size: Array  # [block]
    change: Array  # [block] scratch space: what a move would add to the weight
    leaving: Array  # [word] the points that a move takes out of their blocks
    joining: Array  # [word] and those that it puts into one
    random: Array  # the generator's state


def no_blocks(decided: Array, weights: Array, rng: np.random.Generator) -> Blocks:
    size, words = decided.shape[1:]
    return Blocks(
        decided=decided,
        weights=weights,
        block_of=np.full(size, NONE),
        in_blocks=np.zeros(words, np.uint64),
        weight=np.zeros(size),
        size=np.zeros(size, np.int64),
        change=np.zeros(size),
        leaving=np.zeros(words, np.uint64),
        joining=np.zeros(words, np.uint64),
        random=rng.integers(1, 1 << 63, 1, np.uint64),
    )


@inlined
def _propose_joining(blocks: Blocks, point: int) -> int:
    """Put the point into a new block, or into that of a comparable point. Return the block."""
    block, comparable = NONE, random_below(blocks.random, 2)
    for word in range(len(blocks.leaving)):
        blocks.joining[word] = ZERO
        left = (blocks.decided[0, point, word] | blocks.decided[1, point, word]) & blocks.in_blocks[word]
        blocks.leaving[word] = left
        while left != ZERO:
            comparable += 1
            if random_below(blocks.random, comparable) == 0:
                block = blocks.block_of[64 * word + lowest_bit(left)]
            left &= left - ONE
    blocks.joining[point >> 6] = bit_of(point)
    if block == NONE:
        block = point
        while blocks.size[block] > 0:
            block = (block + 1) % len(blocks.size)
        return block
    for word in range(len(blocks.leaving)):
        left = blocks.leaving[word]
        while left != ZERO:
            other = 64 * word + lowest_bit(left)
            left &= left - ONE
            if blocks.block_of[other] == block:
                blocks.leaving[word] ^= bit_of(other)
                lower, higher = min(point, other), max(point, other)
                for each in range(lower >> 6, (higher >> 6) + 1):
                    between = blocks.decided[1, lower, each] & blocks.decided[0, higher, each]
                    blocks.joining[each] |= between & ~blocks.in_blocks[each]
    return block


@inlined
def _propose_leaving(blocks: Blocks, point: int) -> int:
    """Take the point out of its block, with those above it or with those below it."""
    side = random_below(blocks.random, 2)
    for word in range(len(blocks.leaving)):
        blocks.joining[word] = ZERO
        blocks.leaving[word] = blocks.decided[side, point, word] & blocks.in_blocks[word]
    return blocks.block_of[point]


@inlined
def _gain(blocks: Blocks, joined: int, cap: float, moved: Array) -> tuple[float, int]:
    """What the proposed move adds to the capped weights, and the number of points that it moves into `moved`."""
    count = 0
    gain = 0.0
    for word in range(len(blocks.leaving)):
        left = blocks.leaving[word] | blocks.joining[word]
        while left != ZERO:
            point = moved[at(count)] = 64 * word + lowest_bit(left)
            left &= left - ONE
            count += 1
            is_joining = blocks.block_of[point] == NONE
            block = joined if is_joining else blocks.block_of[point]
            gain -= min(cap, abs(blocks.weight[block] + blocks.change[block]))
            blocks.change[block] += blocks.weights[point] if is_joining else -blocks.weights[point]
            gain += min(cap, abs(blocks.weight[block] + blocks.change[block]))
    return gain, count


@compiled(like(no_blocks(np.zeros((2, 2, 2), np.uint64), np.zeros(2), np.random.default_rng(0)), 0.0, 0.0, 0))
def anneal(blocks: Blocks, cap: float, temperature: float, moves: int) -> int:
    """Try so many moves at one temperature, and return the work."""
    moved = np.empty(len(blocks.weights), np.int64)
    ticks = 0
    for _ in range(moves):
        point = random_below(blocks.random, len(moved))
        joined = _propose_joining(blocks, point) if blocks.block_of[point] == NONE else _propose_leaving(blocks, point)
        gain, count = _gain(blocks, joined, cap, moved)
        ticks += 80 + 8 * len(blocks.leaving) + 12 * count
        is_taken = gain >= 0 or random_below(blocks.random, 1 << 30) < (1 << 30) * np.exp(gain / temperature)
        for point in moved[:count]:
            is_joining = blocks.block_of[point] == NONE
            block = joined if is_joining else blocks.block_of[point]
            if is_taken:
                blocks.weight[block] += blocks.change[block]
                blocks.size[block] += 1 if is_joining else -1
                blocks.block_of[point] = joined if is_joining else NONE
                blocks.in_blocks[point >> 6] ^= bit_of(point)
            blocks.change[block] = 0.0
    return ticks
