"""Halfspaces drawn nearly uniformly from those that fit the answers."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.hypotheses.linear.geometry import Geometry
from exactaudit.hypotheses.linear.loops import hit_and_run
from exactaudit.hypotheses.linear.separation import probe

SWEEPS = 3  # over all axes between two samples
BURN_IN = 10
MOST_LABELS = 5_000_000  # samples times points


def sample_labels(geometry: Geometry, signs: Array, count: int, rng: np.random.Generator) -> Array:
    """[sample, point] exact labels of halfspaces that fit. There may be none if the cone is too thin for floats."""
    count = min(count, max(8, MOST_LABELS // geometry.size))
    start = probe(geometry, signs).direction
    if start is None:
        return np.zeros((0, geometry.size), bool)
    answered = np.flatnonzero(signs)
    walls = geometry.directions[answered] * signs[answered, None]
    centre, axes = _analytic_centre(walls, start / 2)
    draws = rng.uniform(1e-6, 1 - 1e-6, (BURN_IN + count, SWEEPS * geometry.rank))
    directions = hit_and_run(np.ascontiguousarray(axes @ walls.T), walls @ centre, axes, centre, draws)[BURN_IN:]
    labels = geometry.labels(directions[np.isfinite(directions).all(axis=1)])
    return labels[(labels[:, answered] == (signs[answered] > 0)).all(axis=1)]


def _analytic_centre(walls: Array, point: Array) -> tuple[Array, Array]:
    """The centre of the cone within the unit ball, and axes along which it looks round, so that a walk mixes."""
    pull = max(1.0, len(walls) / len(point))  # keeps the centre away from the sphere, however many walls push it
    for _ in range(60):
        scaled, room = walls / (walls @ point)[:, None], 1 - point @ point
        gradient = scaled.sum(axis=0) - 2 * pull * point / room
        ball = 2 * pull * (np.eye(len(point)) / room + 2 * np.outer(point, point) / room**2)
        curvature, axes = np.linalg.eigh(scaled.T @ scaled + ball)
        step = axes @ (gradient @ axes / np.maximum(curvature, 1e-15 * curvature[-1]))
        decrement = np.sqrt(max(gradient @ step, 0))
        moved = point + step / (1 + decrement)
        if decrement < 0.3 or moved @ moved >= 1 or (walls @ moved <= 0).any():
            break
        point = moved
    return point, np.ascontiguousarray(axes.T)
