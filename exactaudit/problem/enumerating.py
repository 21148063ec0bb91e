"""Collecting the labelings that a class enumerates, in little more memory than the result takes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend

SLICE_TICKS = 10_000_000  # the work of a compiled enumeration between two looks at the deadline
FIRST_ROWS = 4_096


class Progress(NamedTuple):
    """Where one slice of a compiled enumeration stopped."""

    rows: int  # that are filled, those of earlier slices included
    ticks: int
    finished: bool


class Collector:
    """A bit matrix that grows in place. Its first `count` rows are in use. No view of it may be kept as it grows."""

    def __init__(self, size: int) -> None:
        self.rows = np.zeros((FIRST_ROWS, bits.words_for(size)), bits.WORD)
        self.count = 0

    def reserve(self, more: int) -> None:
        needed = self.count + more
        if needed > len(self.rows):
            self.rows.resize((needed + needed // 8, self.rows.shape[1]), refcheck=False)

    def add(self, rows: Array) -> None:
        self.reserve(len(rows))
        self.rows[self.count : self.count + len(rows)] = rows
        self.count += len(rows)

    def fill(self, advance: Callable[[Array, int], Progress], limit: int, deadline: Deadline) -> bool:
        """Call `advance(rows, count)` until it has finished. False as soon as there are more than `limit` rows."""
        finished = False
        while not finished and self.count <= limit:
            deadline.check()
            self.reserve(FIRST_ROWS)
            self.count, ticks, finished = advance(self.rows, self.count)
            spend(ticks)
        return self.count <= limit

    def drop_repeats(self) -> None:
        rows = self.rows[: self.count]
        if rows.shape[1] == 1:  # single words sort in place, and many times faster than their positions do
            words = rows[:, 0]
            words.sort()
            is_first = np.ones(len(words), bool)
            np.not_equal(words[1:], words[:-1], out=is_first[1:])
            spend(15 * len(rows))
        else:
            is_first = bits.first_alike(rows) == np.arange(len(rows))
            spend(100 * len(rows) + 5 * rows.size)
        self.count = 0
        for chunk in bits.chunks(len(rows), rows.shape[1]):
            self.add(rows[chunk][is_first[chunk]])

    def add_complements(self, size: int) -> None:
        half = self.count
        self.rows.resize((2 * half, self.rows.shape[1]), refcheck=False)
        np.bitwise_xor(self.rows[:half], bits.rows_of([(1 << size) - 1], size), out=self.rows[half:])
        self.count = 2 * half

    def result(self) -> Array:
        self.rows.resize((self.count, self.rows.shape[1]), refcheck=False)
        return self.rows
