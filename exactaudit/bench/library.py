"""The table of baselines for the bundled instances."""

import csv
from collections.abc import Callable, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from exactaudit import limits
from exactaudit.bench.report import markdown
from exactaudit.bench.rows import tasks_for
from exactaudit.errors import Fault, InputError, near_matches
from exactaudit.exact import decimal_text
from exactaudit.io.files import replacing
from exactaudit.io.sources import bundled, library_folder, load
from exactaudit.parallel import parallel_map


class Baseline(NamedTuple):
    name: str
    hypotheses: str
    rows: int
    epsilon: str
    lower: int
    upper: int
    seconds: float
    proof: str

    def contradicts(self, other: "Baseline") -> bool:
        return max(self.lower, other.lower) > min(self.upper, other.upper)


def baselines(patterns: Sequence[str]) -> dict[str, Baseline]:
    with (library_folder() / "baselines.csv").open(encoding="utf-8", newline="") as file:
        _, *lines = csv.reader(file)
    kinds = Baseline.__annotations__.values()
    table = {line[0]: Baseline(*(kind(cell) for kind, cell in zip(kinds, line, strict=True))) for line in lines}
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in table):
            raise InputError(f"there is no bundled instance {pattern!r}; {near_matches(pattern, table)}")
    return {name: each for name, each in table.items() if any(fnmatchcase(name, pattern) for pattern in patterns)}


def recomputed(
    names: Sequence[str], time_limit: float, jobs: int, scheduler: str | None, tell: Callable[[str], None]
) -> dict[str, Baseline]:
    from exactaudit.bench.runner import run_task

    instances, table = {name: load(bundled()[name]) for name in names}, {}
    tasks = tasks_for("cost", list(instances.items()), ["auto"], 1, time_limit, limits.DEFAULT_MEMORY)
    with closing(parallel_map(run_task, tasks, jobs, scheduler)) as rows:
        for row in rows:
            if not row.proved:
                raise Fault(f"{row.name} ended with {row.status} {row.figures.get('error', '')}")
            instance, (lower, upper) = instances[row.name], map(int, row.proved[0])
            proof = row.figures["method"] + "".join(f"; rests on {solver}" for solver in row.figures["rests_on"])
            stated = (
                str(instance.hypotheses).partition(" ")[0],
                instance.rows,
                decimal_text(instance.epsilon or Fraction(0)),
            )
            table[row.name] = Baseline(row.name, *stated, lower, upper, float(f"{row.seconds:.2g}"), proof)
            tell(f"[{len(table)}/{len(names)}] {row.name}: {lower} to {upper}")
    return {name: table[name] for name in names}


def write_baselines(table: dict[str, Baseline], path: Path) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([Baseline._fields, *table.values()])


def as_text(table: dict[str, Baseline]) -> str:
    lines = (
        [
            *each[:4],
            each.lower if each.lower == each.upper else f"{each.lower} to {each.upper}",
            f"{each.seconds:g}",
            each.proof,
        ]
        for each in table.values()
    )
    return markdown(["name", "class", "rows", "ε", "Cost", "seconds", "proved by"], lines)
