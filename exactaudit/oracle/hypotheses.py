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

BRANCHING_WORK = 3.0  # to list a version space of a class that has no list


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Distinct labelings by rising μ. With several gaps, μ has a column for each, and rises in the first."""

    labels: Array  # [hypothesis, row or point] booleans
    numerators: Array = field(repr=False)  # [hypothesis, gap]
    denominators: tuple[int, ...] = field(repr=False)

    @cached_property
    def exact_mu(self) -> Array:
        """As Fractions, for comparisons with 2ε."""
        return self._shaped(self.numerators.astype(object) * [Fraction(1, each) for each in self.denominators])

    @cached_property
    def mu(self) -> Array:
        """As floats."""
        return self._shaped(np.column_stack(list(map(exact.quotients, self.numerators.T, self.denominators))))

    def _shaped(self, values: Array) -> Array:
        return values if self.denominators[1:] else values[:, 0]

    def __len__(self) -> int:
        return len(self.labels)


def list_hypotheses(instance: Instance) -> Hypotheses:
    """The hypotheses that give the instance's answers, which with none is all of H. `labels` has a column a row."""
    problem = Problem(instance)
    return hypotheses_that_fit(Oracle(problem, Solver()), problem.answers, Deadline(), problem.point_of_row)


def hypotheses_that_fit(oracle: Oracle, answers: Answers, deadline: Deadline, points: Array) -> Hypotheses:
    problem, most = oracle.problem, min(limits.LISTED, limits.LISTED_BITS // 4 // len(points))
    listing = oracle.list_class(limits.LISTED, deadline)
    rows = listing.select(answers)[0] if listing else _by_branching(oracle, answers, deadline)
    if rows is None or len(rows) > most:
        raise TooLarge(
            "too many hypotheses fit the answers to give them as arrays (see docs/limits.md); "
            "take fewer rows, or in an auditor use context.implied, which needs no list"
        )
    tallies, forms = problem.tally.of_rows(rows, deadline), [gap.form for gap in problem.question.rates.gaps]
    numerators = np.column_stack([form.values(tallies).astype(object) + form.constant for form in forms])
    order = np.argsort(numerators[:, 0], kind="stable")
    labels = bits.unpack(rows[order], problem.size)[:, points]
    return Hypotheses(labels, numerators[order], tuple(form.scale for form in forms))


def _by_branching(oracle: Oracle, answers: Answers, deadline: Deadline) -> Array | None:
    """Beside one witness, every other hypothesis has a first point on which it differs. None if that takes long."""
    turn, found, waiting = deadline.within(BRANCHING_WORK if answers.asked else 0), [], [answers]
    try:
        while waiting:
            turn.check()
            if (witness := oracle.any_hypothesis(part := waiting.pop(), turn)) is not None:
                found.append(witness)
                for point in bits.members(oracle.problem.everything & ~part.asked):
                    waiting.append(part.plus(point, ~witness >> point & 1))
                    part = part.plus(point, witness >> point & 1)
    except DeadlinePassed:
        deadline.check()
        return None
    return bits.rows_of(found, oracle.problem.size)
