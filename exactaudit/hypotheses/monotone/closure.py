"""The set of greatest gain that holds each point's successors. It is one side of a minimum cut (Picard, 1976)."""

import numpy as np
from ortools.graph.python.max_flow import SimpleMaxFlow

from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.errors import Fault


def best_closure(gains: Array, lows: Array, highs: Array, flows: Array) -> tuple[Array, int]:
    """A flag for each point, and a bound on the gain of any closure. Each of `lows` implies that of `highs`.

    The bound does not rest on the library. Moving gain from a point to a successor makes no closure worse, and once
    the flow has moved it, no set at all beats the sum of the positive gains. Long gains are moved leading bits first.
    `flows` has a flow on each step to start from, and is left at the last one.
    """

    def moved() -> Array:
        np.subtract.at(left := gains.copy(), lows, flows)
        np.add.at(left, highs, flows)
        return left

    room, shift = int(abs(left := moved()).sum()), -1  # no more flow than that is left
    while shift:
        shift = max(0, (room * (len(gains) + 1)).bit_length() - 61) if gains.dtype == object else 0
        sizes, back = (np.minimum(each, room + (1 << shift)) >> shift for each in (abs(left), flows))
        inside, more = _flow(np.sign(left) * sizes, lows, highs, back, (room >> shift) + 1)
        flows += more.astype(gains.dtype) << shift
        left = moved()
        room = (len(gains) + len(lows)) << shift  # rounding took less than one unit from each arc of the cut
    if (inside[lows] & ~inside[highs]).any() or (flows < 0).any():
        raise Fault("a minimum cut is not closed under the implications")
    return inside, int(left.clip(min=0).sum())


def _flow(gains: Array, lows: Array, highs: Array, back: Array, plenty: int) -> tuple[Array, Array]:
    """The source's side of a minimum cut, and the net flow on each step. `back` is how much may be taken back."""
    gains, back = gains.astype(np.int64), back.astype(np.int64)
    points, network, (source, sink) = np.flatnonzero(gains), SimpleMaxFlow(), (len(gains), len(gains) + 1)
    steps = network.add_arcs_with_capacity(lows, highs, np.full(len(lows), plenty))
    returns = network.add_arcs_with_capacity(highs[back > 0], lows[back > 0], back[back > 0])
    ends = np.where(gains[points] > 0, source, points), np.where(gains[points] > 0, points, sink)
    network.add_arcs_with_capacity(*ends, abs(gains[points]))
    network.add_arc_with_capacity(source, sink, 0)  # both must exist
    network.solve(source, sink)
    spend(100_000 + 20 * len(gains) + 20 * len(lows) * len(points).bit_length())
    flows, inside = network.flows(steps), np.zeros(len(gains) + 2, bool)
    flows[back > 0] -= network.flows(returns)
    inside[network.get_source_side_min_cut()] = True
    return inside[: len(gains)], flows
