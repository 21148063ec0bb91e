"""Branch and bound on the cone of weights: exact, with no solver, and fast for few features."""

from typing import NamedTuple

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.hypotheses.linear.cone import Cone, Cones
from exactaudit.hypotheses.linear.loops import cancelled
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum

MOST_PAIRED = 4_000  # undecided points; above this, looking for conflicts costs more than it saves


class Node(NamedTuple):
    bound: int
    cone: Cone
    undecided: Array
    decided: int  # what the other points add to the objective
    branch: int


class ConeSearch:
    def __init__(self, cones: Cones, objective: Objective, start: int | None) -> None:
        self.cones, self.geometry, self.objective = cones, cones.geometry, objective
        self.witness = start
        self.value = None if start is None else objective.value(start)
        # The compiled bound takes 64-bit gains. Rounding them down only weakens it.
        self.unit = int(abs(objective.coefficients).sum()) // (1 << 60) + 1

    def run(self, answers: Answers, goal: Goal) -> Optimum:
        if (cone := self.cones.of(answers, goal.deadline)) is None:
            return NOTHING_FITS
        stack = [self._visit(cone, np.flatnonzero(self.objective.coefficients), 0)]
        assert self.value is not None
        proved = self.value  # the highest bound of a node that was dropped
        while stack and not goal.deadline.passed and (goal.enough is None or self.value < goal.enough):
            node = stack.pop()
            if node.bound <= self.value or (goal.floor is not None and node.bound <= goal.floor):
                proved = max(proved, node.bound)
                continue
            halves = node.cone.split(self.geometry.vectors[node.branch])
            children = [self._visit(half, node.undecided, node.decided) for half in halves]
            stack += sorted((each._replace(bound=min(each.bound, node.bound)) for each in children), key=_bound)
        return Optimum(self.witness, max(proved, self.value, *map(_bound, stack)))

    def _visit(self, cone: Cone, points: Array, decided: int) -> Node:
        """Settle the points whose sign is the same on all rays, look for a better witness, and bound the rest."""
        generators = cone.generators
        values, errors = self.geometry.products(points, generators)
        gains = self.objective.coefficients[points]
        can_rise, can_fall = (values > 0).any(axis=1), (values < 0).any(axis=1)
        decided += int(gains[~can_fall].sum())
        keep = can_rise & can_fall
        points, gains, values = points[keep], gains[keep], values[keep]
        bound = decided + int(gains[gains > 0].sum())
        if self.value is None or bound > self.value:
            self._try_corners(generators, points, values, decided)
        assert self.value is not None
        if bound <= self.value:
            return Node(bound, cone, points, decided, -1)

        wanted = values * np.where(gains > 0, 1.0, -1.0)[:, None]
        if not isinstance(errors, float):
            wanted += errors[keep]
        met = wanted > 0
        counts, sizes = met.sum(axis=1), (abs(gains) // self.unit).astype(np.int64)
        balance = np.minimum(counts, (wanted < 0).sum(axis=1))
        branch = int(points[np.argmax((balance + 0.5) * np.sqrt(sizes + 1.0))])
        if len(points) <= MOST_PAIRED:
            bound -= self.unit * cancelled(wanted, bits.pack(met), np.argsort(-counts), sizes)
        return Node(bound, cone, points, decided, branch)

    def _try_corners(self, generators: Array, points: Array, values: Array, decided: int) -> None:
        """Each generator, nudged towards the interior, is a halfspace of this cone. Take the best."""
        interior = exact.integers(generators, growth=len(generators)).sum(axis=0)
        leaning = self.geometry.products(points, interior[None])[0] >= 0
        labels = (values > 0) | ((values == 0) & leaning)
        totals = exact.product(self.objective.coefficients[points], labels)
        best = int(np.argmax(totals))
        if self.value is None or decided + totals[best] > self.value:
            first, second = self.geometry.products(slice(None), np.vstack((generators[best], interior)))[0].T
            self.witness = bits.from_flags((first > 0) | ((first == 0) & (second >= 0)))
            self.value = self.objective.value(self.witness)


def _bound(node: Node) -> int:
    return node.bound
