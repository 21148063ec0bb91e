"""Which engines search for Cost, in which order, and with which shares of the work.

There are three portfolios, by how the version space is held: not enumerated, as a long list that is too much for
`exact`, or as a short list. Each has one complete engine, which would find Cost alone if it had the time. Beside
that, `specifying` raises the lower bound and `descent` lowers the upper bound, often far sooner.
"""

from collections.abc import Callable
from functools import cache

from exactaudit.bits import Array
from exactaudit.deadline import loading
from exactaudit.minimax.engines.guided import GuidedSearch
from exactaudit.minimax.engines.protocol import Engine, Entry, Shares
from exactaudit.minimax.engines.rising import Rising
from exactaudit.minimax.engines.symmetry import SymmetricSearch
from exactaudit.minimax.kernel.search import Search
from exactaudit.minimax.kernel.tables import Layout, lay_out
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

LAYOUT_WORK = 2e-9  # to lay one label out for the kernel


def portfolio(
    oracle: Oracle, answers: Answers, settings: Settings, best: Callable[[], Node]
) -> tuple[str, list[Entry]]:
    """What is searched, in words, and the engines in the order of their turns. `best` gives the best strategy."""
    makers = _Makers(oracle, answers, settings, best)
    if oracle.listing is None:
        reason = "a solver was named"
        if oracle.solver.automatic:
            reason = f"it may have over {oracle.declined_limit:,} hypotheses"
        return f"not enumerated, since {reason}; the oracle is {oracle.method}", _not_enumerated(makers)
    rows, scores = oracle.listing.select(answers)
    problem, parameters = oracle.problem, settings.parameters
    axes = len(problem.question.unsettled_axes(scores))
    fits_in_memory = len(rows) <= settings.most_searched(problem)
    is_short = axes * len(rows) <= min(parameters.exact_hypotheses, parameters.exact_labels // problem.size)
    searched = f"search on all {len(rows):,} hypotheses"
    if fits_in_memory and is_short:
        return searched, _short_list(makers, rows, scores)
    return f"{searched}, which are too many for exact", _long_list(makers, rows, scores, axes, fits_in_memory)


class _Makers:
    """Makes the engines. Those with compiled code of their own are imported only then, since that takes time."""

    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, best: Callable[[], Node]) -> None:
        self.oracle = oracle
        self.problem = oracle.problem
        self.answers = answers
        self.settings = settings
        self.best = best

    def guided(self) -> Engine:
        return Rising(GuidedSearch(self.oracle, self.answers, self.settings, self.best))

    def descent(self, layout: Layout | None) -> Engine:
        with loading():
            from exactaudit.minimax.engines.descent import Descent
        return Descent(self.oracle, self.answers, self.settings, layout)

    def listed_covers(self, rows: Array, scores: Array) -> Engine:
        with loading():
            from exactaudit.minimax.engines.covers import ListedCovers
        return ListedCovers(rows, scores, self.problem, self.oracle.solver, self.settings)

    def witness_covers(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.covers import WitnessCovers
        return WitnessCovers(self.oracle, self.answers, self.settings)


def _not_enumerated(makers: _Makers) -> list[Entry]:
    if makers.oracle.solver.automatic:
        descent_shares = Shares(far=3, near=2, last=0.5)
    else:  # with a MILP at every leaf, a strategy that is not optimal costs about as much to prove as one that is
        descent_shares = Shares(far=0.2, near=0.2, last=0)
    return [
        Entry("guided", makers.guided, Shares(far=0.6, near=1, last=1)),
        Entry("specifying", makers.witness_covers, Shares(far=0.4, near=0.3, last=0.2)),
        Entry("descent", lambda: makers.descent(None), descent_shares),
    ]


def _long_list(makers: _Makers, rows: Array, scores: Array, axes: int, fits_in_memory: bool) -> list[Entry]:
    def descent() -> Engine:
        return makers.descent(lay_out(rows, scores, makers.problem) if fits_in_memory else None)

    layout_work = LAYOUT_WORK * 64 * rows.size * axes if fits_in_memory else 0
    return [
        Entry("guided", makers.guided, Shares(far=1, near=1, last=1)),
        Entry("specifying", lambda: makers.listed_covers(rows, scores), Shares(far=1, near=0.7, last=0.3)),
        Entry("descent", descent, Shares(far=4, near=2, last=1), layout_work),
    ]


def _short_list(makers: _Makers, rows: Array, scores: Array) -> list[Entry]:
    problem, settings = makers.problem, makers.settings
    layout = cache(lambda: lay_out(rows, scores, problem))

    def exact() -> Engine:
        search = Search(layout(), settings)
        # No query is ever refuted at the greatest depth, so deciding that depth gives the greedy strategy at once.
        return Rising(search, 0, search.depth_cap)

    def symmetry() -> Engine:
        return SymmetricSearch(rows, scores, problem, settings)

    entries = [
        Entry("exact", exact, Shares(far=1, near=1, last=1)),
        Entry("specifying", lambda: makers.listed_covers(rows, scores), Shares(far=0.5, near=0.5, last=0.05)),
        Entry("descent", lambda: makers.descent(layout()), Shares(far=0.7, near=0.7, last=0.15)),
    ]
    if not settings.certify and len(problem.question.tolerances) == 1:  # it leaves no proof, and has one axis
        entries.append(Entry("symmetry", symmetry, Shares(far=1, near=1, last=1)))
    return entries
