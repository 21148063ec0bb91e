"""The class of all labelings with at most a given number of positive points.

The only constraint is that count, so the optimum is exact by sorting: take the answers 1, and then the largest positive
coefficients while there is room.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Points
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimizer, Optimum
from exactaudit.problem.protocol import Classifier, Encoding, HypothesisClass, Space, check_parameter


@dataclass(frozen=True)
class Dictionary(HypothesisClass):
    kind: ClassVar[str] = "dictionary"
    max_positives: int | None = None

    def __post_init__(self) -> None:
        if self.max_positives is not None:
            check_parameter("max_positives", self.max_positives, limits.ROWS)

    def on(self, points: Points) -> Space:
        return DictionarySpace(points, self.max_positives)


@dataclass(frozen=True)
class Lookup(Classifier):
    positives: Points

    def labels(self, points: Points) -> Array:
        def keys(these: Points, those: Points) -> Iterator[tuple[int, ...]]:
            """The numerators of each row of `these`, over denominators that are shared with `those`."""
            columns = zip(these.columns, those.columns, strict=True)
            return zip(*(one.numerators.astype(object) * other.denominator for one, other in columns), strict=True)

        positives = set(keys(self.positives, points))
        return np.array([key in positives for key in keys(points, self.positives)], dtype=bool)

    def to_json(self) -> Any:
        return self.positives.to_json()

    def __str__(self) -> str:
        return f"1 exactly at {self.positives}" if self.positives.size else "always 0"


class DictionarySpace(Space):
    method = "sorting"

    def __init__(self, points: Points, most: int | None) -> None:
        super().__init__(points)
        self.most = points.size if most is None else min(most, points.size)

    def fit(self, labeling: int) -> Classifier | None:
        if labeling.bit_count() > self.most:
            return None
        positives = np.flatnonzero(bits.to_flags(labeling, self.size))
        return Lookup(self.points.inputs, Points.of(self.points.columns, positives))

    def labelings(self) -> Iterator[int]:
        for count in range(self.most + 1):
            yield from map(bits.mask_of, combinations(range(self.size), count))

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        if sum(math.comb(self.size, count) for count in range(min(self.most, 64) + 1)) > limit:
            return None
        return super().labelings_that_fit(answers, limit, deadline)

    def log_size(self) -> float:
        return min(self.size, self.most * math.log2(self.size + 1))

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        model = Model(deadline)
        labels = model.variables(self.size)
        model.add(dict.fromkeys(labels, 1), high=self.most)
        return Encoding(model, labels)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return self if solver.automatic else None

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        room = self.most - answers.ones.bit_count()
        if room < 0:
            return NOTHING_FITS
        flags = bits.to_flags(answers.ones, self.size)
        flags[self._by_gain(objective.coefficients, answers)[:room]] = True
        witness = bits.from_flags(flags)
        return Optimum(witness, objective.value(witness))

    def _by_gain(self, coefficients: Array, answers: Answers) -> Array:
        """The unanswered points that raise the objective, best first."""
        useful = np.flatnonzero((coefficients > 0) & ~bits.to_flags(answers.asked, self.size))
        return useful[np.argsort(-coefficients[useful], kind="stable")]

    def optimal_checklist(self, objective: Objective, answers: Answers, tolerance: int) -> tuple[list[int], int] | None:
        """A smallest set of points that settles the class whatever the answers are, and how many positives remain.

        No adaptive strategy does better. The class is symmetric in the points, so the diameter depends only on the
        unanswered coefficients and on how many positives remain. The answer 0 leaves the most positives, and is
        therefore always the worst. Among the points of one sign, asking a larger absolute coefficient never leaves a
        larger diameter. So the only choice is how many points of each sign to ask.

        Returns None if no hypothesis fits the answers.
        """
        room = self.most - answers.ones.bit_count()
        if room < 0 or answers.clash:
            return None
        raising, max_rise = self._reach(objective.coefficients, answers, room)
        lowering, max_fall = self._reach(-objective.coefficients, answers, room)
        # Asking `up` raising points and `down` lowering points leaves the diameter max_rise[up] + max_fall[down].
        # Both lists fall, so the smallest sufficient `down` falls as `up` grows.
        choices = []
        down = len(lowering)
        for up, rise in enumerate(max_rise):
            while down > 0 and rise + max_fall[down - 1] <= tolerance:
                down -= 1
            if rise + max_fall[down] <= tolerance:
                choices.append((up, down))
        up, down = min(choices, key=sum)
        return [*raising[:up].tolist(), *lowering[:down].tolist()], room

    def _reach(self, coefficients: Array, answers: Answers, room: int) -> tuple[Array, list[int]]:
        """The points of `_by_gain`, and for each k the most that `room` positives add if the first k points are 0."""
        points = self._by_gain(coefficients, answers)
        prefix_sums = np.concatenate(([0], np.cumsum(coefficients[points])))
        window_ends = np.minimum(np.arange(len(prefix_sums)) + room, len(points))
        return points, (prefix_sums[window_ends] - prefix_sums).tolist()
