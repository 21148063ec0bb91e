"""The table of baselines for the bundled instances."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from exactaudit import limits
from exactaudit.bench.rows import Row, tasks_for
from exactaudit.bench.stored import matching, read_stored, write_csv
from exactaudit.bench.tables import Table
from exactaudit.deadline import Deadline
from exactaudit.errors import Fault
from exactaudit.exact import decimal_text
from exactaudit.io.sources import bundled, load
from exactaudit.milp import Solver
from exactaudit.minimax.objectives import EXPECTED
from exactaudit.minimax.settings import Settings
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.parallel import parallel_map
from exactaudit.problem.instance import Instance
from exactaudit.wording import show_ends

UNIT = Fraction(1, 100)  # queries; bounds on an expected cost that do not meet are rounded outward to multiples of this


class Baseline(NamedTuple):
    name: str
    hypotheses: str
    rows: int
    epsilon: str
    lower: int
    upper: int
    seconds: float
    proof: str
    # Fractions as text, rounded outward if the bounds do not meet. They are empty if the class cannot be enumerated.
    mean_lower: str = ""
    mean_upper: str = ""
    randomized_lower: str = ""
    randomized_upper: str = ""

    def bounds(self, objective: str) -> tuple[Fraction, Fraction] | None:
        """The bounds for `cost`, `mean` or `randomized`, or None if the table has none."""
        prefix = "" if objective == "cost" else f"{objective}_"
        low = getattr(self, f"{prefix}lower")
        high = getattr(self, f"{prefix}upper")
        return None if low == "" else (Fraction(low), Fraction(high))

    def contradicts(self, other: "Baseline") -> bool:
        """Whether the two have disjoint intervals for some objective."""
        pairs = ((self.bounds(objective), other.bounds(objective)) for objective in ("cost", *EXPECTED))
        return any(one and two and max(one[0], two[0]) > min(one[1], two[1]) for one, two in pairs)


def baselines(patterns: Sequence[str]) -> dict[str, Baseline]:
    table = matching(read_stored("baselines.csv", Baseline), patterns, lambda each: [each.name], "bundled instance")
    return {each.name: each for each in table}


def recomputed(
    names: Sequence[str], time_limit: float, jobs: int, scheduler: str | None, tell: Callable[[str], None]
) -> dict[str, Baseline]:
    """Solve the instances again: Cost for all of them, and then the expected costs for those that can be enumerated."""
    from exactaudit.bench.runner import run_task

    instances = {name: load(bundled()[name]) for name in names}
    listable = [(name, each) for name, each in instances.items() if _can_be_listed(each)]
    table: dict[str, Baseline] = {}
    for suite in ("cost", *EXPECTED):
        chosen = list(instances.items()) if suite == "cost" else listable
        tasks = tasks_for(suite, chosen, ["auto"], 1, time_limit, limits.DEFAULT_MEMORY)
        with closing(parallel_map(run_task, tasks, jobs, scheduler)) as rows:
            for done, row in enumerate(rows, 1):
                if not row.proved:
                    raise Fault(f"{row.name} ended with {row.status} {row.figures.get('error', '')}")
                low, high = map(Fraction, row.proved[0])
                if suite == "cost":
                    table[row.name] = _from_cost_row(instances[row.name], row)
                else:
                    table[row.name] = _with_expected_row(table[row.name], row)
                tell(f"[{done}/{len(tasks)}] {row.name}, {suite}: {show_ends(low, high)}")
    return {name: table[name] for name in names}


def _can_be_listed(instance: Instance) -> bool:
    problem = Problem(instance)
    return Oracle(problem, Solver()).list_class(Settings().most_targets(problem), Deadline()) is not None


def _from_cost_row(instance: Instance, row: Row) -> Baseline:
    engines, _, _ = row.figures["method"].partition(";")
    proof = engines + "".join(f"; rests on {solver}" for solver in row.figures["rests_on"])
    kind = str(instance.hypotheses).partition(" ")[0]
    epsilon = decimal_text(instance.epsilon or Fraction(0))
    lower, upper = map(int, row.proved[0])
    return Baseline(row.name, kind, instance.rows, epsilon, lower, upper, float(f"{row.seconds:.2g}"), proof)


def _with_expected_row(baseline: Baseline, row: Row) -> Baseline:
    low, high = map(Fraction, row.proved[0])
    high = min(high, Fraction(baseline.upper))  # an expected cost is at most Cost
    if low == high:
        lower = upper = str(low)
    else:
        lower = decimal_text(math.floor(low / UNIT) * UNIT)
        upper = decimal_text(math.ceil(high / UNIT) * UNIT)
    changes: dict[str, Any] = {f"{row.suite}_lower": lower, f"{row.suite}_upper": upper}
    return baseline._replace(**changes)


def write_baselines(table: dict[str, Baseline], path: Path) -> None:
    write_csv(path, [Baseline._fields, *table.values()])


def _shown(bounds: tuple[Fraction, Fraction] | None) -> str:
    if bounds is None:
        return ""
    low, high = bounds
    if low < high:
        return f"{decimal_text(low)} to {decimal_text(high)}"
    if low.denominator == 1:
        return str(low)
    rounded = f"{float(low):.3f}"
    return f"{rounded} = {low}" if len(str(low)) < 12 else rounded


def as_text(table: dict[str, Baseline]) -> str:
    lines = (
        [
            each.name,
            each.hypotheses,
            each.rows,
            each.epsilon,
            _shown(each.bounds("cost")),
            f"{each.seconds:g}",
            each.proof,
            *map(_shown, map(each.bounds, EXPECTED)),
        ]
        for each in table.values()
    )
    return str(Table(["name", "class", "rows", "ε", "Cost", "seconds", "proved by", *EXPECTED], lines))
