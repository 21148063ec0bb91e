"""The cone of weights that fit some answers, held as its integer extreme rays (the double description method)."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactaudit import bits, cache_sizes, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.hypotheses.linear.geometry import Geometry
from exactaudit.hypotheses.linear.loops import adjacent_pairs
from exactaudit.problem.objective import Answers

FEW_FEATURES = 7  # with more, the rays run into the tens of thousands
MOST_RAYS = 12_000
MOST_PRODUCTS = 20_000_000  # rays times points


class TooManyRays(Exception):
    pass


class Sides(NamedTuple):
    """Some points, by the labels that a cone's halfspaces give them."""

    ones: Array
    zeros: Array
    undecided: Array
    values: Array  # [undecided point, generator], and their errors, as `Geometry.products` gives them
    errors: Array | float


def _combine(a: Array, one: Array, b: Array, other: Array) -> Array:
    """The rows a·one + b·other, each in lowest terms."""
    growth = 2 * max(1, exact.magnitude(a), exact.magnitude(b))
    rows = a[:, None] * exact.integers(one, growth) + b[:, None] * exact.integers(other, growth)
    return exact.integers(rows // abs(np.gcd.reduce(rows, axis=1))[:, None]) if len(rows) else rows


@dataclass(frozen=True)
class Cone:
    """The sums of rays and lines. It always has an interior."""

    rays: Array
    lines: Array
    tight: Array  # [ray] the bit set of the bounding planes that it lies on
    planes: int = 0

    @classmethod
    def everything(cls, rank: int) -> "Cone":
        return cls(np.zeros((0, rank), np.int64), np.eye(rank, dtype=np.int64), np.zeros((0, 1), np.uint64))

    @property
    def generators(self) -> Array:
        return np.concatenate((self.rays, self.lines, -self.lines)) if len(self.lines) else self.rays

    def sides(self, geometry: Geometry, points: Array) -> "Sides":
        generators = self.generators
        if len(generators) * len(points) > MOST_PRODUCTS:
            raise TooManyRays
        values, errors = geometry.products(points, generators)
        spend(40_000 + 12 * values.size + 30 * len(points))
        can_fall = (values < 0).any(axis=1)
        undecided = can_fall & (values > 0).any(axis=1)
        errors = errors if isinstance(errors, float) else errors[undecided]
        return Sides(points[~can_fall], points[can_fall & ~undecided], points[undecided], values[undecided], errors)

    def split(self, vector: Array) -> tuple["Cone", "Cone"]:
        """The parts where the product with a vector is negative and positive. Its plane must cross the interior."""
        tight = self.tight
        if self.planes == 64 * tight.shape[1]:
            tight = np.hstack((tight, np.zeros((len(tight), 1), np.uint64)))
        plane = bits.rows_of([1 << self.planes], 64 * tight.shape[1])
        values = exact.product(self.rays, vector)
        if len(self.lines) and (slopes := exact.product(self.lines, vector)).any():
            # One line crosses the plane and becomes two rays. Everything else slides along it into the plane.
            pivot = int(np.flatnonzero(slopes)[0])
            line, slope = self.lines[[pivot]] * np.sign(slopes[pivot]), abs(slopes[[pivot]])
            rays = _combine(slope, self.rays, -values, line)
            lines = _combine(slope, np.delete(self.lines, pivot, 0), -np.delete(slopes, pivot), line)
            tight = np.vstack((tight | plane, bits.rows_of([(1 << self.planes) - 1], 64 * tight.shape[1])))
            below, above = (Cone(np.vstack((rays, sign * line)), lines, tight, self.planes + 1) for sign in (-1, 1))
            return below, above
        if len(self.rays) > MOST_RAYS:
            raise TooManyRays
        down, up, on = np.flatnonzero(values < 0), np.flatnonzero(values > 0), values == 0
        spend(80_000 + 4 * len(up) * len(down) + 300 * len(values))
        high, low = adjacent_pairs(tight, up, down, self.rays.shape[1] - len(self.lines) - 2).T
        crossing = np.vstack((self.rays[on], _combine(values[high], self.rays[low], -values[low], self.rays[high])))
        shared = np.vstack((tight[on], tight[high] & tight[low])) | plane
        below, above = (
            Cone(np.vstack((self.rays[side], crossing)), self.lines, np.vstack((tight[side], shared)), self.planes + 1)
            for side in (down, up)
        )
        return below, above


class Cones:
    """Makes the cone of each set of answers, starting from that of a recent subset."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self._recent: deque[tuple[Answers, Cone]] = deque(maxlen=cache_sizes.CONES)

    def of(self, answers: Answers, deadline: Deadline) -> Cone | None:
        """None if no halfspace gives the answers."""
        usable = [each for each in self._recent if each[0].within(answers)]
        start = (Answers(), Cone.everything(self.geometry.rank))
        known, cone = max(usable, key=lambda each: each[0].asked.bit_count(), default=start)
        signs = Answers(answers.ones & ~known.ones, answers.zeros & ~known.zeros).signs(self.geometry.size)
        waiting = np.flatnonzero(signs)
        while len(waiting):
            deadline.check()
            values = self.geometry.products(waiting, cone.generators)[0] * signs[waiting, None]
            if not (values > 0).any(axis=1).all():
                return None
            cut_off = (values < 0).sum(axis=1)
            if cut_off.any():  # the deepest cut first, so that most answers turn out to be implied
                point = waiting[cut_off.argmax()]
                cone = cone.split(self.geometry.vectors[point])[int(signs[point] > 0)]
            waiting = waiting[cut_off > 0]
        if known != answers:
            self._recent.append((answers, cone))
        return cone
