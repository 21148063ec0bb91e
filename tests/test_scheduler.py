from collections import Counter
from itertools import islice

import pytest

from exactaudit.deadline import TICKS, Deadline, DeadlinePassed, spend
from exactaudit.scheduler import Task, growing_budgets, take_turns


def in_steps_of(work, done):
    def run(turn):
        while True:
            done[work] += work
            spend(work * TICKS)
            turn.check()

    return run


def test_budgets_double_and_then_grow_slowly():
    assert list(islice(growing_budgets(1, slow_from=5), 6)) == pytest.approx([1, 2, 4, 5, 5.5, 6.05])


def test_a_task_that_overruns_its_turns_still_gets_only_its_share():
    """Steps of 20 are far longer than any turn. Without the debt, that task would take nearly all the work."""
    done = Counter()
    fine, coarse = Task(in_steps_of(0.1, done), lambda: 3), Task(in_steps_of(20, done))
    with pytest.raises(DeadlinePassed):
        take_turns([fine, coarse], growing_budgets(1, 1), Deadline().within(2_000), lambda: False)
    assert done[0.1] / done[20] == pytest.approx(3, rel=0.1)
    assert coarse.turns < fine.turns / 10


def test_no_turn_starts_once_the_work_is_done_or_with_no_share():
    first, idle, last = Task(lambda turn: None), Task(lambda turn: None, lambda: 0), Task(lambda turn: None)
    take_turns([first, idle, last], growing_budgets(1), Deadline(), lambda: first.turns == 3)
    assert (first.turns, idle.turns, last.turns) == (3, 0, 2)
