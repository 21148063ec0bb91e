"""Heuristics for good halfspaces. They only propose: `Wishes.offer` takes exact labels."""

import numpy as np
from scipy.optimize import linprog

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.hypotheses.linear.wishes import Wishes

REWEIGHTINGS = 8
MENDING_STEPS = 40
HINGE_WISHES = 10_000  # of more, an even selection: a larger LP takes long to set up, which no time limit stops


def reweighted_hinge(wishes: Wishes, weights: Array, deadline: Deadline) -> Array | None:
    """Minimise a weighted hinge loss, each time giving up further on the wishes that were missed by most."""
    signs, granted = wishes.signs_with(np.ones(len(wishes), bool)), None
    step = len(wishes) // HINGE_WISHES + 1
    weights, count = weights[::step], len(wishes.points[::step])
    points = np.concatenate((wishes.points[::step], np.flatnonzero(wishes.signs)))
    signed = wishes.geometry.directions[points] * signs[points, None]
    limits = np.zeros((len(points), 2))
    limits[count:, 1] = np.inf
    missed = np.zeros(count)
    for _ in range(REWEIGHTINGS):
        limits[:count, 1] = weights / (1 + missed)
        if deadline.passed and granted is not None:
            break
        options = {"time_limit": deadline.remaining, "presolve": False}
        dual = linprog(
            -np.ones(len(points)), A_eq=signed.T, b_eq=np.zeros(signed.shape[1]), bounds=limits, options=options
        )
        spend(1_500_000 + 300 * signed.size + 5 * signed.size * dual.nit)
        if dual.status != 0 or not (direction := -dual.eqlin.marginals).any():
            break
        previous, granted = granted, wishes.offer(wishes.geometry.labels(direction[None])[0])
        if previous is not None and (previous == granted).all():
            break
        missed = np.maximum(0, 1 - signed[:count] @ direction)
    return granted


def swap(wishes: Wishes, granted: Array, steps: int, rng: np.random.Generator, deadline: Deadline) -> None:
    """Anneal: grant one more wish, drop a cheap one from each conflict, and keep the trade if it loses little."""
    weights, geometry = wishes.weights, wishes.geometry
    typical = np.median(weights)
    margins = np.zeros(len(wishes))
    signed = geometry.directions[wishes.points] * np.where(wishes.labels, 1, -1)[:, None]
    for step in range(steps):
        refused = np.flatnonzero(~granted)
        if deadline.passed or len(refused) == 0 or wishes.value >= wishes.bound:
            return
        nearest = refused[np.argsort(-margins[refused] / weights[refused])]
        wish = nearest[int(len(nearest) * rng.random() ** 3)]
        allowance = weights[wish] + 0.4 * typical * (1 - step / steps) * rng.exponential()
        trial = granted.copy()
        trial[wish] = True
        while allowance >= 0:
            direction, support = wishes.probe(trial)
            if direction is not None:
                granted, margins = wishes.offer(geometry.labels(direction[None])[0]), signed @ direction
                break
            blockers = np.setdiff1d(wishes.among(support), wish, assume_unique=True)
            if len(blockers) == 0:
                break
            dropped = blockers[np.argmin(weights[blockers] * rng.uniform(1, 1.5, len(blockers)))]
            trial[dropped] = False
            allowance -= weights[dropped]


def mend(wishes: Wishes, labeling: int, deadline: Deadline) -> None:
    """Keep what a labeling granted, less a wish from each conflict with the answers, and then trade a little."""
    granted, rng = wishes.granted_by(labeling), np.random.default_rng(0)
    while not deadline.passed:
        direction, support = wishes.probe(granted)
        if direction is not None:
            swap(wishes, wishes.offer(wishes.geometry.labels(direction[None])[0]), MENDING_STEPS, rng, deadline)
        if direction is not None or len(blockers := wishes.among(support)) == 0:
            return
        granted[blockers[np.argmin(wishes.weights[blockers])]] = False
