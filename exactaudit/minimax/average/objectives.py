"""The two objectives that count an expected number of queries, and the search for each."""

from contextlib import suppress

from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.minimax.average.optimum import Expected, Mean
from exactaudit.minimax.settings import Settings
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.bounds import Interval

EXPECTED = ("mean", "randomized")


def search_for(objective: str) -> type[Expected]:
    if objective == "mean":
        return Mean
    with loading():
        from exactaudit.minimax.average.randomized import Randomized
    return Randomized


def bounds_on(objective: str, oracle: Oracle, turn: Deadline) -> Interval:
    """What one turn proves about the optimum."""
    search = search_for(objective)(oracle, oracle.problem.answers, Settings())
    with suppress(DeadlinePassed):
        search.run(turn)
    return Interval(search.lower, search.upper)
