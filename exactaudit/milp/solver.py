"""Exact solves on inexact back ends.

Every solution is checked against the model in integers, and every bound against that solution. Beyond those checks, a
bound depends on the back end being right. An objective with too many bits for the back end goes through `digits.py`.
"""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.errors import Fault, InputError, near_matches
from exactaudit.milp.digits import Digits
from exactaudit.milp.model import Model, Request, Solution, evaluate

# A back end is a module with `solve(model, request, name)`, `refusal(name)`, OBJECTIVE_BITS and COEFFICIENT_BITS. A key
# that ends in a colon takes any name after it.
BACK_ENDS = {
    "cpsat": "exactaudit.milp.cpsat",
    "cbc": "exactaudit.milp.cbc",
    "pulp:PULP_CBC_CMD": "exactaudit.milp.cbc",
    "pulp:COIN_CMD": "exactaudit.milp.cbc",
    "pulp:": "exactaudit.milp.any_pulp",
}


def _load(name: str) -> Any:
    """Import the back end of a solver's name."""
    prefix, colon, _ = name.partition(":")
    module = BACK_ENDS.get(name) or BACK_ENDS.get(prefix + colon)
    if module is None:
        names = ["auto", *(f"{key}NAME" if key.endswith(":") else key for key in BACK_ENDS)]
        raise InputError(f"unknown solver {name!r}; {near_matches(name, names)}")
    with loading():
        return import_module(module)


def _refusal(name: str) -> str | None:
    with loading():
        return _load(name).refusal(name)


class Solver:
    """The user's choice of solver, and a count of its solves. With `auto`, whatever needs a MILP runs on CP-SAT."""

    def __init__(self, name: str = "auto", threads: int = 1, seed: int = 0) -> None:
        cause = None if name == "auto" else _refusal(name)
        if cause:
            raise InputError(f"the solver {name} cannot be used: {cause}")
        if not 1 <= threads <= 256:
            raise InputError(f"threads must be from 1 to 256, not {threads}")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"the seed must be a whole number, zero or more, not {seed!r}")
        self.automatic = name == "auto"
        self.name = "cpsat" if self.automatic else name
        self.threads = threads
        self.seed = int(seed)
        self.calls = 0
        self.used: dict[str, None] = {}  # the back ends that have run

    @property
    def coefficient_limit(self) -> int:
        """The largest coefficient that a constraint may safely have."""
        return 1 << int(_load(self.name).COEFFICIENT_BITS)

    def preferring(self, back_end: str) -> str:
        """The given back end if the user chose `auto` and it can run here, and otherwise this solver's own."""
        return back_end if self.automatic and not _refusal(back_end) else self.name

    def solve(
        self,
        model: Model,
        deadline: Deadline,
        *,
        floor: int | None = None,
        target: int | None = None,
        back_end: str | None = None,
    ) -> Solution:
        """Maximise. The bound is valid whenever the solve stops, and equals the solution's value if it finishes.

        The solve may stop early once its bound is at most `floor`, or once a solution reaches `target`.
        """
        name = back_end or self.name
        request = Request(deadline, self.threads, self.seed % (1 << 31), floor, target)
        if model.span(model.objective).bit_length() <= _load(name).OBJECTIVE_BITS:
            return self._checked(name, model, request)
        return Digits(partial(self._checked, name), _load(name), request).maximize(model, None)

    def _checked(self, name: str, model: Model, request: Request) -> Solution:
        """Run a back end once, and raise Fault if its answer contradicts the model or itself."""
        try:
            request.deadline.check()
            self.calls += 1
            self.used[name] = None
            values, bound = _load(name).solve(model, request, name)
        except DeadlinePassed:
            return Solution(None, model.ceiling())
        if values is not None and not model.admits(values):
            raise Fault(f"{name} returned a solution that breaks the model's constraints")
        if values is not None and (bound is None or bound < evaluate(model.objective, values)):
            raise Fault(f"{name} returned a bound below its own solution")
        return Solution(values, None if bound is None else min(bound, model.ceiling()))
