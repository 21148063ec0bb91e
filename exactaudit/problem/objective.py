"""The one question put to a class: its best labeling for an objective, among those that fit some answers.

A labeling is an integer whose bit i is the label of point i.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, loading, spend

SHORT_BITS = 58  # bits for Σ |coefficient| times the number of points. More round less, with less headroom in int64
MANY_ROWS = 50_000  # labelings, from which compiled sums repay their tables and the loading of their code
MOST_TABULATED = 100_000  # coefficients. Their tables take 256 bytes for each


class Answers(NamedTuple):
    """The points known to be 1, and those known to be 0."""

    ones: int = 0
    zeros: int = 0

    @classmethod
    def on(cls, labeling: int, points: int) -> "Answers":
        """What a labeling says on a set of points."""
        return cls(labeling & points, ~labeling & points)

    @property
    def asked(self) -> int:
        return self.ones | self.zeros

    @property
    def clash(self) -> bool:
        """Whether some point has both labels."""
        return bool(self.ones & self.zeros)

    def plus(self, point: Any, label: Any) -> "Answers":
        bit = 1 << int(point)
        return Answers(self.ones | bit, self.zeros) if label else Answers(self.ones, self.zeros | bit)

    def union(self, other: "Answers") -> "Answers":
        return Answers(self.ones | other.ones, self.zeros | other.zeros)

    def within(self, other: "Answers") -> bool:
        """Whether each of these answers is also among the other's."""
        return not (self.ones & ~other.ones or self.zeros & ~other.zeros)

    def admit(self, labeling: int) -> bool:
        """Whether the labeling fits the answers."""
        return labeling & self.ones == self.ones and not labeling & self.zeros

    def admit_rows(self, rows: Array) -> Array:
        """`admit` for each row of a bit matrix."""
        ones, zeros = bits.rows_of([self.ones, self.zeros], 64 * rows.shape[1])
        return np.asarray((rows & (ones | zeros) == ones).all(axis=1) & (not self.clash))

    def items(self) -> Iterator[tuple[int, int]]:
        yield from ((point, 1) for point in bits.members(self.ones))
        yield from ((point, 0) for point in bits.members(self.zeros))

    def signs(self, size: int) -> Array:
        """[point] +1 for the answer 1, −1 for the answer 0, and 0 where there is no answer."""
        return bits.to_flags(self.ones, size).astype(np.int64) - bits.to_flags(self.zeros, size)


@dataclass(frozen=True, eq=False)
class Objective:
    """Σ coefficients[i]·h(i)."""

    coefficients: Array

    def value(self, labeling: int) -> int:
        return int(self.coefficients[bits.to_flags(labeling, len(self.coefficients))].sum())

    def ceiling(self, answers: Answers) -> int:
        """An upper bound for every class: the value when each unanswered point takes its better label."""
        return self.value((bits.from_flags(self.coefficients > 0) | answers.ones) & ~answers.zeros)

    def terms(self, labels: Sequence[int], selectors: Mapping[int, int]) -> dict[int, int]:
        """The objective on a MILP's variables: `labels` for the points, and `selectors` for enumerated labelings."""
        return {label: each for label, each in zip(labels, self.coefficients.tolist(), strict=True) if each}

    @cached_property
    def shortened(self) -> "Objective":
        """An approximation for heuristics: the coefficients over a power of 2, rounded down so that sums fit int64."""
        room = SHORT_BITS - len(self.coefficients).bit_length()
        shift = max(0, int(abs(self.coefficients).sum()).bit_length() - room)
        return Objective((self.coefficients >> shift).astype(np.int64))


@dataclass(frozen=True, eq=False)
class Tabulated(Objective):
    """A value for each labeling of a table. Its coefficients are 0."""

    look_up: Callable[[int], int]
    greatest: int

    def value(self, labeling: int) -> int:
        return self.look_up(labeling)

    def ceiling(self, answers: Answers) -> int:
        return self.greatest

    def terms(self, labels: Sequence[int], selectors: Mapping[int, int]) -> dict[int, int]:
        return {variable: self.value(labeling) for labeling, variable in selectors.items()}


def sums_of(rows: Array, coefficients: Array, deadline: Deadline) -> Array:
    """The exact product of a bit matrix of labelings with a vector or a matrix of integers."""
    size = len(coefficients)
    largest = exact.magnitude(coefficients)
    if len(rows) >= MANY_ROWS and largest * size < 1 << 62 and coefficients.size <= MOST_TABULATED:
        return _sums_by_bytes(rows, coefficients.astype(np.int64), deadline)
    if largest * size >= 1 << 53:  # too large for floats to sum exactly, so take the high and the low bits apart
        half = largest.bit_length() // 2
        high, low = (
            sums_of(rows, exact.integers(part), deadline).astype(object)
            for part in (coefficients >> half, coefficients & ((1 << half) - 1))
        )
        return ((high << half) + low).astype(np.int64 if largest * size < 1 << 62 else object)
    parts = [np.zeros((0, *coefficients.shape[1:]), np.int64)]  # gives the result its shape if there are no rows
    for chunk in bits.chunks(len(rows), size):
        deadline.check()
        spend(2 * size * len(rows[chunk]))
        parts.append(exact.product(bits.unpack(rows[chunk], size), coefficients))
    return np.concatenate(parts)


def _sums_by_bytes(rows: Array, coefficients: Array, deadline: Deadline) -> Array:
    """Look up the sum of each byte of each labeling in a table."""
    with loading():
        from exactaudit.bit_matrices import byte_sums
    places = -(-len(coefficients) // 8)  # rounded up
    columns = coefficients.reshape(len(coefficients), -1).T
    by_byte = np.pad(columns, ((0, 0), (0, 8 * places - len(coefficients)))).reshape(len(columns), places, 8)
    tables = by_byte @ ((np.arange(256) >> np.arange(8)[:, None]) & 1)
    parts = []
    for chunk in bits.chunks(len(rows), 1):
        deadline.check()
        parts.append(byte_sums(np.require(rows[chunk], requirements=["C", "W"]).view(np.uint8), tables))
        spend(parts[-1].size * (2 + places))
    return np.concatenate(parts).reshape(len(rows), *coefficients.shape[1:])


class Goal(NamedTuple):
    """When an optimiser may stop: at the deadline, with a bound of at most `floor`, or with a value of `target`."""

    deadline: Deadline
    floor: int | None = None
    target: int | None = None
    start: int | None = None  # a labeling of the class that fits the answers

    def met(self, value: int | None, bound: int) -> bool:
        if self.floor is not None and bound <= self.floor:
            return True
        return value is not None and (value >= bound or (self.target is not None and value >= self.target))


class Optimum(NamedTuple):
    """The best labeling found, if any, and a proved bound. A bound of None proves that no hypothesis fits."""

    witness: int | None
    bound: int | None


NOTHING_FITS = Optimum(None, None)


class Optimizer(Protocol):
    method: str  # what proves its bounds, in words for messages

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        """Maximise over the hypotheses that fit. May raise DeadlinePassed only while there is nothing to report."""


def any_fitting(
    maximize: Callable[[Objective, Answers, Goal], Optimum], answers: Answers, size: int, deadline: Deadline
) -> int | None:
    """A labeling that fits, or None if there is none. Raises DeadlinePassed if the optimiser cannot tell."""
    witness, bound = maximize(Objective(np.zeros(size, np.int64)), answers, Goal(deadline, target=0))
    if witness is None and bound is not None:
        raise DeadlinePassed
    return witness
