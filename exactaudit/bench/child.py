"""The process of one run. Its folder holds the task, and receives a mark at the start and the outcome at the end."""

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
from exactaudit.theory.families import generate

WATCH_SECONDS = 0.5


def _end_with(parent: int) -> None:
    """It polls. A thread that waited on a pipe to standard input would deadlock the import of SciPy on Windows."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(1)


def main(folder: Path, parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    task = Task(*json.loads((folder / "task").read_text()))
    suite, instance = SUITES[task.suite], from_dict(task.instance)
    if suite.warm_up and task.method != "contree":  # which loads before its clock starts, and takes only trees
        peer = task.method in ("plain", "streed")  # these need no kernel, and so no table that reaches it
        if not peer:
            import_module("exactaudit.minimax.engines.guided")
        if str(instance.hypotheses) == "linear":
            import_module("exactaudit.hypotheses.linear.space")
        small = from_dict(to_dict(generate("random-table" if peer else suite.warm_up)))
        suite.prepare(small, task._replace(time_limit=10), folder)()
    run = suite.prepare(instance, task, folder)
    (folder / "started").touch()
    outcome = run()
    in_time = outcome.solved and outcome.seconds <= task.time_limit
    status = "wrong" if "error" in outcome.figures else "solved" if in_time else "limit"
    proved = [[str(low), str(high)] for low, high in outcome.proved]
    found = {"status": status, "seconds": outcome.seconds, "proved": proved, "figures": outcome.figures}
    write_text(folder / "outcome", json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
