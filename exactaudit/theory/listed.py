"""Enumerating a class, for the measures that need every hypothesis."""

from exactaudit import limits
from exactaudit.deadline import Deadline
from exactaudit.errors import NothingFits
from exactaudit.milp import Solver
from exactaudit.oracle.listing import Listing
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance


def listed(instance: Instance, deadline: Deadline, solver: Solver | None = None) -> tuple[Oracle, Listing]:
    """An oracle for the instance, and the list of its whole class. Raises NothingFits if no hypothesis fits."""
    problem = Problem(instance)
    oracle = Oracle(problem, solver or Solver())
    listing = oracle.whole_list(limits.LISTED, deadline)
    if not listing.fitting(problem.answers):
        raise NothingFits
    return oracle, listing
