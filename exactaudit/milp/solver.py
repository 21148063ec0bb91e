"""Exact solves on inexact back ends: every solution is checked, and long coefficients are taken a digit at a time."""

from importlib import import_module
from typing import Any

import numpy as np

from exactaudit.deadline import Deadline, OutOfTime, loading
from exactaudit.errors import Fault, InputError, near_matches
from exactaudit.milp.model import Model, Request, Solution, evaluate

# A back end is a module with `solve(model, request, name)`, OBJECTIVE_BITS and COEFFICIENT_BITS.
BACK_ENDS = {"cpsat": "exactaudit.milp.cpsat", "cbc": "exactaudit.milp.cbc", "pulp": "exactaudit.milp.any_pulp"}


class Solver:
    """The user's choice of solver, and a count of its solves. With `auto`, whatever needs a MILP runs on CP-SAT."""

    def __init__(self, name: str = "auto", threads: int = 1, seed: int = 0) -> None:
        if name not in ("auto", "cpsat", "cbc") and not name.startswith("pulp:"):
            raise InputError(f"unknown solver {name!r}; {near_matches(name, ['auto', 'cpsat', 'cbc', 'pulp:NAME'])}")
        if not 1 <= threads <= 256:
            raise InputError(f"threads must be from 1 to 256, not {threads}")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"the seed must be a whole number, zero or more, not {seed!r}")
        self.automatic = name == "auto"
        self.name = "cpsat" if self.automatic else name
        self.threads, self.seed = threads, int(seed)
        self.calls = 0
        self.used: dict[str, None] = {}  # the back ends that have run

    @staticmethod
    def _load(name: str) -> Any:
        with loading():
            return import_module(BACK_ENDS[name.partition(":")[0]])

    @property
    def coefficient_limit(self) -> int:
        """The largest coefficient that a constraint may safely have."""
        return 1 << int(self._load(self.name).COEFFICIENT_BITS)

    def preferring(self, back_end: str) -> str:
        """The back end for a model on which `auto` knows that another does better."""
        return back_end if self.automatic else self.name

    def solve(
        self,
        model: Model,
        deadline: Deadline,
        *,
        floor: int | None = None,
        enough: int | None = None,
        back_end: str | None = None,
    ) -> Solution:
        """Maximise. The bound is true whenever the solve stops, and equals the solution's value at the end."""
        name = back_end or self.name
        request = Request(deadline, self.threads, self.seed % (1 << 31), floor, enough)
        if model.span(model.objective).bit_length() <= self._load(name).OBJECTIVE_BITS:
            return self._checked(name, model, request)
        return self._by_digits(name, model, request._replace(floor=None, enough=None))

    def _checked(self, name: str, model: Model, request: Request) -> Solution:
        try:
            request.deadline.check()
            self.calls, self.used[name] = self.calls + 1, None
            values, bound = self._load(name).solve(model, request, name)
        except OutOfTime:
            return Solution(None, model.ceiling())
        if values is not None and not model.admits(values):
            raise Fault(f"{name} returned a solution that breaks the model's constraints")
        if values is not None and (bound is None or bound < evaluate(model.objective, values)):
            raise Fault(f"{name} returned a bound below its own solution")
        return Solution(values, None if bound is None else min(bound, model.ceiling()))

    def _by_digits(self, name: str, model: Model, request: Request) -> Solution:
        """Write the objective as unit·leading + rest, and maximise the leading part.

        The rest is small, so a solution as good as that one has a leading part near the top. A new variable holds how
        near, and takes the leading part's place in an objective with shorter coefficients.
        """
        longest = max(abs(coefficient) for coefficient in model.objective.values()).bit_length()
        unit = 1 << max(0, longest - self._load(name).COEFFICIENT_BITS)
        if unit == 1:
            return self._checked(name, model, request)
        work = model.copy(Deadline())
        work.objective = leading = {variable: c // unit for variable, c in model.objective.items()}
        rest = {variable: c % unit for variable, c in model.objective.items()}
        coarse = self._checked(name, work, request)
        if coarse.bound is None:
            return coarse
        if coarse.values is None or evaluate(leading, coarse.values) < coarse.bound:
            return Solution(coarse.values, min(model.ceiling(), unit * coarse.bound + model.span(rest)))
        least = -((model.span(rest) - evaluate(model.objective, coarse.values)) // unit)
        excess = work.variable(coarse.bound - least)
        work.add({**leading, excess: -1}, low=least, high=least)
        work.objective = {**rest, excess: unit}
        fine = self.solve(work, request.deadline, back_end=name)
        if fine.bound is None:
            raise Fault(f"{name} called a model infeasible that has a solution")
        found = [coarse.values] if fine.values is None else [coarse.values, fine.values[:-1]]
        return Solution(max(found, key=lambda values: evaluate(model.objective, values)), unit * least + fine.bound)
