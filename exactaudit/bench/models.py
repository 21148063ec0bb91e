"""The graded set of MILP models, and the check of a solver's answer to one."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from exactaudit.bench.stored import matching, read_stored, write_csv
from exactaudit.deadline import Deadline
from exactaudit.errors import Fault
from exactaudit.exporting.export import posed
from exactaudit.io.files import about, replacing
from exactaudit.io.instance_file import digest
from exactaudit.io.sources import bundled, load
from exactaudit.milp.export import write_model
from exactaudit.milp.model import Model, evaluate
from exactaudit.problem.instance import Instance
from exactaudit.theory.families import generate

SUFFIXES = (".mps", ".pbtxt")
INFINITE = 1e20  # as some solvers write it
SLACK = 1e-6  # that a solver's floats may be off by, for each unit of their size


class Entry(NamedTuple):
    """A minimisation whose optimum is from `lower` to `upper`. That of a model with no solution is infinite."""

    name: str
    grade: str
    variables: int
    constraints: int
    nonzeros: int
    lower: float
    upper: float
    basis: str  # of the bounds
    model: str  # as `export` names it
    depth: str
    source: str  # a bundled instance, or a family with seed 0
    hypotheses: str
    epsilon: str
    digest: str  # the start of the instance's hash

    def instance(self) -> Instance:
        changes: dict[str, Any] = {"hypotheses": self.hypotheses or None, "epsilon": self.epsilon or None}
        instance = load(path, **changes) if (path := bundled().get(self.source)) else generate(self.source, **changes)
        if not digest(instance).startswith(self.digest):
            raise Fault(f"{self.name}: this NumPy draws another instance than the one in the table")
        return instance

    def write(self, instance: Instance, folder: Path) -> Model:
        model, _, notes = posed(instance, self.model, None, int(self.depth) if self.depth else None, Deadline())
        for suffix in SUFFIXES:
            with replacing(folder / f"{self.name}{suffix}") as temporary:
                write_model(model, temporary, suffix, notes)
        return model


def entries(patterns: Sequence[str]) -> list[Entry]:
    """Those whose name or grade matches."""
    return matching(read_stored("models.csv", Entry), patterns, lambda each: [each.name, each.grade], "model or grade")


def write_set(chosen: Sequence[Entry], folder: Path, tell: Callable[[str], None]) -> None:
    with about(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for done, entry in enumerate(chosen):
        tell(f"{done} of {len(chosen)} written")
        entry.write(entry.instance(), folder)
    lines = ([f"{cell:.0f}" if isinstance(cell, float) else cell for cell in entry] for entry in chosen)
    write_csv(folder / "models.csv", [Entry._fields, *lines])


class Answer(NamedTuple):
    """A solver's best solution by the variables' names, where one left out is 0, and its lower bound on the minimum."""

    values: Mapping[str, float] | None
    bound: float  # inf if it proved the model infeasible, and -inf if it has no bound


class Judgement(NamedTuple):
    lower: float  # what the solver says
    upper: float  # the value of its solution, in exact arithmetic
    fault: str | None


def judge(entry: Entry, model: Model, answer: Answer) -> Judgement:
    """Every objective is a whole number, so a bound is rounded up to one."""
    values, bound = answer
    lower, upper, fault = math.inf if bound >= INFINITE else -model.ceiling(), math.inf, None
    if abs(bound) < INFINITE:
        lower = max(lower, math.ceil(bound - min(0.5, SLACK * max(1, abs(bound)))))
    if values is not None:
        names = [f"x{variable}" for variable in range(len(model.upper))]
        whole = [round(value) if math.isfinite(value := values.get(name, 0)) else -1 for name in names]
        if model.admits(whole):
            upper = -evaluate(model.objective, whole)
        else:
            unknown = values.keys() - set(names)
            fault = "its solution, rounded to whole numbers, breaks a constraint or a variable's bound"
            fault += f"; the model has no variable {min(unknown)!r}" if unknown else ""
    if upper < entry.lower:
        raise Fault(f"{entry.name} has a solution of {upper}, so the table's lower bound is false")
    if not fault and lower > (known := min(entry.upper, upper)):
        claim = "no solution" if lower == math.inf else f"a bound of {bound:.10g}"
        fault = f"it claims {claim}, but {known:.0f} is attained"
    return Judgement(lower, upper, fault)
