"""Sets as Python integers, and bit matrices as rows of 64-bit words.

A *mask* is an integer whose bit i says whether position i is in the set. *Flags* are the same as a boolean array. A
*bit matrix* holds one set in each row, with position i at bit i % 64 of word i // 64, and with the spare bits 0.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
WORD = np.dtype("<u8")
FEW_ROWS = 500  # up to so many are sorted as bytes, which is quicker than hashing them first
CHUNK_BITS = 1 << 19  # bits of a matrix that are unpacked at a time. More take fewer NumPy calls, and more memory


def members(mask: int) -> Iterator[int]:
    """The positions of the set bits, in rising order."""
    digits = bin(mask)[:1:-1]  # lowest bit first, without the "0b"
    position = digits.find("1")
    while position >= 0:
        yield position
        position = digits.find("1", position + 1)


def mask_of(positions: Iterable[int]) -> int:
    if isinstance(positions, np.ndarray) and len(positions) > 64:
        return from_flags(np.bincount(positions))
    mask = 0
    for position in positions:
        mask |= 1 << int(position)
    return mask


def from_flags(flags: ArrayLike) -> int:
    return int.from_bytes(np.packbits(np.asarray(flags, dtype=bool), bitorder="little").tobytes(), "little")


def to_flags(mask: int, size: int) -> Array:
    packed = np.frombuffer(mask.to_bytes((size + 7) // 8, "little"), dtype=np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(bool)


def row_text(labeling: int, point_of_row: Array) -> str:
    """A labeling of the points as a 0 or 1 for each row."""
    by_row = to_flags(labeling, int(point_of_row.max()) + 1)[point_of_row]
    return to_text(from_flags(by_row), len(point_of_row))


def to_text(mask: int, size: int) -> str:
    """The labeling as files write it: point 0 comes first."""
    return format(mask, f"0{size}b")[::-1]


def words_for(size: int) -> int:
    return max(1, (size + 63) // 64)


def pack(flags: Array) -> Array:
    """A 0/1 matrix as rows of words."""
    count, size = flags.shape
    packed = np.zeros((count, 8 * words_for(size)), dtype=np.uint8)
    packed[:, : (size + 7) // 8] = np.packbits(np.ascontiguousarray(flags), axis=1, bitorder="little")
    return packed.view(WORD)


def unpack(rows: Array, size: int) -> Array:
    """The inverse of `pack`, as a boolean matrix with `size` columns."""
    return np.unpackbits(np.ascontiguousarray(rows).view(np.uint8), axis=1, count=size, bitorder="little").view(bool)


class PackedMasks(Collection[int]):
    """A collection of distinct sets that is stored as a bit matrix, with no Python integer for each set."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[int]:
        return iter(row_masks(self.rows))

    def __contains__(self, mask: object) -> bool:
        return any(mask == each for each in self)


def packed(masks: Collection[int], size: int) -> Array:
    """The bit matrix of a collection of sets. Its row order does not depend on how Python orders a `set`."""
    return masks.rows if isinstance(masks, PackedMasks) else rows_of(sorted(masks), size)


def rows_of(masks: Sequence[int], size: int) -> Array:
    """The bit matrix with a row for each mask, in the given order."""
    words = words_for(size)
    data = bytearray().join(mask.to_bytes(8 * words, "little") for mask in masks)
    return np.frombuffer(data, dtype=WORD).reshape(len(masks), words)


def row_mask(row: Array) -> int:
    return int.from_bytes(row.tobytes(), "little")


def row_masks(rows: Array) -> list[int]:
    data = rows.tobytes()
    step = 8 * rows.shape[1]  # bytes in a row
    return [int.from_bytes(data[start : start + step], "little") for start in range(0, len(data), step)]


def column(rows: Array, position: int) -> Array:
    """[row] whether the row's set has this position."""
    return (rows[:, position >> 6] & np.uint64(1 << (position & 63))) != 0


def chunks(count: int, size: int) -> Iterator[slice]:
    """Slices that cover `count` rows of `size` bits. Each starts at a multiple of 64, and is small enough to unpack."""
    step = 64 * max(1, CHUNK_BITS // (64 * max(size, 1)))
    return (slice(start, start + step) for start in range(0, count, step))


def splits(columns: Array, size: int) -> Array:
    """Each row's set or its complement, whichever lacks position 0. Sets that split alike thus become equal."""
    has_first = columns[:, :1] & np.uint64(1)
    everything = rows_of([(1 << size) - 1], size)
    return columns ^ (has_first * everything)


def first_alike(rows: Array) -> Array:
    """For each row, the position of the first row that equals it."""
    if rows.shape[1] == 1:
        return _first_equal(rows[:, 0])
    if len(rows) > FEW_ROWS:  # sort a hash of each row. The result is checked, and a collision falls through
        parts = list(chunks(len(rows), rows.shape[1]))
        factors = np.random.default_rng(0).integers(1 << 64, size=rows.shape[1], dtype=np.uint64) | np.uint64(1)
        firsts = _first_equal(
            np.concatenate([(rows[part] ^ (rows[part] >> np.uint64(29))) @ factors for part in parts])
        )
        if all((rows[part] == rows[firsts[part]]).all() for part in parts):
            return firsts
    return _first_equal(np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0])


def _first_equal(keys: Array) -> Array:
    order = np.argsort(keys)
    ordered = keys[order]
    is_new = np.ones(len(keys), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    firsts = np.empty(len(keys), np.int64)
    firsts[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[np.cumsum(is_new) - 1]
    return firsts


def first_of_each(rows: Array) -> Array:
    """The positions of the distinct rows' first occurrences, in rising order."""
    return np.flatnonzero(first_alike(rows) == np.arange(len(rows)))


def distinct_splits(columns: Array, size: int) -> Array:
    """The indices of the sets that split the positions in two, without those that repeat an earlier split."""
    canonical = splits(columns, size)
    firsts = first_of_each(canonical)
    return firsts[canonical[firsts].any(axis=1)]
