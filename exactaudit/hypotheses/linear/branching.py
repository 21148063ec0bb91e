"""Branch and bound on the cone of weights. It is exact, needs no solver, and is fast for few features.

A node is a cone of weight vectors. A point is *decided* at a node if the whole interior of the cone gives it one label.
Branching splits the cone along the plane of an undecided point. The *better* label of a point is the one that raises
the objective, and its *gain* is the absolute value of its coefficient.

The bound of a node first gives every undecided point its better label. It then subtracts a loss for pairs of points
that conflict, which means that no weights in the cone give both their better labels. Every halfspace loses the gain of
at least one point in each such pair. The pairs are charged at most a point's gain in total, so the loss is never
overstated. Rounding errors are added in the direction that hides conflicts, so they can only weaken the bound.
"""

from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.hypotheses.linear.cone import Cone, Cones
from exactaudit.hypotheses.linear.geometry import ALL_POINTS
from exactaudit.hypotheses.linear.loops import charge_conflicts
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum

MOST_PAIRED = 4_000  # undecided points. Above this, looking for conflicting pairs costs more time than it saves
MOST_QUEUED = 3_000  # nodes. At this length the search turns from best-first to depth-first, to save memory


class Node(NamedTuple):
    bound: int
    cone: Cone
    undecided: Array  # points
    decided_value: int  # what the decided points add to the objective
    branch_point: int = -1  # not set if the node cannot beat the incumbent
    penalty: int = 0  # how far the bound falls if the branching point gets its worse label

    def capped(self, bound: int) -> "Node":
        """Apply a bound inherited from the parent. The penalty holds only against this node's own bound."""
        excess = max(0, self.bound - bound)
        return self._replace(bound=self.bound - excess, penalty=max(0, self.penalty - excess))


class ConeSearch:
    """One maximisation. `witness` is the incumbent labeling, and `value` is its objective value."""

    def __init__(self, cones: Cones, objective: Objective, start: int | None) -> None:
        self.cones = cones
        self.geometry = cones.geometry
        self.objective = objective
        self.witness = start
        self.value = None if start is None else objective.value(start)
        # The compiled loop takes 64-bit gains, in multiples of this unit. Rounding them down only weakens the bound.
        self.unit = int(abs(objective.coefficients).sum()) // (1 << 60) + 1

    def run(self, answers: Answers, goal: Goal) -> Optimum:
        cone = self.cones.of(answers, goal.deadline)
        if cone is None:
            return NOTHING_FITS
        root = self._visit(cone, np.flatnonzero(self.objective.coefficients), 0)
        assert self.value is not None
        queue = [(-root.bound, 0, root)]  # a heap, with the highest bound first
        stack: list[Node] = []  # takes the new nodes while the queue is full
        tie_breaker = count(1)
        pruned_bound = self.value  # the highest bound of any pruned node
        while (queue or stack) and not goal.deadline.passed and (goal.target is None or self.value < goal.target):
            if stack:
                node = stack.pop()
            else:
                _, _, node = heappop(queue)
            cutoff = self.value if goal.floor is None else max(self.value, goal.floor)
            if node.bound <= cutoff:
                pruned_bound = max(pruned_bound, node.bound)
                continue
            for half, bound in self._branches(node):
                if bound <= cutoff:
                    pruned_bound = max(pruned_bound, bound)
                    continue
                child = self._visit(half, node.undecided, node.decided_value).capped(bound)
                if len(queue) < MOST_QUEUED:
                    heappush(queue, (-child.bound, next(tie_breaker), child))
                else:
                    stack.append(child)
        open_bounds = [node.bound for node in stack] + [node.bound for _, _, node in queue]
        return Optimum(self.witness, max(pruned_bound, self.value, *open_bounds))

    def _branches(self, node: Node) -> list[tuple[Cone, int]]:
        """The two halves of a node's cone with their inherited bounds. The half with the worse label comes first."""
        halves = node.cone.split(self.geometry.vectors[node.branch_point])
        better = int(self.objective.coefficients[node.branch_point] > 0)
        return [(halves[1 - better], node.bound - node.penalty), (halves[better], node.bound)]

    def _visit(self, cone: Cone, points: Array, decided_value: int) -> Node:
        """Make the node of a cone, given its parent's undecided points, and try to improve the incumbent."""
        generators = cone.generators
        sides = cone.sides(self.geometry, points)
        undecided = sides.undecided
        coefficients = self.objective.coefficients[undecided]
        decided_value += int(self.objective.coefficients[sides.ones].sum())
        bound = decided_value + int(coefficients[coefficients > 0].sum())
        if self.value is None or bound > self.value:
            self._try_generators(generators, undecided, sides.values, decided_value)
        assert self.value is not None
        if bound <= self.value:
            return Node(bound, cone, undecided, decided_value)

        # [point, generator] upper bounds on the products, signed so that positive means the better label.
        margins = sides.values * np.where(coefficients > 0, 1.0, -1.0)[:, None] + sides.errors
        satisfied = margins > 0
        gains = (abs(coefficients) // self.unit).astype(np.int64)
        if len(undecided) <= MOST_PAIRED:
            spend(50_000 + len(undecided) ** 2 / 2)
            bound -= self.unit * charge_conflicts(margins, bits.pack(satisfied), _easiest_first(margins), gains)
        # `gains` now holds what no pair was charged for. The bound still counts that part, and the worse label loses
        # it. Branch on a point with much of it left, and with many generators that give the worse label.
        opposed = len(generators) - satisfied.sum(axis=1)
        best = np.argmax((gains + 1e-3) * opposed)
        return Node(bound, cone, undecided, decided_value, int(undecided[best]), self.unit * int(gains[best]))

    def _try_generators(self, generators: Array, points: Array, values: Array, decided_value: int) -> None:
        """Each generator, moved slightly towards the interior, is a halfspace of the cone. Try the best of them."""
        interior = exact.integers(generators, growth=len(generators)).sum(axis=0)
        interior_labels = self.geometry.products_with(points, interior) >= 0
        labels = (values > 0) | ((values == 0) & interior_labels[:, None])
        totals = exact.product(self.objective.coefficients[points], labels)
        best = int(np.argmax(totals))
        if self.value is None or decided_value + int(totals[best]) > self.value:
            products, _ = self.geometry.products(ALL_POINTS, np.vstack((generators[best], interior)))
            on_generator, on_interior = products.T
            self.witness = bits.from_flags((on_generator > 0) | ((on_generator == 0) & (on_interior >= 0)))
            self.value = self.objective.value(self.witness)


def _easiest_first(margins: Array) -> Array:
    """Order the points by how easily they get their better label. Greedy pairing charges most in this order."""
    sizes = abs(margins)
    scales = 1 / (sizes.sum(axis=0) + 1e-200)  # so that every generator counts alike
    ease = (margins @ scales) / (sizes @ scales + 1e-200)
    return np.argsort(-ease)
