"""The engine `shattered`: lower bounds on Cost for upper sets, from clusters of points whose labels are independent.

Let the adversary answer 0 in every cluster. After k queries, all but k clusters may still be all 0 or all 1, in any
combination. If their weights add up to more than the tolerance, Cost is above k.

The search for clusters uses floats. Its result is checked here in integers, against the order itself.
"""

import math
from itertools import accumulate

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.errors import Fault
from exactaudit.minimax.lower.shattered import NONE, anneal, no_clusters
from exactaudit.minimax.proof import Lemma, Proof, Refutation
from exactaudit.minimax.undecided import undecided_of
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers

FIRST_MOVES = 5  # for each point, at each temperature of the first run
MOVES_GROWTH = 1.15  # from run to run
TEMPERATURES = np.geomspace(0.4, 0.03, 20)  # in caps
CAP_SPREAD = 0.7  # the standard deviation of a cap's logarithm, around that of the best run
IDLE_RUNS = 24  # without a better result, after which the engine retires


class Shattered:
    def __init__(self, problem: Problem, answers: Answers, rng: np.random.Generator) -> None:
        order = undecided_of(problem, answers)
        assert order is not None
        self.problem = problem
        self.answers = answers
        self.order = order
        self.rng = rng
        self._moves = FIRST_MOVES * float(len(order.points))
        self._idle_runs = 0
        self._best = 0.0  # the queries that the best clusters need, with a fraction for how near they are to one more
        self._axis = int(np.argmax(abs(order.weights).sum(axis=1) / (abs(order.tolerances) + 1)))
        self._cap = float(abs(order.weights[self._axis]).mean())

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        while self._idle_runs < IDLE_RUNS and self._cap > 0:
            turn.check()
            cap = self._cap * math.exp(self.rng.normal(0, CAP_SPREAD))
            clusters = self._run(cap, turn.clock_only())  # a run cannot be resumed
            needed = self._queries_needed(clusters)
            self._idle_runs = 0 if needed > self._best + 0.1 else self._idle_runs + 1
            if needed > self._best:
                self._best, self._cap = needed, cap
            if math.ceil(needed) > lower:
                return self._refutation(clusters, math.ceil(needed) - 1)
        return None

    def _run(self, cap: float, clock: Deadline) -> list[Array]:
        """The clusters, as points of the problem."""
        clusters = no_clusters(self.order.decided, self.order.weights[self._axis], self.rng)
        for temperature in TEMPERATURES:
            clock.check()
            spend(20_000 + anneal(clusters, cap, cap * temperature, int(self._moves)))
        self._moves *= MOVES_GROWTH
        return [
            self.order.points[clusters.cluster_of == cluster]
            for cluster in np.unique(clusters.cluster_of)
            if cluster != NONE
        ]

    def _queries_needed(self, clusters: list[Array]) -> float:
        """Rounded up, this is the number of the heaviest clusters without which the rest are within the tolerance."""
        assert self.problem.score_coefficients is not None
        coefficients = self.problem.score_coefficients[self._axis]
        tolerance = self.problem.question.tolerances[self._axis]
        weights = sorted(abs(int(coefficients[cluster].sum())) for cluster in clusters)
        spend(10_000 * len(clusters))
        for light, total in enumerate(accumulate(weights)):
            if total > tolerance:
                return len(weights) - light - min(0.99, (tolerance - total + weights[light]) / weights[light])
        return 0

    def _refutation(self, clusters: list[Array], depth: int) -> Refutation:
        order = self.problem.space.partial_order()
        assert order is not None
        masks = [bits.mask_of(cluster) for cluster in clusters]
        in_clusters = sum(masks)
        base = order.forced(Answers(ones=self.answers.ones | in_clusters)).ones & ~in_clusters
        labelings = [base, *(base | mask for mask in masks)]
        # A union of upper sets is one too.
        if not all(self.answers.admit(each) and order.forced(Answers(ones=each)).ones == each for each in labelings):
            raise Fault("the clusters of a shattered set are not independent")
        return Refutation(depth, lambda: Proof(labelings, [Lemma("shattered", depth, list(range(len(labelings))))]))
