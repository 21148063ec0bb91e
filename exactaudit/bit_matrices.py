"""Compiled operations on bit matrices. Each row is a bit set, stored in 64-bit words."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import compiled, lowest_bit


@compiled("u8[:, ::1](u8[:, ::1], i8)")
def transposed(rows: Array, size: int) -> Array:
    """For each of the first `size` positions, the bit set of the rows that hold it.

    Each block of 64 × 64 bits is transposed by swapping its two off-diagonal quarters, and then doing the same within
    every quarter, down to single bits.
    """
    column_words = max(1, (len(rows) + 63) // 64)
    columns = np.zeros((size, column_words), np.uint64)
    block = np.empty(64, np.uint64)
    for start in range(0, len(rows), 64):
        for word in range((size + 63) // 64):
            for row in range(64):
                block[row] = rows[start + row, word] if start + row < len(rows) else np.uint64(0)
            width = 32
            mask = np.uint64(0xFFFFFFFF)  # the lower `width` bits of every 2·width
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
    """Three arrays by row: the number of set bits, the sum of their weights, and the sum of their squared weights."""
    sums = np.empty((3, len(rows)))
    for row in range(len(rows)):
        count = 0
        total = squares = 0.0
        for word in range(rows.shape[1]):
            left = rows[row, word]
            while left:
                weight = weights[np.uint64(64 * word + lowest_bit(left))]
                left &= left - np.uint64(1)
                count += 1
                total += weight
                squares += weight * weight
        sums[0, row] = count
        sums[1, row] = total
        sums[2, row] = squares
    return sums


@compiled("i8[:, ::1](u1[:, ::1], i8[:, :, ::1])")
def byte_sums(rows: Array, tables: Array) -> Array:
    """[row, sum] the total of `tables[sum, place, byte]` over the bytes of each row."""
    sums = np.empty((len(rows), len(tables)), np.int64)
    for row in range(len(rows)):
        for which in range(len(tables)):
            total = 0
            for place in range(tables.shape[1]):
                total += tables[which, place, rows[row, place]]
            sums[row, which] = total
    return sums
