"""Heuristics for good halfspaces. They work in floats, and what they find is labelled exactly."""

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

REWEIGHTINGS = 4
HINGE_POINTS, HINGE_CELLS = 2_000, 60_000  # of more, an even selection: a larger LP takes long, and no limit stops it
WALKED_POINTS = 1_500  # of more, the walk sees those nearest to its halfspace
STRIDE = 500  # steps on one tableau, after which rounding has built up
QUICK_WORK = 0.05
HOT, COLD = 2.0, 0.25  # in units of a large weight and of a typical one


def quick_work(geometry: Geometry) -> float:
    """For a first witness, which is to take little beside a proof."""
    return min(QUICK_WORK, 1e-6 * geometry.size * geometry.rank)


class Primal:
    """The points with a coefficient are *soft*, and want the label that raises the objective. Answers are *hard*."""

    def __init__(self, geometry: Geometry, objective: Objective, answers: Answers, rng: np.random.Generator) -> None:
        self.geometry, self.answers, self.rng = geometry, answers, rng
        signs, coefficients = answers.signs(geometry.size), objective.coefficients
        gains = exact.quotients(coefficients, exact.magnitude(coefficients) or 1)
        soft, hard = np.flatnonzero((signs == 0) & (gains != 0)), np.flatnonzero(signs)
        self.points, self.soft = np.concatenate((soft, hard)), len(soft)
        self.signs = np.concatenate((np.sign(gains[soft]), signs[hard]))
        self.weights = np.concatenate((abs(gains[soft]) + 1e-12, np.full(len(hard), np.inf)))
        start = probe(geometry, signs).direction if len(soft) else None
        self.direction, self._value = np.zeros(0) if start is None else start, -1.0  # the best one that fits

    def _margins(self, direction: Array) -> Array:
        spend(10_000 + self.geometry.directions.size + 10 * len(self.points))
        return (self.geometry.directions @ direction)[self.points] * self.signs

    def _signed(self, chosen: Array) -> Array:
        return self.geometry.directions[self.points[chosen]] * self.signs[chosen, None]

    def _take(self, direction: Array) -> Iterator[int]:
        """Its labeling, if it is the best so far. Later searches start from it."""
        met = self._margins(direction) > 0
        if met[self.soft :].all() and (value := self.weights[: self.soft] @ met[: self.soft]) > self._value:
            self.direction, self._value = direction, value
            spend(30_000 + 4 * self.geometry.directions.size)
            if self.answers.admit(labeling := bits.from_flags(self.geometry.labels(direction[None])[0])):
                yield labeling

    def search(self, work: float, deadline: Deadline) -> Iterator[int]:
        """Ever better labelings that fit, for about so much work. There are none if the cone is too thin for floats."""
        if len(self.direction) == 0:
            return
        yield from self._take(self.direction)
        step_ticks = 500 + min(len(self.points), WALKED_POINTS) * (self.geometry.rank + 30) / 10
        if self.soft > WALKED_POINTS:  # the walk's steps are too short to cross so many
            yield from self._reweighted_hinge(deadline)
        yield from self._annealed(self.geometry.rank + int(work * TICKS / step_ticks), step_ticks, deadline)

    def _reweighted_hinge(self, deadline: Deadline) -> Iterator[int]:
        """Minimise a weighted hinge loss, each time giving up further on the soft points that were missed by most."""
        most = min(HINGE_POINTS, max(HINGE_CELLS // self.geometry.rank, 4 * self.geometry.rank))
        soft = self.rng.permutation(self.soft)[:most]
        hard = self.soft + np.argsort(self._margins(self.direction)[self.soft :])[:most]
        signed, missed = self._signed(np.concatenate((soft, hard))), np.zeros(len(soft))
        for _ in range(REWEIGHTINGS):
            if deadline.passed:
                return
            limits = np.concatenate((self.weights[soft] / (1 + missed), self.weights[hard]))
            dual = linprog(
                -np.ones(len(signed)),
                A_eq=signed.T,
                b_eq=np.zeros(signed.shape[1]),
                bounds=np.column_stack((np.zeros(len(signed)), limits)),
                options={"time_limit": deadline.remaining, "presolve": False},
            )
            spend(1_500_000 + 300 * signed.size + 5 * signed.size * dual.nit)
            if dual.status != 0 or not (direction := -dual.eqlin.marginals).any():
                return
            yield from self._take(direction)
            missed = np.maximum(0, 1 - signed[: len(soft)] @ direction)

    def _annealed(self, steps: int, step_ticks: float, deadline: Deadline) -> Iterator[int]:
        """A point counts as met with a random margin of its own, so that no vertex is degenerate."""
        weights, direction = self.weights[: self.soft], self.direction
        heats = np.geomspace(HOT * (weights @ weights) / weights.sum(), COLD * np.median(weights), steps)
        margins, stride = self._margins(direction), STRIDE + 2 * self.geometry.rank
        for start in range(0, steps, stride):
            if deadline.passed or not (margins > 0).any():
                return
            scale, seen = 2.01 / margins[margins > 0].min(), np.arange(len(margins))
            if len(margins) > WALKED_POINTS:
                seen = np.argpartition(abs(margins), WALKED_POINTS)[:WALKED_POINTS]
            slacks, some = scale * margins[seen] - self.rng.uniform(1, 2, len(seen)), heats[start : start + stride]
            moves = walk_on_vertices(self._signed(seen), slacks, self.weights[seen], some, self.rng.integers(1 << 31))
            spend(30_000 + len(some) * step_ticks)
            if np.isfinite(ends := scale * direction + moves).all() and ends.any(axis=1).all():
                best, last = ends / np.linalg.norm(ends, axis=1, keepdims=True)
                yield from self._take(best)
                direction = last if len(seen) == len(margins) else self.direction
                if not ((margins := self._margins(direction))[self.soft :] > 0).all():
                    margins = self._margins(direction := self.direction)
