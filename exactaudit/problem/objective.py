"""The one question put to a class: its best labeling for an objective, among those that fit some answers.

A labeling is an integer whose bit i is the label of point i.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline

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

    def items(self) -> Iterator[tuple[int, int]]:
        yield from ((point, 1) for point in bits.members(self.ones))
        yield from ((point, 0) for point in bits.members(self.zeros))

    def signs(self, size: int) -> Array:
        """+1, −1, or 0 where there is no answer."""
        return bits.to_flags(self.ones, size).astype(np.int64) - bits.to_flags(self.zeros, size)


@dataclass(frozen=True, eq=False)
class Objective:
    """Σ coefficients[i]·h(i). A table whose μ is given outright has `given`, a value for each labeling, instead."""

    coefficients: Array
    given: Mapping[int, int] | None = None

    def value(self, labeling: int) -> int:
        if self.given is not None:
            return self.given[labeling]
        return int(self.coefficients[bits.to_flags(labeling, len(self.coefficients))].sum())

    def ceiling(self, answers: Answers) -> int:
        """A bound that holds in every class."""
        if self.given is not None:
            return self._greatest_given
        return self.value((bits.from_flags(self.coefficients > 0) | answers.ones) & ~answers.zeros)

    @cached_property
    def _greatest_given(self) -> int:
        return max((self.given or {}).values())

    @cached_property
    def shortened(self) -> "Objective":
        """The coefficients over a power of 2, rounded down, and so short that no optimiser needs long integers."""
        room = SHORT_BITS - len(self.coefficients).bit_length()
        shift = max(0, int(abs(self.coefficients).sum()).bit_length() - room)
        return Objective((self.coefficients >> shift).astype(np.int64))

    @cached_property
    def negated(self) -> "Objective":
        given = None if self.given is None else {labeling: -value for labeling, value in self.given.items()}
        return Objective(-self.coefficients, given)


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
        """May raise OutOfTime only while it has nothing to report."""
