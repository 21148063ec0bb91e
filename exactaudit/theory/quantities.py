"""The measures of one instance, each exact. None is computed with the help of a claim that relates them."""

import math
from fractions import Fraction
from functools import cached_property

from exactaudit import exact
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.milp import Solver
from exactaudit.minimax.objectives import bounds_on
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.problem.bounds import Interval
from exactaudit.problem.instance import Instance
from exactaudit.specifying.measures import ExtendedSpecifying, Nonadaptive, SetFinder, Specifying
from exactaudit.theory.listed import listed
from exactaudit.theory.packing import packing_depth

EXPECTED_WORK = 5.0  # for the mean and for the randomised optimum, where bounds will do

Search = Minimax | Specifying | ExtendedSpecifying | Nonadaptive


class Quantities:
    """Each measure is worked out on first use. This is what a conjecture receives."""

    def __init__(self, instance: Instance, deadline: Deadline | None = None, solver: Solver | None = None) -> None:
        self.instance = instance
        self.epsilon = instance.epsilon
        self.deadline = deadline or Deadline()
        self.oracle, listing = listed(instance, self.deadline, solver)
        problem, solver = self.oracle.problem, self.oracle.solver
        rows, self._scores = listing.select(problem.answers)
        self.hypotheses = len(rows)
        self.points = problem.size
        tallies = listing.tallies[listing.members(problem.answers)]
        gaps = [gap.form for gap in problem.question.rates.gaps]
        self.diameter = max(Fraction(exact.width(gap.values(tallies)), gap.scale) for gap in gaps)
        finder = SetFinder(rows, self._scores, problem, solver)
        # Each has `lower` and `upper`, and can be run again after a deadline.
        self.searches: dict[str, Search] = {
            "cost": Minimax(self.oracle, problem.answers, Settings(solver.threads)),
            "specifying": Specifying(finder),
            "nonadaptive": Nonadaptive(finder),
            "extended_specifying": ExtendedSpecifying(finder),
        }

    def _solved(self, name: str) -> int:
        self.searches[name].run(self.deadline)
        return self.searches[name].upper

    @cached_property
    def cost(self) -> int:
        return self._solved("cost")

    @cached_property
    def specifying(self) -> int:
        return self._solved("specifying")

    @cached_property
    def extended_specifying(self) -> int:
        search = self.searches["extended_specifying"]
        assert isinstance(search, ExtendedSpecifying)
        search.lower = max(search.lower, self.specifying)  # the hypotheses are labelings too, and the hardest ones
        return self._solved("extended_specifying")

    @cached_property
    def nonadaptive(self) -> int:
        return self._solved("nonadaptive")

    @cached_property
    def packing(self) -> int:
        return self.packing_before(self.deadline)

    def packing_before(self, deadline: Deadline) -> int:
        return packing_depth(self._scores, self.oracle.problem.question, self.oracle.solver, deadline)

    @cached_property
    def mean(self) -> Fraction:
        return self._expected("mean")

    @cached_property
    def randomized(self) -> Fraction:
        return self._expected("randomized")

    def _expected(self, objective: str) -> Fraction:
        low, high = self.bounds(objective, math.inf)
        if low < high:
            raise DeadlinePassed
        return low

    def bounds(self, objective: str, work: float = EXPECTED_WORK) -> Interval:
        """On the mean or the randomised optimum, which can take far longer than the others."""
        bounds = bounds_on(objective, self.oracle, self.deadline.within(work))
        if bounds.width:
            self.deadline.check()
        return bounds
