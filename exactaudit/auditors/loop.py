"""The step that every run of an auditor repeats: decide whether V is settled, and if not, take its proposal."""

import numpy as np

from exactaudit import bits
from exactaudit.auditors.protocol import Auditor
from exactaudit.errors import InputError
from exactaudit.oracle.oracle import Bracket
from exactaudit.problem.objective import Answers

# How long to work at proving V settled before asking on. Running out of it can cost a query, never a wrong result.
PATIENCE_WORK = 4.0


def next_points(
    auditor: Auditor, answers: Answers, count: int, patience: float = PATIENCE_WORK
) -> tuple[Bracket | None, list[int]]:
    """What is known of V, and the points to ask. There are none once the audit is over."""
    context, problem = auditor.context, auditor.context.problem
    oracle, bracket = context.oracle, None if answers.clash else context.oracle.known(answers)
    if bracket is not None and not auditor.stops_itself:
        oracle.refresh(answers, np.random.default_rng(context.seed), context.deadline)
        bracket = oracle.decide(answers, context.deadline.within(patience))
    if bracket is None or (bracket.settled(problem.tolerance) and not auditor.stops_itself):
        return bracket, []
    context.deadline.check()
    points = _checked(auditor, answers, count)
    if points or auditor.stops_itself:
        return bracket, points
    if not bracket.unsettled(problem.tolerance):  # the auditor sees nothing to ask, so the proof is worth waiting for
        bracket = oracle.decide(answers, context.deadline)
        if bracket is None or bracket.settled(problem.tolerance):
            return bracket, []
        context.deadline.check()
        points = _checked(auditor, answers, count)
    if not points:
        raise InputError("the auditor proposed no new point, though the version space is not settled")
    return bracket, points


def _checked(auditor: Auditor, answers: Answers, count: int) -> list[int]:
    points, size = list(dict.fromkeys(auditor.propose(answers, count))), auditor.context.problem.size
    for point in points:
        if not isinstance(point, int | np.integer) or not 0 <= point < size:
            raise InputError(f"the auditor proposed {point!r}, but the points count from 0 to {size - 1}")
    asked = bits.to_flags(answers.asked, size)
    return [int(point) for point in points if not asked[point]]
