"""The auditor for halfspaces on Gaussian groups, which needs no pool.

Whiten a group, so that its points z are standard normal. The boundary is then {z : u·z = 1}, the rate of the origin's
label is Φ(1/|u|), and axis i crosses the boundary at 1/u_i. Bisection along each axis brackets u_i. The brackets bound
|u|, and hence the rate, for every halfspace that gives the answers.

Spot checks then draw independent points from the two laws, and bet as in `betting.py`. The guess is a halfspace that is
fixed before the first draw, and whose rate has a closed form. The resulting interval therefore holds for any model.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from exactaudit import exact
from exactaudit.auditing import log
from exactaudit.auditing.betting import Bets, best_wager, confidence_of, miss_rate
from exactaudit.auditing.blackbox import blaming_the_box
from exactaudit.auditing.estimators import predictor
from exactaudit.auditing.replies import Reading, Replies
from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.problem.instance import refuse_percentages
from exactaudit.result import Status

Labeller = Callable[[Array], Array]
LEAST_EPSILON = 1e-6  # the finest accuracy on offer, since the queries are floats
CHUNK = 10_000  # the most spot checks that are drawn at once, which bounds the memory


@dataclass(frozen=True)
class GaussianResult:
    """The intervals are computed in floating point. Outside the class, they and the estimate are None."""

    status: Status
    estimate: float | None
    mu_low: float | None
    mu_high: float | None
    queries: int
    spot_checks: int
    seed: int
    any_model_low: float | None = None
    any_model_high: float | None = None
    confidence: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"status": str(self.status)}

    def __str__(self) -> str:
        spent = f"{self.queries:,} queries and {self.spot_checks:,} spot checks"
        if self.estimate is None or self.confidence is None:
            return f"No halfspace gives these answers ({spent})."
        return (
            f"μ ≈ {self.estimate:.4g} after {spent}. If the groups have these Gaussian laws, it is within "
            f"[{self.any_model_low:.4g}, {self.any_model_high:.4g}] for any model, with {100 * self.confidence:.15g}% "
            f"confidence, and within [{self.mu_low:.4g}, {self.mu_high:.4g}] for a halfspace."
        )


def audit_gaussian(
    black_box: Any,
    means: Sequence[Any],
    covariances: Sequence[Any],
    epsilon: Any,
    *,
    pos_label: Any = None,
    spot_checks: int | None = None,
    delta: float = 0.05,
    random_state: int | None = None,
) -> GaussianResult:
    """Demographic parity to within ε, in O(d log(d/ε)) queries. `means[g]` and `covariances[g]` describe group g.

    The black box is an estimator or a callable on a matrix of rows, or a pair of them, for group 0 and group 1. Spot
    checks follow until the estimate is within ε for any model, with a chance of 1 − `delta`, or to a set number.
    They follow from a fresh seed, unless `random_state` is given.
    """
    refuse_percentages({"epsilon": epsilon})
    accuracy = float(exact.fraction(epsilon, "epsilon"))
    seed = log.fresh_seed() if random_state is None else random_state
    if accuracy < LEAST_EPSILON or len(means) != 2 or len(covariances) != 2 or (spot_checks or 0) < 0:
        raise InputError(
            f"give two means, two covariances, an epsilon of at least {LEAST_EPSILON}, and no negative count"
        )
    confidence = confidence_of(delta)
    boxes = black_box if isinstance(black_box, tuple | list) else (black_box, black_box)
    groups = [_Group(*_whitened(*each, pos_label), accuracy) for each in zip(boxes, means, covariances, strict=True)]
    queries = sum(group.asked for group in groups)
    if all(group.fits for group in groups):
        (zero_low, zero_high), (one_low, one_high) = (group.rates() for group in groups)
        proved = one_low - zero_high, one_high - zero_low
        low, high = _spot_check(groups, proved, accuracy, spot_checks, delta, np.random.default_rng(seed))
    checks = sum(group.asked for group in groups) - queries
    if not all(group.fits for group in groups):
        return GaussianResult(Status.OUTSIDE_CLASS, None, None, None, queries, checks, seed)
    status, estimate = Status.CERTIFIED, sum(proved) / 2
    if spot_checks is None:
        estimate = min(max(estimate, high - accuracy), low + accuracy)
        proved_low, proved_high = proved
        if not proved_high - accuracy <= estimate <= proved_low + accuracy:
            status = Status.ESTIMATED
    return GaussianResult(status, estimate, *proved, queries, checks, seed, low, high, confidence)


class _Halfspace(NamedTuple):
    """It gives `near_label` where normal·z < offset, and the other label elsewhere."""

    near_label: bool
    normal: Array
    offset: float

    def rate(self) -> float:
        near = _below(self.offset, self.normal)
        return near if self.near_label else 1 - near

    def labels(self, points: Array) -> Array:
        return np.asarray((points @ self.normal >= self.offset) != self.near_label)


class _Group:
    """One whitened group, with bounds low ≤ u ≤ high. `fits` turns False at a label that no such u gives."""

    def __init__(self, label: Labeller, axes: int, accuracy: float) -> None:
        self._label = label
        self.axes = axes
        self.accuracy = accuracy
        self.asked = 0
        self.origin_label, self.low, self.high, self.fits = _reciprocal_crossings(self.label, axes, accuracy)
        self.guess = _Halfspace(self.origin_label, (self.low + self.high) / 2, 1.0)

    def label(self, points: Array) -> Array:
        self.asked += len(points)
        return self._label(points)

    def rates(self) -> tuple[float, float]:
        """The lowest and highest rate of the label 1, over all u within the bounds."""
        longest = np.maximum(abs(self.low), abs(self.high))
        shortest = np.maximum(self.low, -self.high).clip(0)
        least, most = _below(1, longest), _below(1, shortest)  # rates of the origin's label
        return (least, most) if self.origin_label else (1 - most, 1 - least)

    def improve_guess(self) -> None:
        """If the boundary is next to the origin, the brackets miss its direction. Search again from further away."""
        normal = self.guess.normal
        if abs(normal).max(initial=0) > 1 / self.accuracy:
            start = np.sign(normal) / math.sqrt(np.count_nonzero(normal))
            label, low, high, _ = _reciprocal_crossings(lambda z: self.label(z + start), self.axes, self.accuracy)
            normal = (low + high) / 2
            self.guess = _Halfspace(label, normal, 1 + float(normal @ start))

    def errors(self, count: int, rng: np.random.Generator) -> Array:
        """The label minus the guess, at `count` random points. The labels also update `fits`."""
        points = rng.standard_normal((count, self.axes))
        labels = self.label(points)
        terms = points * self.low, points * self.high
        least = np.minimum(*terms).sum(axis=1)  # least ≤ u·z ≤ most
        most = np.maximum(*terms).sum(axis=1)
        impossible = np.where(labels != self.origin_label, most < 1 - 1e-9, least > 1 + 1e-9)
        self.fits &= not impossible.any()
        return labels.astype(int) - self.guess.labels(points)


def _below(offset: float, normal: Array) -> float:
    """The probability that normal·z < offset, for a standard normal z."""
    length = float(np.linalg.norm(normal))
    return NormalDist().cdf(offset / length) if length else float(offset > 0)


def _spot_check(
    groups: list[_Group],
    proved: tuple[float, float],
    accuracy: float,
    fixed: int | None,
    delta: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The interval for any model, after `fixed` draws, or else after as many as the accuracy needs.

    Each draw picks its group with probability 1/2, so its value is within 2 of the centre.
    """
    if fixed is None:
        for group in groups:
            group.improve_guess()
    proved_low, proved_high = proved
    centre = groups[1].guess.rate() - groups[0].guess.rate()
    margin = accuracy - (proved_high - proved_low) / 2
    parts: list[Bets] = []
    drawn = misses = 0
    while True:
        low, high = sorted(map(float, Bets.joined(parts).interval(delta, grid=10**9)))
        if fixed is None:
            one_estimate_serves_both = max(high, proved_high) - min(low, proved_low) <= 2 * accuracy
            # If an interval this narrow shares no estimate with the proved interval, the two are disjoint.
            done = one_estimate_serves_both or high - low <= 2 * margin
        else:
            done = drawn == fixed
        if done or not all(group.fits for group in groups):
            return low, high
        stake = best_wager(np.array([2.0]), np.array([miss_rate(misses, drawn, margin)]), margin, lean=False).stake
        count = fixed or math.ceil(max(1 / accuracy, drawn / 4))
        for start in range(0, count, CHUNK):
            size = min(CHUNK, count - start)
            sides = rng.integers(0, 2, size)
            errors = np.zeros(size)
            for side, group in enumerate(groups):
                errors[sides == side] = (2 * side - 1) * group.errors(int((sides == side).sum()), rng)
            parts.append(Bets(np.full(size, centre), centre + 2 * errors, np.full(size, 2.0), np.full(size, stake)))
            drawn += size
            misses += int(np.count_nonzero(errors))


def _whitened(box: Any, mean: Any, covariance: Any, pos_label: Any) -> tuple[Labeller, int]:
    """The black box as a function of standard normal coordinates, and their number."""
    mean = np.atleast_1d(np.asarray(mean, float))
    covariance = np.atleast_2d(np.asarray(covariance, float))
    if (
        covariance.shape != mean.shape * 2
        or not np.isfinite([mean, *covariance]).all()
        or not np.allclose(covariance, covariance.T)
    ):
        raise InputError("each covariance must be a finite, symmetric matrix of the same dimension as its mean")
    scales = np.sqrt(abs(np.diag(covariance)))
    divisors = np.where(scales > 0, scales, 1)
    correlation = covariance / np.outer(divisors, divisors)  # so that the tolerances below do not depend on units
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    if eigenvalues[0] < -1e-9:
        raise InputError("a covariance has a negative eigenvalue")
    root = (eigenvectors * np.sqrt(eigenvalues.clip(0))).T[eigenvalues > 1e-14] * scales
    predict = predictor(box, Reading(pos_label))
    read = Replies("the black box", Reading(pos_label))

    def label(points: Array) -> Array:
        if len(points) == 0:
            return np.zeros(0, bool)
        with blaming_the_box():
            reply = predict(mean + points @ root)
        return read(reply, len(points))

    return label, len(root)


def _reciprocal_crossings(label: Labeller, axes: int, accuracy: float) -> tuple[bool, Array, Array, bool]:
    """The origin's label, bounds on each u_i, and False if an axis crosses the boundary twice.

    Three things widen the interval of the rate: crossings beyond `far` by under 0.3ε in all, crossings nearer than ε by
    under 0.4ε, and brackets with a ratio of 1 + ε by under 0.25ε. The total is under ε for each group.
    """
    far = math.sqrt(max(axes, 1)) / accuracy
    unit = np.eye(axes)
    origin = bool(label(np.zeros((1, axes)))[0])
    forward = label(far * unit) != origin
    backward = label(-far * unit) != origin
    crossing = np.flatnonzero(forward | backward)
    rays = unit[crossing] * np.where(forward[crossing], 1, -1)[:, None]

    # Each ray crosses the boundary between the distances `inner` and `outer`. Bisect them on a log scale.
    close = label(accuracy * rays) != origin
    inner = np.where(close, 0.0, accuracy)
    outer = np.where(close, accuracy, far)
    while (active := ~close & (outer > inner * (1 + accuracy))).any():
        middle = np.sqrt(inner * outer)[active]
        crossed = label(rays[active] * middle[:, None]) != origin
        inner[active] = np.where(crossed, inner[active], middle)
        outer[active] = np.where(crossed, middle, outer[active])
    low, high = np.full(axes, -1 / far), np.full(axes, 1 / far)
    ends = np.array([1 / outer, 1 / np.maximum(inner, 1e-100)]) * rays.sum(axis=1)
    low[crossing], high[crossing] = ends.min(axis=0), ends.max(axis=0)
    return origin, low, high, not (forward & backward).any()
