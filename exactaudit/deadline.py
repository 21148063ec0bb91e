"""One clock for time limits and reported seconds. It stands still while the program loads its own code."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from exactaudit.errors import InputError


class OutOfTime(Exception):
    """Raised inside a computation, and turned into the status `limit` before it reaches the user."""


class _Clock(threading.local):
    skipped = 0.0


_clock = _Clock()


def now() -> float:
    return time.perf_counter() - _clock.skipped


@contextmanager
def loading() -> Iterator[None]:
    """Stop the clock for an import or a compilation."""
    start = now()
    try:
        yield
    finally:
        _clock.skipped += now() - start


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise InputError(f"the time limit must be zero or more seconds, not {seconds!r}")
        self._start = now()
        self._end = math.inf if seconds is None else self._start + seconds

    @property
    def elapsed(self) -> float:
        return now() - self._start

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - now())

    @property
    def passed(self) -> bool:
        return now() >= self._end

    def check(self) -> None:
        if self.passed:
            raise OutOfTime

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return Deadline, (self.remaining,)  # another process has another clock

    def within(self, seconds: float) -> "Deadline":
        """A deadline for one step, which is never later than this one."""
        return Deadline(min(seconds, self.remaining))
