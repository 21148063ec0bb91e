"""Primal heuristics, which find good halfspaces but prove no bounds.

The main one is simulated annealing on the vertices of an arrangement (`walk.py`). On many points, a reweighted hinge
LP gives the walk its start. Both work in floats. Each result is labelled exactly, and is reported only if it fits the
answers.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linprog

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import TICKS, Deadline, spend
from exactaudit.hypotheses.linear.geometry import Geometry
from exactaudit.hypotheses.linear.separation import probe
from exactaudit.hypotheses.linear.walk import walk_on_vertices
from exactaudit.problem.objective import Answers, Objective

REWEIGHTINGS = 4  # hinge LPs in one search. Each costs a solve, and discounts the outliers of the one before
# The hinge LP is kept small, because a budget of work cannot interrupt it. Each limit applies to the soft points and
# to the hard points separately.
HINGE_POINTS = 2_000  # points
HINGE_CELLS = 60_000  # points × rank
WALKED_POINTS = 1_500  # if there are more, the walk sees only those nearest to its boundary, to keep its steps quick
STRIDE = 500  # steps on one tableau, which is then rebuilt because rounding errors have built up
QUICK_WORK = 0.05  # units of work, at most, in the search for a first witness
HOT = 2.0  # the first temperature, as a multiple of Σ weight² / Σ weight, which is a large weight
COLD = 0.25  # the last temperature, as a multiple of the median weight


def quick_work(geometry: Geometry) -> float:
    """The work to spend on a first witness, which should be small beside the work of a proof."""
    return min(QUICK_WORK, 1e-6 * geometry.size * geometry.rank)


class Primal:
    """The heuristics for one objective and one set of answers.

    An unanswered point with a coefficient is *soft*: it should get the label that raises the objective. An answered
    point is *hard*, and has an infinite weight. `points`, `signs` and `weights` list the soft points first.
    """

    def __init__(self, geometry: Geometry, objective: Objective, answers: Answers, rng: np.random.Generator) -> None:
        self.geometry = geometry
        self.answers = answers
        self.rng = rng
        signs = answers.signs(geometry.size)
        gains = exact.quotients(objective.coefficients, exact.magnitude(objective.coefficients) or 1)
        soft = np.flatnonzero((signs == 0) & (gains != 0))
        hard = np.flatnonzero(signs)
        self.soft_count = len(soft)
        self.points = np.concatenate((soft, hard))
        self.signs = np.concatenate((np.sign(gains[soft]), signs[hard]))
        self.weights = np.concatenate((abs(gains[soft]) + 1e-12, np.full(len(hard), np.inf)))
        start = probe(geometry, signs).direction if len(soft) else None
        self.direction = np.zeros(0) if start is None else start  # the best so far. Empty if no search is possible
        self._value = -1.0  # the soft weight that the best direction satisfies, once it has been offered

    def _margins(self, direction: Array) -> Array:
        """For each of `points`, a number that is positive if the direction gives it the wanted label."""
        spend(10_000 + self.geometry.directions.size + 10 * len(self.points))
        return (self.geometry.directions @ direction)[self.points] * self.signs

    def _fits(self, margins: Array) -> bool:
        return bool((margins[self.soft_count :] > 0).all())

    def _signed_vectors(self, chosen: Array) -> Array:
        return self.geometry.directions[self.points[chosen]] * self.signs[chosen, None]

    def _offer(self, direction: Array) -> Iterator[int]:
        """If the direction is the best so far, keep it as the start of later searches, and yield its labeling."""
        margins = self._margins(direction)
        if not self._fits(margins):
            return
        value = self.weights[: self.soft_count] @ (margins[: self.soft_count] > 0)
        if value > self._value:
            self.direction = direction
            self._value = value
            spend(30_000 + 4 * self.geometry.directions.size)
            labeling = bits.from_flags(self.geometry.labels_of(direction))
            if self.answers.admit(labeling):
                yield labeling

    def search(self, work: float, deadline: Deadline) -> Iterator[int]:
        """Yield ever better labelings that fit, for about this much work.

        There are none if no point is soft, or if the cone of the answers is too thin for floats.
        """
        if len(self.direction) == 0:
            return
        yield from self._offer(self.direction)
        if self.soft_count > WALKED_POINTS:  # the walk's steps are too short to cross so many points
            yield from self._reweighted_hinge(deadline)
        step_ticks = 500 + min(len(self.points), WALKED_POINTS) * (self.geometry.rank + 30) / 10
        steps = self.geometry.rank + int(work * TICKS / step_ticks)
        yield from self._anneal(steps, step_ticks, deadline)

    def _reweighted_hinge(self, deadline: Deadline) -> Iterator[int]:
        """Minimise a weighted hinge loss several times, with less weight on the points whose last loss was large.

        The LP takes a random sample of the soft points and the hard points of least margin, and is solved as its dual.
        """
        most = min(HINGE_POINTS, max(HINGE_CELLS // self.geometry.rank, 4 * self.geometry.rank))
        soft = self.rng.permutation(self.soft_count)[:most]
        hard_margins = self._margins(self.direction)[self.soft_count :]
        hard = self.soft_count + np.argsort(hard_margins)[:most]
        signed = self._signed_vectors(np.concatenate((soft, hard)))
        losses = np.zeros(len(soft))
        for _ in range(REWEIGHTINGS):
            if deadline.passed:
                return
            limits = np.concatenate((self.weights[soft] / (1 + losses), self.weights[hard]))
            dual = linprog(
                -np.ones(len(signed)),
                A_eq=signed.T,
                b_eq=np.zeros(signed.shape[1]),
                bounds=np.column_stack((np.zeros(len(signed)), limits)),
                options={"time_limit": deadline.remaining, "presolve": False},
            )
            spend(1_500_000 + 300 * signed.size + 5 * signed.size * dual.nit)
            if dual.status != 0:
                return
            direction = -dual.eqlin.marginals
            if not direction.any():
                return
            yield from self._offer(direction)
            losses = np.maximum(0, 1 - signed[: len(soft)] @ direction)

    def _anneal(self, steps: int, step_ticks: float, deadline: Deadline) -> Iterator[int]:
        """Run the walk as the temperature falls, one stride of steps at a time."""
        weights = self.weights[: self.soft_count]
        temperatures = np.geomspace(HOT * (weights @ weights) / weights.sum(), COLD * np.median(weights), steps)
        stride = STRIDE + 2 * self.geometry.rank
        direction = self.direction
        margins = self._margins(direction)
        for start in range(0, steps, stride):
            if deadline.passed or not (margins > 0).any():
                return
            if len(margins) > WALKED_POINTS:
                walked = np.argpartition(abs(margins), WALKED_POINTS)[:WALKED_POINTS]
            else:
                walked = np.arange(len(margins))
            # Each point must reach a random margin of its own between 1 and 2, so that no vertex is degenerate. The
            # direction is scaled so that the points which it satisfies all start above that margin.
            scale = 2.01 / margins[margins > 0].min()
            slacks = scale * margins[walked] - self.rng.uniform(1, 2, len(walked))
            schedule = temperatures[start : start + stride]
            seed = self.rng.integers(1 << 31)
            moves = walk_on_vertices(self._signed_vectors(walked), slacks, self.weights[walked], schedule, seed)
            spend(30_000 + len(schedule) * step_ticks)
            reached = scale * direction + moves
            if not (np.isfinite(reached).all() and reached.any(axis=1).all()):
                continue
            best, last = reached / np.linalg.norm(reached, axis=1, keepdims=True)
            yield from self._offer(best)
            # Go on from the last vertex if the walk saw every point and still fits. Otherwise return to the best.
            direction = last if len(walked) == len(margins) else self.direction
            margins = self._margins(direction)
            if not self._fits(margins):
                direction = self.direction
                margins = self._margins(direction)
