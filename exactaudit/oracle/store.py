"""The witnesses that an oracle has found, and a cache of what the oracle has proved.

Witnesses are never forgotten. Proofs may be evicted, so the cache only spares other version spaces some solving. A
result reads its proofs from the `VersionSpace` that made them.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from exactaudit import cache_sizes
from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers


class _Selection(NamedTuple):
    """A cached result of `Store.positions`."""

    answers: Answers
    fitting: list[int]
    seen: int  # how many witnesses the store had. Later ones were not tested


class Store:
    """A witness is identified by its position in `labelings`, which never changes."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.labelings: list[int] = []
        self.changes = 0  # counts new witnesses and proofs, so that readers can tell when their memos are stale
        self._positions: dict[int, int] = {}
        self._tallies: Any = None  # [position, tally], with room to grow
        self._fitting: deque[_Selection] = deque(maxlen=cache_sizes.WITNESS_SELECTIONS)
        self._proved: dict[Hashable, deque[tuple[Answers, Any]]] = {}

    def __len__(self) -> int:
        return len(self.labelings)

    def __contains__(self, labeling: int) -> bool:
        return labeling in self._positions

    def keep(self, labeling: int) -> int:
        """Take a labeling of the class as a witness, and return its position."""
        position = self._positions.setdefault(labeling, len(self))
        if position == len(self):
            tallies = self.problem.tally.of(labeling)
            if position == 0:
                self._tallies = np.tile(tallies, (2, 1))
            elif position == len(self._tallies):
                self._tallies = np.tile(self._tallies, (2, 1))  # double the capacity
            self._tallies[position] = tallies
            self.labelings.append(labeling)
            self.changes += 1
        return position

    def tallies(self, positions: list[int]) -> Array:
        return self._tallies[positions]

    def scores(self, labelings: list[int]) -> Array:
        """[witness, axis] the scores of one or more stored labelings."""
        return self.problem.question.scores(self.tallies([self._positions[each] for each in labelings]))

    def positions(self, answers: Answers) -> list[int]:
        """The positions of the witnesses that fit the answers.

        A witness that fits also fits every subset of the answers. So it is enough to test the cached selection of one
        subset, and the witnesses stored since. The selection that leaves the fewest to test is used.
        """
        usable = (each for each in self._fitting if each.answers.within(answers))
        earlier = min(usable, key=lambda each: len(each.fitting) - each.seen, default=_Selection(answers, [], 0))
        candidates = [] if answers.clash else [*earlier.fitting, *range(earlier.seen, len(self))]
        spend(5_000 + 150 * len(candidates))
        ones, asked = answers.ones, answers.asked
        labelings = self.labelings
        fitting = [each for each in candidates if labelings[each] & asked == ones]
        self._fitting.append(_Selection(answers, fitting, len(self)))
        return fitting

    def witnesses(self, answers: Answers) -> list[int]:
        """The labelings of the witnesses that fit the answers."""
        return [self.labelings[each] for each in self.positions(answers)]

    def note(self, subject: Hashable, answers: Answers, proof: Any) -> None:
        """Cache what is proved about every hypothesis that fits these answers."""
        self._proved.setdefault(subject, deque(maxlen=cache_sizes.PROOFS_PER_SUBJECT)).append((answers, proof))
        if len(self._proved) > cache_sizes.PROOF_SUBJECTS:
            del self._proved[next(iter(self._proved))]
        self.changes += 1

    def proved(self, subject: Hashable, answers: Answers) -> Iterator[Any]:
        """The cached proofs that apply. What holds for some answers also holds for more of them."""
        return (proof for earlier, proof in self._proved.get(subject, ()) if earlier.within(answers))
