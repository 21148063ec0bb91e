"""Which engines search for Cost, in which order, and with which shares of the work.

There are three portfolios, by how the version space is held: not enumerated, as a long list that is too much for
`exact`, or as a short list. Each has one complete engine, which would find Cost alone if it had the time. The others
move one bound each, often far sooner.
"""

from collections.abc import Callable

import numpy as np

from exactaudit.minimax.engines.protocol import Entry, Shares
from exactaudit.minimax.makers import Makers
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers


def portfolio(
    oracle: Oracle, answers: Answers, settings: Settings, best: Callable[[], Node]
) -> tuple[str, list[Entry]]:
    """What is searched, in words, and the engines in the order of their turns. `best` gives the best strategy."""
    make = Makers(oracle, answers, settings, best)
    if not oracle.solver.automatic and oracle.listing is None:
        return f"not enumerated, since a solver was named; the oracle is {oracle.method}", _named_solver(make)
    if oracle.listing is None:
        reason = f"it may have over {oracle.declined_limit:,} hypotheses"
        return f"not enumerated at first, since {reason}; the oracle is {oracle.method}", _not_enumerated(make)
    rows, scores = make.listed
    problem, parameters = oracle.problem, settings.parameters
    axes = len(problem.question.unsettled_axes(scores))
    fits_in_memory = len(rows) <= settings.most_searched(problem)
    is_short = axes * len(rows) <= min(parameters.exact_hypotheses, parameters.exact_labels // problem.size)
    searched = f"search on all {len(rows):,} hypotheses"
    if fits_in_memory and is_short:
        return searched, _short_list(make)
    return f"{searched}, which are too many for exact", _long_list(make)


def _named_solver(make: Makers) -> list[Entry]:
    """With a MILP at every leaf, a strategy that is not optimal costs about as much to prove as one that is."""
    return [
        Entry("guided", make.guided, Shares(far=0.6, near=1, last=1, reach=99)),
        Entry("specifying", make.specifying, Shares(far=0.4, near=0.3, last=0.2)),
        Entry("descent", make.descent, Shares(far=0.2, near=0.2, last=0)),
    ]


def _not_enumerated(make: Makers) -> list[Entry]:
    problem, space = make.problem, make.problem.space
    entries = [
        Entry("guided", make.guided, Shares(far=0.6, near=1, last=1, reach=9)),
        Entry("specifying", make.specifying, Shares(far=1, near=1, last=0.3)),
        Entry("descent", make.descent, Shares(far=6, near=1.2, last=0.7)),
    ]
    if space.enumerates_millions and not _is_ordered(make):
        entries.append(Entry("enumeration", make.enumeration, Shares(far=2, near=1, last=0.3), setup_work=0.5))
    if problem.score_coefficients is not None and space.restricted(np.arange(1)) is not None:
        entries.append(Entry("blocks", make.blocks, Shares(far=1, near=1, last=0.3), setup_work=0.3))
    return entries + _searched_bounds(make)


def _long_list(make: Makers) -> list[Entry]:
    return [
        Entry("guided", make.guided, Shares(far=1, near=1, last=1, reach=9)),
        Entry("specifying", make.specifying, Shares(far=1, near=0.7, last=0.3)),
        Entry("descent", make.descent, Shares(far=4, near=1.5, last=0.5)),
        *_searched_bounds(make),
    ]


def _short_list(make: Makers) -> list[Entry]:
    entries = [
        Entry("exact", make.exact, Shares(far=1, near=1, last=1, reach=10)),
        Entry("specifying", make.specifying, Shares(far=0.5, near=0.5, last=0.05)),
        Entry("descent", make.descent, Shares(far=1.5, near=0.7, last=0.15)),
    ]
    if not make.settings.certify and len(make.problem.question.tolerances) == 1:  # it leaves no proof, and has one axis
        entries.append(Entry("symmetry", make.symmetry, Shares(far=1, near=1, last=1)))
    return entries + _searched_bounds(make)


def _searched_bounds(make: Makers) -> list[Entry]:
    """These wait for a round or two, so that an instance which closes soon does not pay for them."""
    entries = [
        Entry("fooling", make.fooling, Shares(far=0.3, near=1.5, last=0.15), setup_work=0.3),
        Entry("centres", make.centres, Shares(far=0.2, near=0.5, last=0.05), setup_work=0.2),
    ]
    if _is_ordered(make):
        entries.append(Entry("shattered", make.shattered, Shares(far=0.5, near=0.5, last=0.1)))
    return entries


def _is_ordered(make: Makers) -> bool:
    """Whether the engines can work on the undecided points of an order, in place of hypotheses."""
    return make.problem.score_coefficients is not None and make.problem.space.partial_order() is not None
