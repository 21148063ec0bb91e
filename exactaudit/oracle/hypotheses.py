"""A version space as plain arrays, for users' own auditors and analyses."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactaudit import bits, exact, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import TooLarge
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Answers

BRANCHING_WORK = 3.0  # work for enumerating by oracle calls. More reaches larger version spaces, but refuses later


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Distinct labelings in order of increasing μ. With several gaps, μ has a column for each, and the first sorts."""

    labels: Array  # [hypothesis, row or point] booleans
    numerators: Array = field(repr=False)  # [hypothesis, gap]
    denominators: tuple[int, ...] = field(repr=False)

    @cached_property
    def exact_mu(self) -> Array:
        """μ as Fractions, for comparisons with 2ε."""
        return self._shaped(self.numerators.astype(object) * [Fraction(1, each) for each in self.denominators])

    @cached_property
    def mu(self) -> Array:
        """μ as floats."""
        return self._shaped(np.column_stack(list(map(exact.quotients, self.numerators.T, self.denominators))))

    def _shaped(self, values: Array) -> Array:
        return values if len(self.denominators) > 1 else values[:, 0]

    def __len__(self) -> int:
        return len(self.labels)


def list_hypotheses(instance: Instance) -> Hypotheses:
    """The hypotheses that give the instance's answers, or all of H if it has none. `labels` has a column per row."""
    problem = Problem(instance)
    return hypotheses_that_fit(Oracle(problem, Solver()), problem.answers, Deadline(), problem.point_of_row)


def hypotheses_that_fit(oracle: Oracle, answers: Answers, deadline: Deadline, points: Array) -> Hypotheses:
    """The version space, with a column of labels for each entry of `points`. Raises TooLarge if it is too large."""
    problem = oracle.problem
    most = min(limits.LISTED, limits.LISTED_BITS // 4 // len(points))
    listing = oracle.list_class(limits.LISTED, deadline)
    rows = listing.select(answers)[0] if listing else _by_branching(oracle, answers, deadline)
    if rows is None or len(rows) > most:
        raise TooLarge(
            "too many hypotheses fit the answers to give them as arrays (see docs/limits.md); "
            "take fewer rows, or in an auditor use context.implied, which needs no list"
        )
    tallies = problem.tally.of_rows(rows, deadline)
    forms = [gap.form for gap in problem.question.rates.gaps]
    numerators = np.column_stack([form.values(tallies).astype(object) + form.constant for form in forms])
    order = np.argsort(numerators[:, 0], kind="stable")
    labels = bits.unpack(rows[order], problem.size)[:, points]
    return Hypotheses(labels, numerators[order], tuple(form.scale for form in forms))


def _by_branching(oracle: Oracle, answers: Answers, deadline: Deadline) -> Array | None:
    """Enumerate a version space by oracle calls. Return None if there are no answers, or if it takes too much work.

    Take any witness of a part of the version space. Every other hypothesis in that part has a first point on which it
    differs from the witness. Splitting by that point gives disjoint parts, so each hypothesis is found exactly once.
    """
    turn = deadline.within(BRANCHING_WORK if answers.asked else 0)
    found = []
    waiting = [answers]
    try:
        while waiting:
            turn.check()
            part = waiting.pop()
            witness = oracle.any_hypothesis(part, turn)
            if witness is None:
                continue
            found.append(witness)
            for point in bits.members(oracle.problem.everything & ~part.asked):
                label = witness >> point & 1
                waiting.append(part.plus(point, 1 - label))
                part = part.plus(point, label)
    except DeadlinePassed:
        deadline.check()
        return None
    return bits.rows_of(found, oracle.problem.size)
