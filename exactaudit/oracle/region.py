"""Whether any hypothesis of a version space lies in a region, with only a linear optimiser to ask.

A range that straddles a limit shows nothing, since the hypotheses on its two sides may leave the region empty between
them. So this is a branch and bound on labels. A node is cut when some mix of the region's limits, which every point of
the region keeps, is broken by all its hypotheses. Where the witnesses surround the region, no such mix exists, and the
node is split on a point where they differ.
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

MIXED_WITNESSES, MIXED_LIMITS = 200, 200  # the nearest and the most often broken, for the linear program
MIX_BITS = 20  # a finer mix cuts a little more, and takes longer integers


class Node(Protocol):
    """What this search needs of a node. `VersionSpace` is one, and documents each member."""

    oracle: Oracle
    answers: Answers

    @property
    def empty(self) -> bool: ...
    @property
    def is_open(self) -> bool: ...
    @property
    def tallies(self) -> Array: ...
    def labeling(self, witness: int) -> int: ...
    def inhabit(self) -> bool: ...
    def given(self, point: int, label: int) -> Self: ...
    def keeps(self, limit: Limit) -> bool: ...
    def is_known_to_avoid(self, region: Region) -> bool: ...
    def note_avoided(self, region: Region) -> None: ...


def avoids(root: Node, region: Region) -> bool:
    """True is a proof that none does. Otherwise a witness does, or time ran out."""
    stack = [root]
    while stack and root.is_open:
        node = stack[-1]
        if node.empty or node.is_known_to_avoid(region):
            stack.pop()
            continue
        if not node.inhabit():
            continue
        if region.holds(node.tallies).any():
            return False
        if root.oracle.listing:
            return _avoids_on_list(root, region)
        excess, broken = region.excess(node.tallies), np.array([limit.broken(node.tallies) for limit in region.limits])
        spend(excess.size * 30 + 30_000 * len(excess))
        if (common := np.flatnonzero(broken.all(axis=1))).size:
            cut: Limit | None = region.limits[common[excess[common].min(axis=1).argmax()]]
        else:
            mix, shares = _game(excess)
            cut = _mixed(region, mix)
        if cut is None or not cut.broken(node.tallies).all():
            stack[-1:] = _halves(node, shares)
        elif node.keeps(cut.opposite):
            node.note_avoided(region)
            stack.pop()
    if not stack:
        root.note_avoided(region)
    return not stack or root.empty


def _avoids_on_list(version_space: Node, region: Region) -> bool:
    """The deepest hypothesis in the region is kept as the witness."""
    listing = version_space.oracle.listing
    assert listing is not None
    members = listing.members(version_space.answers)
    spend(100 * len(members) + 20_000 * len(region.limits))
    if len(inside := members[region.holds(listing.tallies[members])]) == 0:
        version_space.note_avoided(region)
        return True
    inside = inside[:: 1 + len(inside) * len(region.limits) // 1_000_000]
    deepest = inside[region.excess(listing.tallies[inside]).max(axis=0).argmin()]
    version_space.oracle.store.keep(bits.row_mask(listing.rows[deepest]))
    return False


def _game(excess: Array) -> tuple[Array, Array]:
    """The mix of limits that its nearest witness breaks by most, and the mix of witnesses nearest to the region."""
    with loading():
        from scipy.optimize import linprog
    witnesses = np.argsort(excess.max(axis=0), kind="stable")[:MIXED_WITNESSES]
    limits = np.argsort(-(excess[:, witnesses] > 0).sum(axis=1), kind="stable")[:MIXED_LIMITS]
    matrix = excess[np.ix_(limits, witnesses)].T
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
        mix[limits], shares[witnesses] = solved.x[:-1], -solved.ineqlin.marginals
    return mix, shares


def _mixed(region: Region, mix: Array) -> Limit | None:
    """A limit that the whole region keeps, whatever the mix is. Its weights are rounded, and it makes room for that."""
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
    """Split where the witnesses that surround the region differ most. The likelier half comes last, to be tried first.

    Some two witnesses differ, or they would break a limit in common.
    """
    problem, shares = node.oracle.problem, shares.clip(min=0) + 1e-9
    chosen = np.argsort(-shares, kind="stable")[:MIXED_WITNESSES]
    labels = bits.unpack(bits.rows_of([node.labeling(each) for each in chosen], problem.size), problem.size)
    ones, splits = shares[chosen] @ labels / shares[chosen].sum(), labels.any(axis=0) & ~labels.all(axis=0)
    point = int(np.argmax(np.where(splits, ones * (1 - ones) * (problem.sizes + 1e-6), -1)))
    return [node.given(point, label) for label in ((0, 1) if ones[point] > 0.5 else (1, 0))]
