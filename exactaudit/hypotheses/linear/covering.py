"""Bounds from the linear relaxation of meeting every cut, and the search for cuts that raise it."""

from itertools import chain

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.hypotheses.linear.soft_labels import SoftLabels

DUAL_UNIT = 1 << 30


def conflicting_pairs(soft: SoftLabels, deadline: Deadline) -> None:
    """Test the pairs of soft labels that no witness satisfies together, dearest first."""
    seen = soft.seen.astype(np.float32)
    untested = np.triu(seen.T @ seen == 0, 1)
    pairs = np.argwhere(untested)
    for one, other in pairs[np.argsort(-soft.weights[pairs].min(axis=1), kind="stable")]:
        if deadline.passed:
            return
        if untested[one, other] and (one, other) not in soft.cuts:
            satisfied = np.zeros(len(soft), bool)
            satisfied[[one, other]] = True
            direction, support = soft.probe(satisfied)
            if direction is None:
                soft.confirm(satisfied, support)
            else:
                satisfied = soft.offer(soft.geometry.labels(direction[None])[0])
                untested &= ~np.outer(satisfied, satisfied)


def relax(soft: SoftLabels, deadline: Deadline) -> Array | None:
    """Lower the bound to that of the covering LP, and return how far its solution refuses each soft label.

    The bound comes from the dual solution, rounded to integers and charged in full for any point that it overdraws,
    so it holds whatever the LP solver did.
    """
    cuts = list(soft.cuts)
    if not cuts:
        return np.zeros(len(soft))
    starts = np.cumsum([0, *map(len, cuts)])
    used, columns = np.unique(np.fromiter(chain(*cuts), np.int64), return_inverse=True)  # the others are not refused
    matrix = csr_array((np.ones(starts[-1], np.int64), columns, starts), (len(cuts), len(used)))
    options = {"time_limit": deadline.remaining}
    solved = linprog(soft.weights[used], A_ub=-matrix, b_ub=-np.ones(len(cuts)), options=options)
    spend(1_500_000 + 600 * starts[-1] + 5 * starts[-1] * solved.nit)
    if solved.status != 0:
        return None
    duals = (np.clip(-solved.ineqlin.marginals, 0, 1) * DUAL_UNIT).astype(np.int64)
    overdrawn = (matrix.T @ duals).astype(object) * soft.largest - soft.gains[used].astype(object) * DUAL_UNIT
    loss = int(duals.sum()) * soft.largest - int(overdrawn[overdrawn > 0].sum())
    soft.bound = min(soft.bound, soft.ceiling + -loss // DUAL_UNIT)
    if len(cuts) > 4 * len(soft):
        soft.cuts = dict.fromkeys(cuts[row] for row in np.argsort(solved.slack)[: 3 * len(soft)])
    refusal = np.zeros(len(soft))
    refusal[used] = solved.x
    return refusal


def violated_cuts(soft: SoftLabels, refusal: Array, rng: np.random.Generator, deadline: Deadline) -> int:
    """Grow conflicts out of soft labels that are hardly refused. Return how many of them the LP's solution violates."""
    found, used = 0, np.zeros(len(soft))
    for seed in rng.permutation(np.flatnonzero(refusal < 0.9))[:100]:
        if deadline.passed:
            break
        satisfied = refusal < 1 - refusal[seed]
        satisfied[seed] = True
        priority = np.minimum(50, rng.uniform(0.7, 1, len(soft)) / (refusal + 0.02 + 0.01 * used / soft.weights))
        priority[seed] = 100
        direction, support = soft.probe(satisfied, priority)
        if direction is not None:
            soft.offer(soft.geometry.labels(direction[None])[0])
            continue
        members = soft.among(support)
        if refusal[members].sum() < 0.98 and tuple(members.tolist()) not in soft.cuts:
            found += soft.confirm(satisfied, support)
            used[members] += soft.weights[members].min(initial=1)
    return found
