"""The engine `specifying`: lower bounds on Cost from the specifying sets of a few hypotheses.

If some hypothesis, the *centre*, has no specifying set of k points, then Cost is above k. The `specifying` package
explains that bound and decides it. This module chooses the centres. Hypotheses near a constant labeling or near the
majority vote have many close neighbours, each of which few points refute, so their sets tend to be the largest.

The invariant is that a refutation uses only hypotheses of the version space. Any subset of them gives a valid bound, so
a class that is not enumerated needs only those near the centre.
"""

import math
from contextlib import suppress

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.milp import Solver
from exactaudit.minimax.proof import Lemma, Proof, Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.shared import Shared
from exactaudit.oracle.problem import Problem
from exactaudit.specifying import nearby
from exactaudit.specifying.hitting import CoverSolvers
from exactaudit.specifying.listed import Listed
from exactaudit.specifying.windows import Centre, Core

MILP_WORK = 0.5  # a turn that is shorter would go to loading a MILP solver, so it uses none


def decide(centre: Centre, most: int, solver: Solver, settings: Settings, turn: Deadline) -> Refutation | list[int]:
    """A specifying set of at most `most` points, or a refutation of that depth."""
    solvers = CoverSolvers(solver if turn.work_left >= MILP_WORK else None, settings.most_terms)
    found = centre.specify(most, turn, solvers)
    if not isinstance(found, Core):
        return found
    rows = centre.listed.rows[found.members]
    lemma = Lemma("cover", most, list(range(len(rows))))
    return Refutation(most, lambda: Proof(bits.row_masks(rows), [lemma]), found.solver)


def centre_at(index: int, rows: Array, scores: Array, problem: Problem) -> Centre:
    listed = Listed.around(index, rows, scores, problem)
    return Centre(listed, listed.everyone, rows[index])


def majority(rows: Array, size: int) -> int:
    """The majority vote of up to 500 evenly spaced hypotheses."""
    voters = bits.unpack(rows[:: len(rows) // 500 + 1], size)
    return bits.from_flags(voters.mean(axis=0) > 0.5)


class ListedCovers:
    """For an enumerated version space.

    The centres are the hypotheses nearest to the two constants and to the majority vote, and the two extremes.
    """

    def __init__(
        self, rows: Array, scores: Array, problem: Problem, solver: Solver, settings: Settings, shared: Shared
    ) -> None:
        self.shared = shared
        self.rows = rows
        self.scores = scores
        self.problem = problem
        self.solver = solver
        self.settings = settings
        labelings = bits.rows_of([0, problem.everything, majority(rows, problem.size)], problem.size)
        # A labeling is replaced by the centre nearest to it when it first comes up.
        self._waiting: list[Array | Centre] = [*labelings, rows[0], rows[-1]]
        self._used: set[int] = set()  # the positions of the centres so far

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        """A centre is finished once it has a set as small as the lower bound. One whose turn ends goes last."""
        while (centre := self._next_centre()) is not None:
            try:
                found = self._shrink_set(centre, lower, upper, turn) or decide(
                    centre, lower, self.solver, self.settings, turn
                )
            except DeadlinePassed:
                self._waiting.append(self._waiting.pop(0))
                raise
            if isinstance(found, Refutation):
                return found
            self.shared.add_hint(bits.row_mask(centre.row), found)
            del self._waiting[0]
        return None

    def _shrink_set(self, centre: Centre, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        """Give `descent` a hint with which it may beat the upper bound. That needs a set of fewer points."""
        if centre.least_set is not None and len(centre.least_set) < upper:
            return None
        most, attempt = upper - 1, turn.within(math.inf, share=1 / 2)
        with suppress(DeadlinePassed):
            while most > lower:
                found = decide(centre, most, self.solver, self.settings, attempt)
                if isinstance(found, Refutation):
                    return found
                self.shared.add_hint(bits.row_mask(centre.row), found)
                most = len(found) - 1
        return None

    def _next_centre(self) -> Centre | None:
        while self._waiting:
            first = self._waiting[0]
            if isinstance(first, Centre):
                return first
            spend(4 * self.rows.size)
            index = int(nearby.distances(self.rows, np.arange(len(self.rows)), first).argmin())
            if index in self._used:
                del self._waiting[0]
            else:
                self._used.add(index)
                self._waiting[0] = centre_at(index, self.rows, self.scores, self.problem)
        return None
