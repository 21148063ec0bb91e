"""Halfspaces with small integer weights and any threshold."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise, product
from typing import ClassVar

import numpy as np

from exactaudit import bits, exact, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, OutOfTime, spend
from exactaudit.hypotheses.encoded import EncodedOptimizer
from exactaudit.hypotheses.halfspace import Halfspace, whole_features
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Points
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimizer, Optimum
from exactaudit.problem.protocol import Classifier, Encoding, HypothesisClass, Space, check_parameter

ENUMERATED_SCORES = 200_000_000  # weight vectors times points, up to which trying them all beats the MILP


@dataclass(frozen=True)
class Scorecard(HypothesisClass):
    kind: ClassVar[str] = "scorecard"
    max_weight: int

    def __post_init__(self) -> None:
        check_parameter("max_weight", self.max_weight, limits.SCORECARD_WEIGHT)

    def on(self, points: Points) -> Space:
        return ScorecardSpace(points, self.max_weight)


class ScorecardSpace(Space):
    method = "enumeration of weights"

    def __init__(self, points: Points, most: int) -> None:
        super().__init__(points)
        self.most = most
        self.features, self.denominator = whole_features(points)
        self.vectors = (2 * most + 1) ** len(points.columns)
        self.enumerable = self.vectors * max(self.size, 1000) <= ENUMERATED_SCORES

    def log_size(self) -> float:
        return min(self.size, math.log2(self.vectors * (self.size + 1)))

    def _scores(self, weights: Sequence[int]) -> Array:
        return exact.product(self.features, np.array(weights))

    def _cards(self) -> Iterator[tuple[tuple[int, ...], Array, Array]]:
        """Each weight vector but multiples, the points by falling score, and how many of them can be positive."""
        for weights in product(sorted(range(-self.most, self.most + 1), key=abs), repeat=self.features.shape[1]):
            if math.gcd(*weights) <= 1:
                spend(50_000 + 60 * self.size)
                scores = self._scores(weights)
                order = np.argsort(-scores)
                yield weights, order, np.flatnonzero(np.concatenate(([True], np.diff(scores[order]) != 0, [True])))

    def _card(self, weights: Sequence[int], positive: Array) -> Halfspace:
        """The card with these weights whose threshold is the lowest score among the positives."""
        scores = self._scores(weights)
        threshold = int(scores[positive].min()) if positive.any() else int(scores.max()) + self.denominator
        return Halfspace(self.points.inputs, tuple(weights), Fraction(threshold, self.denominator))

    def listing(self, limit: int, deadline: Deadline) -> Array | None:
        return super().listing(limit, deadline) if self.vectors <= limit and self.enumerable else None

    def labelings(self) -> Iterator[int]:
        for _, order, counts in self._cards():
            place = np.argsort(order)
            yield from (bits.from_flags(place < count) for count in counts)

    def fit(self, labeling: int) -> Classifier | None:
        solver, answers = Solver(), Answers.on(labeling, (1 << self.size) - 1)
        optimizer = self.optimizer(solver) or EncodedOptimizer(self, solver)
        found = optimizer.maximize(Objective(np.zeros(self.size, np.int64)), answers, Goal(self.deadline, target=0))
        if found.witness is None and found.bound is not None:
            raise OutOfTime
        return None if found.witness is None else self.witness(labeling)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return self if solver.automatic and self.enumerable else None

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        signs, ceiling = answers.signs(self.size), objective.ceiling(answers)
        witness, value = goal.start, None if goal.start is None else objective.value(goal.start)
        for weights, order, counts in self._cards():
            if goal.deadline.passed or goal.met(value, ceiling):
                return Optimum(witness, ceiling)
            # A prefix of the order fits the answers if it holds every 1 and no 0.
            counts = counts[np.concatenate(([0], np.cumsum(signs[order])))[counts] == answers.ones.bit_count()]
            values = np.concatenate(([0], np.cumsum(objective.coefficients[order])))[counts]
            if len(values) and (value is None or values.max() > value):
                value = int(values.max())
                witness = self.adopt(self._card(weights, np.argsort(order) < counts[values.argmax()]))
        return NOTHING_FITS if witness is None else Optimum(witness, value)

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """Big-M on whole-number scores, which is exact here because scores that differ do so by at least 1.

        Features too long for the solver are rounded, and the constraints loosened by the most that this can move a
        score. Each weight is written in binary, so that a cut can name the weights that it is about.
        """
        model, most, count = Model(deadline), self.most, self.features.shape[1]
        labels = model.variables(self.size)
        shifted = self.features.astype(object) - self.features.min(axis=0).astype(object)
        shifted //= int(np.gcd.reduce(shifted.ravel())) or 1
        unit = 2 * max(most, 1) * int(shifted.sum(axis=1).max()) // solver.coefficient_limit + 1
        coarse, blur = (shifted // unit).tolist(), 0 if unit == 1 else most * count
        digits = [model.variables((2 * most).bit_length()) for _ in range(count)]
        raised = model.variables(count, 2 * most)  # each weight plus `most`
        for variable, binary in zip(raised, digits, strict=True):
            model.add({variable: -1, **{digit: 1 << place for place, digit in enumerate(binary)}}, low=0, high=0)
        largest = most * max(map(sum, coarse)) + blur
        threshold, big = model.variable(2 * largest + 1), 2 * largest + 1  # the threshold plus `largest`
        for label, row in zip(labels, coarse, strict=True):
            margin = {**dict(zip(raised, row, strict=True)), threshold: -1, label: -big}
            shift = most * sum(row) - largest
            model.add(margin, low=shift - big - blur, high=shift - 1 + blur + (unit > 1))

        def decode(values: Sequence[int]) -> Halfspace:
            return self._card([values[each] - most for each in raised], np.array(values[: self.size], dtype=bool))

        def cut(values: Sequence[int]) -> None:
            """With these weights, a point that scores at least as high as a positive one is positive."""
            order = np.argsort(scores := self._scores(decode(values).weights)).tolist()
            other = {digit: 1 - 2 * values[digit] for binary in digits for digit in binary}
            base = sum(values[digit] for digit in other)
            for lower, higher in pairwise(order):
                model.add({**other, higher: 1, lower: -1}, low=-base)
                if scores[lower] == scores[higher]:
                    model.add({**other, lower: 1, higher: -1}, low=-base)

        return Encoding(model, labels, decode, cut if unit > 1 else None)
