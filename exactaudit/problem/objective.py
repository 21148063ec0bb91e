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
from exactaudit.deadline import Deadline, DeadlinePassed, spend

SHORT_BITS = 58  # of the sum of all sizes, times the number of points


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
        return bool(self.ones & self.zeros)

    def plus(self, point: Any, label: Any) -> "Answers":
        bit = 1 << int(point)
        return Answers(self.ones | bit, self.zeros) if label else Answers(self.ones, self.zeros | bit)

    def union(self, other: "Answers") -> "Answers":
        return Answers(self.ones | other.ones, self.zeros | other.zeros)

    def within(self, other: "Answers") -> bool:
        return not (self.ones & ~other.ones or self.zeros & ~other.zeros)

    def admit(self, labeling: int) -> bool:
        return labeling & self.ones == self.ones and not labeling & self.zeros

    def admit_rows(self, rows: Array) -> Array:
        """The same for each row of words."""
        ones, zeros = bits.rows_of([self.ones, self.zeros], 64 * rows.shape[1])
        return np.asarray((rows & (ones | zeros) == ones).all(axis=1) & (not self.clash))

    def items(self) -> Iterator[tuple[int, int]]:
        yield from ((point, 1) for point in bits.members(self.ones))
        yield from ((point, 0) for point in bits.members(self.zeros))

    def signs(self, size: int) -> Array:
        """+1, −1, or 0 where there is no answer."""
        return bits.to_flags(self.ones, size).astype(np.int64) - bits.to_flags(self.zeros, size)


@dataclass(frozen=True, eq=False)
class Objective:
    """Σ coefficients[i]·h(i)."""

    coefficients: Array

    def value(self, labeling: int) -> int:
        return int(self.coefficients[bits.to_flags(labeling, len(self.coefficients))].sum())

    def ceiling(self, answers: Answers) -> int:
        """A bound that holds in every class."""
        return self.value((bits.from_flags(self.coefficients > 0) | answers.ones) & ~answers.zeros)

    def terms(self, labels: Sequence[int], selectors: Mapping[int, int]) -> dict[int, int]:
        """The same on a MILP's variables, which stand for points and, in a list, for labelings."""
        return {label: each for label, each in zip(labels, self.coefficients.tolist(), strict=True) if each}

    @cached_property
    def shortened(self) -> "Objective":
        """The coefficients over a power of 2, rounded down, and so short that no optimiser needs long integers."""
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
    """The exact product of labelings, as rows of words, with a vector or a matrix."""
    if (largest := exact.magnitude(coefficients)) * len(coefficients) >= 1 << 53:  # in parts that floats can sum
        half = largest.bit_length() // 2
        high, low = (
            sums_of(rows, exact.integers(part), deadline).astype(object)
            for part in (coefficients >> half, coefficients & ((1 << half) - 1))
        )
        return ((high << half) + low).astype(np.int64 if largest * len(coefficients) < 1 << 62 else object)
    size, parts = len(coefficients), [np.zeros((0, *coefficients.shape[1:]), np.int64)]
    for chunk in bits.chunks(len(rows), size):
        deadline.check()
        spend(2 * size * len(rows[chunk]))
        parts.append(exact.product(bits.unpack(rows[chunk], size), coefficients))
    return np.concatenate(parts)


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
    method: str  # what its bounds rest on, in words

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        """May raise DeadlinePassed only while it has nothing to report."""


def any_fitting(
    maximize: Callable[[Objective, Answers, Goal], Optimum], answers: Answers, size: int, deadline: Deadline
) -> int | None:
    """A labeling that fits, or None if there is none. Raises DeadlinePassed if the optimiser cannot tell."""
    witness, bound = maximize(Objective(np.zeros(size, np.int64)), answers, Goal(deadline, target=0))
    if witness is None and bound is not None:
        raise DeadlinePassed
    return witness
