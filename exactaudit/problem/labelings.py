"""A list of labelings that can be looked up many at a time, with no Python object for each.

Each row of the bit matrix gets a 64-bit hash, and a lookup is a binary search among the sorted hashes. The result is
exact for two reasons. The hash is salted anew until no two different rows collide, and a lookup compares the row that
it finds with the row that was asked for.
"""

from itertools import count

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, the usual multiplier for hashing


class Labelings:
    """An index over the rows of a bit matrix, which may have repeats."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        for seed in count():
            self._salts = np.random.SeedSequence(seed).generate_state(rows.shape[1], np.uint64)
            keys = self._hashes(rows)
            order = np.argsort(keys)
            keys = keys[order]
            same = np.flatnonzero(keys[1:] == keys[:-1])
            if (rows[order[same]] == rows[order[same + 1]]).all():
                break
        starts = np.delete(np.arange(len(rows)), same + 1)  # of each run of equal hashes
        self._keys = keys[starts]
        self._firsts = np.minimum.reduceat(order, starts) if len(same) else order  # each key's first row

    def _hashes(self, rows: Array) -> Array:
        mixed = (rows + self._salts) * MIXER
        mixed ^= mixed >> np.uint64(32)
        return np.asarray(mixed @ (self._salts | np.uint64(1)))

    def __len__(self) -> int:
        """The number of distinct labelings."""
        return len(self._keys)

    def distinct(self) -> Array:
        return self.rows if len(self) == len(self.rows) else self.rows[np.sort(self._firsts)]

    def positions(self, rows: Array) -> Array:
        """For each of these rows, the position of its first occurrence in the list, or -1."""
        if rows is self.rows and len(self) == len(rows):
            return np.arange(len(rows))
        # Leaving out the last key keeps the index in range for a hash above all the keys.
        found = self._firsts[np.searchsorted(self._keys[:-1], self._hashes(rows))]
        return np.where((self.rows[found] == rows).all(axis=1), found, -1)

    def position(self, labeling: int) -> int:
        return int(self.positions(bits.rows_of([labeling], 64 * self.rows.shape[1]))[0])
