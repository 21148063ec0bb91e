"""Exact optima of objectives whose coefficients have too many bits for a back end.

The back end first solves a rounded objective. Its bound, plus the most that the rounding errors can add, is a valid
bound. A second solve usually shows that no other solution comes near the best one, which proves it optimal.

Otherwise the objective is written as unit·leading + rest, and the search branches on the value of `leading`, which is
called the leading digit. With that digit fixed by a constraint, only `rest` is left to maximise, and it has fewer bits.

Do not carry the digits in variables instead. That would chain the constraints, and each link would multiply the
solver's tolerance by the base, until its optima were false.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from exactaudit.deadline import Deadline
from exactaudit.errors import Fault
from exactaudit.milp.model import Model, Request, Solution, Terms, evaluate


class _Branch(NamedTuple):
    """The solutions whose leading digit is from `low` to `high`, where a limit of None is absent."""

    low: int | None
    high: int | None
    bound: int  # on their objective values


def _divided(terms: Terms, unit: int) -> tuple[Terms, Terms]:
    """Write each coefficient as unit·quotient + remainder, with the nearest quotient. Zeros are left out."""
    quotients = {}
    remainders = {}
    for variable, coefficient in terms.items():
        quotient = (coefficient + unit // 2) // unit
        remainder = coefficient - unit * quotient
        if quotient:
            quotients[variable] = quotient
        if remainder:
            remainders[variable] = remainder
    return quotients, remainders


def _unit_for(magnitude: int, bits: int) -> int:
    """The least power of 2 that leaves at most so many bits when the magnitude is divided by it."""
    return 1 << max(0, magnitude.bit_length() - bits)


def _with_row(model: Model, terms: Terms, low: int | None, high: int | None) -> Model:
    """A copy of the model with one more constraint."""
    restricted = model.copy(Deadline())
    if low is not None or high is not None:
        restricted.add(terms, low=low, high=high)
    return restricted


class Digits:
    """Maximises through a back end's `solve`.

    In every method, `floor` is the value of a known solution. A branch that cannot beat it needs only a bound.
    """

    def __init__(self, solve: Callable[[Model, Request], Solution], back_end: Any, request: Request) -> None:
        self.solve = solve
        self.request = request._replace(floor=None, target=None)  # these are not in the units of a rounded objective
        self.objective_bits = back_end.OBJECTIVE_BITS
        self.digit_bits = back_end.COEFFICIENT_BITS

    def _solve_rounded(self, model: Model, floor: int | None) -> Solution:
        """A good solution and a valid bound. Nothing is lost if the objective already fits the back end."""
        unit = _unit_for(model.span(model.objective), self.objective_bits)
        rounded, errors = _divided(model.objective, unit)
        largest_error = replace(model, objective=errors).ceiling()
        request = self.request._replace(floor=None if floor is None else (floor - largest_error) // unit)
        values, bound = self.solve(replace(model, objective=rounded), request)
        return Solution(values, None if bound is None else unit * bound + largest_error)

    def _no_other_beats(self, model: Model, values: Sequence[int], floor: int) -> bool:
        """Try to prove that no solution beats the floor, among those that differ from `values` in the objective.

        The proof excludes `values` by a no-good cut, which needs all variables of the objective to be binary.
        """
        if any(model.upper[variable] > 1 for variable in model.objective):
            return False
        flips = {variable: 1 - 2 * values[variable] for variable in model.objective}
        others = _with_row(model, flips, low=1 + evaluate(flips, values), high=None)
        bound = self._solve_rounded(others, floor).bound
        return bound is None or bound <= floor

    def maximize(self, model: Model, floor: int | None) -> Solution:
        """The best solution found above the floor, if any, and a bound on all solutions."""
        objective = model.objective
        unit = _unit_for(max(map(abs, objective.values()), default=0), self.digit_bits)
        leading, rest = _divided(objective, unit)
        best = None
        bounds = []  # one for each finished part of the search. Together the parts cover all solutions

        def offer(values: Sequence[int] | None) -> None:
            nonlocal best, floor
            if values is None:
                return
            value = evaluate(objective, values)
            if floor is None or value > floor:
                best = values
                floor = value

        branches = [_Branch(None, None, model.ceiling())]
        while branches:
            branch = branches.pop()
            restricted = _with_row(model, leading, branch.low, branch.high)
            values, bound = self._solve_rounded(restricted, floor)
            if bound is None:
                continue
            bound = min(bound, branch.bound)
            offer(values)
            if values is None or floor is None or bound <= floor or self.request.deadline.passed:
                bounds.append(bound)
                continue
            if self._no_other_beats(restricted, values, floor):
                bounds.append(floor)
                continue

            # Solve this solution's leading digit in full, and leave the lower and higher digits for later.
            digit = evaluate(leading, values)
            fixed = replace(_with_row(model, leading, digit, digit), objective=rest)
            rest_values, rest_bound = self.maximize(fixed, floor - unit * digit)
            if rest_bound is None:
                raise Fault("a solver called a model infeasible that has a solution")
            offer(rest_values)
            bounds.append(min(bound, unit * digit + rest_bound))
            if digit != branch.low:
                branches.append(_Branch(branch.low, digit - 1, bound))
            if digit != branch.high:
                branches.append(_Branch(digit + 1, branch.high, bound))
        return Solution(best, max(bounds, default=None))
