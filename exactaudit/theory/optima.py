"""The optima that `evaluate` sets an auditor beside. They are worked out once for all the auditors of an instance."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

from exactaudit import cache_sizes
from exactaudit.deadline import Deadline
from exactaudit.errors import TooLarge
from exactaudit.milp import Solver
from exactaudit.minimax.objectives import bounds_on
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.bounds import Interval
from exactaudit.problem.instance import Instance
from exactaudit.problem.metric import metrics_named
from exactaudit.progress import PROGRESS

NAMES = {"worst": "Cost", "mean": "the least mean", "randomized": "the randomised optimum"}


class Optimum(NamedTuple):
    bounds: Interval
    rests_on: tuple[str, ...]
    work: float  # that its search was allowed


# By the instance that the user holds, and then by all that a call may change about it.
_known: WeakKeyDictionary[Instance, dict[tuple[object, ...], Optimum]] = WeakKeyDictionary()


def optimum(objective: str, source: Instance, shared: Oracle, work: float, clock: Deadline) -> Optimum | None:
    """Bounds after so much work, or None if the class is too large for this objective.

    `shared` is an oracle for `source` under the caller's question. Only its enumeration is used, so the bounds do not
    depend on which auditor came first. Those that the clock cut short are not kept.
    """
    asked = shared.problem.instance
    key = objective, shared.solver.seed, shared.listing is None, *metrics_named(asked.metric).values()
    key += asked.epsilon, asked.question, asked.threshold, asked.ratio, asked.exceptions
    cache = _known.setdefault(source, {})
    if (known := cache.get(key)) and (known.work == work or (known.work < work and known.bounds.width == 0)):
        return known
    PROGRESS.info(f"every target is audited; working out {NAMES[objective]}")
    oracle = Oracle(shared.problem, Solver(seed=shared.solver.seed))
    oracle.listing = shared.listing
    try:
        bounds = bounds_on(objective, oracle, clock.within(work))
    except TooLarge:
        return None
    found = Optimum(bounds, tuple(oracle.solver.used), work)
    if (bounds.width == 0 or math.isinf(clock.remaining)) and len(cache) < cache_sizes.OPTIMA_PER_INSTANCE:
        cache[key] = found
    return found
