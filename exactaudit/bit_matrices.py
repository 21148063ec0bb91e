"""Compiled operations on bit matrices, whose rows are runs of words."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import compiled, lowest_bit


@compiled("u8[:, ::1](u8[:, ::1], i8)")
def transposed(rows: Array, size: int) -> Array:
    """[position] the set of rows that hold it. Each block of 64 by 64 is turned by swapping ever smaller quarters."""
    columns, block = np.zeros((size, max(1, (len(rows) + 63) // 64)), np.uint64), np.empty(64, np.uint64)
    for start in range(0, len(rows), 64):
        for word in range((size + 63) // 64):
            for row in range(64):
                block[row] = rows[start + row, word] if start + row < len(rows) else np.uint64(0)
            width, mask = 32, np.uint64(0xFFFFFFFF)
            while width:
                for base in range(0, 64, 2 * width):
                    for row in range(base, base + width):
                        swap = ((block[row] >> np.uint64(width)) ^ block[row + width]) & mask
                        block[row] ^= swap << np.uint64(width)
                        block[row + width] ^= swap
                width //= 2
                mask ^= mask << np.uint64(width)
            for place in range(min(64, size - 64 * word)):
                columns[64 * word + place, start // 64] = block[place]
    return columns


@compiled("f8[:, ::1](u8[:, ::1], f8[::1])")
def moments(rows: Array, weights: Array) -> Array:
    """For each row, the number of its positions, the sum of their weights, and the sum of the squares."""
    sums = np.empty((3, len(rows)))
    for row in range(len(rows)):
        count, total, squares = 0, 0.0, 0.0
        for word in range(rows.shape[1]):
            left = rows[row, word]
            while left:
                weight = weights[np.uint64(64 * word + lowest_bit(left))]
                count, total, squares, left = (
                    count + 1,
                    total + weight,
                    squares + weight * weight,
                    left & (left - np.uint64(1)),
                )
        sums[0, row], sums[1, row], sums[2, row] = count, total, squares
    return sums
