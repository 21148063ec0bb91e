"""Points as integer vectors, so that the label which a halfspace gives a point is the sign of one inner product.

There are two coordinate systems. *Weights* are integers, act on `Geometry.vectors`, and decide everything exactly.
A *direction* is a float vector that acts on `Geometry.directions`, and serves only the heuristics.
"""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpz_mat, nmod_mat

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.hypotheses.halfspace import Halfspace
from exactaudit.problem.features import Points

# The error allowed for a float product, relative to the total size of its terms. Rounding moves a product by under
# 1e-14 of that size. The rest of the allowance covers the rounding in later comparisons of such products.
RELATIVE_ERROR = 1e-10
ERROR_FLOOR = 1e-100  # an absolute error added to the allowance, which keeps those comparisons clear of underflow
PRIME = 32_749  # the modulus of the quick rank test. It is small, so that products of residues are exact in floats
SAMPLE = 2_000  # points. So many usually reveal a column's median, divisor and independence without a full pass
ALL_POINTS = slice(None)


def _unit_rows(matrix: Array) -> Array:
    """Integers of any size as floats, with each row divided by its largest absolute entry."""
    return (matrix / np.maximum(abs(matrix).max(axis=1, keepdims=True), 1)).astype(float)


def _has_full_rank_modulo_prime(matrix: Array) -> bool:
    """True proves that the columns are independent. False proves nothing."""
    residues = (matrix % PRIME).astype(np.int64)
    gram = exact.product(residues.T, residues) % PRIME
    return nmod_mat(gram.tolist(), PRIME).rank() == matrix.shape[1]


def _independent_columns(matrix: Array) -> list[int]:
    """The first columns that span all the others. Exact elimination is slow on large integers, so it comes last."""
    stride = len(matrix) // SAMPLE + 1
    if _has_full_rank_modulo_prime(matrix[::stride]) or (stride > 1 and _has_full_rank_modulo_prime(matrix)):
        return list(range(matrix.shape[1]))
    if matrix.shape[0] * exact.magnitude(matrix) ** 2 < 1 << 62:
        gram = fmpz_mat(exact.product(matrix.T, matrix).tolist())
    else:
        unbounded = fmpz_mat(matrix.tolist())
        gram = unbounded.transpose() * unbounded
    echelon, _, rank = gram.rref()
    return [next(column for column, entry in enumerate(row) if entry) for row in echelon.tolist()[:rank]]


def _reduced(numerators: Array) -> tuple[Array, int, int]:
    """Make a column's integers small. Return (numerators − shift) / divisor, the shift and the divisor."""
    sample = np.sort(numerators[:: len(numerators) // SAMPLE + 1])
    shift = int(sample[len(sample) // 2])
    if numerators.dtype != object:
        numerators = exact.integers(numerators, growth=2)
    values = numerators - shift
    if math.gcd(*values[:SAMPLE].tolist()) == 1:
        return values, shift, 1
    divisor = abs(int(np.gcd.reduce(values))) or 1
    return values // divisor, shift, divisor


class Geometry:
    """The points of a pool. `vectors` has a row (1, x) for each point, and `rank` columns.

    Each feature is shifted and divided by a common factor, and dependent features are left out. None of that changes
    which labelings are halfspaces. With finitely many points, the boundary of any halfspace can be moved off the
    points. So a set of answers stands for the open cone of weights whose products have strictly the right signs.
    """

    def __init__(self, points: Points) -> None:
        self.points = points
        self.size = points.size
        self._shifts: list[int] = []  # by feature
        self._divisors: list[int] = []
        columns = [np.ones(self.size, np.int64)]
        for column in points.columns:
            values, shift, divisor = _reduced(column.numerators)
            columns.append(values)
            self._shifts.append(shift)
            self._divisors.append(divisor)
        magnitudes = [1, *map(exact.magnitude, columns[1:])]
        matrix = np.column_stack(columns).astype(np.int64 if max(magnitudes) < 1 << 62 else object, copy=False)
        self._kept = _independent_columns(matrix)
        self.rank = len(self._kept)
        self.vectors = matrix if self.rank == len(columns) else matrix[:, self._kept]
        self._magnitudes = np.array(magnitudes, dtype=object)[self._kept]
        self._largest = max(self._magnitudes)
        # `vectors` as floats, with each column scaled into [−1, 1].
        self._scaled = np.column_stack([exact.quotients(columns[kept], magnitudes[kept] or 1) for kept in self._kept])

    def products(self, points: Array | slice, weights: Array) -> tuple[Array, Array | float]:
        """[point, weight vector] the inner products as floats, and bounds on their errors. Signs are always exact.

        If the products fit in a double, they are exact and the error is 0.0. Otherwise each weight vector is first
        scaled by some positive number.
        """
        if self._largest * max(1, exact.magnitude(weights)) * self.rank < 1 << 53:
            return self.vectors[points].astype(float) @ weights.T.astype(float), 0.0
        left = self._scaled[points]
        right = _unit_rows(weights * self._magnitudes).T
        values = left @ right
        errors = RELATIVE_ERROR * (abs(left) @ abs(right)) + ERROR_FLOOR
        # Where the sign is in doubt, compute it in integers. The true product is within 3 errors of zero, so it is
        # within 4 errors of the value that replaces it.
        rows, columns = np.nonzero(abs(values) <= 2 * errors)
        exact_values = (self.vectors[points][rows].astype(object) * weights[columns]).sum(axis=1)
        signs = np.sign(exact_values).astype(float)
        values[rows, columns] = signs * errors[rows, columns]
        errors[rows, columns] *= 4 * abs(signs)
        return values, errors

    def products_with(self, points: Array | slice, weights: Array) -> Array:
        """[point] the `products` with a single weight vector, for callers that need only their signs."""
        values, _ = self.products(points, weights[None])
        return values[:, 0]

    def exact_labels(self, weights: Array) -> Array:
        return self.products_with(ALL_POINTS, weights) >= 0

    @cached_property
    def _whitening(self) -> Array:
        """The change of basis that makes the columns of `_scaled` orthonormal, as far as floats allow."""
        _, singular_values, axes = np.linalg.svd(self._scaled, full_matrices=False)
        return axes.T / np.maximum(singular_values, 1e-12 * singular_values[0])

    @cached_property
    def directions(self) -> Array:
        """The points as float unit vectors in a well-conditioned basis, for heuristics whose results are checked."""
        whitened = self._scaled @ self._whitening
        return whitened / np.linalg.norm(whitened, axis=1, keepdims=True)

    def labels(self, directions: Array) -> Array:
        """[direction, point] the exact labels of a halfspace close to each float direction."""
        weights = directions @ self._whitening.T
        values = weights @ self._scaled.T
        errors = RELATIVE_ERROR * (abs(weights) @ abs(self._scaled.T)) + ERROR_FLOOR
        labels = values >= 0
        for row in np.flatnonzero((abs(values) <= errors).any(axis=1)):
            labels[row] = self.exact_labels(self.integer_weights(directions[row]))
        return labels

    def labels_of(self, direction: Array) -> Array:
        """[point] the `labels` of a single direction."""
        return self.labels(direction[None])[0]

    def integer_weights(self, direction: Array, precision: int = 50) -> Array:
        """Round a direction to weights for `vectors`, keeping about `precision` bits."""
        weights = self._whitening @ direction
        factor = 2.0**precision / (abs(weights).max() or 1)
        pairs = zip(weights * factor, self._magnitudes, strict=True)
        return exact.integers([round(Fraction(weight) * self._largest / magnitude) for weight, magnitude in pairs])

    def halfspace(self, weights: Array) -> Halfspace:
        """The model with these weights, in the units of the user's features and with coprime integer slopes."""
        slopes = [Fraction(0)] * len(self.points.columns)
        threshold = Fraction(-int(weights[0]))
        for weight, kept in zip(weights[1:].tolist(), self._kept[1:], strict=True):
            feature = kept - 1  # column 0 is the constant
            slopes[feature] = Fraction(weight * self.points.columns[feature].denominator, self._divisors[feature])
            threshold += Fraction(weight * self._shifts[feature], self._divisors[feature])
        common_denominator = math.lcm(*(slope.denominator for slope in slopes))
        common_divisor = math.gcd(*(slope.numerator for slope in slopes)) or 1
        factor = Fraction(common_denominator, common_divisor)
        return Halfspace(self.points.inputs, tuple(int(slope * factor) for slope in slopes), threshold * factor)
