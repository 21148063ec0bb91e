"""The task of a run, and the row that records its result. docs/formats.md describes the file of rows."""

import json
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple

from exactaudit import limits
from exactaudit.errors import InputError
from exactaudit.io.files import about, parse_json, read_bytes, validated
from exactaudit.io.instance_file import Strict, digest, to_dict
from exactaudit.io.journal import Journal, numbered_lines
from exactaudit.problem.instance import Instance


class Task(NamedTuple):
    """One run to perform. The task holds the instance itself, so a worker needs no shared files."""

    suite: str
    name: str
    digest: str
    instance: dict[str, Any]
    method: str
    seed: int
    time_limit: float
    memory: int


def tasks_for(
    suite: str,
    instances: Sequence[tuple[str, Instance]],
    methods: Sequence[str],
    seeds: int,
    time_limit: float,
    memory: int,
) -> list[Task]:
    """The methods of one instance are consecutive, so that they run under similar conditions on the machine."""
    if seeds < 1 or not 0 < time_limit < 1e9:
        raise InputError("a benchmark needs at least one seed and a time limit above zero")
    tasks = []
    for name, instance in instances:
        instance_digest = digest(instance)
        written = to_dict(instance)
        for seed in range(seeds):
            for method in methods:
                tasks.append(Task(suite, name, instance_digest, written, method, seed, time_limit, memory))
    return tasks


class Row(Strict):
    format: Literal[1, 2] = 1  # only the status `wrong` needs 2
    suite: str
    name: str
    digest: str
    method: str
    seed: int
    time_limit: float
    memory: int
    status: Literal["solved", "limit", "timeout", "out-of-memory", "crash", "wrong"]
    seconds: float
    peak_memory: int = 0
    proved: list[tuple[str, str]] = []  # for each quantity of the suite, the range that the run proved it to be in
    figures: dict[str, Any] = {}
    versions: dict[str, str] = {}
    machine: str = ""


def run_key(run: Task | Row) -> tuple[object, ...]:
    return run.suite, run.name, run.digest, run.method, run.seed, run.time_limit, run.memory


def read_rows(path: Path) -> list[Row]:
    rows = []
    with about(path):
        for number, line in numbered_lines(read_bytes(path, limits.JSON_BYTES)):
            with about(f"line {number} is not a benchmark row"):
                parse_json(line)  # only for its error messages; `json.loads` keeps the figures as plain floats
                rows.append(validated(Row, json.loads(line)))
    return rows


def append_row(path: Path, row: Row) -> None:
    with closing(Journal(path, wait=True)) as journal:
        journal.append(row.model_dump_json())
