"""The class of classifiers that are positive inside one axis-parallel box, which may be empty."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading
from exactaudit.exact import decimal_text
from exactaudit.hypotheses.boxes.optimizer import BoxOptimizer
from exactaudit.hypotheses.direct import Search
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Points
from exactaudit.problem.objective import Answers, Goal, Objective, Optimizer
from exactaudit.problem.protocol import Classifier, Encoding, HypothesisClass, Space


@dataclass(frozen=True)
class Boxes(HypothesisClass):
    kind: ClassVar[str] = "boxes"

    def on(self, points: Points) -> Space:
        return BoxSpace(points)


@dataclass(frozen=True)
class Box(Classifier):
    sides: tuple[tuple[Fraction, Fraction], ...] | None  # each feature's closed interval, or None for the empty box

    def labels(self, points: Points) -> Array:
        inside = np.full(points.size, self.sides is not None)
        for column, (low, high) in zip(points.columns, self.sides or (), strict=False):
            inside &= column.at_least(low) & column.at_most(high)
        return inside

    def to_json(self) -> Any:
        return self.sides and [list(map(str, side)) for side in self.sides]

    def __str__(self) -> str:
        if self.sides is None:
            return "always 0"
        return "1 if " + " and ".join(
            f"{decimal_text(low)} ≤ {name} ≤ {decimal_text(high)}"
            for name, (low, high) in zip(self.inputs, self.sides, strict=True)
        )


class BoxSpace(Space):
    enumerates_millions = True

    def fit(self, labeling: int) -> Classifier | None:
        """If any box gives this labeling, then the bounding box of its positive points does."""
        inside = np.flatnonzero(bits.to_flags(labeling, self.size))
        if len(inside) == 0:
            return Box(self.points.inputs, None)
        sides = tuple(
            (column[inside[ranks[inside].argmin()]], column[inside[ranks[inside].argmax()]])
            for column, ranks in zip(self.points.columns, self.points.ranks, strict=True)
        )
        box = Box(self.points.inputs, sides)
        return box if bits.from_flags(box.labels(self.points)) == labeling else None

    @cached_property
    def _direct(self) -> BoxOptimizer:
        return BoxOptimizer(self.points)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return self._direct if solver.automatic else None

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        return self._direct.contenders(Search(objective.shortened, answers, Goal(deadline)), count, rng)

    def restricted(self, points: Array) -> Space:
        return BoxSpace(Points.of(self.points.columns, points))

    def log_size(self) -> float:
        return min(self.size, sum(2 * math.log2(ranks.max() + 2) for ranks in self.points.ranks))

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        with loading():
            from exactaudit.hypotheses.boxes.listing import list_boxes
        rows = list_boxes(self.points.ranks, answers, limit, deadline)
        return None if rows is None else bits.PackedMasks(rows)

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """Each feature has two binaries for each rank: `begun` for low ≤ rank, and `unended` for rank ≤ high.

        A point's label is the conjunction of these tests at its own ranks.
        """
        model = Model(deadline)
        labels = model.variables(self.size)
        tests: list[list[int]] = [[] for _ in labels]
        for ranks in self.points.ranks.tolist():
            begun = model.variables(max(ranks) + 1)
            unended = model.variables(max(ranks) + 1)
            for rank in range(max(ranks)):
                model.implies(begun[rank], begun[rank + 1])
                model.implies(unended[rank + 1], unended[rank])
            for point, rank in enumerate(ranks):
                tests[point] += [begun[rank], unended[rank]]
        for label, passed in zip(labels, tests, strict=True):
            for test in passed:
                model.implies(label, test)
            model.add({**dict.fromkeys(passed, 1), label: -1}, high=len(passed) - 1)
        return Encoding(model, labels)
