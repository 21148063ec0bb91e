"""A lower bound on the least mean from the entropy of a strategy's leaves.

The mean depth of a binary tree is at least the entropy of its leaves. So a target costs at least log₂(W / M) on
average, where W is the weight of all targets, and M is any bound on the weight in that target's leaf.

Finding M takes a test for each two targets. But a strategy's total is the sum of its totals on any *groups* into which
the targets are divided, and a group needs only the pairs within it. A group of a few times as many targets as there
are leaves loses little. So the groups start small and are merged, and the bound is valid after every group.
"""

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.minimax.average.targets import Targets
from exactaudit.minimax.lower.entropy import link, weigh_leaves

FIRST_GROUP = 64  # targets, at most
MERGED = 4  # groups become one
LARGEST_GROUP = 1 << 13
PAIRS_PER_SLICE = 1 << 16  # between two looks at the deadline
WEIGHT_BITS = 40  # of a group's weights, which are rounded down. That leaves out some weight, and so is sound
UNIT_BITS = 20  # of a logarithm's fraction. It is rounded down, and a further 2⁻⁴⁰ covers the error of floats


class LeafEntropy:
    def __init__(self, targets: Targets, weights: Array) -> None:
        self.index = targets.index
        self.weights = weights[self.index.origin]
        self._support = np.flatnonzero(self.weights)  # alike targets are neighbours here, so they get different groups
        count = 1
        while count * FIRST_GROUP < len(self._support):
            count *= MERGED
        self._totals = np.zeros(count, object)  # [group] in units of 2^−UNIT_BITS
        self._sum = 0
        self._next = 0  # the group to work on

    @property
    def total(self) -> int:
        """No strategy has a smaller sum of weight times queries."""
        return -(-self._sum >> UNIT_BITS)

    def improve(self, turn: Deadline) -> bool:
        """Work on one group, or return False if the groups are as large as they will get.

        A group cannot be resumed, so it may outlast the turn.
        """
        turn.check()
        if self._next == len(self._totals):
            if len(self._totals) == 1 or MERGED * len(self._support) > LARGEST_GROUP * len(self._totals):
                return False
            self._totals, self._next = self._totals.reshape(MERGED, -1).sum(axis=0), 0
        group = self._support[self._next :: len(self._totals)]
        gain = max(0, self._total_of(group, turn.clock_only()) - self._totals[self._next])
        self._totals[self._next] += gain
        self._sum += gain
        self._next += 1
        return True

    def _total_of(self, group: Array, clock: Deadline) -> int:
        index = self.index
        group = group[np.argsort(index.rank[group, 0])]
        shift = max(0, int(self.weights[group].sum()).bit_length() - WEIGHT_BITS)
        weights = (self.weights[group] >> shift).astype(np.int64)
        graph = np.zeros((len(group), bits.words_for(len(group))), np.uint64)
        heaviest = np.empty(len(group), np.int64)
        step = PAIRS_PER_SLICE // len(group)
        for first in range(0, len(group), step):
            clock.check()
            last = min(first + step, len(group))
            index.ticks[0] = 0
            link(index, group, graph, first, last)
            spend(30_000 + index.ticks[0])
        for first in range(0, len(group), step):
            clock.check()
            spend(weigh_leaves(graph, weights, heaviest, first, min(first + step, len(group))) // 2)
        queries = np.log2(weights.sum() / heaviest.clip(min=1)) - 2.0**-40
        units = np.floor(queries * 2**UNIT_BITS).astype(np.int64).clip(min=0)
        return int(weights.astype(object) @ units.astype(object)) << shift
