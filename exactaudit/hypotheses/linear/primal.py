"""Heuristics for good halfspaces. They only propose: `SoftLabels.offer` takes exact labels."""

import numpy as np
from scipy.optimize import linprog

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.hypotheses.linear.soft_labels import SoftLabels

REWEIGHTINGS = 8
REPAIR_STEPS = 40
HINGE_SOFT = 10_000  # of more, an even selection: a larger LP takes long to set up, which no time limit stops


def reweighted_hinge(soft: SoftLabels, weights: Array, deadline: Deadline) -> Array | None:
    """Minimise a weighted hinge loss, each time giving up further on the soft labels that were missed by most."""
    signs, satisfied = soft.signs_with(np.ones(len(soft), bool)), None
    step = len(soft) // HINGE_SOFT + 1
    weights, count = weights[::step], len(soft.points[::step])
    points = np.concatenate((soft.points[::step], np.flatnonzero(soft.signs)))
    signed = soft.geometry.directions[points] * signs[points, None]
    limits = np.zeros((len(points), 2))
    limits[count:, 1] = np.inf
    missed = np.zeros(count)
    for _ in range(REWEIGHTINGS):
        limits[:count, 1] = weights / (1 + missed)
        if deadline.passed and satisfied is not None:
            break
        options = {"time_limit": deadline.remaining, "presolve": False}
        dual = linprog(
            -np.ones(len(points)), A_eq=signed.T, b_eq=np.zeros(signed.shape[1]), bounds=limits, options=options
        )
        spend(1_500_000 + 300 * signed.size + 5 * signed.size * dual.nit)
        if dual.status != 0 or not (direction := -dual.eqlin.marginals).any():
            break
        previous, satisfied = satisfied, soft.offer(soft.geometry.labels(direction[None])[0])
        if previous is not None and (previous == satisfied).all():
            break
        missed = np.maximum(0, 1 - signed[:count] @ direction)
    return satisfied


def swap(soft: SoftLabels, satisfied: Array, steps: int, rng: np.random.Generator, deadline: Deadline) -> None:
    """Anneal: satisfy one more, drop a cheap one from each conflict, and keep the trade if it loses little."""
    weights, geometry = soft.weights, soft.geometry
    typical = np.median(weights)
    margins = np.zeros(len(soft))
    signed = geometry.directions[soft.points] * np.where(soft.labels, 1, -1)[:, None]
    for step in range(steps):
        refused = np.flatnonzero(~satisfied)
        if deadline.passed or len(refused) == 0 or soft.value >= soft.bound:
            return
        nearest = refused[np.argsort(-margins[refused] / weights[refused])]
        wanted = nearest[int(len(nearest) * rng.random() ** 3)]
        allowance = weights[wanted] + 0.4 * typical * (1 - step / steps) * rng.exponential()
        trial = satisfied.copy()
        trial[wanted] = True
        while allowance >= 0:
            direction, support = soft.probe(trial)
            if direction is not None:
                satisfied, margins = soft.offer(geometry.labels(direction[None])[0]), signed @ direction
                break
            blockers = np.setdiff1d(soft.among(support), wanted, assume_unique=True)
            if len(blockers) == 0:
                break
            dropped = blockers[np.argmin(weights[blockers] * rng.uniform(1, 1.5, len(blockers)))]
            trial[dropped] = False
            allowance -= weights[dropped]


def repair(soft: SoftLabels, labeling: int, deadline: Deadline) -> None:
    """Keep the soft labels that a labeling gave, less one from each conflict with the answers, and then trade."""
    satisfied, rng = soft.satisfied_by(labeling), np.random.default_rng(0)
    while not deadline.passed:
        direction, support = soft.probe(satisfied)
        if direction is not None:
            swap(soft, soft.offer(soft.geometry.labels(direction[None])[0]), REPAIR_STEPS, rng, deadline)
        if direction is not None or len(blockers := soft.among(support)) == 0:
            return
        satisfied[blockers[np.argmin(soft.weights[blockers])]] = False
