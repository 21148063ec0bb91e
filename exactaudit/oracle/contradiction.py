"""Explain why some answers fit no hypothesis, by shrinking them to an irreducible infeasible subset.

This is a deletion filter on blocks of rows, whose size halves down to 1. A block is dropped only when the oracle proves
that the other answers still fit no hypothesis. So the result is contradictory whenever the search stops.
"""

from collections.abc import Mapping
from contextlib import suppress

from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.oracle.oracle import Oracle

SHRINK_WORK = 10  # units of work. More may give a shorter explanation, and delays the result


def contradicting_rows(oracle: Oracle, answers: Mapping[int, int], deadline: Deadline) -> dict[int, int]:
    """A subset of contradictory answers that is still contradictory. If time allows, no row of it can be left out."""
    rows = list(answers)
    step = len(rows)
    deadline = deadline.within(SHRINK_WORK)
    with suppress(DeadlinePassed, KeyboardInterrupt):
        while step > 1:
            step = (step + 1) // 2
            start = 0
            while start < len(rows):
                deadline.check()
                rest = rows[:start] + rows[start + step :]
                remaining = oracle.problem.answers_of({row: answers[row] for row in rest})
                if oracle.any_hypothesis(remaining, deadline) is None:
                    rows = rest
                else:
                    start += step
    return {row: answers[row] for row in sorted(rows)}
