"""Sharing work among several methods, when nobody knows in advance which of them will succeed.

The methods take turns in rounds. Each round has a larger budget than the last, so an easy problem ends in the first
short round, and on a hard one every method gets a fixed share of the total. Budgets are in counted work, not in
seconds (see `deadline.py`), so the order of events does not depend on the speed of the machine.

The invariant is that no task gets more than its share for long. Some steps cannot be interrupted, and so a task may
overrun its turn. The excess is then taken from its next turns.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from exactaudit.deadline import Deadline, DeadlinePassed

SLOW_GROWTH = 1.1  # of long rounds. If they went on doubling, a stopped run could have given half its time to one task


def growing_budgets(first: float, growth: float = 2, slow_from: float = math.inf) -> Iterator[float]:
    """The endless sequence of budgets for the rounds. From `slow_from` on, they grow only slowly."""
    budget = first
    while True:
        yield budget
        budget = min(growth * budget, max(slow_from, SLOW_GROWTH * budget))


@dataclass
class Task:
    """One of the methods that share the work."""

    run: Callable[[Deadline], object]  # works until it has nothing to do, or raises DeadlinePassed as its turn ends
    share: Callable[[], float] = lambda: 1  # of a round's budget. It is read before each turn
    credit: float = 0  # work that it is owed. It waits while this is negative
    turns: int = 0


def take_turns(tasks: Sequence[Task], budgets: Iterable[float], deadline: Deadline, done: Callable[[], bool]) -> None:
    """Give the tasks turns, in order, until `done()` is true. Raises DeadlinePassed if the deadline comes first."""
    for budget in budgets:
        for task in tasks:
            if done():
                return
            deadline.check()
            task.credit += budget * task.share()
            if task.credit > 0:
                turn = deadline.within(task.credit)
                task.turns += 1
                with suppress(DeadlinePassed):
                    task.run(turn)
                task.credit = -turn.overrun
