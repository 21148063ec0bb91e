"""Branch and bound on the cone of weights: exact, with no solver, and fast for few features."""

from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.hypotheses.linear.cone import Cone, Cones
from exactaudit.hypotheses.linear.loops import cancelled
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum

MOST_PAIRED = 4_000  # undecided points; above this, looking for conflicts costs more than it saves
MOST_QUEUED = 3_000


class Node(NamedTuple):
    bound: int
    cone: Cone
    undecided: Array
    decided: int  # what the other points add to the objective
    branch: int = -1
    stake: int = 0  # how far the bound falls if the branching point gets its worse label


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
        root = self._visit(cone, np.flatnonzero(self.objective.coefficients), 0)
        assert self.value is not None
        # Best bound first; once the queue is long, depth first, which keeps it from growing.
        queue, dive, serial = [(-root.bound, 0, root)], list[Node](), count(1)
        dropped = self.value  # the highest bound of a part that was not searched
        while (queue or dive) and not goal.deadline.passed and (goal.target is None or self.value < goal.target):
            node = dive.pop() if dive else heappop(queue)[2]
            useless = self.value if goal.floor is None else max(self.value, goal.floor)
            if node.bound <= useless:
                dropped = max(dropped, node.bound)
                continue
            halves = node.cone.split(self.geometry.vectors[node.branch])
            better = int(self.objective.coefficients[node.branch] > 0)
            for half, bound in ((halves[1 - better], node.bound - node.stake), (halves[better], node.bound)):
                if bound <= useless:
                    dropped = max(dropped, bound)
                    continue
                child = self._visit(half, node.undecided, node.decided)
                child = child._replace(
                    bound=min(child.bound, bound), stake=max(0, child.stake - max(0, child.bound - bound))
                )
                if len(queue) < MOST_QUEUED:
                    heappush(queue, (-child.bound, next(serial), child))
                else:
                    dive.append(child)
        waiting = [node.bound for node in (*dive, *(entry[2] for entry in queue))]
        return Optimum(self.witness, max(dropped, self.value, *waiting))

    def _visit(self, cone: Cone, points: Array, decided: int) -> Node:
        """Settle the points whose sign is the same on all rays, look for a better witness, and bound the rest."""
        generators = cone.generators
        ones, _, points, values, errors = cone.sides(self.geometry, points)
        gains = self.objective.coefficients[points]
        decided += int(self.objective.coefficients[ones].sum())
        bound = decided + int(gains[gains > 0].sum())
        if self.value is None or bound > self.value:
            self._try_corners(generators, points, values, decided)
        assert self.value is not None
        if bound <= self.value:
            return Node(bound, cone, points, decided)

        wanted = values * np.where(gains > 0, 1.0, -1.0)[:, None] + errors
        met = wanted > 0
        counts, sizes = met.sum(axis=1), (abs(gains) // self.unit).astype(np.int64)
        if len(points) <= MOST_PAIRED:
            # Pairing the points in order of how easily they get their better label leaves least uncancelled.
            spend(50_000 + len(points) ** 2 / 2)
            lengths = abs(wanted)
            scales = 1 / (lengths.sum(axis=0) + 1e-200)
            ease = (wanted @ scales) / (lengths @ scales + 1e-200)
            bound -= self.unit * cancelled(wanted, bits.pack(met), np.argsort(-ease), sizes)
        # What is left of a point's gain after cancelling is still counted in the bound, and lost if it is refused.
        best = np.argmax((sizes + 1e-3) * (len(generators) - counts))
        return Node(bound, cone, points, decided, int(points[best]), self.unit * int(sizes[best]))

    def _try_corners(self, generators: Array, points: Array, values: Array, decided: int) -> None:
        """Each generator, nudged towards the interior, is a halfspace of this cone. Take the best."""
        interior = exact.integers(generators, growth=len(generators)).sum(axis=0)
        leaning = self.geometry.products(points, interior[None])[0] >= 0
        labels = (values > 0) | ((values == 0) & leaning)
        totals = exact.product(self.objective.coefficients[points], labels)
        best = int(np.argmax(totals))
        if self.value is None or decided + int(totals[best]) > self.value:
            first, second = self.geometry.products(slice(None), np.vstack((generators[best], interior)))[0].T
            self.witness = bits.from_flags((first > 0) | ((first == 0) & (second >= 0)))
            self.value = self.objective.value(self.witness)
