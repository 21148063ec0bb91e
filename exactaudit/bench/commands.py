"""The suite `commands`: every command that works on an instance, and its Python function, on two sizes of input.

The inputs are drawn afresh for each seed, so that nothing can be tuned to them. The method `cli` starts a new process,
and so includes Python's start and the imports. The method `python` is a call in a process that has made one before.
"""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import exactaudit as api
from exactaudit.bench.rows import Task
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError, near_matches
from exactaudit.problem.instance import Instance

SIZES = {"small": 12, "large": 40}  # points in the plane, under halfplanes
EPSILON = "0.1"


class Command(NamedTuple):
    words: str  # in which FILE is the instance, and PROOF a certificate of its Cost
    call: Callable[[Instance, Path, float], Any]  # of the instance, a folder for files, and the time limit


def _decisions(X: Any) -> Any:
    return X.iloc[:, 0] > 0


COMMANDS = {
    "cost": Command("cost FILE", lambda instance, _, limit: api.cost(instance, time_limit=limit)),
    "diameter": Command("diameter FILE", lambda instance, _, limit: api.diameter(instance, time_limit=limit)),
    "audit": Command(
        f"audit FILE --model {__name__}:_decisions --seed 0",
        lambda instance, _, limit: api.audit(instance, _decisions, time_limit=limit, random_state=0),
    ),
    "ask": Command(
        "ask FILE --log audit.log --output batch.csv --seed 0",
        lambda instance, folder, limit: api.ask(
            instance, folder / "audit.log", folder / "batch.csv", time_limit=limit, random_state=0
        ),
    ),
    "measures": Command("measures FILE", lambda instance, _, limit: api.measures(instance, time_limit=limit)),
    "profile": Command("profile FILE", lambda instance, _, limit: api.profile(instance, time_limit=limit)),
    "evaluate": Command("evaluate FILE", lambda instance, _, limit: api.evaluate(instance, time_limit=limit)),
    "theory": Command("theory FILE", lambda instance, _, limit: api.check_claims(instance, time_limit=limit)),
    "export": Command(
        "export FILE --model specifying --output model.mps",
        lambda instance, folder, limit: api.export(
            instance, folder / "model.mps", model="specifying", time_limit=limit
        ),
    ),
    "verify": Command("verify PROOF", lambda _, folder, limit: api.verify(folder / "PROOF", time_limit=limit)),
}


def chosen(names: Sequence[str]) -> list[str]:
    """The runs of these commands, or of all, with names such as `cost:small`."""
    for name in names:
        if name not in COMMANDS:
            raise InputError(f"the suite commands has no command {name!r}; {near_matches(name, COMMANDS)}")
    return [f"{name}:{size}" for name in names or COMMANDS for size in SIZES]


def _instance(points: int, seed: int) -> Instance:
    return api.generate(f"gaussian:points={points}", hypotheses="linear", epsilon=EPSILON, random_state=1_000 + seed)


def _write_inputs(instance: Instance, command: Command, folder: Path, seconds: float) -> None:
    folder.mkdir()
    api.save(instance, folder / "FILE.json")
    if "PROOF" in command.words:
        api.write_certificate(api.cost(instance, certify=True, time_limit=seconds), folder / "PROOF")


def prepare(task: Task, folder: Path) -> Callable[[], tuple[bool, float]]:
    """Write the inputs and warm up. The run that it returns says whether the command finished, and in how long."""
    name, size = task.name.split(":")
    command, instance = COMMANDS[name], _instance(SIZES[size], task.seed)
    _write_inputs(instance, command, inputs := folder / "inputs", task.time_limit)
    warming = _instance(SIZES["small"], task.seed + 1_000)
    _write_inputs(warming, command, folder / "warming", task.time_limit)
    command.call(warming, folder / "warming", task.time_limit)  # this also compiles what either method needs

    def in_python() -> tuple[bool, float]:
        clock = Deadline()
        result = command.call(instance, inputs, task.time_limit)
        return getattr(result, "status", "") != "limit" and getattr(result, "valid", True) is True, clock.elapsed

    def in_new_process() -> tuple[bool, float]:
        words = [*command.words.replace("FILE", "FILE.json").split(), "--time-limit", str(task.time_limit)]
        clock = Deadline()
        done = subprocess.run([sys.executable, "-m", "exactaudit", *words], cwd=inputs, capture_output=True, text=True)
        if done.returncode not in (0, 3):  # finished, or stopped at the limit
            raise api.Fault(f"{name} ended with the code {done.returncode}: {done.stderr.strip()}")
        return done.returncode == 0, clock.elapsed

    return in_python if task.method == "python" else in_new_process
