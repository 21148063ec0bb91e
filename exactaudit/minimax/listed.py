"""A version space in hand."""

from functools import cached_property

import numpy as np

from exactaudit.bits import Array


class Listed:
    """Distinct hypotheses by rising μ. A subset of them is an array of rising positions, its *members*."""

    def __init__(self, rows: Array, values: Array, size: int, tolerance: int) -> None:
        self.rows, self.values, self.size, self.tolerance = rows, values, size, tolerance
        self.everyone = np.arange(len(rows))

    @cached_property
    def beyond(self) -> Array:
        """For each hypothesis, the first whose μ is more than 2ε above."""
        return np.searchsorted(
            self.values, self.values + min(self.tolerance, self.values[-1] - self.values[0]), "right"
        )
