"""Where a search spent its effort, and which engine proved each bound."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from exactaudit.deadline import Deadline
from exactaudit.oracle.oracle import Oracle
from exactaudit.wording import columns, show_rounded

Bound = int | Fraction


@dataclass
class EngineStatistics:
    """The account of one engine in one search."""

    engine: str
    seconds: float = 0
    work: float = 0  # as it counted its own effort, in units of about a second. Turns are shared out by this
    turns: int = 0
    oracle_calls: int = 0  # optimisations over the class
    solver_calls: int = 0  # MILP solves
    improvements: int = 0  # of either bound
    lower: Bound | None = None  # the last lower bound with which it improved on the others
    upper: Bound | None = None
    last_improved: float | None = None  # in seconds from the start of the search
    busy: bool = False  # whether its last turn was cut short. If not, it had nothing more to try at those bounds

    def to_dict(self) -> dict[str, Any]:
        return {name: str(value) if isinstance(value, Fraction) else value for name, value in vars(self).items()}


class Improvement(NamedTuple):
    """Both bounds, just after an engine has improved one of them."""

    seconds: float
    engine: str
    lower: Bound
    upper: Bound

    def __str__(self) -> str:
        return f"{self.seconds:8.2f} s  bounds [{_shown(self.lower)}, {_shown(self.upper)}]  by {self.engine}"


class Recorder:
    """Charges time, work and improved bounds to the engine that is running."""

    def __init__(
        self, oracle: Oracle, lower: Bound, upper: Bound, listener: Callable[[Improvement], None] | None = None
    ) -> None:
        self.oracle = oracle
        self.listener = listener
        self.lower = lower
        self.upper = upper
        self.lower_by: str | None = None  # the engine that proved it. None for the bound that holds in every class
        self.upper_by: str | None = None
        self._clock = Deadline()
        self._accounts: dict[str, EngineStatistics] = {}
        self._running = EngineStatistics("")

    @contextmanager
    def turn(self, engine: str) -> Iterator[None]:
        account = self._running = self._accounts.setdefault(engine, EngineStatistics(engine))
        meter = Deadline()
        oracle_calls, solver_calls = self.oracle.calls, self.oracle.solver.calls
        account.busy = True
        try:
            yield
            account.busy = False
        finally:
            account.turns += 1
            account.seconds += meter.elapsed
            account.work += meter.work_done
            account.oracle_calls += self.oracle.calls - oracle_calls
            account.solver_calls += self.oracle.solver.calls - solver_calls

    def note(self, lower: Bound, upper: Bound) -> None:
        """Take the current bounds. Any improvement is credited to the engine whose turn it is."""
        account = self._running
        if lower <= self.lower and upper >= self.upper:
            return
        if lower > self.lower:
            self.lower = account.lower = lower
            self.lower_by = account.engine
        if upper < self.upper:
            self.upper = account.upper = upper
            self.upper_by = account.engine
        account.improvements += 1
        account.last_improved = self._clock.elapsed
        if self.listener:
            self.listener(Improvement(account.last_improved, account.engine, self.lower, self.upper))

    @property
    def statistics(self) -> tuple[EngineStatistics, ...]:
        """In the order of the engines' first turns."""
        return tuple(self._accounts.values())

    def method(self, searched: str | None) -> str:
        """Which engine proved each bound, and what the engines searched."""
        if self.lower_by and self.lower_by == self.upper_by:
            engines = f"both bounds by {self.lower_by}"
        else:
            bounds = {"lower bound": self.lower_by, "upper bound": self.upper_by}
            engines = ", ".join(
                f"{name} by {engine}" if engine else f"trivial {name}" for name, engine in bounds.items()
            )
        return f"{engines}; {searched}" if searched else engines


def statistics_table(statistics: Sequence[EngineStatistics]) -> str:
    header = ["Engine", "Seconds", "Work", "Turns", "Oracle calls", "MILPs"]
    header += ["Improvements", "Lower", "Upper", "Last improved", "At the end"]
    rows = [
        (
            each.engine,
            f"{each.seconds:.2f}",
            f"{each.work:.2f}",
            f"{each.turns:,}",
            f"{each.oracle_calls:,}",
            f"{each.solver_calls:,}",
            f"{each.improvements:,}",
            _shown(each.lower),
            _shown(each.upper),
            "" if each.last_improved is None else f"at {each.last_improved:.2f} s",
            "busy" if each.busy else "done",
        )
        for each in statistics
    ]
    return columns(header, rows)


def _shown(bound: Bound | None) -> str:
    return "" if bound is None else str(bound) if bound.denominator == 1 else show_rounded(Fraction(bound))
