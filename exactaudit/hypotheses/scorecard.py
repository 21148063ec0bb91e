"""Scorecards: halfspaces with small integer weights and any threshold.

For fixed weights, sorting the points by score and taking prefix sums gives the best threshold exactly. The optimiser
therefore tries every weight vector if they are few enough, and otherwise solves the MILP. Unless enumeration is very
quick, a local search first gives an incumbent, and the optimiser for all halfspaces gives an upper bound. That bound is
sound because every scorecard is a halfspace.
"""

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
from exactaudit.hypotheses.halfspace import Halfspace, integer_features
from exactaudit.hypotheses.linear import Linear
from exactaudit.milp import Model, Solver
from exactaudit.problem.encoded import EncodedOptimizer
from exactaudit.problem.features import Points
from exactaudit.problem.objective import Answers, Goal, Optimizer, any_fitting
from exactaudit.problem.protocol import Classifier, Encoding, HypothesisClass, Space, check_parameter

ENUMERATED_SCORES = 200_000_000  # weight vectors × points, up to which trying every vector is faster than the MILP
CLIMBED_SCORES = 2_000_000  # weight vectors × points, up to which enumeration is too quick to need a first incumbent
CLIMB_WORK = 0.3  # units of work for the local search. More can give a better incumbent, and delays the proof
RELAXING_WORK = 3.0  # units of work for the bound from all halfspaces. More delays the proof, and gains little
ROUNDING = 1e-15  # over four times the error that one float operation can add to a difference of scores, relatively


@dataclass(frozen=True)
class Scorecard(HypothesisClass):
    kind: ClassVar[str] = "scorecard"
    max_weight: int

    def __post_init__(self) -> None:
        check_parameter("max_weight", self.max_weight, limits.SCORECARD_WEIGHT)

    def on(self, points: Points) -> Space:
        return ScorecardSpace(points, self.max_weight)


class ScorecardSpace(Space):
    def __init__(self, points: Points, max_weight: int) -> None:
        super().__init__(points)
        self.max_weight = max_weight
        self.features, self.denominator = integer_features(points)
        self.vectors = (2 * max_weight + 1) ** len(points.columns)
        self.scores_in_all = self.vectors * max(self.size, 1000)  # the minimum stands for each vector's overhead
        self.enumerable = self.scores_in_all <= ENUMERATED_SCORES
        self.ranking_ticks = 50_000 + 60 * self.size + 2 * self.features.size

    def log_size(self) -> float:
        return min(self.size, math.log2(self.vectors * (self.size + 1)))

    def _scores(self, weights: Sequence[int], points: Array | slice = slice(None)) -> Array:
        return exact.product(self.features[points], np.array(weights))

    @cached_property
    def _floats(self) -> Array:
        """The features, scaled to at most 1 in absolute value."""
        return exact.quotients(self.features, exact.magnitude(self.features))

    def _ranking(self, weights: Sequence[int]) -> tuple[Array, Array]:
        """The points by falling score, and each number of leading points that a threshold can make positive."""
        spend(self.ranking_ticks)
        if not any(weights):
            return np.arange(self.size), np.array([0, self.size])
        if self.features.dtype == object:
            # Integers beyond 64 bits are slow. Floats give the same order if all gaps exceed their rounding error.
            estimates = -(self._floats @ weights)
            order = np.argsort(estimates)
            error = ROUNDING * (len(weights) + 1) * sum(map(abs, weights))
            if (np.diff(estimates[order]) > error).all():
                return order, np.arange(self.size + 1)
            spend(40 * self.features.size)
        negated_scores = -self._scores(weights)
        order = np.argsort(negated_scores)
        score_changes = np.diff(negated_scores[order]) != 0
        return order, np.flatnonzero(np.concatenate(([True], score_changes, [True])))

    def weights(self) -> Iterator[tuple[int, ...]]:
        """Every weight vector, except multiples of a smaller one, which give the same labelings."""
        values = sorted(range(-self.max_weight, self.max_weight + 1), key=abs)
        return (weights for weights in product(values, repeat=self.features.shape[1]) if math.gcd(*weights) <= 1)

    def try_weights(self, search: Search, weights: Sequence[int]) -> int:
        """Offer the scorecard with these weights and their best threshold, and return its total."""
        search.deadline.check()
        order, counts = self._ranking(weights)
        totals = np.concatenate(([0], np.cumsum(search.gains[order])))[counts]
        total = int(totals.max())
        if total > search.total:
            positives = order[: counts[totals.argmax()]]
            search.offer(self.adopt(self._card(weights, positives[-1:])))  # the last one has the lowest score
        return total

    def _card(self, weights: Sequence[int], positives: Array) -> Halfspace:
        """The scorecard whose threshold is the lowest score of these points, or above all scores if there are none."""
        if len(positives):
            threshold = int(self._scores(weights, positives).min())
        else:
            threshold = self.denominator + (int(self._scores(weights).max()) if any(weights) else 0)
        return Halfspace(self.points.inputs, tuple(weights), Fraction(threshold, self.denominator))

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        if self.vectors > limit or not self.enumerable:
            return None
        return super().labelings_that_fit(answers, limit, deadline)

    def labelings(self) -> Iterator[int]:
        for order, counts in map(self._ranking, self.weights()):
            place = np.argsort(order)
            yield from (bits.from_flags(place < count) for count in counts)

    def fit(self, labeling: int) -> Classifier | None:
        answers = Answers.on(labeling, (1 << self.size) - 1)
        found = any_fitting(ScorecardOptimizer(self, Solver()).maximize, answers, self.size, self.deadline)
        return None if found is None else self.witness(labeling)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return ScorecardOptimizer(self, solver) if solver.automatic else None

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """A big-M model on integer scores. It is exact, because scores that differ do so by at least 1.

        Features that are too large for the solver are divided by `unit` and rounded down. The constraints are then
        loosened by the most that the rounding can move a score, and `cut` removes the false solutions that this
        admits. Each weight is also written in binary, so that a cut can apply to one weight vector only.
        """
        max_weight = self.max_weight
        feature_count = self.features.shape[1]
        shifted = self.features.astype(object) - self.features.min(axis=0).astype(object)
        shifted //= int(np.gcd.reduce(shifted.ravel())) or 1
        unit = 2 * max(max_weight, 1) * int(shifted.sum(axis=1).max()) // solver.coefficient_limit + 1
        is_rounded = unit > 1
        coarse = (shifted // unit).tolist()
        slack_if_positive = max_weight * feature_count if is_rounded else 0
        slack_if_negative = slack_if_positive + 1 if is_rounded else 0
        max_score = max_weight * max(map(sum, coarse)) + slack_if_positive
        big_m = 2 * max_score + 1

        # Variables cannot be negative, so the weights are raised by `max_weight`, and the threshold by `max_score`.
        model = Model(deadline)
        labels = model.variables(self.size)
        digits = [model.variables((2 * max_weight).bit_length()) for _ in range(feature_count)]
        raised_weights = model.variables(feature_count, 2 * max_weight)
        for variable, binary in zip(raised_weights, digits, strict=True):
            model.add({variable: -1, **{digit: 1 << place for place, digit in enumerate(binary)}}, low=0, high=0)
        raised_threshold = model.variable(2 * max_score + 1)
        for label, row in zip(labels, coarse, strict=True):
            # Up to the slack, score − threshold is at least 0 for the label 1, and at most −1 for the label 0.
            terms = {**dict(zip(raised_weights, row, strict=True)), raised_threshold: -1, label: -big_m}
            offset = max_weight * sum(row) - max_score  # what the raising adds to score − threshold
            model.add(terms, low=offset - big_m - slack_if_positive, high=offset - 1 + slack_if_negative)

        def decode(values: Sequence[int]) -> Halfspace:
            weights = [values[variable] - max_weight for variable in raised_weights]
            return self._card(weights, np.flatnonzero(values[: self.size]))

        def cut(values: Sequence[int]) -> None:
            """Require the labels to follow the order of the exact scores, whenever the weights are this solution's."""
            scores = self._scores(decode(values).weights)
            # `changed` + `digits_set` is the number of digits that differ from this solution. One is enough to escape.
            changed = {digit: 1 - 2 * values[digit] for binary in digits for digit in binary}
            digits_set = sum(values[digit] for digit in changed)
            for lower, higher in pairwise(np.argsort(scores).tolist()):
                model.add({**changed, higher: 1, lower: -1}, low=-digits_set)
                if scores[lower] == scores[higher]:
                    model.add({**changed, lower: 1, higher: -1}, low=-digits_set)

        return Encoding(model, labels, decode, cut if is_rounded else None)


class ScorecardOptimizer(DirectOptimizer):
    def __init__(self, space: ScorecardSpace, solver: Solver) -> None:
        super().__init__()
        self.space = space
        self.solver = solver
        self.milp = None if space.enumerable else EncodedOptimizer(space, solver)
        self.method = self.milp.method if self.milp else "enumeration of weights"

    def run(self, search: Search) -> None:
        if self.space.scores_in_all > CLIMBED_SCORES:
            self._climb(search)
            self._relax(search)
            if search.bound <= search.cutoff:
                return
        if self.milp is None:
            for weights in self.space.weights():
                self.space.try_weights(search, weights)
            search.bound = search.total
            return
        witness, bound = self.milp.maximize(search.objective, search.answers, search.goal)
        search.tighten(bound)
        if witness is not None:
            search.offer(witness)

    @cached_property
    def _halfspaces(self) -> Optimizer:
        optimizer = Linear().on(self.space.points).optimizer(self.solver)
        assert optimizer is not None
        return optimizer

    def _relax(self, search: Search) -> None:
        """Take a bound from all halfspaces, within half of the budget left and an eighth of enumeration's work."""
        enumeration = min(self.space.vectors, ENUMERATED_SCORES) * self.space.ranking_ticks / TICKS
        turn = search.deadline.within(min(RELAXING_WORK, enumeration / 8), 0.5)
        goal = Goal(turn, search.cutoff - search.offset, start=search.witness)
        with suppress(DeadlinePassed):
            turn.check()
            search.tighten(self._halfspaces.maximize(search.objective, search.answers, goal).bound)

    def _climb(self, search: Search) -> None:
        """Steepest ascent on one weight at a time. The step starts at the maximum weight, and halves when stuck."""
        max_weight = self.space.max_weight
        turn = search.deadline.within(CLIMB_WORK)
        weights = np.zeros(self.space.features.shape[1], np.int64)
        identity = np.eye(len(weights), dtype=np.int64)
        directions = np.vstack((identity, -identity))
        best = self.space.try_weights(search, weights.tolist())
        step = max_weight
        while step and not turn.passed:
            improved = False
            for trial in np.clip(weights + step * directions, -max_weight, max_weight):
                if turn.passed:
                    return
                total = self.space.try_weights(search, trial.tolist())
                if total > best:
                    best, weights = total, trial
                    improved = True
            if not improved:
                step //= 2
