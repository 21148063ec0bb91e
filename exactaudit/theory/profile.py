"""Cost as a step function of ε, and its converse."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from exactaudit.deadline import Deadline, loading
from exactaudit.errors import InputError, TooLarge
from exactaudit.milp import Solver
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Node
from exactaudit.oracle.listing import Listing
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance, checked
from exactaudit.result import Result, Status, attempt, common_fields, optimal_if, stopped_because
from exactaudit.theory.listed import listed
from exactaudit.wording import columns, report, show_number

MOST_BITS = 1 << 26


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


def _widest_leaf(listing: Listing, node: Node, alive: int) -> int:
    widest, stack = 0, [(node, alive)]
    while stack:
        node, alive = stack.pop()
        if node is not LEAF:
            ones = alive & listing.column(node.point)
            stack += (node.child(0), alive ^ ones), (node.child(1), ones)
        elif alive:
            spread = listing.scores[alive.bit_length() - 1, 0] - listing.scores[(alive & -alive).bit_length() - 1, 0]
            widest = max(widest, int(spread))
    return widest


def profile(
    instance: Instance,
    *,
    queries: int | None = None,
    exceptions: int | None = None,
    time_limit: float | None = None,
    threads: int = 1,
) -> ProfileResult:
    """Cost for every ε, with exact breakpoints, for a class that can be listed. It stops at a Cost of `queries`.

    One search runs from large ε down, so every lemma carries over. At each depth it asks for a strategy whose widest
    leaf is narrower than the last one's, until there is none: that width is the breakpoint.
    """
    deadline, back_end, diameters = Deadline(time_limit), Solver(threads=threads), list[Fraction]()
    if queries is not None and (not isinstance(queries, int) or queries < 0):
        raise InputError(f"queries must be a whole number, zero or more, not {queries!r}")
    if not (instance := checked(instance, exceptions=exceptions)).asked.single_gap:
        raise InputError("profile follows the estimate of one gap; for a verdict or several gaps, run cost at each ε")

    def work() -> None:
        oracle, listing = listed(instance, deadline, back_end)
        problem, alive = oracle.problem, listing.fitting(oracle.problem.answers)
        if alive.bit_count() * problem.size > MOST_BITS:
            raise TooLarge(f"profile takes at most {MOST_BITS:,} hypotheses times points; run cost at each ε instead")
        width, depth, scale = _widest_leaf(listing, LEAF, alive), 0, problem.gap.scale
        diameters.append(Fraction(width, scale))
        if width == 0:
            return
        with loading():
            from exactaudit.minimax.kernel.search import Search
            from exactaudit.minimax.kernel.tables import lay_out
        narrower = Problem(instance.replace(epsilon=Fraction(width - 1, 2 * scale)))
        search = Search(lay_out(*listing.select(problem.answers), narrower), Settings(threads))
        while width > 0 and depth != queries:
            depth += 1
            while width > 0 and isinstance(strategy := search.decide(depth, deadline), Node):
                deadline.check()
                width = _widest_leaf(listing, strategy, alive)
                search.narrow(max(0, width - 1))
            diameters.append(Fraction(width, scale))

    ending = attempt(work)
    # A diameter is listed only once a strategy attains it and the search has refuted any smaller one.
    status = optimal_if(ending, bounds_meet=0 in diameters or len(diameters) - 1 == queries)
    steps = tuple(Step(diameter / 2, diameters.index(diameter)) for diameter in sorted(set(diameters)))
    common = common_fields(instance.replace(epsilon=None), status, deadline, back_end)
    return ProfileResult(**common, steps=steps, manipulability=tuple(diameters))
