"""Nodes for the upper sets of any order. Each end of a node's range is a maximum flow.

The heaviest upper set weighs as much as all the *gains*, which are the positive weights, less the greatest flow that
they can send to the losses above them. The gains that are left with flow to send, and those that they could reroute,
generate that upper set.

A child's range takes two flows, so only the most promising queries get theirs. A query is promising if each of its
answers decides much of the weight on which the node's two extreme hypotheses differ.
"""

from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.compiling import (
    ONE,
    ZERO,
    at,
    bit_at,
    bit_of,
    compiled,
    highest_bit,
    inlined,
    like,
    lowest_bit,
    popcount,
)
from exactaudit.minimax.descent import state
from exactaudit.minimax.descent.choices import take_best
from exactaudit.minimax.descent.ordered import OrderedNodes, Sets, enter, list_members, new_sets, offer_point
from exactaudit.minimax.descent.state import NONE, Memo, Style, Walk
from exactaudit.minimax.descent.walk import walker
from exactaudit.minimax.undecided import Undecided, any_undecided

IDLE_WEIGHT = 0.3  # of a point on which the two extremes agree, in a query's promise. Later extremes may differ there


class Flows(NamedTuple):
    """Apart from the first three fields, this is scratch space."""

    sets: Sets
    signed: Array  # [axis, negative or positive, word] the points whose weight has that sign
    ticks: Array
    spare: Array  # [point] what a gain has still to send, or a loss can still take
    flow: Array  # [loss, gain] valid where `senders` has the gain
    senders: Array  # [loss, word] the gains that send it flow
    hungry: Array  # [word] the losses that can still take flow
    unseen: Array  # [word] the points that the search for a path has not reached
    queue: Array
    previous: Array  # [point] on the path that reached it
    extremes: Array  # [lightest or heaviest, word]
    child: Array  # [word]
    stake: Array  # [point] what deciding it is worth
    promise: Array  # [point]


def _new_flows(order: Undecided) -> Flows:
    size, words = order.decided.shape[1:]
    return Flows(
        sets=new_sets(order),
        signed=np.stack((bits.pack(order.weights < 0), bits.pack(order.weights > 0)), axis=1),
        ticks=np.zeros(1, np.int64),
        spare=np.zeros(size),
        flow=np.empty((size, size)),
        senders=np.zeros((size, words), np.uint64),
        hungry=np.zeros(words, np.uint64),
        unseen=np.zeros(words, np.uint64),
        queue=np.zeros(size, np.int64),
        previous=np.zeros(size, np.int64),
        extremes=np.zeros((2, words), np.uint64),
        child=np.zeros(words, np.uint64),
        stake=np.zeros(size),
        promise=np.zeros(size),
    )


@inlined
def _augment(flows: Flows, source: int, sink: int) -> None:
    """Send as much as the path in `previous` can take. It goes up from a gain, and back along flow from a loss."""
    amount = min(flows.spare[source], flows.spare[sink])
    gain = flows.previous[sink]
    while gain != source:
        amount = min(amount, flows.flow[flows.previous[gain], gain])
        gain = flows.previous[flows.previous[gain]]
    loss = sink
    while loss != NONE:
        gain = flows.previous[loss]
        flows.flow[loss, gain] = amount + (flows.flow[loss, gain] if bit_at(flows.senders[loss], gain) else 0.0)
        flows.senders[loss, gain >> 6] |= bit_of(gain)
        loss = flows.previous[gain]
        if loss != NONE:
            flows.flow[loss, gain] -= amount
            if flows.flow[loss, gain] == 0:
                flows.senders[loss, gain >> 6] &= ~bit_of(gain)
    flows.spare[source] -= amount
    flows.spare[sink] -= amount
    if flows.spare[sink] == 0:
        flows.hungry[sink >> 6] &= ~bit_of(sink)


@inlined
def _reach(flows: Flows, origin: int, word: int, reached: int, length: int) -> int:
    """Put the unseen points of this word into the queue, which has this length. Return its new length."""
    reached &= flows.unseen[word]
    flows.unseen[word] ^= reached
    while reached != ZERO:
        point = 64 * word + lowest_bit(reached)
        reached &= reached - ONE
        flows.previous[at(point)] = origin
        flows.queue[at(length)] = point
        length += 1
    return length


@inlined
def _find_sink(flows: Flows, source: int, losses: Array) -> int:
    """A hungry loss that a path from the source reaches, or NONE. After NONE, the points reached stay seen for good."""
    above, words = flows.sets.order.decided[1], len(losses)
    length = _reach(flows, NONE, source >> 6, bit_of(source), 0)
    place, sink = 0, NONE
    while place < length and sink == NONE:
        point = flows.queue[at(place)]
        place += 1
        if bit_at(losses, point):
            for word in range(words):
                length = _reach(flows, point, word, flows.senders[at(point), word], length)
            continue
        for word in range(point >> 6, words):
            takers = above[at(point), word] & flows.hungry[word]
            if takers != ZERO:
                sink = 64 * word + lowest_bit(takers)
                flows.previous[sink] = point
                break
        if sink == NONE:
            for word in range(point >> 6, words):
                length = _reach(flows, point, word, above[at(point), word] & losses[word], length)
    flows.ticks[0] += 6 + place * (2 + words) + length
    if sink != NONE:
        for point in flows.queue[:length]:
            flows.unseen[at(point >> 6)] |= bit_of(point)
    return sink


@inlined
def _extreme(flows: Flows, points: Array, axis: int, heaviest: int) -> float:
    """The greatest weight of an upper set of these points, or the negative of the least."""
    weights = flows.sets.order.weights[axis]
    gains, losses = flows.signed[axis, heaviest], flows.signed[axis, 1 - heaviest]
    for word in range(len(points)):
        flows.unseen[word] = points[word]
        left = flows.hungry[word] = points[word] & losses[word]
        while left != ZERO:
            loss = at(64 * word + lowest_bit(left))
            left &= left - ONE
            flows.spare[loss] = abs(weights[loss])
            for other in range(len(points)):
                flows.senders[loss, other] = ZERO
            flows.ticks[0] += 4 + len(points)
    total = 0.0
    for word in range(len(points) - 1, -1, -1):  # high gains have the fewest losses to choose from, so they go first
        left = points[word] & gains[word]
        while left != ZERO:
            gain = 64 * word + highest_bit(left)
            left ^= bit_of(gain)
            flows.spare[gain] = abs(weights[gain])
            while flows.spare[gain] > 0:
                sink = _find_sink(flows, gain, losses)
                if sink == NONE:
                    break
                _augment(flows, gain, sink)
            total += flows.spare[gain]
    return total


@inlined
def _add_stakes(flows: Flows, level: int, members: Array, axis: int) -> None:
    """Add what deciding each point is worth on this axis."""
    order, left = flows.sets.order, flows.sets.left[level]
    width = 0.0
    for heaviest in range(2):
        width += _extreme(flows, left, axis, heaviest)
        for word in range(len(left)):
            flows.extremes[heaviest, word] = ZERO
        for point in members:
            if not bit_at(flows.unseen, point):
                for word in range(point >> 6, len(left)):
                    flows.extremes[heaviest, word] |= order.decided[1, point, word]
    if width <= order.tolerances[axis]:
        return
    for point in members:
        differs = bit_at(flows.extremes[1], point) - bit_at(flows.extremes[0], point)
        flows.stake[point] += order.weights[axis, point] * differs + IDLE_WEIGHT * abs(order.weights[axis, point])


@inlined
def _find_promises(flows: Flows, level: int, members: Array) -> None:
    decided, left = flows.sets.order.decided, flows.sets.left[level]
    for point in members:
        flows.stake[point] = flows.promise[point] = 0.0
    for axis in range(len(flows.signed)):
        _add_stakes(flows, level, members, axis)
    for point in members:
        # Until its own turn, a point's promise collects the stakes of the points below it.
        after_zero, after_one = flows.promise[point] + flows.stake[point], 0.0
        for word in range(point >> 6, len(left)):
            above = decided[1, point, word] & left[word]
            flows.ticks[0] += 6 + 2 * popcount(above)
            while above != ZERO:
                other = at(64 * word + lowest_bit(above))
                above &= above - ONE
                after_one += flows.stake[other]
                flows.promise[other] += flows.stake[point]
        flows.promise[point] = min(after_zero, after_one) + 0.1 * max(after_zero, after_one)


@inlined
def _measure_child(flows: Flows, level: int, point: int, label: int, power: float) -> None:
    order, child = flows.sets.order, flows.child
    size = 0
    for word in range(len(child)):
        child[word] = flows.sets.left[level, word] & ~order.decided[label, point, word]
        size += popcount(child[word])
    for axis in range(len(flows.signed)):
        excess = -order.tolerances[axis]
        for heaviest in range(2):
            excess += _extreme(flows, child, axis, heaviest)
        flows.sets.hardness[label, point] += max(excess, 0.0) * size**power


@inlined
def _next_query(flows: Flows, level: int, depth: int, tried: int, known_point: int, style: Style) -> int:
    sets = flows.sets
    if tried == 0:
        members = sets.members[: list_members(sets, level)]
        _find_promises(flows, level, members)
        if known_point != NONE:
            flows.promise[known_point] = np.inf
        sets.choices.left[level] = 0
        for _ in range(min(style.breadth, len(members))):
            best = members[0]
            for point in members:
                if flows.promise[point] > flows.promise[best]:
                    best = point
            flows.promise[best] = -np.inf
            flows.ticks[0] += 100 + len(members)
            for label in range(2):
                _measure_child(flows, level, best, label, style.size_power)
            offer_point(sets, level, depth, best, known_point)
    return take_best(sets.choices, level)


_walk_on = inlined(walker(enter, _next_query))


@compiled(like(_new_flows(any_undecided()), *state.any_walk(), 0))
def _advance(flows: Flows, walk: Walk, memo: Memo, style: Style, last_tick: int) -> None:
    _walk_on(flows, walk, memo, style, last_tick)


def closure_nodes(order: Undecided) -> OrderedNodes:
    """The flows take up to 8 bytes for each two points."""
    return OrderedNodes(_advance, _new_flows(order), node_ticks=10_000 + 100 * len(order.points))
