"""Hypotheses that stand in for the version space, for lower bounds. Any subset of it gives a valid one."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.minimax.shared import Shared
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers
from exactaudit.specifying import nearby

CONTENDERS = 2_000  # that are drawn at each end, if there is no list
SUBCUBE_TRIES = 4
SUBCUBE_WORK = 0.3  # for each try
CHUNK_ROWS = 1 << 20


class Sample(NamedTuple):
    """Distinct hypotheses, sorted by their first score."""

    rows: Array
    scores: Array


class Sampler:
    def __init__(self, oracle: Oracle, answers: Answers, shared: Shared, rng: np.random.Generator) -> None:
        self.oracle = oracle
        self.answers = answers
        self.shared = shared
        self.rng = rng
        self._fixed_share = 0.5  # of the points, in a subcube

    @property
    def listed(self) -> Array | None:
        """Every hypothesis of the version space, sorted along one axis, if there is such a list by now."""
        if self.oracle.listing:
            return self.oracle.listing.select(self.answers)[0]
        long_list = self.shared.long_list
        return long_list and long_list.rows[: long_list.starts[1]]

    def spread(self, most: int, clock: Deadline) -> Sample:
        """Up to `most` hypotheses from all over the version space. Those with extreme scores are all kept."""
        rows = self.listed
        if rows is None:
            rows = self.oracle.contenders(self.answers, min(CONTENDERS, most // 4), self.rng, clock)
            conflict = VersionSpace(self.oracle, self.answers, clock).conflict() or ()
            known = [*conflict, *self.oracle.store.witnesses(self.answers)[-(most // 4) :]]
            rows = np.vstack((rows, bits.rows_of(known, self.oracle.problem.size)))
            return self.of(rows[bits.first_of_each(rows)], clock)
        if len(rows) > most:
            # The places thin out towards the middle of the list, where scores are common.
            from_end = (np.linspace(0, 1, most // 2) ** 3 * (len(rows) // 2 - most // 2)).astype(np.int64)
            from_end += np.arange(most // 2)
            rows = rows[np.concatenate((from_end, len(rows) - 1 - from_end[::-1][from_end[::-1] < len(rows) // 2]))]
        return self.of(rows, clock)

    def around(self, anchor: Array, most: int, clock: Deadline) -> Sample:
        """Up to `most` hypotheses near one, which is among them."""
        rows = self.listed
        if rows is None:
            rows = self._subcube(bits.row_mask(anchor), most, clock)
        if rows is None:
            rows = np.vstack((anchor, self.spread(most, clock).rows))
            rows = rows[bits.first_of_each(rows)]
        return self.of(rows if len(rows) <= most else self._nearest(rows, anchor, most, clock), clock)

    def _subcube(self, anchor: int, most: int, clock: Deadline) -> Array | None:
        """The hypotheses that agree with the anchor on random points. Their number adapts from call to call."""
        size = self.oracle.problem.size
        for _ in range(SUBCUBE_TRIES):
            fixed = bits.mask_of(self.rng.permutation(size)[: int(self._fixed_share * size)])
            answers, rows = self.answers.union(Answers.on(anchor, fixed)), None
            with suppress(DeadlinePassed):
                rows = self.oracle.enumerate(answers, most, clock.within(SUBCUBE_WORK))
            if rows is not None:
                self._fixed_share *= 0.8 if len(rows) < most // 4 else 1
                return rows
            self._fixed_share += min(self._fixed_share, 1 - self._fixed_share) / 4
        return None

    def _nearest(self, rows: Array, anchor: Array, most: int, clock: Deadline) -> Array:
        kept = rows[:0]
        reach = self.oracle.problem.size
        for start in range(0, len(rows), CHUNK_ROWS):
            clock.check()
            chunk = rows[start : start + CHUNK_ROWS]
            spend(len(chunk) * (3 + rows.shape[1]))
            kept = np.vstack((kept, chunk[nearby.distances(chunk, np.arange(len(chunk)), anchor) <= reach]))
            if len(kept) > most:
                distances = nearby.distances(kept, np.arange(len(kept)), anchor)
                nearest = np.argpartition(distances, most - 1)[:most]
                kept, reach = kept[nearest], distances[nearest].max() - 1
                spend(15 * len(distances))
        return kept

    def of(self, rows: Array, clock: Deadline) -> Sample:
        scores = self.oracle.problem.scores(rows, clock)
        order = np.argsort(scores[:, 0], kind="stable")
        spend(30 * len(rows))
        return Sample(rows[order], scores[order])
