"""`measures`: Cost beside its relatives, with a range for each that time does not allow.

The measures share the time evenly, and one that finishes early leaves its time to the others. Unlike `theory`, this
uses the known inequalities between them, to tighten the ranges and to end a search once it reaches a proved bound.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import Fault
from exactaudit.milp import Solver
from exactaudit.minimax.objectives import EXPECTED, bounds_on
from exactaudit.minimax.solve import Minimax
from exactaudit.problem.bounds import Interval
from exactaudit.problem.instance import Instance, checked
from exactaudit.progress import PROGRESS
from exactaudit.result import Result, Status, attempt, common_fields, optimal_if, stopped_because
from exactaudit.theory.quantities import EXPECTED_WORK, Quantities
from exactaudit.wording import report, show_ends

MEANINGS = {
    "packing": "⌈log2⌉ of the most hypotheses of which every two conflict",
    "specifying": "the largest least specifying set of a hypothesis",
    "extended_specifying": "the largest least specifying set of any labeling",
    "cost": "the fewest queries that always suffice",
    "nonadaptive": "the least one set of queries that serves every hypothesis",
    "mean": "the fewest queries on average over the targets",
    "randomized": "the fewest expected on the worst target, with coins",
}
ORDER = ("packing", "cost", "specifying", *EXPECTED, "nonadaptive", "extended_specifying")  # the quick ones first
# In each pair the first is at most the second. The pairs rise, so one pass each way carries a bound along a chain.
AT_MOST = (
    ("specifying", "extended_specifying"),
    ("specifying", "randomized"),
    ("mean", "randomized"),
    ("packing", "cost"),
    ("extended_specifying", "cost"),
    ("randomized", "cost"),
    ("cost", "nonadaptive"),
)
DEFAULT_SECONDS = 25


@dataclass(frozen=True, repr=False)
class MeasuresResult(Result):
    """Each measure has proved bounds, such as `cost_bounds`, and is None unless they meet.

    All are None if the run stopped before the class was enumerated.
    """

    hypotheses: int | None = None
    packing: int | None = None
    specifying: int | None = None
    extended_specifying: int | None = None
    cost: int | None = None
    nonadaptive: int | None = None
    mean: Fraction | None = None
    randomized: Fraction | None = None
    packing_bounds: Interval | None = None
    specifying_bounds: Interval | None = None
    extended_specifying_bounds: Interval | None = None
    cost_bounds: Interval | None = None
    nonadaptive_bounds: Interval | None = None
    mean_bounds: Interval | None = None
    randomized_bounds: Interval | None = None

    def _findings(self) -> str:
        if self.hypotheses is None:
            return f"Nothing was measured ({stopped_because(self.status)} while the class was enumerated)."
        values = {name: show_ends(*getattr(self, f"{name}_bounds")) for name in MEANINGS}
        width = max(4, *map(len, values.values()))
        lines = [f"{name:<20}{value:>{width}}  {MEANINGS[name]}" for name, value in values.items()]
        is_stopped = self.status == Status.LIMIT
        advice = is_stopped and "A range is a measure that the time limit cut short. A longer limit may narrow it."
        return report(("Listed", f"{self.hypotheses:,} hypotheses"), *lines, advice)


class _Measuring:
    def __init__(self, quantities: Quantities) -> None:
        self.quantities = quantities
        self._ranges = dict.fromkeys(MEANINGS, Interval(Fraction(0), Fraction(quantities.points)))
        self._tried: set[str] = set()

    def ranges(self) -> dict[str, Interval]:
        """What each search has proved, and what follows from that for the other measures."""
        ranges = self._ranges
        for name, search in self.quantities.searches.items():
            ranges[name] = ranges[name].intersection(Interval(Fraction(search.lower), Fraction(search.upper)))
        for small, large in AT_MOST:
            ranges[large] = ranges[large]._replace(low=max(ranges[large].low, ranges[small].low))
        for small, large in reversed(AT_MOST):
            ranges[small] = ranges[small]._replace(high=min(ranges[small].high, ranges[large].high))
        for name in ranges.keys() - EXPECTED:  # these are whole numbers
            ranges[name] = Interval(Fraction(math.ceil(ranges[name].low)), Fraction(math.floor(ranges[name].high)))
        if crossed := [name for name, each in ranges.items() if each.width < 0]:
            raise Fault(f"the bounds on {crossed[0]} contradict those on another measure")
        return dict(ranges)

    def _waiting(self) -> list[str]:
        """The searches for the mean and the randomised optimum cannot be resumed, and so get one turn each."""
        ranges = self.ranges()
        return [name for name in ORDER if ranges[name].width and not (name in EXPECTED and name in self._tried)]

    def _turns(self) -> Iterator[tuple[str, float]]:
        """Each unfinished measure in turn, with its share of the time that is left."""
        while self._waiting():
            for place, name in enumerate(ORDER):
                rest = [each for each in self._waiting() if each in ORDER[place:]]
                if name in rest:
                    yield name, 1 / len(rest)

    def run(self, deadline: Deadline) -> None:
        for name, share in self._turns():
            deadline.check()
            ranges = self.ranges()
            known = sum(each.width == 0 for each in ranges.values())
            PROGRESS.info(f"{known} of {len(ranges)} measures are known; {name} is {show_ends(*ranges[name])} so far")
            with suppress(DeadlinePassed):
                self._work_on(name, ranges[name], deadline.within(math.inf, share))
            self._tried.add(name)
        if any(each.width for each in self.ranges().values()):
            deadline.check()

    def _work_on(self, name: str, known: Interval, turn: Deadline) -> None:
        if name in EXPECTED:
            self._ranges[name] = known.intersection(bounds_on(name, self.quantities.oracle, turn.within(EXPECTED_WORK)))
        elif name == "packing":
            depth = Fraction(self.quantities.packing_before(turn))
            self._ranges[name] = known.intersection(Interval(depth, depth))
        else:
            search = self.quantities.searches[name]
            if not isinstance(search, Minimax):  # whose bounds stand for a strategy and a refutation
                search.lower, search.upper = int(known.low), int(known.high)
            search.run(turn)


def measures(
    instance: Instance,
    *,
    epsilon: Any = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    solver: str = "auto",
    time_limit: float | None = DEFAULT_SECONDS,
    threads: int = 1,
    random_state: int = 0,
) -> MeasuresResult:
    """Cost and its relatives, for a class that can be enumerated. A measure that time does not allow is a range."""
    deadline, back_end = Deadline(time_limit), Solver(solver, threads, random_state)
    instance = checked(
        instance, epsilon=epsilon, question=question, threshold=threshold, ratio=ratio, exceptions=exceptions
    )
    measuring: _Measuring | None = None

    def work() -> None:
        nonlocal measuring
        measuring = _Measuring(Quantities(instance, deadline, back_end))
        measuring.run(deadline)

    status, found = attempt(work), dict[str, Any]()
    if measuring is not None:
        found["hypotheses"] = measuring.quantities.hypotheses
        ranges = measuring.ranges()
        for name, (low, high) in ranges.items():
            found[f"{name}_bounds"] = ranges[name]
            if low == high:
                found[name] = low if name in EXPECTED else int(low)
        if found.keys() >= MEANINGS.keys():  # or else a complete run has only bounds on an expected cost
            status = optimal_if(status, bounds_meet=True)
    return MeasuresResult(**common_fields(instance, status, deadline, back_end), **found)
