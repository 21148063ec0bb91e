"""The engines that close the gap between the bounds on Cost, and their shares of the work."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from exactaudit.deadline import Deadline, loading
from exactaudit.minimax.guided import GuidedSearch
from exactaudit.minimax.kernel.search import Search
from exactaudit.minimax.listed import Listed
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.symmetry import SymmetricSearch
from exactaudit.minimax.tree import Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

# The kernel takes a whole list up to this size. Beyond it, witness-guided search over the list is faster.
WHOLE_HYPOTHESES, WHOLE_BITS = 150_000, 1 << 25


class Engine(Protocol):
    def step(self, lower: int, upper: int, turn: Deadline) -> Node | Refutation | None:
        """A strategy below `upper`, a refutation of `lower` or more, or None if it has nothing to add.

        It raises OutOfTime when the turn ends, and keeps what it can for the next.
        """


class Rising:
    """Is Cost at most the lower bound? Either answer is progress, and each depth leaves lemmas for the next."""

    def __init__(self, search: Search | GuidedSearch, first_depths: Sequence[int] = ()) -> None:
        self.search, self.depths = search, list(first_depths)

    def step(self, lower: int, upper: int, turn: Deadline) -> Node | Refutation:
        found = self.search.decide(self.depths[0] if self.depths else lower, turn)
        del self.depths[:1]
        return found


class Falling(NamedTuple):
    """A better strategy for a class with no list. The branches that are shallow enough stay as they are."""

    search: GuidedSearch

    def step(self, lower: int, upper: int, turn: Deadline) -> Node | Refutation | None:
        return self.search.decide(upper - 1, turn) if lower < upper - 1 else None


class Entry(NamedTuple):
    """An engine is made on its first turn, so an easy instance pays for none but the first."""

    make: Callable[[], Engine]
    share: float  # of the work in a round, while the gap is wide
    last_share: float  # when it is 1, where only an exact search is sure to close it


def portfolio(oracle: Oracle, answers: Answers, settings: Settings) -> tuple[str, list[Entry]]:
    """The method in words, and the engines in the order of their turns."""
    problem, guided = oracle.problem, GuidedSearch(oracle, answers, settings)
    if oracle.listing is None:

        def witness_covers() -> Engine:
            with loading():
                from exactaudit.minimax.covers.bound import WitnessCovers
            return WitnessCovers(oracle, answers, settings)

        entries = [Entry(lambda: Rising(guided), 1, 1), Entry(witness_covers, 0.4, 0.1)]
        return guided.method, [*entries, Entry(lambda: Falling(guided), 1, 0)]

    listed = Listed(*oracle.listing.select(answers), problem.size, problem.reach)

    def covers() -> Engine:
        with loading():
            from exactaudit.minimax.covers.bound import ListedCovers
        return ListedCovers(listed, oracle.solver, settings)

    def descent() -> Engine:
        with loading():
            from exactaudit.minimax.descent import Descent
        return Descent(listed, settings)

    if len(listed.rows) > min(WHOLE_HYPOTHESES, WHOLE_BITS // problem.size, settings.most_searched(problem.size)):
        return guided.method, [Entry(lambda: Rising(guided), 1, 1), Entry(covers, 0.7, 0.2), Entry(descent, 1.5, 0.5)]
    search = Search(listed.rows, listed.values, problem.size, problem.reach, settings)
    whole = Rising(search, (0, search.enough))  # the latter is the greedy strategy
    entries = [Entry(lambda: whole, 1, 1), Entry(covers, 0.5, 0.1), Entry(descent, 0.5, 0.15)]
    if not settings.certify:
        entries.append(Entry(lambda: SymmetricSearch(listed, settings), 1, 1))
    return f"search on all {len(listed.rows):,} hypotheses", entries
