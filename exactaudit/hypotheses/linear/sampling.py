"""Halfspaces drawn nearly uniformly from those that fit the answers.

A hit-and-run walk moves in the cone of weights, within the unit ball. The walk is in floats. Each sample is then
labelled exactly, and discarded unless it fits the answers.
"""

import numpy as np

from exactaudit.bits import Array
from exactaudit.hypotheses.linear.geometry import Geometry
from exactaudit.hypotheses.linear.loops import hit_and_run
from exactaudit.hypotheses.linear.separation import probe

SWEEPS = 3  # over all axes between two samples. More sweeps take longer, and make the samples less correlated
BURN_IN = 10  # samples that are discarded at the start of the walk
MOST_LABELS = 5_000_000  # samples × points. On a large pool, fewer samples are drawn to save memory


def sample_labels(geometry: Geometry, signs: Array, count: int, rng: np.random.Generator) -> Array:
    """[sample, point] exact labels of halfspaces that fit. There may be none if the cone is too thin for floats."""
    count = min(count, max(8, MOST_LABELS // geometry.size))
    start = probe(geometry, signs).direction
    if start is None:
        return np.zeros((0, geometry.size), bool)
    answered = np.flatnonzero(signs)
    normals = geometry.directions[answered] * signs[answered, None]
    centre, axes = _analytic_centre(normals, start / 2)
    draws = rng.uniform(1e-6, 1 - 1e-6, (BURN_IN + count, SWEEPS * geometry.rank))
    slopes = np.ascontiguousarray(axes @ normals.T)
    directions = hit_and_run(slopes, normals @ centre, axes, centre, draws)[BURN_IN:]
    labels = geometry.labels(directions[np.isfinite(directions).all(axis=1)])
    fits = (labels[:, answered] == (signs[answered] > 0)).all(axis=1)
    return labels[fits]


def _analytic_centre(normals: Array, point: Array) -> tuple[Array, Array]:
    """Approach the analytic centre of {w: normals @ w > 0, |w| < 1} from a point inside, by damped Newton steps.

    Also return the eigenvectors of the barrier's Hessian, as rows. A walk mixes quickly along these axes.
    """
    # The weight of the ball's barrier keeps the centre away from the sphere, however many constraints there are.
    ball_weight = max(1.0, len(normals) / len(point))
    for _ in range(60):
        scaled = normals / (normals @ point)[:, None]
        ball_slack = 1 - point @ point
        gradient = scaled.sum(axis=0) - 2 * ball_weight * point / ball_slack
        ball_hessian = 2 * ball_weight * (np.eye(len(point)) / ball_slack + 2 * np.outer(point, point) / ball_slack**2)
        curvature, axes = np.linalg.eigh(scaled.T @ scaled + ball_hessian)
        step = axes @ (gradient @ axes / np.maximum(curvature, 1e-15 * curvature[-1]))
        decrement = np.sqrt(max(gradient @ step, 0))
        moved = point + step / (1 + decrement)
        if decrement < 0.3 or moved @ moved >= 1 or (normals @ moved <= 0).any():
            break
        point = moved
    return point, np.ascontiguousarray(axes.T)
