"""Why some answers fit no hypothesis."""

from collections.abc import Mapping
from contextlib import suppress

from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.oracle.oracle import Oracle

SHRINK_WORK = 10


def contradicting_rows(oracle: Oracle, answers: Mapping[int, int], deadline: Deadline) -> dict[int, int]:
    """A subset of contradictory answers that is still so. If time allows, no row of it can be left out."""
    rows, step = list(answers), len(answers)
    deadline = deadline.within(SHRINK_WORK)
    with suppress(DeadlinePassed, KeyboardInterrupt):
        while step > 1:
            step, start = (step + 1) // 2, 0
            while start < len(rows):
                deadline.check()
                rest = rows[:start] + rows[start + step :]
                if (
                    oracle.any_hypothesis(oracle.problem.answers_of({row: answers[row] for row in rest}), deadline)
                    is None
                ):
                    rows = rest
                else:
                    start += step
    return {row: answers[row] for row in sorted(rows)}
