"""The auditor for halfspaces on Gaussian groups, which needs no pool.

Whiten a group. The boundary is then {z : u·z = 1}, the rate of the origin's label is Φ(1/|u|), and axis i crosses the
boundary at 1/u_i. So a search along each axis gives the rate.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import NormalDist
from typing import Any

import numpy as np

from exactaudit import exact
from exactaudit.auditors.blackbox import LabelReader
from exactaudit.bits import Array
from exactaudit.errors import BlackBoxError, InputError
from exactaudit.result import Status

Labeller = Callable[[Array], Array]
LEAST_EPSILON = 1e-6  # the queries are floats


@dataclass(frozen=True)
class GaussianResult:
    """The interval is computed in floating point. Outside the class, it and the estimate are None."""

    status: Status
    estimate: float | None
    mu_low: float | None
    mu_high: float | None
    queries: int
    spot_checks: int

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"status": str(self.status)}

    def __str__(self) -> str:
        spent = f"{self.queries:,} queries and {self.spot_checks:,} spot checks"
        if self.estimate is None:
            return f"No halfspace gives these answers ({spent})."
        return (
            f"μ ≈ {self.estimate:.4g}, within [{self.mu_low:.4g}, {self.mu_high:.4g}], after {spent}. "
            "This holds if the model is a halfspace and the groups have these Gaussian laws."
        )


def audit_gaussian(
    black_box: Any,
    means: Sequence[Any],
    covariances: Sequence[Any],
    epsilon: Any,
    *,
    spot_checks: int | None = None,
    random_state: int = 0,
) -> GaussianResult:
    """Demographic parity to within ε, in O(d log(d/ε)) queries. `means[g]` and `covariances[g]` describe group g.

    The black box is an estimator or a callable on a matrix of rows, or a pair of them, for group 0 and group 1.
    """
    accuracy = float(min(Fraction(1), exact.fraction(epsilon, "epsilon")))
    if accuracy < LEAST_EPSILON or len(means) != 2 or len(covariances) != 2 or (spot_checks or 0) < 0:
        raise InputError(
            f"give two means, two covariances, an epsilon of at least {LEAST_EPSILON}, and no negative count"
        )
    boxes = black_box if isinstance(black_box, tuple | list) else (black_box, black_box)
    checks = math.ceil(3 / accuracy) if spot_checks is None else spot_checks
    rng, rates, queries, fits = np.random.default_rng(random_state), [], 0, True
    for group, (box, mean, covariance) in enumerate(zip(boxes, means, covariances, strict=True)):
        label, axes = _whitened(box, mean, covariance)
        origin, low, high, asked = _reciprocal_crossings(label, axes, accuracy)
        queries += asked
        if low is None or high is None or not _passes_checks(label, origin, low, high, (checks + group) // 2, rng):
            fits = False
            continue
        lengths = (np.linalg.norm(each) for each in (np.maximum(abs(low), abs(high)), np.maximum(low, -high).clip(0)))
        kept = [NormalDist().cdf(1 / length) if length else 1.0 for length in lengths]
        rates.append(kept if origin else [1 - kept[1], 1 - kept[0]])
    if not fits:
        return GaussianResult(Status.OUTSIDE_CLASS, None, None, None, queries, checks)
    lowest, highest = rates[1][0] - rates[0][1], rates[1][1] - rates[0][0]
    return GaussianResult(Status.CERTIFIED, (lowest + highest) / 2, lowest, highest, queries, checks)


def _whitened(box: Any, mean: Any, covariance: Any) -> tuple[Labeller, int]:
    """The black box as a function of standard normal coordinates, and their number."""
    mean, covariance = np.atleast_1d(np.asarray(mean, float)), np.atleast_2d(np.asarray(covariance, float))
    if (
        covariance.shape != mean.shape * 2
        or not np.isfinite([mean, *covariance]).all()
        or not np.allclose(covariance, covariance.T)
    ):
        raise InputError("each covariance must be a finite, symmetric matrix of the same dimension as its mean")
    scales = np.sqrt(abs(np.diag(covariance)))
    spreads, axes = np.linalg.eigh(covariance / np.outer(*[np.where(scales > 0, scales, 1)] * 2))
    if spreads[0] < -1e-9:
        raise InputError("a covariance has a negative eigenvalue")
    root = (axes * np.sqrt(spreads.clip(0))).T[spreads > 1e-14] * scales
    predict, read = getattr(box, "predict", box), LabelReader("the black box")

    def label(points: Array) -> Array:
        try:
            reply = predict(mean + points @ root) if len(points) else np.zeros(0, bool)
        except Exception as error:
            raise BlackBoxError(f"the black box raised {type(error).__name__}: {error}") from error
        return read(reply, len(points))

    return label, len(root)


def _reciprocal_crossings(label: Labeller, axes: int, accuracy: float) -> tuple[bool, Array | None, Array | None, int]:
    """The origin's label, bounds on each u_i, and the number of queries. The bounds are None if an axis crosses twice.

    Three things widen the rate: crossings beyond `far` by under 0.3ε in all, crossings nearer than ε by under 0.4ε,
    and brackets with a ratio of 1 + ε by under 0.25ε. That is under ε for each group.
    """
    far, unit = math.sqrt(max(axes, 1)) / accuracy, np.eye(axes)
    origin = bool(label(np.zeros((1, axes)))[0])
    forward, backward = label(far * unit) != origin, label(-far * unit) != origin
    asked = 1 + 2 * axes
    if (forward & backward).any():
        return origin, None, None, asked
    crossing = np.flatnonzero(forward | backward)
    rays = unit[crossing] * np.where(forward[crossing], 1, -1)[:, None]
    close = label(accuracy * rays) != origin
    inner, outer = np.where(close, 0.0, accuracy), np.where(close, accuracy, far)
    asked += len(rays)
    while (active := ~close & (outer > inner * (1 + accuracy))).any():
        middle = np.sqrt(inner * outer)[active]
        crossed = label(rays[active] * middle[:, None]) != origin
        inner[active], outer[active] = (
            np.where(crossed, inner[active], middle),
            np.where(crossed, middle, outer[active]),
        )
        asked += len(middle)
    low, high = np.full(axes, -1 / far), np.full(axes, 1 / far)
    ends = np.array([1 / outer, 1 / np.maximum(inner, 1e-100)]) * rays.sum(axis=1)
    low[crossing], high[crossing] = ends.min(axis=0), ends.max(axis=0)
    return origin, low, high, asked


def _passes_checks(
    label: Labeller, origin: bool, low: Array, high: Array, count: int, rng: np.random.Generator
) -> bool:
    """Whether random points get labels that some u within the bounds would give."""
    for start in range(0, count, 10_000):
        points = rng.standard_normal((min(10_000, count - start), len(low)))
        least, most = (
            np.minimum(points * low, points * high).sum(axis=1),
            np.maximum(points * low, points * high).sum(axis=1),
        )
        if np.where(label(points) != origin, most < 1 - 1e-9, least > 1 + 1e-9).any():
            return False
    return True
