"""Cost as a step function of ε, and its converse."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from exactaudit.deadline import Deadline
from exactaudit.errors import InputError
from exactaudit.milp import Solver
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.minimax.tree import LEAF, Node
from exactaudit.oracle.listing import Listing
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance, checked
from exactaudit.progress import PROGRESS
from exactaudit.result import Result, Status, attempt, common_fields, optimal_if, stopped_because
from exactaudit.theory.listed import listed
from exactaudit.wording import columns, report, show_number, show_rounded


class Step(NamedTuple):
    epsilon: Fraction
    cost: int


@dataclass(frozen=True, repr=False)
class ProfileResult(Result):
    """Each step's Cost holds from its ε up to the next one's. A stopped run lacks the steps at the smallest ε.

    `manipulability[k]` is the least diameter that k queries can guarantee. It goes on until that is 0, or the run ends.
    """

    steps: tuple[Step, ...]
    manipulability: tuple[Fraction, ...]

    def _findings(self) -> str:
        lines = [f"Cost {cost:<5}from ε = {show_number(epsilon)}" for epsilon, cost in self.steps]
        converse = [(str(queries), show_number(diameter)) for queries, diameter in enumerate(self.manipulability)]
        return report(
            self.status != Status.OPTIMAL and f"Cost ?    below the first step ({stopped_because(self.status)})",
            *lines,
            columns(("Queries", "Least diameter that they can guarantee"), converse),
        )


def _widest_leaf(listing: Listing, strategy: Node, alive: int) -> int:
    """The largest range of scores that the strategy leaves among these hypotheses."""
    widest, stack = 0, [(strategy, alive)]
    while stack:
        node, alive = stack.pop()
        lowest, highest = (alive & -alive).bit_length() - 1, alive.bit_length() - 1
        width = int(listing.scores[highest, 0] - listing.scores[lowest, 0]) if alive else 0
        if width <= widest:  # no leaf below is wider than this node
            continue
        if node is LEAF:
            widest = width
        else:
            ones = alive & listing.column(node.point)
            stack += (node.child(0), alive ^ ones), (node.child(1), ones)
    return widest


def _add_least_diameters(
    found: list[Fraction], oracle: Oracle, listing: Listing, most: float, deadline: Deadline
) -> None:
    """Append the least diameter that 0, 1, 2, ... queries can guarantee, until it is 0 or the queries are `most`.

    Say that the best strategy so far has k queries, and that its widest leaf has the width w. The search for Cost is
    run with a tolerance just below w. If Cost is still k, its strategy has a narrower widest leaf, and that takes the
    place of w. If Cost is larger, then w is the least diameter for every number of queries from k to Cost − 1.
    """
    problem, settings = oracle.problem, Settings(oracle.solver.threads)
    alive, scale = listing.fitting(problem.answers), problem.gap.scale
    queries, width = 0, _widest_leaf(listing, LEAF, alive)
    while width > 0 and queries <= most:
        epsilon = Fraction(width - 1, 2 * scale)
        PROGRESS.info(f"Cost is {queries} from ε = {show_rounded(Fraction(width, 2 * scale))}; trying just below that")
        narrower = Oracle(Problem(problem.instance.replace(epsilon=epsilon)), oracle.solver)
        narrower.listing = Listing(listing.rows, narrower.problem, deadline)
        search = Minimax(narrower, problem.answers, settings, known_lower=max(queries, 1))
        try:
            search.run(deadline, most)
        finally:  # a search that is stopped has also refuted every depth below its lower bound
            found += [Fraction(width, scale)] * (int(min(search.lower, most + 1)) - queries)
        queries = search.lower
        width = _widest_leaf(listing, search.strategy, alive)
    if queries <= most:
        found.append(Fraction(0))


def profile(
    instance: Instance,
    *,
    queries: int | None = None,
    exceptions: int | None = None,
    time_limit: float | None = None,
    threads: int = 1,
) -> ProfileResult:
    """Cost for every ε, with exact breakpoints, for a class that can be enumerated. It stops at a Cost of `queries`."""
    deadline, back_end = Deadline(time_limit), Solver(threads=threads)
    if queries is not None and (not isinstance(queries, int) or queries < 0):
        raise InputError(f"queries must be a whole number, zero or more, not {queries!r}")
    instance = checked(instance, exceptions=exceptions)
    if not instance.asked.single_gap:
        raise InputError("profile follows the estimate of one gap; for a verdict or several gaps, run cost at each ε")
    diameters: list[Fraction] = []

    def work() -> None:
        oracle, listing = listed(instance, deadline, back_end)
        _add_least_diameters(diameters, oracle, listing, math.inf if queries is None else queries, deadline)

    ending = attempt(work)
    # A diameter is listed only once a strategy attains it and the search has refuted any smaller one.
    status = optimal_if(ending, bounds_meet=0 in diameters or len(diameters) - 1 == queries)
    steps = tuple(Step(diameter / 2, diameters.index(diameter)) for diameter in sorted(set(diameters)))
    common = common_fields(instance.replace(epsilon=None), status, deadline, back_end)
    return ProfileResult(**common, steps=steps, manipulability=tuple(diameters))
