"""Halfspaces with small integer weights and any threshold."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise, product
from typing import ClassVar

import numpy as np

from exactaudit import bits, exact, limits
from exactaudit.bits import Array
from exactaudit.deadline import TICKS, Deadline, DeadlinePassed, spend
from exactaudit.hypotheses.direct import DirectOptimizer, Search
from exactaudit.hypotheses.halfspace import Halfspace, whole_features
from exactaudit.hypotheses.linear import Linear
from exactaudit.milp import Model, Solver
from exactaudit.problem.encoded import EncodedOptimizer
from exactaudit.problem.features import Points
from exactaudit.problem.objective import Answers, Goal, Optimizer, any_fitting
from exactaudit.problem.protocol import Classifier, Encoding, HypothesisClass, Space, check_parameter

ENUMERATED_SCORES = 200_000_000  # weight vectors times points, up to which trying them all beats the MILP
CLIMBED_SCORES, CLIMB_WORK = 2_000_000, 0.3  # with fewer, it is too quick to need a first witness
RELAXING_WORK = 3.0  # for the bound of all halfspaces, which gains little from more
ROUNDING = 1e-15  # over four times what each operation can add to the error of a difference between scores


@dataclass(frozen=True)
class Scorecard(HypothesisClass):
    kind: ClassVar[str] = "scorecard"
    max_weight: int

    def __post_init__(self) -> None:
        check_parameter("max_weight", self.max_weight, limits.SCORECARD_WEIGHT)

    def on(self, points: Points) -> Space:
        return ScorecardSpace(points, self.max_weight)


class ScorecardSpace(Space):
    def __init__(self, points: Points, most: int) -> None:
        super().__init__(points)
        self.most = most
        self.features, self.denominator = whole_features(points)
        self.vectors = (2 * most + 1) ** len(points.columns)
        self.scores_in_all = self.vectors * max(self.size, 1000)
        self.enumerable = self.scores_in_all <= ENUMERATED_SCORES
        self.ranking_ticks = 50_000 + 60 * self.size + 2 * self.features.size

    def log_size(self) -> float:
        return min(self.size, math.log2(self.vectors * (self.size + 1)))

    def _scores(self, weights: Sequence[int], points: Array | slice = slice(None)) -> Array:
        return exact.product(self.features[points], np.array(weights))

    @cached_property
    def _floats(self) -> Array:
        """The features, scaled to at most 1 in size."""
        return exact.quotients(self.features, exact.magnitude(self.features))

    def _ranking(self, weights: Sequence[int]) -> tuple[Array, Array]:
        """The points by falling score, and how many of them can be positive."""
        spend(self.ranking_ticks)
        if not any(weights):
            return np.arange(self.size), np.array([0, self.size])
        if self.features.dtype == object:  # floats give the order if no two scores are within their rounding
            order = np.argsort(falling := -(self._floats @ weights))
            if (np.diff(falling[order]) > ROUNDING * (len(weights) + 1) * sum(map(abs, weights))).all():
                return order, np.arange(self.size + 1)
            spend(40 * self.features.size)
        order = np.argsort(falling := -self._scores(weights))
        return order, np.flatnonzero(np.concatenate(([True], np.diff(falling[order]) != 0, [True])))

    def weights(self) -> Iterator[tuple[int, ...]]:
        """Each vector but multiples."""
        every = product(sorted(range(-self.most, self.most + 1), key=abs), repeat=self.features.shape[1])
        return (weights for weights in every if math.gcd(*weights) <= 1)

    def try_weights(self, search: Search, weights: Sequence[int]) -> int:
        """Offer their best threshold, and return its total."""
        search.deadline.check()
        order, counts = self._ranking(weights)
        totals = np.concatenate(([0], np.cumsum(search.gains[order])))[counts]
        if (total := int(totals.max())) > search.total:
            search.offer(self.adopt(self._card(weights, order[: counts[totals.argmax()]][-1:])))
        return total

    def _card(self, weights: Sequence[int], positives: Array) -> Halfspace:
        """The card with these weights whose threshold is the lowest score among these points."""
        if len(positives):
            threshold = int(self._scores(weights, positives).min())
        else:
            threshold = self.denominator + (int(self._scores(weights).max()) if any(weights) else 0)
        return Halfspace(self.points.inputs, tuple(weights), Fraction(threshold, self.denominator))

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        return (
            super().labelings_that_fit(answers, limit, deadline) if self.vectors <= limit and self.enumerable else None
        )

    def labelings(self) -> Iterator[int]:
        for order, counts in map(self._ranking, self.weights()):
            place = np.argsort(order)
            yield from (bits.from_flags(place < count) for count in counts)

    def fit(self, labeling: int) -> Classifier | None:
        answers = Answers.on(labeling, (1 << self.size) - 1)
        found = any_fitting(Cards(self, Solver()).maximize, answers, self.size, self.deadline)
        return None if found is None else self.witness(labeling)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return Cards(self, solver) if solver.automatic else None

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
            return self._card([values[each] - most for each in raised], np.flatnonzero(values[: self.size]))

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


class Cards(DirectOptimizer):
    """It climbs to a good card, and takes a first bound from all halfspaces. Then it tries all weights, or leaves the
    proof to the solver if they are too many."""

    def __init__(self, space: ScorecardSpace, solver: Solver) -> None:
        super().__init__()
        self.space, self.solver = space, solver
        self.general = None if space.enumerable else EncodedOptimizer(space, solver)
        self.method = self.general.method if self.general else "enumeration of weights"

    def run(self, search: Search) -> None:
        if self.space.scores_in_all > CLIMBED_SCORES:
            self._climb(search)
            self._relax(search)
            if search.bound <= search.least:
                return
        if self.general is None:
            for weights in self.space.weights():
                self.space.try_weights(search, weights)
            search.bound = search.total
            return
        witness, bound = self.general.maximize(search.objective, search.answers, search.goal)
        search.tighten(bound)
        if witness is not None:
            search.offer(witness)

    @cached_property
    def _halfspaces(self) -> Optimizer:
        optimizer = Linear().on(self.space.points).optimizer(self.solver)
        assert optimizer is not None
        return optimizer

    def _relax(self, search: Search) -> None:
        """Every card is a halfspace. This takes a part of the turn, and a part of what enumeration would."""
        enumeration = min(self.space.vectors, ENUMERATED_SCORES) * self.space.ranking_ticks / TICKS
        turn = search.deadline.within(min(RELAXING_WORK, enumeration / 8), 0.5)
        goal = Goal(turn, search.least - search.offset, start=search.witness)
        with suppress(DeadlinePassed):
            turn.check()
            search.tighten(self._halfspaces.maximize(search.objective, search.answers, goal).bound)

    def _climb(self, search: Search) -> None:
        """Change one weight at a time, first by the most that it can be and then by less."""
        most, turn = self.space.most, search.deadline.within(CLIMB_WORK)
        weights, step = np.zeros(self.space.features.shape[1], np.int64), most
        best = self.space.try_weights(search, weights.tolist())
        while step and not turn.passed:
            start, moves = weights, step * np.vstack((unit := np.eye(len(weights), dtype=np.int64), -unit))
            for trial in np.clip(start + moves, -most, most):
                if not turn.passed and (total := self.space.try_weights(search, trial.tolist())) > best:
                    best, weights = total, trial
            step //= 2 if weights is start else 1
