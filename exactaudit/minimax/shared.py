"""What the engines of one search leave for one another. None of it can make a bound wrong."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.minimax.tree import Node

if TYPE_CHECKING:  # importing it loads compiled code
    from exactaudit.minimax.descent.ranked import Ranked

KEPT_HINTS = 3


class Shared:
    def __init__(self, size: int, best: Callable[[], Node]) -> None:
        self.size = size
        self.best = best  # gives the best strategy so far
        self.long_list: Ranked | None = None  # the whole version space, if the oracle has no list but memory had room
        self.hard_centre: int | None = None  # found on a sample, and waiting to be solved for the whole class
        self._sets: dict[int, int] = {}  # the smallest known specifying set of each centre

    def add_hint(self, centre: int, points: Sequence[int]) -> None:
        self._sets[centre] = bits.mask_of(points)

    @property
    def hints(self) -> Array:
        """[hint, centre or set, word] the centres with the largest sets."""
        largest = sorted(self._sets.items(), key=lambda hint: -hint[1].bit_count())[:KEPT_HINTS]
        rows = bits.rows_of([mask for hint in largest for mask in hint], self.size)
        return np.reshape(rows, (len(largest), 2, rows.shape[1]))
