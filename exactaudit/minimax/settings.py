"""What a search may use."""

import re
from typing import NamedTuple

from exactaudit import limits
from exactaudit.errors import InputError
from exactaudit.minimax.parameters import DEFAULTS, Parameters
from exactaudit.oracle.problem import Problem

LIBRARY_BYTES = 215 << 20  # that Python and the libraries take before any search
LEAST_ROOM = 8 << 20
SOLVER_BYTES = 60 << 20  # to load a MILP solver
TERM_BYTES = 300  # for each coefficient of its model


class Settings(NamedTuple):
    threads: int = 1
    memory: int = limits.DEFAULT_MEMORY  # bytes, for the whole process
    certify: bool = False  # keep what a certificate needs
    parameters: Parameters = DEFAULTS

    @property
    def room(self) -> int:
        """The bytes for lists of hypotheses and for witnesses. However low the cap is, a small instance fits."""
        return max(self.memory - LIBRARY_BYTES, LEAST_ROOM)

    @property
    def most_terms(self) -> int:
        """The coefficients of one model."""
        return (self.room - SOLVER_BYTES) // TERM_BYTES

    def most_listed(self, problem: Problem) -> int:
        """At the peak of listing, a hypothesis takes its bookkeeping, five copies of its bits, and its numbers."""
        rates = problem.question.rates
        return self.room // (204 + 5 * problem.size // 8 + 32 * (len(rates.gaps) + max(2, len(rates.each))))

    def most_targets(self, problem: Problem) -> int:
        """For a mean or the randomised optimum, whose searches take more for each hypothesis than its listing does."""
        return min(self.most_listed(problem), max(limits.LISTED, self.room // (800 + 2 * problem.size)))

    def most_searched(self, problem: Problem) -> int:
        """The kernel takes twelve copies on each axis, and for each point a share of two searches' first memos."""
        each = (300 + 12 * problem.size // 8) * len(problem.question.tolerances)
        return max(self.room - 3_200 * problem.size, self.room // 8) // each


def memory_bytes(size: int | str) -> int:
    """A number of bytes, or text such as `512M` or `2GiB`. Units are powers of 1024."""
    if isinstance(size, int) and size > 0:
        return size
    match = re.fullmatch(r"\s*(\d{1,12}(?:\.\d+)?)\s*([kmgt])(?:i?b)?\s*", str(size), re.IGNORECASE)
    if not match or float(match[1]) == 0:
        raise InputError(f"memory must be a size with a unit, such as 512MiB or 2GiB, not {size!r}")
    return int(float(match[1]) * 1024 ** ("kmgt".index(match[2].lower()) + 1))
