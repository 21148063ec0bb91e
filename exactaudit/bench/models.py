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
INFINITE = 1e20  # some solvers write an infinite bound as a number of at least this size
SLACK = 1e-6  # the relative error allowed in a solver's bound; a larger one weakens the rounded bound


class Entry(NamedTuple):
    """A minimisation problem whose optimum is between `lower` and `upper`. Both are infinite if it is infeasible."""

    name: str
    grade: str
    variables: int
    constraints: int
    nonzeros: int
    lower: float
    upper: float
    basis: str  # how the bounds are known
    model: str  # as `export` names it
    depth: str
    source: str  # a bundled instance, or a family with seed 0
    hypotheses: str
    epsilon: str
    digest: str  # the start of the instance's hash

    def instance(self) -> Instance:
        changes: dict[str, Any] = {"hypotheses": self.hypotheses or None, "epsilon": self.epsilon or None}
        path = bundled().get(self.source)
        instance = load(path, **changes) if path else generate(self.source, **changes)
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
    """The models whose name or grade matches one of the patterns."""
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
    """A solver's best solution, and its lower bound on the minimum. A variable that `values` leaves out is 0."""

    values: Mapping[str, float] | None
    bound: float  # inf if it proved the model infeasible, and -inf if it has no bound


class Judgement(NamedTuple):
    lower: float  # the solver's bound, rounded up to an integer
    upper: float  # the exact value of the solver's solution, or inf if it has no valid one
    fault: str | None  # why the answer is wrong, if it is


def judge(entry: Entry, model: Model, answer: Answer) -> Judgement:
    """Check the solution in exact arithmetic, and the bound against the best known solution.

    `model` maximises, and its file minimises the negated objective. The objective is integral, so bounds round up.
    """
    values, bound = answer
    lower = math.inf if bound >= INFINITE else -model.ceiling()
    if abs(bound) < INFINITE:
        tolerance = min(0.5, SLACK * max(1, abs(bound)))
        lower = max(lower, math.ceil(bound - tolerance))
    upper = math.inf
    fault = None
    if values is not None:
        names = [f"x{variable}" for variable in range(len(model.upper))]
        given = [values.get(name, 0) for name in names]
        whole = [round(value) if math.isfinite(value) else -1 for value in given]  # −1 is outside every domain
        if model.admits(whole):
            upper = -evaluate(model.objective, whole)
        else:
            unknown = values.keys() - set(names)
            fault = "its solution, rounded to whole numbers, breaks a constraint or a variable's bound"
            if unknown:
                fault += f"; the model has no variable {min(unknown)!r}"
    if upper < entry.lower:
        raise Fault(f"{entry.name} has a solution of {upper}, so the table's lower bound is false")
    known = min(entry.upper, upper)
    if not fault and lower > known:
        claim = "no solution" if lower == math.inf else f"a bound of {bound:.10g}"
        fault = f"it claims {claim}, but {known:.0f} is attained"
    return Judgement(lower, upper, fault)
