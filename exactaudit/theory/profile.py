"""Cost as a step function of ε."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from exactaudit.deadline import Deadline, loading
from exactaudit.errors import InputError, TooLarge
from exactaudit.milp import Solver
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Node
from exactaudit.oracle.listing import Listing
from exactaudit.problem.instance import Instance, checked
from exactaudit.problem.problem import Problem
from exactaudit.result import Result, Status, attempt, common_fields, stopped_because
from exactaudit.theory.listed import listed
from exactaudit.wording import report, show_number

MOST_BITS = 1 << 26


class Step(NamedTuple):
    epsilon: Fraction
    cost: int


@dataclass(frozen=True, repr=False)
class ProfileResult(Result):
    """Each step's Cost holds from its ε up to the next one's. A stopped run lacks the steps at the smallest ε."""

    steps: tuple[Step, ...]

    def _findings(self) -> str:
        lines = [f"Cost {cost:<5}from ε = {show_number(epsilon)}" for epsilon, cost in self.steps]
        return report(
            self.status != Status.OPTIMAL and f"Cost ?    below the first step ({stopped_because(self.status)})", *lines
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
    instance: Instance, *, solver: str = "auto", time_limit: float | None = None, threads: int = 1
) -> ProfileResult:
    """Cost for every ε, with exact breakpoints, for a class that can be listed.

    One search runs from large ε down, so every lemma carries over. At each depth it asks for a strategy whose widest
    leaf is narrower than the last one's, until there is none: that width is the breakpoint. It solves no MILP,
    whichever solver is named.
    """
    deadline, back_end, steps = Deadline(time_limit), Solver(solver, threads), list[Step]()
    if not checked(instance).asked.single_gap:
        raise InputError("profile follows the estimate of one gap; for a verdict or several gaps, run cost at each ε")

    def work() -> None:
        oracle, listing = listed(instance, deadline, back_end)
        problem, alive = oracle.problem, listing.fitting(oracle.problem.answers)
        if alive.bit_count() * problem.size > MOST_BITS:
            raise TooLarge(f"profile takes at most {MOST_BITS:,} hypotheses times points; run cost at each ε instead")
        width, depth, scale = _widest_leaf(listing, LEAF, alive), 0, problem.gap.scale
        steps.append(Step(Fraction(width, 2 * scale), 0))
        if width == 0:
            return
        with loading():
            from exactaudit.minimax.kernel.search import Search
            from exactaudit.minimax.kernel.tables import lay_out
        narrower = Problem(instance.replace(epsilon=Fraction(width - 1, 2 * scale)))
        search = Search(lay_out(*listing.select(problem.answers), narrower), Settings(threads))
        while width > 0:
            depth, before = depth + 1, width
            while width > 0 and isinstance(strategy := search.decide(depth, deadline), Node):
                deadline.check()
                width = _widest_leaf(listing, strategy, alive)
                search.narrow(max(0, width - 1))
            if width < before:
                steps.append(Step(Fraction(width, 2 * scale), depth))

    status = attempt(work)
    return ProfileResult(
        **common_fields(instance.replace(epsilon=None), status, deadline, back_end), steps=tuple(steps[::-1])
    )
