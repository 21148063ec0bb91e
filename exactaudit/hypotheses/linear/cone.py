"""The cone of weights that fit some answers, held as its extreme rays (the double description method).

Rays are integer vectors, of any length, so every operation is exact. A `Cone` is closed and always has an interior.
The weights that it stands for are those in the interior.
"""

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

FEW_FEATURES = 7  # independent features up to which cones are used. With more, the rays run into the tens of thousands
MOST_RAYS = 12_000  # in a cone that is split. The time of a split grows at least with the square of this
MOST_PRODUCTS = 20_000_000  # generators × points. Limits the memory of one matrix of products


class TooManyRays(Exception):
    """A cone is too large to work with, and the caller should use a method that needs no cones."""


class Sides(NamedTuple):
    """Some points, grouped by the labels that the halfspaces of a cone give them."""

    ones: Array
    zeros: Array
    undecided: Array
    values: Array  # [undecided point, generator] the products, as `Geometry.products` gives them
    errors: Array | float  # bounds on the errors of `values`


def _combine(a: Array, one: Array, b: Array, other: Array) -> Array:
    """The rows a·one + b·other, each divided by its greatest common divisor."""
    growth = 2 * max(1, exact.magnitude(a), exact.magnitude(b))
    rows = a[:, None] * exact.integers(one, growth) + b[:, None] * exact.integers(other, growth)
    if len(rows) == 0:
        return rows
    return exact.integers(rows // abs(np.gcd.reduce(rows, axis=1))[:, None])


@dataclass(frozen=True)
class Cone:
    """All sums of non-negative multiples of `rays` and arbitrary multiples of `lines`."""

    rays: Array
    lines: Array
    tight: Array  # [ray, word] the bit set of the bounding planes that the ray lies on
    planes: int = 0  # the number of bounding planes

    @classmethod
    def everything(cls, rank: int) -> "Cone":
        return cls(np.zeros((0, rank), np.int64), np.eye(rank, dtype=np.int64), np.zeros((0, 1), np.uint64))

    @property
    def generators(self) -> Array:
        """Vectors whose non-negative combinations make up the cone."""
        return np.concatenate((self.rays, self.lines, -self.lines)) if len(self.lines) else self.rays

    def sides(self, geometry: Geometry, points: Array) -> "Sides":
        """A point is undecided if its product is positive with one generator and negative with another."""
        generators = self.generators
        if len(generators) * len(points) > MOST_PRODUCTS:
            raise TooManyRays
        values, errors = geometry.products(points, generators)
        spend(40_000 + 12 * values.size + 30 * len(points))
        can_be_zero = (values < 0).any(axis=1)
        undecided = can_be_zero & (values > 0).any(axis=1)
        return Sides(
            ones=points[~can_be_zero],
            zeros=points[can_be_zero & ~undecided],
            undecided=points[undecided],
            values=values[undecided],
            errors=errors if isinstance(errors, float) else errors[undecided],
        )

    def split(self, vector: Array) -> tuple["Cone", "Cone"]:
        """The parts where the product with a vector is negative, and where it is positive.

        The plane orthogonal to the vector must cross the interior of the cone.
        """
        tight = self.tight
        if self.planes == 64 * tight.shape[1]:  # make room for the new plane's bit
            tight = np.hstack((tight, np.zeros((len(tight), 1), np.uint64)))
        new_plane = bits.rows_of([1 << self.planes], 64 * tight.shape[1])
        values = exact.product(self.rays, vector)
        if len(self.lines):
            slopes = exact.product(self.lines, vector)
            if slopes.any():
                return self._split_line(values, slopes, tight, new_plane)
        return self._split_rays(values, tight, new_plane)

    def _split_line(self, values: Array, slopes: Array, tight: Array, new_plane: Array) -> tuple["Cone", "Cone"]:
        """A line that crosses the plane becomes two rays. All else is projected along that line into the plane."""
        pivot = int(np.flatnonzero(slopes)[0])
        line = self.lines[[pivot]] * np.sign(slopes[pivot])  # points to the positive side
        slope = abs(slopes[[pivot]])
        rays = _combine(slope, self.rays, -values, line)
        lines = _combine(slope, np.delete(self.lines, pivot, 0), -np.delete(slopes, pivot), line)
        old_planes = bits.rows_of([(1 << self.planes) - 1], 64 * tight.shape[1])  # a line lies on all of them
        tight = np.vstack((tight | new_plane, old_planes))
        below = Cone(np.vstack((rays, -line)), lines, tight, self.planes + 1)
        above = Cone(np.vstack((rays, line)), lines, tight, self.planes + 1)
        return below, above

    def _split_rays(self, values: Array, tight: Array, new_plane: Array) -> tuple["Cone", "Cone"]:
        """Each pair of adjacent rays on opposite sides of the plane gives a new ray in the plane."""
        if len(self.rays) > MOST_RAYS:
            raise TooManyRays
        below = np.flatnonzero(values < 0)
        above = np.flatnonzero(values > 0)
        on_plane = values == 0
        spend(80_000 + 4 * len(above) * len(below) + 300 * len(values))
        dimension = self.rays.shape[1] - len(self.lines)
        high, low = adjacent_pairs(tight, above, below, dimension - 2).T
        new_rays = _combine(values[high], self.rays[low], -values[low], self.rays[high])
        shared_rays = np.vstack((self.rays[on_plane], new_rays))
        shared_tight = np.vstack((tight[on_plane], tight[high] & tight[low])) | new_plane

        def half(side: Array) -> Cone:
            rays = np.vstack((self.rays[side], shared_rays))
            return Cone(rays, self.lines, np.vstack((tight[side], shared_tight)), self.planes + 1)

        return half(below), half(above)


class Cones:
    """Builds the cone of a set of answers, starting from the cached cone of a subset of them."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self._recent: deque[tuple[Answers, Cone]] = deque(maxlen=cache_sizes.CONES)

    def of(self, answers: Answers, deadline: Deadline) -> Cone | None:
        """The cone of weights that give the answers, or None if no halfspace does."""
        known, cone = self._largest_cached_subset(answers)
        signs = Answers(answers.ones & ~known.ones, answers.zeros & ~known.zeros).signs(self.geometry.size)
        pending = np.flatnonzero(signs)
        while len(pending):
            deadline.check()
            values, _ = self.geometry.products(pending, cone.generators)
            margins = values * signs[pending, None]
            if not (margins > 0).any(axis=1).all():
                return None
            # Apply the answer that cuts off most generators first, so that most others turn out to be implied.
            cut_off = (margins < 0).sum(axis=1)
            if cut_off.any():
                point = pending[cut_off.argmax()]
                below, above = cone.split(self.geometry.vectors[point])
                cone = above if signs[point] > 0 else below
            pending = pending[cut_off > 0]
        if known != answers:
            self._recent.append((answers, cone))
        return cone

    def _largest_cached_subset(self, answers: Answers) -> tuple[Answers, Cone]:
        unconstrained = (Answers(), Cone.everything(self.geometry.rank))
        subsets = [(earlier, cached) for earlier, cached in self._recent if earlier.within(answers)]
        return max(subsets, key=lambda pair: pair[0].asked.bit_count(), default=unconstrained)
