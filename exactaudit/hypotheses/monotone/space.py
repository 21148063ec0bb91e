"""The monotone labelings of the points of one pool."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from exactaudit import bits, cache_sizes, exact, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading, spend
from exactaudit.errors import TooLarge
from exactaudit.hypotheses.direct import Search
from exactaudit.hypotheses.monotone.optimizer import MinimumCuts
from exactaudit.hypotheses.monotone.order import Order
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Numbers, Points
from exactaudit.problem.objective import Answers, Goal, Objective, Optimizer
from exactaudit.problem.protocol import Classifier, Encoding, Leaf, PartialOrder, Space

# On up to this many points the verifier enumerates the class. On more, a certificate carries flows as proofs.
LISTED_POINTS = 16


@dataclass(frozen=True)
class Staircase(Classifier):
    """Positive at or above any of its corners."""

    corners: Points
    signs: tuple[int, ...]  # by input: 1 if it is rising, −1 if falling, and 0 if free

    def labels(self, points: Points) -> Array:
        """Order the points and the corners together, and take the upward closure of the corners."""
        ranks = np.array([_joint_ranks(*columns) for columns in zip(points.columns, self.corners.columns, strict=True)])
        is_corner = np.arange(ranks.shape[1]) >= points.size
        return Order(ranks, self.signs).closed(is_corner, True, Deadline())[: points.size]

    def to_json(self) -> Any:
        return self.corners.to_json()

    def __str__(self) -> str:
        if not self.corners.size:
            return "always 0"
        clauses = [f"1 at or above any of {self.corners}"]
        for sign, words in ((-1, "or below it in"), (0, "and equal to it in")):
            names = [str(each) for each, own in zip(self.inputs, self.signs, strict=True) if own == sign]
            if names:
                clauses.append(f"{words} {', '.join(names)}")
        return ", ".join(clauses)


def _joint_ranks(column: Numbers, corners: Numbers) -> Array:
    """Ranks of a column's values and then of the corners'. A corner's value has an odd rank, and others an even one."""
    # Bring both to a common denominator.
    point_values = exact.integers(column.numerators, corners.denominator) * corners.denominator
    corner_values = exact.integers(corners.numerators, column.denominator) * column.denominator
    values = np.concatenate((point_values, corner_values))
    marks = np.unique(corner_values)
    return np.searchsorted(marks, values, "left") + np.searchsorted(marks, values, "right")


class MonotoneSpace(Space):
    enumerates_millions = True

    def __init__(self, points: Points, signs: tuple[int, ...]) -> None:
        super().__init__(points)
        self.signs = signs
        self._cone = lru_cache(cache_sizes.MONOTONE_CONE_BITS // self.size)(self._cone_bits)

    @cached_property
    def order(self) -> Order:
        return Order(self.points.ranks, self.signs)

    def _cone_bits(self, point: int, upward: bool) -> int:
        return bits.from_flags(self.order.cone(point, upward))

    def fit(self, labeling: int) -> Classifier | None:
        """The labeling must be closed upward. Its minimal positive points are then the corners."""
        corners = bits.to_flags(labeling, self.size)
        if (self.order.closed(corners, True, self.deadline) != corners).any():
            return None
        not_minimal, _ = self.order.pairs(corners, corners, False, self.deadline)
        corners[not_minimal] = False
        return Staircase(self.points.inputs, Points.of(self.points.columns, np.flatnonzero(corners)), self.signs)

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        if (order := self.partial_order()) is None:
            return None
        with loading():
            from exactaudit.hypotheses.monotone.listing import list_upper_sets
        rows = list_upper_sets(order, answers, limit, deadline)
        return None if rows is None else bits.PackedMasks(rows)

    def restricted(self, points: Array) -> Space:
        return MonotoneSpace(Points.of(self.points.columns, points), self.signs)

    def partial_order(self) -> PartialOrder | None:
        return self._partial_order if self.size <= limits.PAIRWISE_POINTS else None

    @cached_property
    def _partial_order(self) -> PartialOrder:
        ranks = self.order.ranks
        decided = np.empty((2, self.size, bits.words_for(self.size)), bits.WORD)
        for chunk in bits.chunks(self.size, self.size):
            decided[0, chunk] = bits.pack(np.all([each <= each[chunk, None] for each in ranks.T], axis=0))
            decided[1, chunk] = bits.pack(np.all([each >= each[chunk, None] for each in ranks.T], axis=0))
        return PartialOrder(ranks, decided)

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """Each point implies the points directly above it. These implications are the order's transitive reduction."""
        if self.size > limits.PAIRWISE_POINTS:
            raise TooLarge(
                f"the MILP of monotone takes at most {limits.PAIRWISE_POINTS:,} distinct points, not {self.size:,}; "
                "take the solver auto, or round the features"
            )
        model = Model(deadline)
        labels = model.variables(self.size)  # a point's variable has the point's own index
        rising = self.order.rising
        points = rising.tolist()
        clock = deadline.clock_only()
        cones: list[int] = []  # the points at or above each point. Both indices and bits are positions in `rising`
        for point in points:
            clock.check()
            flags = bits.to_flags(self._cone(point, True), self.size)
            cones.append(bits.from_flags(flags[rising]))
        for low, cone in enumerate(cones):
            remaining = cone ^ (1 << low)
            while remaining:
                high = (remaining & -remaining).bit_length() - 1  # the first point in the rising order is minimal
                model.implies(points[low], points[high])
                remaining &= ~cones[high]
        return Encoding(model, labels)

    @cached_property
    def _direct(self) -> MinimumCuts:
        return MinimumCuts(self.order)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return self._direct if solver.automatic else None

    def needs_proofs(self) -> bool:
        return self.size > LISTED_POINTS

    def proof(self, objective: Objective, answers: Answers, most: int, deadline: Deadline) -> list[int | Leaf] | None:
        """A proof that the objective is at most `most`: a single leaf, whose multipliers are the flow on each arc.

        The answers enter as big-M gains instead of fixing points, so that the flow also proves what they force.
        """
        search = Search(objective, answers, Goal(deadline))
        limit = most + search.offset
        bound = self._direct.maximize(Objective(search.gains), Answers(), Goal(deadline, limit)).bound
        if bound is None or bound > limit:
            deadline.check()
            return None
        arcs = zip(*(each.tolist() for each in self._direct.last_flow), strict=True)
        return [Leaf(1, [(((low, 1), (high, -1)), flow) for low, high, flow in arcs if flow])]

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """The best labeling, and variations of it.

        Each variation takes an earlier labeling, and flips one unforced point and whatever monotonicity then requires.
        The point is drawn in proportion to its absolute coefficient.
        """
        objective = objective.shortened
        best = self._direct.maximize(objective, answers, Goal(deadline)).witness
        if best is None:
            return super().contenders(objective, answers, count, rng, deadline)
        ones, zeros = self._direct.forced(answers, deadline.clock_only())
        free = ~(ones | zeros)
        if not free.any():
            return super().contenders(objective, answers, count, rng, deadline)
        weights = (abs(objective.coefficients * free).astype(float) + 1e-9) * free
        # The square root favours recent parents, so that later variations drift further from the best labeling.
        parents = (np.sqrt(rng.random(count)) * np.arange(1, count + 1)).astype(int)
        points = rng.choice(self.size, count, p=weights / weights.sum())
        found = [best]
        for parent, point in zip(parents.tolist(), points.tolist(), strict=True):
            labeling = found[parent]
            if (labeling >> point) & 1:
                found.append(labeling & ~self._cone(point, False))
            else:
                found.append(labeling | self._cone(point, True))
        spend(500 * count)
        return bits.unpack(bits.rows_of(found, self.size), self.size)
