"""Cost beside its relatives, each exact. None is computed with the help of a claim that relates them."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from exactaudit import bits, exact
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.milp import Solver
from exactaudit.minimax.average.result import EXPECTED, bounds_on
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.problem.bounds import Interval
from exactaudit.problem.instance import Instance, checked
from exactaudit.result import Result, attempt, common_fields, optimal_if, stopped_because
from exactaudit.specifying.model import least_cover, least_specifying
from exactaudit.theory.listed import listed
from exactaudit.theory.packing import packing_depth
from exactaudit.wording import report, show_ends

MEANINGS = {
    "packing": "⌈log2⌉ of the most hypotheses of which every two conflict",
    "cost": "the fewest queries that always suffice",
    "specifying": "the largest least specifying set of a hypothesis",
    "nonadaptive": "the least one set of queries that serves every hypothesis",
    "extended_specifying": "the largest least specifying set of any labeling",
    "mean": "the fewest queries on average over the targets",
    "randomized": "the fewest expected on the worst target, with coins",
}
EXPECTED_WORK = 5.0  # for each of the last two, where bounds will do


class Quantities:
    """The measures of one instance, each worked out on first use. This is what a conjecture receives."""

    def __init__(self, instance: Instance, deadline: Deadline | None = None, solver: Solver | None = None) -> None:
        self.instance, self.epsilon, self.deadline = instance, instance.epsilon, deadline or Deadline()
        self.oracle, self._listing = listed(instance, self.deadline, solver)
        problem = self.oracle.problem
        self._question, self._solver = problem.question, self.oracle.solver
        self._rows, self._scores = self._listing.select(problem.answers)
        self.hypotheses, self.points = len(self._rows), problem.size
        tallies = self._listing.tallies[self._listing.members(problem.answers)]
        self.diameter = max(
            Fraction(exact.width(form.values(tallies)), form.scale) for form, _, _ in problem.question.rates.gaps
        )
        self._tolerances, self._labelings = problem.question.tolerances, bits.row_masks(self._rows)
        self._all = (1 << self.hypotheses) - 1

    @cached_property
    def _columns(self) -> dict[int, int]:
        """For one point of each distinct split, the hypotheses that say 1."""
        splits: dict[int, tuple[int, int]] = {}
        for point in range(self.points):
            self.deadline.check()
            column = bits.from_flags(bits.column(self._rows, point))
            if split := min(column, column ^ self._all):
                splits.setdefault(split, (point, column))
        return dict(splits.values())

    @cached_property
    def cost(self) -> int:
        search = Minimax(self.oracle, self.oracle.problem.answers, Settings(self._solver.threads))
        search.run(self.deadline)
        return search.upper

    @cached_property
    def mean(self) -> Fraction:
        return self._expected("mean")

    @cached_property
    def randomized(self) -> Fraction:
        return self._expected("randomized")

    def _expected(self, objective: str) -> Fraction:
        low, high = self.bounds(objective, math.inf)
        if low < high:
            raise DeadlinePassed
        return low

    def bounds(self, objective: str, work: float = EXPECTED_WORK) -> Interval:
        """These two can take far longer than the others."""
        if (bounds := bounds_on(objective, self.oracle, self.deadline.within(work))).width:
            self.deadline.check()
        return bounds

    @cached_property
    def packing(self) -> int:
        return packing_depth(self._scores, self._question, self._solver, self.deadline)

    def _conflict(self, alive: int) -> tuple[int, int] | None:
        """Two of a set of hypotheses that conflict. The list is sorted by the first axis."""
        low, high = (alive & -alive).bit_length() - 1, alive.bit_length() - 1
        if alive and self._scores[high, 0] - self._scores[low, 0] > self._tolerances[0]:
            return low, high
        if len(self._tolerances) == 1:
            return None
        members = np.flatnonzero(bits.to_flags(alive, self.hypotheses))
        pair = self._question.conflict(self._scores[members])
        return pair and (int(members[pair[0]]), int(members[pair[1]]))

    def _specifying_set(self, centre: int, most: int) -> list[int]:
        """A specifying set with at most `most` points, or else a least one."""
        self.deadline.check()
        agreeing = {point: ones if centre >> point & 1 else ones ^ self._all for point, ones in self._columns.items()}
        alive, chosen = self._all, []
        while extremes := self._conflict(alive):
            useful = (point for point, kept in agreeing.items() if not all(kept >> each & 1 for each in extremes))
            chosen.append(min(useful, key=lambda point: (agreeing[point] & alive).bit_count()))
            alive &= agreeing[chosen[-1]]
        if len(chosen) <= max(most, 1):
            return chosen
        kept = bits.mask_of(agreeing)
        scores = {labeling & kept: each for labeling, each in zip(self._labelings, self._scores.tolist(), strict=True)}
        return proved(*least_specifying(scores, centre & kept, self._tolerances, self._solver, self.deadline))

    @cached_property
    def specifying(self) -> int:
        largest = 0
        for labeling in self._labelings:
            largest = max(largest, len(self._specifying_set(labeling, largest)))
        return largest

    @cached_property
    def extended_specifying(self) -> int:
        """Count through all labelings. One set serves all that agree on it, so skip to where its last point changes."""
        points, largest, counter = list(self._columns), self.specifying, 0
        digit = {point: 1 << place for place, point in enumerate(points)}
        served: list[tuple[int, int]] = []  # sets of digits, and their labels
        while largest and counter < 1 << len(points):
            self.deadline.check()
            if not (known := [digits for digits, labels in served if counter & digits == labels]):
                chosen = self._specifying_set(bits.mask_of(points[each] for each in bits.members(counter)), largest)
                largest, known = max(largest, len(chosen)), [sum(digit[point] for point in chosen)]
                served.append((known[0], counter & known[0]))
            step = max(digits & -digits for digits in known)
            counter = (counter // step + 1) * step
        return largest

    @cached_property
    def nonadaptive(self) -> int:
        """Cover the pairs that conflict, adding pairs until the cover separates them all."""
        pairs: dict[int, None] = {}
        chosen: list[int] = []
        while missed := self._unseparated(chosen):
            while missed:  # go on greedily, to collect more pairs for each solve
                pairs |= dict.fromkeys(missed)
                chosen.append(int(bits.unpack(bits.rows_of(missed, self.points), self.points).sum(axis=0).argmax()))
                missed = self._unseparated(chosen)
            chosen = proved(*least_cover(pairs, self._solver, self.deadline))
        return len(chosen)

    def _unseparated(self, points: list[int]) -> list[int]:
        """In each part that these points leave unsettled, where the extremes differ from their nearest rivals."""
        self.deadline.check()
        asked, parts, found = bits.mask_of(points), dict[int, list[int]](), []
        for index, labeling in enumerate(self._labelings):
            parts.setdefault(labeling & asked, []).append(index)
        for part in parts.values():
            scores = self._scores[part]
            for end in self._question.conflict(scores) or ():
                rivals = self._question.conflicts_with(scores[end], scores).any(axis=1)
                differences = self._rows[part][rivals] ^ self._rows[part[end]]
                found.append(bits.row_mask(differences[np.bitwise_count(differences).sum(axis=1).argmin()]))
        return found


def proved(points: list[int] | None, lower: int) -> list[int]:
    if points is None or len(points) > lower:
        raise DeadlinePassed
    return points


@dataclass(frozen=True, repr=False)
class MeasuresResult(Result):
    """A measure that time did not allow is None. So is either of the last two where only its bounds are quick."""

    hypotheses: int | None = None
    packing: int | None = None
    specifying: int | None = None
    extended_specifying: int | None = None
    cost: int | None = None
    nonadaptive: int | None = None
    mean: Fraction | None = None
    randomized: Fraction | None = None
    mean_bounds: Interval | None = None
    randomized_bounds: Interval | None = None

    def _findings(self) -> str:
        lines = []
        for name in ("packing", "specifying", "extended_specifying", "cost", "nonadaptive", *EXPECTED):
            value = getattr(self, name)
            if bounds := getattr(self, f"{name}_bounds", None):
                value = show_ends(*bounds)
            shown, meaning = ("?", stopped_because(self.status)) if value is None else (value, MEANINGS[name])
            lines.append(f"{name:<19}{shown:>5}  {meaning}")
        return report(self.hypotheses and ("Listed", f"{self.hypotheses:,} hypotheses"), *lines)


def measures(
    instance: Instance,
    *,
    epsilon: Any = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    random_state: int = 0,
) -> MeasuresResult:
    """Cost and its relatives, for a class that can be listed."""
    deadline, back_end, found = Deadline(time_limit), Solver(solver, threads, random_state), dict[str, Any]()
    instance = checked(
        instance, epsilon=epsilon, question=question, threshold=threshold, ratio=ratio, exceptions=exceptions
    )

    def work() -> None:
        quantities = Quantities(instance, deadline, back_end)
        for name in ("hypotheses", *MEANINGS):  # the quick ones first
            if name in EXPECTED:
                low, high = found[f"{name}_bounds"] = quantities.bounds(name)
                found[name] = low if low == high else None
            else:
                found[name] = getattr(quantities, name)

    status = attempt(work)
    if None not in found.values():  # or else the run is complete, with only bounds on an expected cost
        status = optimal_if(status, bounds_meet=found.keys() >= MEANINGS.keys())
    return MeasuresResult(**common_fields(instance, status, deadline, back_end), **found)
