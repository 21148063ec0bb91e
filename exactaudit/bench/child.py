"""The process of one run. `runner.py` starts it, and describes the files through which the two communicate."""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

from exactaudit.bench.methods import SUITES
from exactaudit.bench.rows import Task
from exactaudit.io.files import write_text
from exactaudit.io.instance_file import from_dict, to_dict
from exactaudit.problem.instance import Instance
from exactaudit.theory.families import generate

WATCH_SECONDS = 0.5  # between checks that the parent is alive


def _end_with(parent: int) -> None:
    """Exit when the parent does. This polls, since waiting on standard input deadlocks SciPy's import on Windows."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(1)


def _warm_up(task: Task, instance: Instance, folder: Path) -> None:
    """Solve a small instance first, so that the run is not charged for imports and compilation."""
    suite = SUITES[task.suite]
    if not suite.warm_up or task.method == "contree":  # ConTree loads before its clock starts, and takes only trees
        return
    is_peer = task.method in ("plain", "streed")  # these do not use the kernel, so a tiny table is enough
    if not is_peer:
        import_module("exactaudit.minimax.engines.guided")
    if str(instance.hypotheses) == "linear":
        import_module("exactaudit.hypotheses.linear.space")
    small = from_dict(to_dict(generate("random-table" if is_peer else suite.warm_up)))
    suite.prepare(small, task._replace(time_limit=10), folder)()


def main(folder: Path, parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    task = Task(*json.loads((folder / "task").read_text()))
    suite = SUITES[task.suite]
    instance = from_dict(task.instance)
    _warm_up(task, instance, folder)
    run = suite.prepare(instance, task, folder)
    (folder / "started").touch()
    outcome = run()
    if "error" in outcome.figures:
        status = "wrong"
    elif outcome.solved and outcome.seconds <= task.time_limit:
        status = "solved"
    else:
        status = "limit"
    proved = [[str(low), str(high)] for low, high in outcome.proved]
    found = {"status": status, "seconds": outcome.seconds, "proved": proved, "figures": outcome.figures}
    write_text(folder / "outcome", json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
