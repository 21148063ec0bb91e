"""The table of baselines for the bundled instances."""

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
from exactaudit.minimax.average.objectives import EXPECTED
from exactaudit.minimax.settings import Settings
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.parallel import parallel_map
from exactaudit.problem.instance import Instance
from exactaudit.wording import show_ends

UNIT = Fraction(1, 100)


class Baseline(NamedTuple):
    name: str
    hypotheses: str
    rows: int
    epsilon: str
    lower: int
    upper: int
    seconds: float
    proof: str
    # Fractions as text. They are empty for a class that cannot be listed, and rounded outward where they differ.
    mean_lower: str = ""
    mean_upper: str = ""
    randomized_lower: str = ""
    randomized_upper: str = ""

    def bounds(self, objective: str) -> tuple[Fraction, Fraction] | None:
        low, high = (getattr(self, f"{objective}_{end}".removeprefix("cost_")) for end in ("lower", "upper"))
        return None if low == "" else (Fraction(low), Fraction(high))

    def contradicts(self, other: "Baseline") -> bool:
        pairs = ((self.bounds(objective), other.bounds(objective)) for objective in ("cost", *EXPECTED))
        return any(one and two and max(one[0], two[0]) > min(one[1], two[1]) for one, two in pairs)


def baselines(patterns: Sequence[str]) -> dict[str, Baseline]:
    table = matching(read_stored("baselines.csv", Baseline), patterns, lambda each: [each.name], "bundled instance")
    return {each.name: each for each in table}


def recomputed(
    names: Sequence[str], time_limit: float, jobs: int, scheduler: str | None, tell: Callable[[str], None]
) -> dict[str, Baseline]:
    from exactaudit.bench.runner import run_task

    instances, table = {name: load(bundled()[name]) for name in names}, dict[str, Baseline]()
    listable = [(name, each) for name, each in instances.items() if _can_be_listed(each)]
    for suite, some in (("cost", list(instances.items())), *((objective, listable) for objective in EXPECTED)):
        tasks = tasks_for(suite, some, ["auto"], 1, time_limit, limits.DEFAULT_MEMORY)
        with closing(parallel_map(run_task, tasks, jobs, scheduler)) as rows:
            for done, row in enumerate(rows, 1):
                if not row.proved:
                    raise Fault(f"{row.name} ended with {row.status} {row.figures.get('error', '')}")
                low, high = map(Fraction, row.proved[0])
                table[row.name] = _first(instances[row.name], row) if suite == "cost" else _more(table[row.name], row)
                tell(f"[{done}/{len(tasks)}] {row.name}, {suite}: {show_ends(low, high)}")
    return {name: table[name] for name in names}


def _can_be_listed(instance: Instance) -> bool:
    problem = Problem(instance)
    return Oracle(problem, Solver()).list_class(Settings().most_listed(problem), Deadline()) is not None


def _first(instance: Instance, row: Row) -> Baseline:
    proof = row.figures["method"] + "".join(f"; rests on {solver}" for solver in row.figures["rests_on"])
    kind, epsilon = str(instance.hypotheses).partition(" ")[0], decimal_text(instance.epsilon or Fraction(0))
    lower, upper = map(int, row.proved[0])
    return Baseline(row.name, kind, instance.rows, epsilon, lower, upper, float(f"{row.seconds:.2g}"), proof)


def _more(baseline: Baseline, row: Row) -> Baseline:
    low, high = Fraction(row.proved[0][0]), min(Fraction(row.proved[0][1]), Fraction(baseline.upper))
    ends = (str(low), str(high)) if low == high else map(decimal_text, (low // UNIT * UNIT, -(-high // UNIT) * UNIT))
    changes: dict[str, Any] = dict(zip((f"{row.suite}_lower", f"{row.suite}_upper"), ends, strict=True))
    return baseline._replace(**changes)


def write_baselines(table: dict[str, Baseline], path: Path) -> None:
    write_csv(path, [Baseline._fields, *table.values()])


def _shown(bounds: tuple[Fraction, Fraction] | None) -> str:
    if bounds is None:
        return ""
    low, high = bounds
    if low < high:
        return f"{decimal_text(low)} to {decimal_text(high)}"
    return str(low) if low.denominator == 1 else f"{float(low):.3f}" + f" = {low}" * (len(str(low)) < 12)


def as_text(table: dict[str, Baseline]) -> str:
    lines = (
        [
            *each[:4],
            _shown(each.bounds("cost")),
            f"{each.seconds:g}",
            each.proof,
            *map(_shown, map(each.bounds, EXPECTED)),
        ]
        for each in table.values()
    )
    return str(Table(["name", "class", "rows", "ε", "Cost", "seconds", "proved by", *EXPECTED], lines))
