"""The covering LP over the cuts, which bounds the objective, and the search for cuts that tighten it.

Every halfspace drops at least one soft label of each cut (see `soft_labels.py`). So its loss is at least

    min Σ gain[i]·dropped[i]   subject to   Σ dropped[i] ≥ 1 over each cut,   dropped ≥ 0.

The dual is a packing: give each cut a share, so that the shares of the cuts that hold a soft label sum to at most its
gain. The total of the shares is then a lower bound on the loss. GLOP only proposes the shares. The bound is computed
from them in integers, and is valid for any non-negative shares.
"""

from collections import Counter

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.hypotheses.linear.soft_labels import SoftLabels
from exactaudit.milp.glop import PackingLp

DUAL_UNIT = 1 << 30  # shares are rounded down to multiples of the largest gain over this
MOST_CUTS = 8  # per soft label. Above this, the LP is rebuilt with fewer cuts, so that its solves stay quick
KEPT_CUTS = 3  # per soft label, when the LP is rebuilt. Keeping fewer means finding more of them again


def conflicting_pairs(soft: SoftLabels, deadline: Deadline) -> None:
    """Find cuts of two soft labels. Test the pairs that no known halfspace satisfies, the largest gains first."""
    seen = soft.seen.astype(np.float32)
    untested = np.triu(seen.T @ seen == 0, 1)
    pairs = np.argwhere(untested)
    smaller_gains = soft.weights[pairs].min(axis=1)
    for one, other in pairs[np.argsort(-smaller_gains, kind="stable")]:
        if deadline.passed:
            return
        if untested[one, other] and (one, other) not in soft.cuts:
            required = np.zeros(len(soft), bool)
            required[[one, other]] = True
            direction, support = soft.probe(required)
            if direction is None:
                soft.confirm(required, support)
            else:
                satisfied = soft.offer_direction(direction)
                untested &= ~np.outer(satisfied, satisfied)


class Covering:
    """The LP in its dual form, with a column for each cut. GLOP resumes each solve from its last basis."""

    def __init__(self, soft: SoftLabels) -> None:
        self.soft = soft
        self.shares: dict[tuple[int, ...], int] = {}  # of each cut, in the packing that gave the best bound
        self._new_lp()

    def _new_lp(self) -> None:
        self._lp = PackingLp()
        self._columns: dict[tuple[int, ...], int] = {}  # by cut
        self._rows: dict[int, int] = {}  # by soft label. One that is in no cut has no row, and is never dropped

    def _add(self, cut: tuple[int, ...]) -> None:
        spend(5_000 + 1_000 * len(cut))
        for member in cut:
            if member not in self._rows:
                self._rows[member] = self._lp.add_row(float(self.soft.weights[member]))
        self._columns[cut] = self._lp.add_column((self._rows[member], 1) for member in cut)

    def relax(self, deadline: Deadline) -> Array | None:
        """Solve the LP, and lower `soft.bound` to its bound.

        Return the fraction of each soft label that the covering drops, or None if the LP was not solved.
        """
        soft = self.soft
        for cut in soft.cuts:
            if deadline.passed:
                return None
            if cut not in self._columns:
                self._add(cut)
        solved = self._lp.solve(deadline)
        entries = sum(map(len, self._columns))
        spend(200_000 + 200 * entries + 4 * entries * self._lp.iterations)
        if not solved:
            return None
        shares = {cut: int(share * DUAL_UNIT) for cut, share in zip(self._columns, self._lp.values(), strict=True)}
        self._tighten_bound(shares)
        dropped = np.zeros(len(soft))
        dropped[list(self._rows)] = self._lp.duals()
        if len(soft.cuts) > MOST_CUTS * len(soft):
            self._keep_tightest_cuts()
        return dropped

    def _keep_tightest_cuts(self) -> None:
        reduced_costs = self._lp.reduced_costs()
        tightest = sorted(self.soft.cuts, key=lambda cut: -reduced_costs[self._columns[cut]])
        self.soft.cuts = dict.fromkeys(tightest[: KEPT_CUTS * len(self.soft)])
        self._new_lp()

    def _tighten_bound(self, shares: dict[tuple[int, ...], int]) -> None:
        """Turn shares into an exact bound, even if the LP solver's packing is not quite feasible.

        Where the shares exceed the gain of a soft label, the excess is subtracted from the proved loss.
        """
        soft = self.soft
        shares = {cut: share for cut, share in shares.items() if share > 0}
        charged = Counter[int]()  # by soft label. Like `loss`, it is in units of 1 / DUAL_UNIT
        loss = 0
        for cut, share in shares.items():
            amount = share * soft.largest_gain
            charged.update(dict.fromkeys(cut, amount))
            loss += amount
        loss -= sum(max(0, amount - int(soft.gains[member]) * DUAL_UNIT) for member, amount in charged.items())
        bound = (soft.ceiling * DUAL_UNIT - loss) // DUAL_UNIT  # objective values are integers, so round down
        if bound < soft.bound:
            soft.bound = bound
            self.shares = shares


def violated_cuts(soft: SoftLabels, dropped: Array, rng: np.random.Generator, deadline: Deadline) -> int:
    """Add cuts that the LP's solution `dropped` violates, and return how many were found.

    A cut is violated if its members are dropped by less than 1 in total. Each attempt takes one soft label as a seed,
    and looks for a conflict among the soft labels that could share a violated cut with the seed.
    """
    found = 0
    used = np.zeros(len(soft))  # grows with each new cut that holds the soft label, so that later cuts avoid it
    for seed in rng.permutation(np.flatnonzero(dropped < 0.9))[:100]:
        if deadline.passed:
            break
        required = dropped < 1 - dropped[seed]
        required[seed] = True
        cost = dropped + 0.02 + 0.01 * used / soft.weights
        priority = np.minimum(50, rng.uniform(0.7, 1, len(soft)) / cost)
        priority[seed] = 100
        direction, support = soft.probe(required, priority)
        if direction is not None:
            soft.offer_direction(direction)
            continue
        members = soft.indices_of(support)
        if dropped[members].sum() < 0.98 and tuple(members.tolist()) not in soft.cuts:
            if soft.confirm(required, support):
                found += 1
            used[members] += soft.weights[members].min(initial=1)
    return found
