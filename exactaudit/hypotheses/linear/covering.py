"""Bounds from the linear relaxation of meeting every cut, and the search for cuts that raise it."""

from collections import Counter

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.hypotheses.linear.soft_labels import SoftLabels
from exactaudit.milp.glop import PackingLp

DUAL_UNIT = 1 << 30
KEPT_CUTS = 3, 8  # for each soft label: the LP starts afresh with the first number when it passes the second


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
                satisfied = soft.offer_direction(direction)
                untested &= ~np.outer(satisfied, satisfied)


class Covering:
    """The LP, as its dual: a packing of cuts into the soft labels' gains. GLOP goes on from its last basis."""

    def __init__(self, soft: SoftLabels) -> None:
        self.soft = soft
        self.shares: dict[tuple[int, ...], int] = {}  # of the cuts, for the best bound that it has given
        self._start()

    def _start(self) -> None:
        self._lp = PackingLp()
        self._columns: dict[tuple[int, ...], int] = {}  # for the cuts
        self._rows: dict[int, int] = {}  # for the soft labels in some cut. The others are not refused

    def _add(self, cut: tuple[int, ...]) -> None:
        spend(5_000 + 1_000 * len(cut))
        for member in cut:
            if member not in self._rows:
                self._rows[member] = self._lp.add_row(float(self.soft.weights[member]))
        self._columns[cut] = self._lp.add_column((self._rows[member], 1) for member in cut)

    def relax(self, deadline: Deadline) -> Array | None:
        """Lower the bound to that of the LP, and return how far the covering refuses each soft label."""
        soft, refusal = self.soft, np.zeros(len(self.soft))
        for cut in soft.cuts:
            if deadline.passed:
                return None
            if cut not in self._columns:
                self._add(cut)
        solved, entries = self._lp.solve(deadline), sum(map(len, self._columns))
        spend(200_000 + 200 * entries + 4 * entries * self._lp.iterations)
        if not solved:
            return None
        self._charge({cut: int(share * DUAL_UNIT) for cut, share in zip(self._columns, self._lp.values(), strict=True)})
        refusal[list(self._rows)] = self._lp.duals()
        if len(soft.cuts) > KEPT_CUTS[1] * len(soft):
            reduced_costs = self._lp.reduced_costs()
            tightest = sorted(soft.cuts, key=lambda cut: -reduced_costs[self._columns[cut]])
            soft.cuts = dict.fromkeys(tightest[: KEPT_CUTS[0] * len(soft)])
            self._start()
        return refusal

    def _charge(self, shares: dict[tuple[int, ...], int]) -> None:
        """A soft label that the shares overdraw is charged in full, so the bound holds whatever the LP solver did."""
        soft, drawn, loss = self.soft, Counter[int](), 0
        for cut, share in shares.items():
            if share > 0:
                drawn.update(dict.fromkeys(cut, share * soft.largest))
                loss += share * soft.largest
        loss -= sum(max(0, amount - int(soft.gains[member]) * DUAL_UNIT) for member, amount in drawn.items())
        if (bound := soft.ceiling + -loss // DUAL_UNIT) < soft.bound:
            soft.bound, self.shares = bound, {cut: share for cut, share in shares.items() if share > 0}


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
            soft.offer_direction(direction)
            continue
        members = soft.among(support)
        if refusal[members].sum() < 0.98 and tuple(members.tolist()) not in soft.cuts:
            found += soft.confirm(satisfied, support)
            used[members] += soft.weights[members].min(initial=1)
    return found
