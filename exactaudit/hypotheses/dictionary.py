"""Any labeling with few enough positive points."""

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
            """The rows over a denominator that both have."""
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
        return Lookup(
            self.points.inputs, Points.of(self.points.columns, np.flatnonzero(bits.to_flags(labeling, self.size)))
        )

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
        """A least set of points that settles the class whatever the answers are. No adaptive strategy does better.

        Every point plays the same part in the class, so the diameter depends only on the coefficients left and on
        how many positives remain. The answer 0 leaves most positives, and is therefore always the worst. Among points
        of one sign, asking a larger coefficient never leaves more. What remains is how many to take of each sign.
        """
        if (room := self.most - answers.ones.bit_count()) < 0 or answers.clash:
            return None
        sides, spreads = [], []
        for coefficients in (objective.coefficients, -objective.coefficients):
            sides.append(points := self._by_gain(coefficients, answers))
            sums = np.concatenate(([0], np.cumsum(coefficients[points])))
            spreads.append((sums[np.minimum(np.arange(len(sums)) + room, len(points))] - sums).tolist())
        choices, down = [], len(sides[1])
        for up, spread in enumerate(spreads[0]):
            while down > 0 and spread + spreads[1][down - 1] <= tolerance:
                down -= 1
            if spread + spreads[1][down] <= tolerance:
                choices.append((up, down))
        up, down = min(choices, key=sum)
        return [*sides[0][:up].tolist(), *sides[1][:down].tolist()], room
