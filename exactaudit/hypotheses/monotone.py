"""Labelings that never fall as a feature rises."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError, TooLarge
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Points
from exactaudit.problem.objective import Answers
from exactaudit.problem.protocol import Classifier, Encoding, HypothesisClass, Space


@dataclass(frozen=True)
class Monotone(HypothesisClass):
    kind: ClassVar[str] = "monotone"

    def on(self, points: Points) -> Space:
        for each in points.inputs:
            if each.value is not None:
                raise InputError(f"monotone needs ordered features, but {each.column!r} is text; code it as numbers")
        if points.size > limits.PAIRWISE_POINTS:
            raise TooLarge(
                f"monotone takes at most {limits.PAIRWISE_POINTS:,} distinct points, not {points.size:,}; "
                "round the features or use fewer"
            )
        return MonotoneSpace(points)


@dataclass(frozen=True)
class Staircase(Classifier):
    corners: Points

    def labels(self, points: Points) -> Array:
        positive = np.zeros(points.size, bool)
        for corner in map(self.corners.row, range(self.corners.size)):
            positive |= np.all([column.at_least(low) for column, low in zip(points.columns, corner, strict=True)], 0)
        return positive

    def __str__(self) -> str:
        return f"1 at or above any of {self.corners}" if self.corners.size else "always 0"


class MonotoneSpace(Space):
    @cached_property
    def _rising(self) -> list[int]:
        """The points in an order where none comes after one above it."""
        return np.argsort(self.points.ranks.sum(axis=0), kind="stable").tolist()

    @cached_property
    def _above(self) -> list[int]:
        """For each point, the set of those at or above it."""
        ranks = self.points.ranks
        return [bits.from_flags((ranks >= ranks[:, [point]]).all(axis=0)) for point in range(self.size)]

    def _minimal(self, points: int) -> Iterator[int]:
        inside = bits.to_flags(points, self.size)
        for point in np.asarray(self._rising)[inside[self._rising]].tolist():
            if points >> point & 1:
                yield point
                points &= ~self._above[point]

    def fit(self, labeling: int) -> Classifier | None:
        corners = list(self._minimal(labeling))
        if any(self._above[corner] & ~labeling for corner in corners):
            return None
        return Staircase(self.points.inputs, Points.of(self.points.columns, np.array(corners, dtype=int)))

    def listing(self, limit: int, deadline: Deadline) -> Array | None:
        found = [0]
        for point in reversed(self._rising):
            deadline.check()
            needed = self._above[point] ^ 1 << point
            found += [labeling | 1 << point for labeling in found if labeling & needed == needed]
            if len(found) > limit:
                return None
        return bits.rows_of(found, self.size)

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """Each point implies those directly above it."""
        model = Model(deadline)
        labels = model.variables(self.size)
        for point in labels:
            for higher in self._minimal(self._above[point] ^ 1 << point):
                model.implies(point, higher)
        return Encoding(model, labels)
