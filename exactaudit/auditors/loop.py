"""One step of any audit: decide whether the version space V is settled, and if not, take the auditor's proposal."""

from collections.abc import Iterable

import numpy as np

from exactaudit import bits
from exactaudit.auditors.protocol import Auditor, Context
from exactaudit.errors import InputError
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers

# Units of work for proving V settled before the next query. Too few can cost extra queries, but never a wrong result.
PATIENCE_WORK = 4.0
FRESH_SAMPLES = 64  # hypotheses drawn to find a conflict cheaply. More slows each step, and can spare an exact solve


def next_points(
    auditor: Auditor, version_space: VersionSpace, count: int, patience: float = PATIENCE_WORK
) -> list[int]:
    """The points to ask. There are none once the audit is over, and the version space then holds the proof."""
    context, answers = auditor.context, version_space.answers
    if answers.clash or (not auditor.stops_itself and _is_settled(context, version_space, patience)):
        return []
    context.deadline.check()
    points = _checked_proposal(auditor, answers, count)
    if points or auditor.stops_itself:
        return points
    if not version_space.known_conflict():
        # The auditor has nothing to ask and no conflict is known, so decide with the full budget. If V is not settled,
        # the conflict that this finds gives the auditor something to ask.
        if version_space.until(context.deadline).decide():
            return []
        context.deadline.check()
        points = _checked_proposal(auditor, answers, count)
    if not points:
        raise InputError("the auditor proposed no new point, though V is not settled; to stop early, set stops_itself")
    return points


def _is_settled(context: Context, version_space: VersionSpace, patience: float) -> bool | None:
    """Whether V is settled, or None if `patience` units of work do not decide it.

    A conflict is far cheaper to find than to rule out, so samples and then contenders are searched for one first.
    """
    oracle, answers = context.oracle, version_space.answers
    if not oracle.listing and not version_space.known_conflict():
        rng = np.random.default_rng([context.seed, answers.asked.bit_count()])
        oracle.sample(answers, FRESH_SAMPLES, rng)
        if not version_space.known_conflict():
            oracle.store_contenders(answers, rng, context.deadline)
    return version_space.until(context.deadline.within(patience)).decide()


def _checked_proposal(auditor: Auditor, answers: Answers, count: int) -> list[int]:
    """The auditor's proposal, validated, and without repeats or answered points."""
    proposed = auditor.propose(answers, count)
    if not isinstance(proposed, Iterable):
        raise InputError(f"an auditor's propose must return a list of points, not {proposed!r}")
    points = list(dict.fromkeys(proposed))
    size = auditor.context.problem.size
    for point in points:
        if not isinstance(point, int | np.integer) or not 0 <= point < size:
            raise InputError(f"the auditor proposed {point!r}, but the points count from 0 to {size - 1}")
    asked = bits.to_flags(answers.asked, size)
    return [int(point) for point in points if not asked[point]]
