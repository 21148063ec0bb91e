"""The two things that end a computation. The clock stops a run, and a budget of work ends one turn within it.

Only work steers. So with one thread and no time limit, a run does the same on a fast machine as on a slow one. Work is
counted from the sizes of what is computed, in units of about a second on the benchmark machine. The clock stands still
while the program loads its own code.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from exactaudit.errors import InputError

TICKS = 10**9  # in a unit of work. Sums of whole ticks do not depend on what was counted before
LONGEST_WAIT = 2_000_000  # seconds that a system call or a solver can be told to wait: milliseconds in 32 bits
CHECK_TICKS = 1_000


class DeadlinePassed(Exception):
    """The deadline that a computation was given has passed. The user sees this as the status `limit`."""


class _Meters(threading.local):
    skipped = 0.0  # seconds
    ticks = 0


_meters = _Meters()


def now() -> float:
    return time.perf_counter() - _meters.skipped


def spend(ticks: float) -> None:
    """Count work that was done. A tick is about a nanosecond."""
    _meters.ticks += int(ticks)


@contextmanager
def loading() -> Iterator[None]:
    """Stop the clock for an import or a compilation."""
    start = now()
    try:
        yield
    finally:
        _meters.skipped += now() - start


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise InputError(f"the time limit must be zero or more seconds, not {seconds!r}")
        self._start = now()
        self._end = math.inf if seconds is None else self._start + seconds
        self._first_tick, self._last_tick = _meters.ticks, math.inf

    @property
    def elapsed(self) -> float:
        return now() - self._start

    @property
    def remaining(self) -> float:
        """Seconds on the clock."""
        return max(0.0, self._end - now())

    @property
    def work_left(self) -> float:
        return max(0.0, (self._last_tick - _meters.ticks) / TICKS)

    @property
    def work_done(self) -> float:
        return (_meters.ticks - self._first_tick) / TICKS

    @property
    def overrun(self) -> float:
        return max(0.0, (_meters.ticks - self._last_tick) / TICKS)

    @property
    def passed(self) -> bool:
        """Reading this has no effect on the run."""
        return _meters.ticks >= self._last_tick or now() >= self._end

    def check(self) -> None:
        """Raise DeadlinePassed if it has. Each check counts as a little work, so that every loop uses up its turn."""
        spend(CHECK_TICKS)
        if self.passed:
            raise DeadlinePassed

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return Deadline, (self.remaining,)  # another process has another clock

    def clock_only(self) -> "Deadline":
        """The same time with no budget of work, for a step that cannot be resumed and so must outlast its turn."""
        return Deadline(self.remaining)

    def within(self, work: float, share: float = 1) -> "Deadline":
        """A turn of so much work, and at most this share of what is left of the work and of the time."""
        turn = Deadline(share * self.remaining)
        if math.isfinite(work := min(work, share * self.work_left)):
            turn._last_tick = _meters.ticks + round(work * TICKS)
        return turn
