"""Prove that no hypothesis of a version space lies in a region, using only a linear optimiser.

A range that straddles a limit proves nothing, since the hypotheses may lie on both sides of the region and none in it.
So this is a branch and bound on labels. A node is pruned by a surrogate constraint: a non-negative combination of the
region's limits that every hypothesis of the node violates. Where the witnesses surround the region no such combination
exists, and the node is split on a point where they differ.

Floats only propose the combination. Pruning is sound because the whole region satisfies any such combination, and the
oracle proves in integers that the whole node violates it. The two children of a split cover their parent.
"""

from fractions import Fraction
from typing import Protocol, Self

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import loading, spend
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.forms import Form, Limit, Region
from exactaudit.problem.objective import Answers

# A larger linear program proposes better combinations, and takes longer.
MIXED_WITNESSES = 200  # witnesses in the program: those nearest to the region
MIXED_LIMITS = 200  # limits in the program: those that the witnesses violate most often
MIX_BITS = 20  # binary places of a multiplier. More prune a little more, and take longer integers


class Node(Protocol):
    """What this search needs of a node. `VersionSpace` is one, and documents each member."""

    oracle: Oracle
    answers: Answers

    @property
    def empty(self) -> bool: ...
    @property
    def can_solve(self) -> bool: ...
    @property
    def tallies(self) -> Array: ...
    def labeling(self, witness: int) -> int: ...
    def find_witness(self) -> bool: ...
    def given(self, point: int, label: int) -> Self: ...
    def keeps(self, limit: Limit) -> bool: ...
    def is_known_to_avoid(self, region: Region) -> bool: ...
    def note_avoided(self, region: Region) -> None: ...


def avoids(root: Node, region: Region) -> bool:
    """True proves that no hypothesis lies in the region. False means that a witness does, or that time ran out."""
    stack = [root]
    while stack and root.can_solve:
        node = stack[-1]
        if node.empty or node.is_known_to_avoid(region):
            stack.pop()
            continue
        if not node.find_witness():
            continue
        if region.holds(node.tallies).any():
            return False
        if root.oracle.listing:
            return _avoids_on_list(root, region)
        excess = region.excess(node.tallies)
        broken = np.array([limit.broken(node.tallies) for limit in region.limits])
        spend(excess.size * 30 + 30_000 * len(excess))
        common = np.flatnonzero(broken.all(axis=1))  # the limits that every witness violates
        if common.size:
            clearest = common[excess[common].min(axis=1).argmax()]
            cut: Limit | None = region.limits[clearest]
        else:
            mix, shares = _solve_game(excess)
            cut = _surrogate_limit(region, mix)
        if cut is None or not cut.broken(node.tallies).all():
            stack[-1:] = _halves(node, shares)
        elif node.keeps(cut.opposite):
            node.note_avoided(region)
            stack.pop()
        # A failed proof leaves a new witness, unless time ran out. The node stays on the stack to be tried again.
    if not stack:
        root.note_avoided(region)
    return not stack or root.empty


def _avoids_on_list(version_space: Node, region: Region) -> bool:
    """`avoids` for an enumerated class. If hypotheses lie in the region, one that is deep inside becomes a witness."""
    listing = version_space.oracle.listing
    assert listing is not None
    members = listing.members(version_space.answers)
    spend(100 * len(members) + 20_000 * len(region.limits))
    inside = members[region.holds(listing.tallies[members])]
    if len(inside) == 0:
        version_space.note_avoided(region)
        return True
    stride = 1 + len(inside) * len(region.limits) // 1_000_000  # keeps the matrix of excesses to about a million cells
    inside = inside[::stride]
    deepest = inside[region.excess(listing.tallies[inside]).max(axis=0).argmin()]
    version_space.oracle.store.keep(bits.row_mask(listing.rows[deepest]))
    return False


def _solve_game(excess: Array) -> tuple[Array, Array]:
    """Solve the zero-sum game with the payoffs `excess`, which is [limit, witness].

    Return a weight for each limit and a weight for each witness. The first mix maximises the least violation by any
    witness. The second, from the dual, is the mix of witnesses nearest to the region. Both are all 0 if the linear
    program fails.
    """
    with loading():
        from scipy.optimize import linprog
    witnesses = np.argsort(excess.max(axis=0), kind="stable")[:MIXED_WITNESSES]
    limits = np.argsort(-(excess[:, witnesses] > 0).sum(axis=1), kind="stable")[:MIXED_LIMITS]
    matrix = excess[np.ix_(limits, witnesses)].T
    # The variables are the limits' weights, which sum to 1, and then the least violation, which is maximised.
    solved = linprog(
        [0] * len(limits) + [-1],
        A_ub=np.column_stack((-matrix, np.ones(len(matrix)))),
        b_ub=np.zeros(len(matrix)),
        A_eq=[[1] * len(limits) + [0]],
        b_eq=[1],
        bounds=[(0, None)] * len(limits) + [(None, None)],
    )
    spend(2_000_000 + 500 * matrix.size)
    mix, shares = np.zeros(len(excess)), np.zeros(excess.shape[1])
    if solved.status == 0:
        mix[limits] = solved.x[:-1]
        shares[witnesses] = -solved.ineqlin.marginals
    return mix, shares


def _surrogate_limit(region: Region, mix: Array) -> Limit | None:
    """A combination of the region's limits that the whole region satisfies, or None if every multiplier rounds to 0.

    The weights of the combined form are rounded down to keep the integers short. Each moves by less than 1 / scale, and
    a tally is at most its total in size, so relaxing the limit by Σ totals / scale keeps it valid.
    """
    terms = [
        (Fraction(share, 1 << MIX_BITS), limit)
        for share, limit in zip((mix * (1 << MIX_BITS)).astype(int).tolist(), region.limits, strict=True)
        if share > 0
    ]
    if not terms:
        return None
    exact = Form.sum_of((share, limit.form) for share, limit in terms)
    scale = max(exact.totals) * len(exact.weights) << MIX_BITS
    weights = {tally: weight * scale // exact.scale for tally, weight in exact.weights.items()}
    rounding = Fraction(sum(exact.totals[tally] for tally in weights), scale)
    most = sum(share * limit.most for share, limit in terms) - exact.at(0) + rounding
    return Limit(Form(weights, 0, scale, exact.totals), most)


def _halves(node: Node, shares: Array) -> list[Node]:
    """Split on a point where the witnesses, weighted by `shares`, differ most. The likelier child comes last.

    The stack therefore tries that child first. A point where the witnesses differ exists, because equal witnesses
    would violate a limit in common.
    """
    problem = node.oracle.problem
    shares = shares.clip(min=0) + 1e-9
    chosen = np.argsort(-shares, kind="stable")[:MIXED_WITNESSES]
    labels = bits.unpack(bits.rows_of([node.labeling(each) for each in chosen], problem.size), problem.size)
    positive_share = shares[chosen] @ labels / shares[chosen].sum()
    splits = labels.any(axis=0) & ~labels.all(axis=0)
    merit = (
        positive_share * (1 - positive_share) * (problem.influence + 1e-6)
    )  # the label's variance times its influence
    point = int(np.argmax(np.where(splits, merit, -1)))
    order = (0, 1) if positive_share[point] > 0.5 else (1, 0)
    return [node.given(point, label) for label in order]
