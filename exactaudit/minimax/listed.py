"""A version space in hand."""

from functools import cached_property

import numpy as np

from exactaudit.bits import Array


class Listed:
    """Distinct hypotheses by rising μ. A subset of them is an array of rising positions, its *members*."""

    def __init__(self, rows: Array, values: Array, size: int, reach: int) -> None:
        self.rows, self.values, self.size, self.reach = rows, values, size, reach
        self.everyone = np.arange(len(rows))

    @cached_property
    def beyond(self) -> Array:
        """For each hypothesis, the first whose μ is more than 2ε above."""
        return np.searchsorted(self.values, self.values + min(self.reach, self.values[-1] - self.values[0]), "right")
