"""The witnesses that an oracle has found, and a cache of what it has proved.

Witnesses are never forgotten. Proofs are, so they only spare other version spaces some solving. A result reads its
proofs from the `VersionSpace` that made them.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from exactaudit import cache_sizes
from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers


class Store:
    """A witness is known by its position, which never changes."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.labelings: list[int] = []
        self.changes = 0
        self._positions: dict[int, int] = {}
        self._tallies: Any = None  # [position, tally], with room to grow
        self._fitting: deque[tuple[Answers, list[int], int]] = deque(maxlen=cache_sizes.WITNESS_SELECTIONS)
        self._proved: dict[Hashable, deque[tuple[Answers, Any]]] = {}

    def __len__(self) -> int:
        return len(self.labelings)

    def __contains__(self, labeling: int) -> bool:
        return labeling in self._positions

    def keep(self, labeling: int) -> int:
        """Take a labeling of the class as a witness, and return its position."""
        if (position := self._positions.setdefault(labeling, len(self))) == len(self):
            tallies = self.problem.tally.of(labeling)
            if position == 0 or position == len(self._tallies):
                self._tallies = np.tile(self._tallies if position else tallies, (2, 1))
            self._tallies[position] = tallies
            self.labelings.append(labeling)
            self.changes += 1
        return position

    def tallies(self, positions: list[int]) -> Array:
        return self._tallies[positions]

    def scores(self, labelings: list[int]) -> Array:
        """Of some witnesses, at least one."""
        return self.problem.question.scores(self.tallies([self._positions[each] for each in labelings]))

    def positions(self, answers: Answers) -> list[int]:
        """The witnesses that fit, sifted from those of a recent subset of the answers."""
        usable = (each for each in self._fitting if each[0].within(answers))
        _, earlier, seen = min(usable, key=lambda each: len(each[1]) - each[2], default=(answers, [], 0))
        ones, asked, labelings = answers.ones, answers.asked, self.labelings
        candidates = [] if answers.clash else [*earlier, *range(seen, len(self))]
        spend(5_000 + 150 * len(candidates))
        fitting = [each for each in candidates if labelings[each] & asked == ones]
        self._fitting.append((answers, fitting, len(self)))
        return fitting

    def witnesses(self, answers: Answers) -> list[int]:
        """The same as labelings."""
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
