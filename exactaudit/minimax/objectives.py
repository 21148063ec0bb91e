"""The three ways to count an auditor's queries, and the search for the optimum of each."""

from contextlib import suppress
from fractions import Fraction

from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.errors import OutOfMemory
from exactaudit.minimax.average.optimum import Expected, Mean
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.bounds import Interval

EXPECTED = ("mean", "randomized")
OBJECTIVES = ("worst", *EXPECTED)


def search_for(objective: str) -> type[Minimax] | type[Expected]:
    if objective == "worst":
        return Minimax
    if objective == "mean":
        return Mean
    with loading():
        from exactaudit.minimax.average.randomized import Randomized
    return Randomized


def bounds_on(objective: str, oracle: Oracle, turn: Deadline) -> Interval:
    """What one turn proves about the optimum, within the default cap on memory."""
    search = search_for(objective)(oracle, oracle.problem.answers, Settings())
    with suppress(DeadlinePassed, OutOfMemory):
        search.run(turn)
    return Interval(Fraction(search.lower), Fraction(search.upper))
