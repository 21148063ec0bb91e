"""The monotone labelings of the points of one pool."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from exactaudit import bits, cache_sizes, exact, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.errors import TooLarge
from exactaudit.hypotheses.direct import Search
from exactaudit.hypotheses.monotone.optimizer import MinimumCuts
from exactaudit.hypotheses.monotone.order import Order
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Numbers, Points
from exactaudit.problem.objective import Answers, Goal, Objective, Optimizer
from exactaudit.problem.protocol import Classifier, Encoding, Leaf, Space

LISTED_POINTS = 16  # on more, the labelings may be too many for the verifier


@dataclass(frozen=True)
class Staircase(Classifier):
    corners: Points
    signs: tuple[int, ...]  # by input: 1 if it is rising, −1 if falling, and 0 if free

    def labels(self, points: Points) -> Array:
        """The corners count as further points, on a scale of their own values and the spaces between those."""
        ranks = np.array([_scale(*columns) for columns in zip(points.columns, self.corners.columns, strict=True)])
        is_corner = np.arange(ranks.shape[1]) >= points.size
        return Order(ranks, self.signs).closed(is_corner, True, Deadline())[: points.size]

    def to_json(self) -> Any:
        return self.corners.to_json()

    def __str__(self) -> str:
        notes = [
            f"{words} {', '.join(names)}"
            for sign, words in ((-1, "or below it in"), (0, "and equal to it in"))
            if (names := [str(each) for each, own in zip(self.inputs, self.signs, strict=True) if own == sign])
        ]
        return ", ".join([f"1 at or above any of {self.corners}", *notes]) if self.corners.size else "always 0"


def _scale(column: Numbers, corners: Numbers) -> Array:
    """Places for the values of both: odd ones for those that a corner has, and even ones in between."""
    own, others = (
        exact.integers(a.numerators, b.denominator) * b.denominator for a, b in ((column, corners), (corners, column))
    )
    values, marks = np.concatenate((own, others)), np.unique(others)
    return np.searchsorted(marks, values, "left") + np.searchsorted(marks, values, "right")


class MonotoneSpace(Space):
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
        corners = bits.to_flags(labeling, self.size)
        if (self.order.closed(corners, True, self.deadline) != corners).any():
            return None
        corners[self.order.pairs(corners, corners, False, self.deadline)[0]] = False
        return Staircase(self.points.inputs, Points.of(self.points.columns, np.flatnonzero(corners)), self.signs)

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        if answers.asked or self.size > limits.PAIRWISE_POINTS:
            return None
        found = [0]
        for point in self.order.rising[::-1].tolist():
            deadline.check()
            needed = self._cone(point, True) ^ 1 << point
            found += [labeling | 1 << point for labeling in found if labeling & needed == needed]
            if len(found) > limit:
                return None
        return bits.PackedMasks(bits.rows_of(found, self.size))

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """Each point implies those directly above it."""
        if self.size > limits.PAIRWISE_POINTS:
            raise TooLarge(
                f"the MILP of monotone takes at most {limits.PAIRWISE_POINTS:,} distinct points, not {self.size:,}; "
                "take the solver auto, or round the features"
            )
        model, rising, above = Model(deadline), self.order.rising, list[int]()
        labels, points, patient = model.variables(self.size), rising.tolist(), deadline.clock_only()
        for point in points:
            patient.check()
            above.append(bits.from_flags(bits.to_flags(self._cone(point, True), self.size)[rising]))
        for low, higher in enumerate(above):  # in the rising order, a set's first point is a minimal one
            higher ^= 1 << low
            while higher:
                model.implies(points[low], points[high := (higher & -higher).bit_length() - 1])
                higher &= ~above[high]
        return Encoding(model, labels)

    @cached_property
    def _direct(self) -> MinimumCuts:
        return MinimumCuts(self.order)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        return self._direct if solver.automatic else None

    def needs_proofs(self) -> bool:
        return self.size > LISTED_POINTS

    def proof(self, objective: Objective, answers: Answers, most: int, deadline: Deadline) -> list[int | Leaf] | None:
        """One leaf, which is a flow. The answers enter as large gains, so that it also shows what they force."""
        search = Search(objective, answers, Goal(deadline))
        bound = self._direct.maximize(Objective(search.gains), Answers(), Goal(deadline, most + search.offset)).bound
        if bound is None or bound > most + search.offset:
            deadline.check()
            return None
        steps = zip(*(each.tolist() for each in self._direct.last_flow), strict=True)
        return [Leaf(1, [(((low, 1), (high, -1)), flow) for low, high, flow in steps if flow])]

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """The best labeling, and what some further answers would make of it."""
        objective = objective.shortened
        best = self._direct.maximize(objective, answers, Goal(deadline)).witness
        if best is None or not (free := ~np.logical_or(*self._direct.forced(answers, deadline.clock_only()))).any():
            return super().contenders(objective, answers, count, rng, deadline)
        found, weights = [best], (abs(objective.coefficients * free).astype(float) + 1e-9) * free
        parents = (np.sqrt(rng.random(count)) * np.arange(1, count + 1)).astype(int)  # later ones are further off
        points = rng.choice(self.size, count, p=weights / weights.sum())
        for parent, point in zip(parents.tolist(), points.tolist(), strict=True):
            old = found[parent]
            found.append(old & ~self._cone(point, False) if old >> point & 1 else old | self._cone(point, True))
        spend(500 * count)
        return bits.unpack(bits.rows_of(found, self.size), self.size)
