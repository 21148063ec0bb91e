"""The maximum-weight closure: the set of greatest gain that contains the successors of each of its points.

The closure is the source's side of a minimum cut (Picard, 1976), which OR-Tools finds. The upper bound does not depend
on that library. A non-negative flow on an arc moves gain from a point to its successor, which makes no closure worse.
After the move, no set at all beats the sum of the positive gains, and that sum is computed here in exact integers.
"""

import numpy as np
from ortools.graph.python.max_flow import SimpleMaxFlow

from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.errors import Fault


def best_closure(gains: Array, lows: Array, highs: Array, flows: Array) -> tuple[Array, int]:
    """The best closure as a flag for each point, and an upper bound on the gain of any closure.

    Arc i says that the point `lows[i]` implies the point `highs[i]`. `flows` holds a starting flow on each arc, and is
    updated in place. Gains beyond 64 bits are handled by capacity scaling, with the leading bits first.
    """

    def residual_gains() -> Array:
        moved = gains.copy()
        np.subtract.at(moved, lows, flows)
        np.add.at(moved, highs, flows)
        return moved

    residual = residual_gains()
    flow_left = int(abs(residual).sum())  # an upper bound on the flow that can still be sent
    while True:
        shift = max(0, (flow_left * (len(gains) + 1)).bit_length() - 61) if gains.dtype == object else 0
        cap = flow_left + (1 << shift)
        scaled_gains = np.sign(residual) * (np.minimum(abs(residual), cap) >> shift)
        reversible = np.minimum(flows, cap) >> shift
        inside, added = _minimum_cut(scaled_gains, lows, highs, reversible, (flow_left >> shift) + 1)
        flows += added.astype(gains.dtype) << shift
        residual = residual_gains()
        if shift == 0:
            break
        flow_left = (len(gains) + len(lows)) << shift  # rounding took less than one unit from each arc of the cut
    if (inside[lows] & ~inside[highs]).any() or (flows < 0).any():
        raise Fault("a minimum cut is not closed under the implications")
    return inside, int(residual.clip(min=0).sum())


def _minimum_cut(gains: Array, lows: Array, highs: Array, reversible: Array, infinity: int) -> tuple[Array, Array]:
    """The source's side of a minimum cut, and the net flow on each arc.

    An arc has the capacity `infinity` forwards. Backwards it has `reversible`, the earlier flow that may be undone.
    """
    gains, reversible = gains.astype(np.int64), reversible.astype(np.int64)
    source, sink = len(gains), len(gains) + 1
    network = SimpleMaxFlow()
    forward_arcs = network.add_arcs_with_capacity(lows, highs, np.full(len(lows), infinity))
    used = reversible > 0
    backward_arcs = network.add_arcs_with_capacity(highs[used], lows[used], reversible[used])
    # The source supplies each positive gain, and each negative gain drains to the sink.
    points = np.flatnonzero(gains)
    tails = np.where(gains[points] > 0, source, points)
    heads = np.where(gains[points] > 0, points, sink)
    network.add_arcs_with_capacity(tails, heads, abs(gains[points]))
    network.add_arc_with_capacity(source, sink, 0)  # so that both nodes exist in the network
    network.solve(source, sink)
    spend(100_000 + 20 * len(gains) + 20 * len(lows) * len(points).bit_length())
    flows = network.flows(forward_arcs)
    flows[used] -= network.flows(backward_arcs)
    inside = np.zeros(len(gains) + 2, bool)
    inside[network.get_source_side_min_cut()] = True
    return inside[: len(gains)], flows
