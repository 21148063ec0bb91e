"""What an engine is, and how the scheduler is told about one. docs/search.md shows how to add an engine."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

from exactaudit.deadline import Deadline
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.tree import Node

LEAST_MOMENTUM = 0.25
LAST_REACH = 5  # further depths that are worth trying when one more step would close the instance
OUT_OF_REACH = 0.15  # of its share is left to a complete engine, once another has taken the lower bound beyond it


class Engine(Protocol):
    def step(self, lower: int, upper: int, turn: Deadline) -> Node | Refutation | None:
        """Try to improve the bounds lower ≤ Cost ≤ upper, where lower < upper.

        Return a strategy of depth below `upper`, or a refutation of a depth of `lower` or more. The engine is then
        called again in the same turn, with the new bounds. An outcome that improves neither bound does no harm. Return
        None to end the turn with nothing to add.

        What it returns is trusted, so it must be proved for the whole version space. A long step must count its work
        with `spend`, which takes ticks of about a nanosecond, and must call `turn.check()` often. That raises
        DeadlinePassed as the turn ends, and the engine should keep what it can for its next turn.
        """


class Shares(NamedTuple):
    """An engine's multiple of each round's budget, which depends on how far apart the bounds are."""

    far: float  # the upper bound is over three times the lower, so probably no good strategy is known yet
    near: float
    last: float  # the bounds differ by 1, and only an exact search is sure to decide between them
    reach: float = math.inf  # for a complete engine, the depth that it can seldom refute

    def at(self, lower: int, upper: int, proved_lower: bool, momentum: float) -> float:
        """`proved_lower` says whether this engine did. `momentum` is high after it improves a bound, and then fades.

        A complete engine has no momentum, since its next step takes about a hundred times its last. Another does not
        fade while the bounds are far apart, since a first strategy may take many turns.
        """
        is_last, is_far = upper == lower + 1, upper > 3 * lower
        share = self.last if is_last else self.far if is_far else self.near
        if self.reach == math.inf:
            return share if is_last else share * max(momentum, 1 if is_far else LEAST_MOMENTUM)
        reach = self.reach + (LAST_REACH if is_last else 0)
        return share * (OUT_OF_REACH if lower >= reach and not proved_lower else 1)


class Entry(NamedTuple):
    name: str  # of its switch in `Parameters`, and in the statistics
    make: Callable[[], Engine]
    shares: Shares
    setup_work: float = 0  # of making the engine. It gets no turn until its shares have added up to this
