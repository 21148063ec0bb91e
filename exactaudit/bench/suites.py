"""From a suite's name and the user's choices to a list of runs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from exactaudit.auditors import find_auditor
from exactaudit.bench import commands
from exactaudit.bench.methods import SUITES, Method
from exactaudit.bench.models import entries
from exactaudit.bench.rows import Task, tasks_for
from exactaudit.errors import InputError, near_matches, require
from exactaudit.io.sources import load
from exactaudit.milp import Solver
from exactaudit.minimax.parameters import as_parameters
from exactaudit.minimax.settings import memory_bytes
from exactaudit.problem.instance import Instance
from exactaudit.theory.families import generate

DEFAULT_SOURCES = {
    "cost": ("sorting-5", "selection-5-3", "affine-cover-9", "stumps-30", "linear-2d-12", "boxes-12", "tree-2-12"),
    "mean": ("sorting-7", "linear-2d-30", "selection-7-4", "stumps-100", "diabetes-stumps"),
    "randomized": ("boxes-12", "stumps-30", "linear-2d-20"),
    "diameter": ("linear-2d-12", "linear-2d-30", "linear-2d-50", "linear-3d-16", "linear-grid-5"),
    "auditors": ("diabetes-stumps", "linear-2d-20", "boxes-20", "tree-2-12"),
    "audit": ("linear-2d-100", "linear-3d-40"),
}
# The suite `quick`: the sources and the methods that it takes from each other suite.
QUICK = {
    "cost": (("selection-4-2", "affine-cover-9"), ("auto", "plain", "cpsat", "cbc")),
    "diameter": (("linear-2d-12",), ("auto", "cpsat", "cbc", "big-m")),
    "auditors": (("diabetes-stumps",), ("minimax", "greedy", "cal")),
}
QUICK_SECONDS = 10  # the cap on each run's time limit in the suite `quick`
READING_ROWS = (100_000, 300_000, 1_000_000)  # the sizes of the files in the suite `reading`


def _instances(sources: Sequence[str], epsilon: str | None) -> Iterator[tuple[str, Instance]]:
    for source in sources:
        paths = sorted(Path(source).glob("*.json")) if Path(source).is_dir() else [Path(source)]
        if not paths:
            raise InputError(f"{source}: the folder has no instance file")
        yield from ((path.name.removesuffix(".json"), load(path, epsilon=epsilon)) for path in paths)


def _check_method(suite: str, method: str) -> None:
    """Refuse a method that the suite cannot run, before any run starts."""
    name, _, parameters = Method.of(method)
    if parameters and (suite != "cost" or name in ("plain", "streed")):
        raise InputError(f"the method {method} has parameters, which only our own solvers take, in the suite cost")
    as_parameters(parameters)
    if suite == "commands" and name not in SUITES[suite].methods:
        raise InputError(f"the suite commands has the methods cli and python, and not {name}")
    if suite == "models":
        from exactaudit.bench.milp_solvers import find_solver

        find_solver(method)
    elif suite in ("auditors", "audit"):
        find_auditor(name)
    elif (suite, name) in (("cost", "streed"), ("diameter", "contree")):
        require(f"py{name}", name)
    elif name not in SUITES[suite].methods and (suite, name) != ("cost", "certified"):
        Solver(name)


def plan(
    suite: str,
    sources: Sequence[str],
    methods: Sequence[str],
    epsilon: str | None,
    time_limit: float,
    memory: str,
    seeds: int,
) -> list[Task]:
    if suite == "quick":
        if sources or methods:
            raise InputError("the suite quick has its own instances and methods")
        seconds = min(time_limit, QUICK_SECONDS)
        return [task for name, part in QUICK.items() for task in plan(name, *part, epsilon, seconds, memory, seeds)]
    names = [*DEFAULT_SOURCES, "models", "commands", "reading"]
    if suite not in names:
        raise InputError(f"unknown suite {suite!r}; {near_matches(suite, [*names, 'quick'])}")
    for method in methods:
        _check_method(suite, method)
    if (sources and suite == "reading") or (epsilon and suite in ("models", "commands", "reading")):
        raise InputError(f"the suite {suite} has its own instances and ε")
    if suite == "models":
        instances = [(entry.name, entry.instance()) for entry in entries(sources or ["*"])]
    elif suite == "commands":  # each run draws its own instance
        instances = [(name, generate("random-table")) for name in commands.chosen(sources)]
    elif suite == "reading":  # each run makes its own file
        instances = [(str(rows), generate("random-table")) for rows in READING_ROWS]
    else:
        instances = list(_instances(sources or DEFAULT_SOURCES[suite], epsilon))
    return tasks_for(suite, instances, methods or SUITES[suite].methods, seeds, time_limit, memory_bytes(memory))
