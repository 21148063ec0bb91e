"""Points as integer vectors, so that a halfspace is the sign of one product."""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpz_mat, nmod_mat

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.hypotheses.halfspace import Halfspace
from exactaudit.problem.features import Points

# Rounding moves a product by under 1e-14 of its terms' total size. The rest of this allowance covers the rounding in
# comparisons of such products, and the floor keeps those comparisons clear of underflow.
RELATIVE_ERROR, ERROR_FLOOR = 1e-10, 1e-100
PRIME = 32_749
SAMPLE = 2_000  # points that usually show a column's middle, its divisor and its independence


def _unit_rows(matrix: Array) -> Array:
    """Integers of any size as floats, each row over its largest entry."""
    return (matrix / np.maximum(abs(matrix).max(axis=1, keepdims=True), 1)).astype(float)


def _independent_columns(matrix: Array) -> list[int]:
    """Full rank modulo a prime proves full rank, and spares long numbers an exact elimination."""
    for step in {len(matrix) // SAMPLE + 1: None, 1: None}:
        residues = (matrix[::step] % PRIME).astype(np.int64)
        if nmod_mat((exact.product(residues.T, residues) % PRIME).tolist(), PRIME).rank() == matrix.shape[1]:
            return list(range(matrix.shape[1]))
    if matrix.shape[0] * exact.magnitude(matrix) ** 2 < 1 << 62:
        gram = fmpz_mat(exact.product(matrix.T, matrix).tolist())
    else:
        gram = (whole := fmpz_mat(matrix.tolist())).transpose() * whole
    echelon, _, rank = gram.rref()
    return [next(column for column, entry in enumerate(row) if entry) for row in echelon.tolist()[:rank]]


class Geometry:
    """`vectors` has a row (1, x) for each point, with x shifted, reduced, and cut down to independent columns.

    None of that changes which labelings are halfspaces. On finitely many points every halfspace can be moved off the
    points, so a set of answers stands for the open cone of weights that give each one strictly.
    """

    def __init__(self, points: Points) -> None:
        self.points, self.size = points, points.size
        columns, self._shift, self._step = [np.ones(self.size, np.int64)], [], []
        sizes, scaled = [1], [np.ones(self.size)]
        for column in points.columns:
            sample = np.sort(column.numerators[:: self.size // SAMPLE + 1])
            self._shift.append(shift := int(sample[len(sample) // 2]))
            values = column.numerators if column.numerators.dtype == object else exact.integers(column.numerators, 2)
            values = values - shift
            self._step.append(1 if math.gcd(*values[:SAMPLE].tolist()) == 1 else abs(int(np.gcd.reduce(values))) or 1)
            columns.append(values if self._step[-1] == 1 else values // self._step[-1])
            sizes.append(exact.magnitude(columns[-1]))
            scaled.append(exact.quotients(columns[-1], sizes[-1] or 1))
        matrix = np.column_stack(columns).astype(np.int64 if max(sizes) < 1 << 62 else object, copy=False)
        self._kept = _independent_columns(matrix)
        self.rank = len(self._kept)
        self.vectors = matrix if self.rank == len(columns) else matrix[:, self._kept]
        self._sizes = np.array(sizes, dtype=object)[self._kept]
        self._largest, self._scaled = max(self._sizes), np.column_stack([scaled[each] for each in self._kept])

    def products(self, points: Array | slice, weights: Array) -> tuple[Array, Array | float]:
        """[point, weight vector] the products as floats, and a bound on their errors. Their signs are always exact.

        Where there is an error, each weight vector has also been scaled by some positive number.
        """
        if self._largest * max(1, exact.magnitude(weights)) * self.rank < 1 << 53:
            return self.vectors[points].astype(float) @ weights.T.astype(float), 0.0
        left, right = self._scaled[points], _unit_rows(weights * self._sizes).T
        values, errors = left @ right, RELATIVE_ERROR * (abs(left) @ abs(right)) + ERROR_FLOOR
        rows, columns = np.nonzero(abs(values) <= 2 * errors)
        signs = np.sign((self.vectors[points][rows].astype(object) * weights[columns]).sum(axis=1)).astype(float)
        values[rows, columns] = signs * errors[rows, columns]
        errors[rows, columns] *= 4 * abs(signs)
        return values, errors

    def exact_labels(self, weights: Array) -> Array:
        return self.products(slice(None), weights[None])[0][:, 0] >= 0

    @cached_property
    def _whitening(self) -> Array:
        _, spread, axes = np.linalg.svd(self._scaled, full_matrices=False)
        return axes.T / np.maximum(spread, 1e-12 * spread[0])

    @cached_property
    def directions(self) -> Array:
        """The vectors as unit floats in a well-conditioned basis, for heuristics whose results are checked."""
        white = self._scaled @ self._whitening
        return white / np.linalg.norm(white, axis=1, keepdims=True)

    def labels(self, directions: Array) -> Array:
        """[direction, point] the exact labels of a halfspace close to each float direction."""
        weights = directions @ self._whitening.T
        values, sizes = weights @ self._scaled.T, abs(weights) @ abs(self._scaled.T)
        labels = values >= 0
        for row in np.flatnonzero((abs(values) <= RELATIVE_ERROR * sizes + ERROR_FLOOR).any(axis=1)):
            labels[row] = self.exact_labels(self.whole(directions[row]))
        return labels

    def whole(self, direction: Array, precision: int = 50) -> Array:
        """Integer weights for `vectors` that are close to float weights for `directions`."""
        weights = self._whitening @ direction
        factor, top = 2.0**precision / (abs(weights).max() or 1), max(self._sizes)
        pairs = zip(weights * factor, self._sizes, strict=True)
        return exact.integers([round(Fraction(weight) * top / size) for weight, size in pairs])

    def halfspace(self, weights: Array) -> Halfspace:
        """The same weights in the units of the user's features."""
        slopes, threshold = [Fraction(0)] * len(self.points.columns), Fraction(-int(weights[0]))
        for weight, kept in zip(weights[1:].tolist(), self._kept[1:], strict=True):
            feature = kept - 1
            slopes[feature] = Fraction(weight * self.points.columns[feature].denominator, self._step[feature])
            threshold += Fraction(weight * self._shift[feature], self._step[feature])
        factor = Fraction(math.lcm(*(s.denominator for s in slopes)), math.gcd(*(s.numerator for s in slopes)) or 1)
        return Halfspace(self.points.inputs, tuple(int(slope * factor) for slope in slopes), threshold * factor)
