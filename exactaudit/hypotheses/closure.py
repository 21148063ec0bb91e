"""The set of greatest gain that holds each point's successors. It is one side of a minimum cut (Picard, 1976)."""

import numpy as np
from ortools.graph.python.max_flow import SimpleMaxFlow

from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.errors import Fault


def best_closure(gains: Array, lows: Array, highs: Array) -> tuple[Array, int]:
    """A flag for each point, and a bound on the gain of any closure. Each of `lows` implies that of `highs`.

    The bound does not rest on the library. Moving gain from a point to a successor makes no closure worse, and once
    the flow has moved it, no set at all beats the sum of the positive gains.
    """
    points, network, (source, sink) = np.flatnonzero(gains), SimpleMaxFlow(), (len(gains), len(gains) + 1)
    steps = network.add_arcs_with_capacity(lows, highs, np.full(len(lows), abs(gains).sum() + 1))
    ends = np.where(gains[points] > 0, source, points), np.where(gains[points] > 0, points, sink)
    network.add_arcs_with_capacity(*ends, abs(gains[points]))
    network.add_arc_with_capacity(source, sink, 0)  # both must exist
    network.solve(source, sink)
    spend(100_000 + 20 * len(gains) + 300 * len(lows))
    moved, flows = gains.copy(), network.flows(steps).clip(min=0)
    np.subtract.at(moved, lows, flows)
    np.add.at(moved, highs, flows)
    inside = np.zeros(len(gains) + 2, bool)
    inside[network.get_source_side_min_cut()] = True
    if (inside[lows] & ~inside[highs]).any():
        raise Fault("a minimum cut is not closed under the implications")
    return inside[: len(gains)], int(moved.clip(min=0).sum())
