"""Bounds from the linear relaxation of meeting every cut, and the search for cuts that raise it."""

from itertools import chain

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.hypotheses.linear.wishes import Wishes

DUAL_UNIT = 1 << 30


def conflicting_pairs(wishes: Wishes, deadline: Deadline) -> None:
    """Test the pairs of wishes that no witness grants together, dearest first."""
    seen = wishes.seen.astype(np.float32)
    suspects = np.triu(seen.T @ seen == 0, 1)
    pairs = np.argwhere(suspects)
    for one, other in pairs[np.argsort(-wishes.weights[pairs].min(axis=1), kind="stable")]:
        if deadline.passed:
            return
        if suspects[one, other] and (one, other) not in wishes.cuts:
            granted = np.zeros(len(wishes), bool)
            granted[[one, other]] = True
            direction, support = wishes.probe(granted)
            if direction is None:
                wishes.confirm(granted, support)
            else:
                granted = wishes.offer(wishes.geometry.labels(direction[None])[0])
                suspects &= ~np.outer(granted, granted)


def relax(wishes: Wishes, deadline: Deadline) -> Array | None:
    """Lower the bound to that of the covering LP, and return how far its solution refuses each wish.

    The bound comes from the dual solution, rounded to integers and charged in full for any wish that it overdraws,
    so it holds whatever the LP solver did.
    """
    cuts = list(wishes.cuts)
    if not cuts:
        return np.zeros(len(wishes))
    starts = np.cumsum([0, *map(len, cuts)])
    used, columns = np.unique(np.fromiter(chain(*cuts), np.int64), return_inverse=True)  # the others are not refused
    matrix = csr_array((np.ones(starts[-1], np.int64), columns, starts), (len(cuts), len(used)))
    options = {"time_limit": deadline.remaining}
    solved = linprog(wishes.weights[used], A_ub=-matrix, b_ub=-np.ones(len(cuts)), options=options)
    spend(1_500_000 + 600 * starts[-1] + 5 * starts[-1] * solved.nit)
    if solved.status != 0:
        return None
    duals = (np.clip(-solved.ineqlin.marginals, 0, 1) * DUAL_UNIT).astype(np.int64)
    overdrawn = (matrix.T @ duals).astype(object) * wishes.largest - wishes.gains[used].astype(object) * DUAL_UNIT
    loss = int(duals.sum()) * wishes.largest - int(overdrawn[overdrawn > 0].sum())
    wishes.bound = min(wishes.bound, wishes.ceiling + -loss // DUAL_UNIT)
    if len(cuts) > 4 * len(wishes):
        wishes.cuts = dict.fromkeys(cuts[row] for row in np.argsort(solved.slack)[: 3 * len(wishes)])
    refusal = np.zeros(len(wishes))
    refusal[used] = solved.x
    return refusal


def violated_cuts(wishes: Wishes, refusal: Array, rng: np.random.Generator, deadline: Deadline) -> int:
    """Grow conflicts out of wishes that are hardly refused. Return how many of them the LP's solution violates."""
    found, used = 0, np.zeros(len(wishes))
    for seed in rng.permutation(np.flatnonzero(refusal < 0.9))[:100]:
        if deadline.passed:
            break
        granted = refusal < 1 - refusal[seed]
        granted[seed] = True
        priority = np.minimum(50, rng.uniform(0.7, 1, len(wishes)) / (refusal + 0.02 + 0.01 * used / wishes.weights))
        priority[seed] = 100
        direction, support = wishes.probe(granted, priority)
        if direction is not None:
            wishes.offer(wishes.geometry.labels(direction[None])[0])
            continue
        members = wishes.among(support)
        if refusal[members].sum() < 0.98 and tuple(members.tolist()) not in wishes.cuts:
            found += wishes.confirm(granted, support)
            used[members] += wishes.weights[members].min(initial=1)
    return found
