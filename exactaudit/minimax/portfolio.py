"""The engines that close the gap between the bounds on Cost, and their shares of the work."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading
from exactaudit.minimax.engines.guided import GuidedSearch
from exactaudit.minimax.engines.symmetry import SymmetricSearch
from exactaudit.minimax.kernel.search import Search
from exactaudit.minimax.kernel.tables import Layout, lay_out
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

# The exact search takes a whole list up to this size. Beyond it, a sample and some witnesses are refuted sooner.
WHOLE_HYPOTHESES, WHOLE_BITS = 150_000, 1 << 25
LABEL_WORK = 2e-9  # to lay a list out for the kernel


class Engine(Protocol):
    def step(self, lower: int, upper: int, turn: Deadline) -> Node | Refutation | None:
        """A strategy below `upper`, a refutation of `lower` or more, or None if it has nothing to add.

        It raises DeadlinePassed when the turn ends, and keeps what it can for the next.
        """


class Rising:
    """Is Cost at most the lower bound? Either answer is progress, and each depth leaves lemmas for the next."""

    def __init__(self, search: Search | GuidedSearch, *first_depths: int) -> None:
        self.search, self.depths = search, list(first_depths)

    def step(self, lower: int, upper: int, turn: Deadline) -> Node | Refutation:
        found = self.search.decide(self.depths[0] if self.depths else lower, turn)
        del self.depths[:1]
        return found


class Entry(NamedTuple):
    """An engine, and its share of a round. It is made on its first turn, so an easy instance pays for just one."""

    make: Callable[[], Engine]
    far: float  # while the upper bound is over three times the lower, so that no real strategy is likely to be known
    near: float
    last: float  # when the gap is 1, where only an exact search is sure to close it

    setup: float = 0  # the work of making it, which it must first have saved up

    def share(self, lower: int, upper: int) -> float:
        return self.last if upper == lower + 1 else self.far if upper > 3 * lower else self.near


def portfolio(
    oracle: Oracle, answers: Answers, settings: Settings, best: Callable[[], Node]
) -> tuple[str, list[Entry]]:
    """The method in words, and the engines in the order of their turns."""
    problem, guided = oracle.problem, GuidedSearch(oracle, answers, settings, best)

    def descent(layout: Layout | None) -> Engine:
        with loading():
            from exactaudit.minimax.engines.descent import Descent
        return Descent(oracle, answers, settings, layout)

    def covers(listed: tuple[Array, Array] | None) -> Engine:
        with loading():
            from exactaudit.minimax.engines.covers import ListedCovers, WitnessCovers
        if listed is None:
            return WitnessCovers(oracle, answers, settings)
        return ListedCovers(*listed, problem, oracle.solver, settings)

    if oracle.listing is None:
        # With a solver at every leaf, a strategy that is not optimal costs about as much to prove as one that is.
        shares = (3, 2, 0.5) if oracle.solver.automatic else (0.2, 0.2, 0)
        return guided.method, [
            Entry(lambda: Rising(guided), 0.6, 1, 1),
            Entry(lambda: covers(None), 0.4, 0.3, 0.2),
            Entry(lambda: descent(None), *shares),
        ]

    rows, scores = listed = oracle.listing.select(answers)
    layout, axes = partial(lay_out, rows, scores, problem), len(problem.question.unsettled_axes(scores))
    fits = len(rows) <= settings.most_searched(problem)
    if not fits or axes * len(rows) > min(WHOLE_HYPOTHESES, WHOLE_BITS // problem.size):
        return guided.method, [
            Entry(lambda: Rising(guided), 1, 1, 1),
            Entry(lambda: covers(listed), 1, 0.7, 0.3),
            Entry(lambda: descent(layout() if fits else None), 4, 2, 1, fits * LABEL_WORK * rows.size * 64 * axes),
        ]
    search = Search(layout(), settings)
    entries = [
        Entry(lambda: Rising(search, 0, search.depth_cap), 1, 1, 1),  # the latter is the greedy strategy
        Entry(lambda: covers(listed), 0.5, 0.5, 0.05),
        Entry(lambda: descent(search.layout), 0.7, 0.7, 0.15),
    ]
    if not settings.certify and len(problem.question.tolerances) == 1:
        entries.append(Entry(lambda: SymmetricSearch(rows, scores, problem, settings), 1, 1, 1))
    return f"search on all {len(rows):,} hypotheses", entries
