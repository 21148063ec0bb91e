"""The model that every back end takes, and the records that pass to and from a back end.

A model maximises a linear objective over integer variables, each between 0 and an upper bound. All data are integers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from exactaudit import limits
from exactaudit.deadline import Deadline
from exactaudit.errors import TooLarge

Terms = Mapping[int, int]  # variable to coefficient


class Constraint(NamedTuple):
    """low ≤ Σ terms ≤ high, where a limit of None is absent."""

    terms: Terms
    low: int | None
    high: int | None


def evaluate(terms: Terms, values: Sequence[int]) -> int:
    return sum(coefficient * values[variable] for variable, coefficient in terms.items())


@dataclass
class Model:
    """Variables are numbered from 0. Building stops with DeadlinePassed once the deadline has passed."""

    deadline: Deadline = field(default_factory=Deadline)
    upper: list[int] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    objective: Terms = field(default_factory=dict)
    size: int = 0  # the number of variables, plus the number of coefficients in the constraints

    def variable(self, upper: int = 1) -> int:
        return self.variables(1, upper)[0]

    def variables(self, count: int, upper: int = 1) -> range:
        self._grow(count)
        self.upper += [upper] * count
        return range(len(self.upper) - count, len(self.upper))

    def add(self, terms: Terms, *, low: int | None = None, high: int | None = None) -> None:
        self._grow(len(terms))
        self.constraints.append(Constraint(terms, low, high))

    def implies(self, premise: int, conclusion: int) -> None:
        """For two binary variables: if the premise is 1, so is the conclusion."""
        self.add({premise: 1, conclusion: -1}, high=0)

    def fix(self, variable: int, value: int) -> None:
        self.add({variable: 1}, low=value, high=value)

    def copy(self, deadline: Deadline) -> "Model":
        return replace(self, deadline=deadline, upper=list(self.upper), constraints=list(self.constraints))

    def span(self, terms: Terms) -> int:
        """An upper bound on the absolute value of the sum of these terms."""
        return sum(abs(coefficient) * self.upper[variable] for variable, coefficient in terms.items())

    def ceiling(self) -> int:
        """The trivial upper bound on the objective, which ignores the constraints."""
        return self.span({variable: max(0, coefficient) for variable, coefficient in self.objective.items()})

    def admits(self, values: Sequence[int]) -> bool:
        """Whether the values are feasible, in exact arithmetic."""
        if not all(0 <= value <= upper for value, upper in zip(values, self.upper, strict=True)):
            return False
        for terms, low, high in self.constraints:
            total = evaluate(terms, values)
            if (low is not None and total < low) or (high is not None and total > high):
                return False
        return True

    def _grow(self, terms: int) -> None:
        self.deadline.check()
        self.size += terms
        if self.size > limits.MODEL_TERMS:
            raise TooLarge(
                f"the MILP would have more than {limits.MODEL_TERMS:,} coefficients; "
                "use fewer features, round them so that rows merge, or take a smaller class"
            )


class Solution(NamedTuple):
    """The best values found, if any, and a bound on the objective. A bound of None proves the model infeasible."""

    values: Sequence[int] | None
    bound: int | None


class Request(NamedTuple):
    """How to run one solve. A back end may stop once its bound is at most `floor` or a value reaches `target`."""

    deadline: Deadline
    threads: int = 1
    seed: int = 0
    floor: int | None = None
    target: int | None = None
