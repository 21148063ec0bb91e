"""The engine `fooling`: lower bounds on Cost from hypotheses of which no two can share a leaf.

A strategy of depth d has at most 2^d leaves, so a fooling set of more hypotheses refutes that depth. This is the
strongest bound where no single hypothesis is hard to specify, as for halfspaces of few features at a small ε.
"""

from functools import partial

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.errors import Fault
from exactaudit.minimax.lower.fooling import FoolingSet, grow, new_set
from exactaudit.minimax.lower.index import NONE, Index, bytes_per_hypothesis, new_index
from exactaudit.minimax.proof import Lemma, Proof, Refutation
from exactaudit.minimax.sample import Sampler
from exactaudit.minimax.settings import Settings

DEEPEST = 14  # that is tried. A step takes time in proportion to the set, so a larger one would take hours
DEEPEST_CERTIFIED = 11  # since the proof has a conflict for each two members
LARGEST_FOR_A_MEAN = 1 << 13  # whose bound by entropy takes the set as one group
MOST_INDEXED = 1_000_000
SLICE_TICKS = 5_000_000
FIRST_TICKS = 2_000  # for each hypothesis, or one slice if that is less, before the pace is first noted
DOUBLINGS = 6  # of its work. The engine rests unless the set would be large enough by then, at its latest pace


class Fooling:
    def __init__(self, sampler: Sampler, settings: Settings) -> None:
        self.sampler = sampler
        self.problem = problem = sampler.oracle.problem
        each = bytes_per_hypothesis(problem.size, len(problem.question.tolerances))
        self._most_indexed = max(4, min(MOST_INDEXED, settings.room // 8 // each))
        self._deepest = DEEPEST_CERTIFIED if settings.certify else DEEPEST
        self._search: tuple[Index, FoolingSet] | None = None
        self._is_from_list = False
        self._slices = 0
        self._sizes: list[int] = []  # after the first slice, and each time that the work has doubled

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        if lower > self._deepest:
            return None
        if self._search is None or (not self._is_from_list and self.sampler.listed is not None):
            self._start(turn.clock_only())
        assert self._search is not None
        index, fooling = self._search
        wanted = (1 << lower) + 1
        while fooling.size[0] < wanted:
            if wanted > len(fooling.ranks) or not self._has_hope(wanted):
                return None
            turn.check()
            grow(index, fooling, wanted, min(SLICE_TICKS, FIRST_TICKS * len(index.rows)))
            spend(20_000 + index.ticks[0])
            self._slices += int(fooling.size[0] < wanted)  # a slice that ends early hardly counts
            if self._slices == 1 << len(self._sizes):
                self._sizes.append(int(fooling.size[0]))
        members = index.by_rank[0, fooling.ranks[:wanted]]
        return Refutation(lower, partial(_proof, index, members, lower))

    def _start(self, clock: Deadline) -> None:
        self._is_from_list = self.sampler.listed is not None
        index = new_index(*self.sampler.spread(self._most_indexed, clock), self.problem.question.tolerances)
        self._search = index, new_set(index, min(len(index.rows), (1 << DEEPEST) + 1), self.sampler.rng)
        self._slices, self._sizes = 0, []

    def _has_hope(self, wanted: int) -> bool:
        if len(self._sizes) < 6:
            return True
        pace = self._sizes[-1] / self._sizes[-4]  # over three doublings
        return bool(self._sizes[-1] * pace ** (DOUBLINGS / 3) >= wanted)


def large_fooling_set(index: Index, rng: np.random.Generator, turn: Deadline) -> Array:
    """Its members, once the turn ends or the latest half of the work has added none."""
    fooling = new_set(index, min(len(index.rows), LARGEST_FOR_A_MEAN), rng)
    slices = useful_slices = 0
    while slices == 0 or (slices < 2 * useful_slices + 2 and not turn.passed):
        size = fooling.size[0]
        grow(index, fooling, len(fooling.ranks), SLICE_TICKS)
        spend(20_000 + index.ticks[0])
        slices += 1
        useful_slices = slices if fooling.size[0] > size else useful_slices
    return index.by_rank[0, fooling.ranks[: fooling.size[0]]]


def _proof(index: Index, members: Array, depth: int) -> Proof:
    from exactaudit.minimax.lower.witnesses import witnesses

    listed = np.zeros(len(index.rows), np.int64)
    listed[: len(members)] = members
    length = witnesses(index, listed, len(members))
    if length == NONE:
        raise Fault("two members of a fooling set can share a leaf")
    return Proof(bits.row_masks(index.rows[listed[:length]]), [Lemma("fooling", depth, list(range(length)))])
