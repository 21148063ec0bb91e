"""Models as files for other solvers."""

import os
from pathlib import Path

from exactaudit.deadline import Deadline
from exactaudit.errors import InputError, TooLarge
from exactaudit.milp.model import Model, Request

SUFFIXES = (".mps", ".lp", ".pb", ".pbtxt")


def suffix_of(path: str | os.PathLike[str]) -> str:
    """The suffix that selects the format. Raises InputError if it is not one of SUFFIXES."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"the output's name must end in {', '.join(SUFFIXES)}, not {suffix!r}")
    return suffix


def write_model(model: Model, path: Path, suffix: str, notes: list[str]) -> None:
    """Write the minimisation of the negated objective. The notes become comments, or the name of a CP-SAT model."""
    if suffix in (".pb", ".pbtxt"):
        write = _write_with_cpsat
        too_long = model.span(model.objective) >= 1 << 62
    else:
        write = _write_with_pulp
        largest = max(map(abs, model.objective.values()), default=0)
        too_long = largest >= 10**12  # PuLP writes 12 digits to LP files
    if too_long:
        raise TooLarge(f"the objective's coefficients are too long to write exactly as {suffix}; round the weights")
    write(model, path, suffix, notes)


def _write_with_cpsat(model: Model, path: Path, suffix: str, notes: list[str]) -> None:
    from exactaudit.milp import cpsat

    translated = cpsat.translate(model, Request(Deadline()))
    # CP-SAT stores a maximisation as the negated objective with the factor −1. The factor 1 makes that a minimisation.
    translated.proto.objective.scaling_factor = 1
    translated.name = " ".join(notes)
    if suffix == ".pbtxt":
        path.write_text(str(translated.proto), encoding="utf-8")
    elif not translated.export_to_file(str(path)):
        raise OSError(f"could not write {path}")


def _write_with_pulp(model: Model, path: Path, suffix: str, notes: list[str]) -> None:
    from exactaudit.milp import any_pulp

    problem, _ = any_pulp.translate(model, Request(Deadline()))
    if suffix == ".mps":
        problem.writeMPS(str(path))
        comment_mark = "*"
    else:
        problem.writeLP(str(path))
        comment_mark = "\\"
    header = "".join(f"{comment_mark} {note}\n" for note in notes)
    path.write_text(header + path.read_text("ascii"), encoding="utf-8")
