"""How an audit's ranges narrowed as its labels came in, for a plot. It is worked out again from the audit's record."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from exactaudit.auditing.record import Record
from exactaudit.auditing.survey import Survey
from exactaudit.deadline import Deadline
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import Interval


class Step(NamedTuple):
    """μ, the disparity or the ratio after some labels: for any model, proved in the class, and attained there."""

    labels: int
    any_model: Interval | None
    proved: Interval | None
    attained: Interval | None


def history(record: Record, steps: int, work_each: float) -> list[Step]:
    plan = record.plan
    asked = list(record.log.labels.items())
    counts = np.unique((np.linspace(0, 1, steps) ** 2 * len(asked)).round().astype(int)).tolist()
    labels = {count: record.given | dict(asked[:count]) for count in counts}
    any_model = {}
    if (pool := plan.instance.pool) is not None:
        survey = Survey(plan, pool, record.units, record.log.rounds)
        question = plan.instance.asked
        any_model = {count: question.tracked(survey.bounds(record.in_hand or labels[count])) for count in counts}
    proved, attained = ({}, {}) if plan.instance.hypotheses is None else _in_class(record, labels, work_each)
    return [Step(count, any_model.get(count), proved.get(count), attained.get(count)) for count in counts]


def _in_class(
    record: Record, labels: dict[int, dict[int, int]], work_each: float
) -> tuple[dict[int, Interval], dict[int, Interval]]:
    """The proved and the attained range, by the number of labels."""
    problem = Problem(record.plan.instance)
    oracle = Oracle(problem, Solver())
    oracle.short_list(Deadline())
    for witness in record.witnesses:
        oracle.store.keep(witness)
    question = problem.question
    spaces: dict[int, VersionSpace] = {}
    attained: dict[int, Interval] = {}
    for count in reversed(labels):  # a witness for more answers is also one for fewer
        spaces[count] = VersionSpace(oracle, problem.answers_of(labels[count]), Deadline().within(work_each))
        spaces[count].solve_ranges([gap.form for gap in question.rates.gaps])
        if inner := spaces[count].attained():
            attained[count] = reduce(Interval.hull, attained.values(), inner)
    proved: dict[int, Interval] = {}
    for count in labels:  # and a bound for fewer answers also holds for more
        if not spaces[count].empty:
            proved[count] = reduce(Interval.intersection, proved.values(), question.tracked(spaces[count]))
    last = max(labels, default=None)
    if record.proof and last is not None and last in proved:
        proved[last] = proved[last].intersection(record.proof.tracked)
    return proved, attained
