"""Labelings that never fall as a feature rises."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import ClassVar

import numpy as np

from exactaudit import bits, exact, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading, spend
from exactaudit.errors import InputError, TooLarge
from exactaudit.hypotheses.encoded import EncodedOptimizer
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Points
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimizer, Optimum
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
    _steps: Array | None = None

    @cached_property
    def _rising(self) -> list[int]:
        """The points in an order where none comes after one above it."""
        return np.argsort(self.points.ranks.sum(axis=0), kind="stable").tolist()

    @cached_property
    def _above(self) -> list[int]:
        """For each point, the set of those at or above it."""
        ranks = self.points.ranks
        return [bits.from_flags((ranks >= ranks[:, [point]]).all(axis=0)) for point in range(self.size)]

    @cached_property
    def _below(self) -> list[int]:
        ranks = self.points.ranks
        return [bits.from_flags((ranks <= ranks[:, [point]]).all(axis=0)) for point in range(self.size)]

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

    def steps(self, deadline: Deadline) -> Array:
        """Rows of a point and one directly above it. Finding them cannot be resumed, so only the clock stops it."""
        if self._steps is None:
            patient, rising, pairs = deadline.clock_only(), np.array(self._rising), []
            above = [bits.from_flags(bits.to_flags(self._above[point], self.size)[rising]) for point in self._rising]
            for low, higher in enumerate(above):  # in the rising order, a set's first point is a minimal one
                patient.check()
                higher ^= 1 << low
                while higher:
                    pairs.append((low, high := (higher & -higher).bit_length() - 1))
                    higher &= ~above[high]
                if 2 * len(pairs) > limits.MODEL_TERMS:
                    raise TooLarge(
                        f"monotone takes at most {limits.MODEL_TERMS // 2:,} pairs of points with none between them; "
                        "round the features or use fewer"
                    )
            self._steps = rising[np.array(pairs, np.int64).reshape(-1, 2)]
        return self._steps

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """Each point implies those directly above it."""
        model = Model(deadline)
        labels = model.variables(self.size)
        for low, high in self.steps(deadline).tolist():
            model.implies(low, high)
        return Encoding(model, labels)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return MinimumCut(self, EncodedOptimizer(self, solver)) if solver.automatic else None

    def forced(self, answers: Answers) -> Answers:
        """The answers, and the labels that they imply."""
        ones = reduce(or_, map(self._above.__getitem__, bits.members(answers.ones)), 0)
        return Answers(ones, reduce(or_, map(self._below.__getitem__, bits.members(answers.zeros)), 0))

    def best(self, objective: Objective, answers: Answers, deadline: Deadline) -> Optimum | None:
        """None if the flows might not fit in 64 bits."""
        with loading():
            from exactaudit.hypotheses.closure import best_closure
        if (forced := self.forced(answers)).clash:
            return NOTHING_FITS
        free, steps = ~bits.to_flags(forced.asked, self.size), self.steps(deadline)
        if (gains := exact.integers(objective.coefficients * free, 2 * self.size)).dtype == object:
            return None
        inside, bound = best_closure(gains, *steps[free[steps].all(axis=1)].T)
        return Optimum(forced.ones | bits.from_flags(inside), objective.value(forced.ones) + bound)

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """The best labeling, and what some further answers would make of it."""
        objective = objective.shortened
        best, free = self.best(objective, answers, deadline), ~bits.to_flags(self.forced(answers).asked, self.size)
        if best is None or best.witness is None or not free.any():
            return super().contenders(objective, answers, count, rng, deadline)
        found, weights = [best.witness], (abs(objective.coefficients * free).astype(float) + 1e-9) * free
        parents = (np.sqrt(rng.random(count)) * np.arange(1, count + 1)).astype(int)  # later ones are further off
        for parent, point in zip(
            parents.tolist(), rng.choice(self.size, count, p=weights / weights.sum()).tolist(), strict=True
        ):
            labeling = found[parent]
            found.append(labeling & ~self._below[point] if labeling >> point & 1 else labeling | self._above[point])
        spend(500 * count)
        return bits.unpack(bits.rows_of(found, self.size), self.size)


@dataclass
class MinimumCut:
    space: MonotoneSpace
    general: EncodedOptimizer
    method: str = "minimum cuts"

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        return self.space.best(objective, answers, goal.deadline) or self.general.maximize(objective, answers, goal)
