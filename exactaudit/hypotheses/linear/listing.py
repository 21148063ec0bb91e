"""Enumerating the halfspaces that fit some answers: exactly, in any dimension and position, and each labeling once.

In the space of weights, each point is a plane through the origin, and the labelings are the *cells* into which these
planes cut that space. Add the planes one at a time. A new plane splits one cell for each cell that the earlier planes
cut out within the new plane itself, and those are found in the same way, one dimension down. A *flat* is such an
intersection of planes.

Each cell is stored as the labels that one of its weight vectors gives to all the points, later ones included. A trie
on the planes so far finds the old cell that a plane splits. The new cell is the half in which the old vector does
not lie. The answered points come first, and of their cells only the one that gives the answers is kept, as in Seidel's
method for linear programs.

The arithmetic is in floats with a running bound on the error, which is 0 while the numbers are small integers. A flat
with a sign in doubt is worked out again in integers of any length. So every sign is exact.
"""

import math

import numpy as np
from flint import fmpz_mat

from exactaudit import bits, exact
from exactaudit.bit_matrices import transposed
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading, spend
from exactaudit.hypotheses.linear.geometry import Geometry
from exactaudit.problem.enumerating import Collector, Progress
from exactaudit.problem.objective import Answers

MOST_COORDINATES = 20_000_000  # in the stack of flats
EXACT_MAGNITUDE = 1 << 24  # integers up to this size are loaded as they are, since their products are exact
# Points on a grid have fewer labelings than Cover's bound. So a class is tried if the bound is at most this many times
# the limit, and given up if its first cells, that same fraction of the limit, are on course to pass the limit.
DEGENERACY = 16


def most_labelings(size: int, rank: int) -> int:
    """Cover's upper bound on the number of labelings. Points in general position attain it."""
    return 2 * sum(math.comb(size - 1, count) for count in range(rank))


def list_halfspaces(geometry: Geometry, answers: Answers, limit: int, deadline: Deadline) -> Array | None:
    """A bit matrix of the labelings, or None if there may be more than `limit`."""
    size, rank = geometry.size, geometry.rank
    if size * rank * rank > MOST_COORDINATES:
        return None
    if not answers.asked and most_labelings(size, rank) > DEGENERACY * limit:
        return None
    if answers.clash:
        return bits.rows_of([], size)
    # The complement of a halfspace is a halfspace. So with no answers, those that label one point 1 are enough.
    found = _Arrangement(geometry, answers if answers.asked else Answers(ones=1), is_whole=not answers.asked)
    cells = found.cells(limit if answers.asked else limit // 2, deadline)
    if cells is None:
        return None
    if not answers.asked:
        cells.add_complements(size)
    return cells.result()


class _Arrangement:
    """The planes in a random order with the answers first, each turned so that its answer is the positive side."""

    def __init__(self, geometry: Geometry, answers: Answers, is_whole: bool) -> None:
        with loading():
            from exactaudit.hypotheses.linear import cells
        self.compiled = cells
        self.size, self.rank = geometry.size, geometry.rank
        self.is_whole = is_whole
        signs = answers.signs(self.size)
        shuffled = np.random.default_rng(0).permutation(self.size)
        self.points = shuffled[np.argsort(signs[shuffled] == 0, kind="stable")]
        self.normals = (geometry.vectors * np.where(signs < 0, -1, 1)[:, None])[self.points]
        self.turned = bits.rows_of([answers.zeros], self.size)
        self.flats = cells.new_flats(self.size, self.rank, answers.asked.bit_count())
        self.trie = np.zeros((0, 3), np.int32)

    def cells(self, limit: int, deadline: Deadline) -> Collector | None:
        def advance(rows: Array, count: int) -> Progress:
            if self.flats.registers[1] == self.compiled.LOAD:
                self._load()
            if len(self.trie) < len(rows):
                self.trie.resize((len(rows), 3), refcheck=False)
            progress: Progress = self.compiled.advance(self.flats, self.size, self.trie, rows, count)
            if self.is_whole and DEGENERACY * progress.rows > limit and self._projected(progress.rows) > 5 * limit // 4:
                return progress._replace(rows=limit + 1)
            return progress

        found = Collector(self.size)
        if not found.fill(advance, limit, deadline):
            return None
        position_of_point = np.argsort(self.points)
        for chunk in bits.chunks(found.count, self.size // 8):
            deadline.check()
            rows = found.rows[: found.count][chunk]
            rows[:] = transposed(transposed(rows, self.size)[position_of_point], len(rows)) ^ self.turned
            spend(20 * rows.size)
        return found

    def _projected(self, cells: int) -> int:
        """The cells that there will be in the end, if they go on growing as Cover's bound does."""
        planes = int(self.flats.plane[0]) + 1
        return cells * most_labelings(self.size, self.rank) // most_labelings(planes, self.rank)

    def _load(self) -> None:
        """Work out the deepest flat in integers. Any basis of it will do."""
        flats = self.flats
        level = int(flats.registers[0])
        coordinates = self.normals
        if level > 0:
            kernel, dimensions = fmpz_mat(self.normals[flats.plane[:level]].tolist()).nullspace()
            basis = np.array([[int(entry) for entry in row[:dimensions]] for row in kernel.tolist()], object)
            coordinates = exact.product(self.normals, exact.integers(basis // np.gcd.reduce(basis, axis=0)))
        spend(200_000 + 300 * coordinates.size)
        is_nonzero = coordinates != 0
        leading = coordinates[np.arange(self.size), is_nonzero.argmax(axis=1)]
        flats.cutting[level] = bits.pack(is_nonzero.any(axis=1)[None])
        flats.positive[level] = bits.pack((leading > 0)[None])
        flats.error[level] = 0
        if exact.magnitude(coordinates) > EXACT_MAGNITUDE:
            coordinates = _balanced(coordinates.astype(object))
            flats.error[level] = self.compiled.ROUNDING
        flats.coordinates[level, : self.rank - level, : self.size] = coordinates.T
        flats.largest[level] = abs(coordinates).max()
        flats.pivot[level] = 1
        flats.registers[1] = self.compiled.OPEN


def _balanced(coordinates: Array) -> Array:
    """Floats of about equal size. Scaling a column changes the basis, and scaling a row leaves its plane as it is."""
    lengths = [int(each).bit_length() for each in abs(coordinates).max(axis=0)]
    coordinates = coordinates * np.array([1 << (max(lengths) - length) for length in lengths], object)
    return np.asarray(coordinates / np.maximum(abs(coordinates).max(axis=1, keepdims=True), 1), float)
