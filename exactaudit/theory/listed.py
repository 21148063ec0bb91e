"""The whole version space in hand, as the exact measures need it."""

from exactaudit import limits
from exactaudit.deadline import Deadline
from exactaudit.errors import NothingFits
from exactaudit.milp import Solver
from exactaudit.oracle.listing import Listing
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance


def listed(instance: Instance, deadline: Deadline, solver: Solver | None = None) -> tuple[Oracle, Listing]:
    oracle = Oracle(problem := Problem(instance), solver or Solver())
    listing = oracle.whole_list(limits.LISTED, deadline)
    if not listing.fitting(problem.answers):
        raise NothingFits
    return oracle, listing
