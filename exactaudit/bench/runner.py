"""One run in a process of its own, under hard limits on time and memory.

The runner and `child.py` communicate through files in a temporary folder. The runner writes `task`. The child creates
`started` when it has warmed up, and writes `outcome` when it ends. The time limit counts from `started`. The memory
limit applies to the child and its descendants together, and all of them are killed when a limit is passed.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from exactaudit.bench.rows import Row, Task

PACKAGES = ("exactaudit", "numpy", "numba", "ortools", "pulp", "scipy")
OPTIONAL_PACKAGES = ("cbcbox", "pystreed", "pycontree", "highspy", "pyscipopt")
WARM_UP_SECONDS = 300  # the time allowed before the run starts, which may include compiling
GRACE_SECONDS = 3  # the time past the limit in which a run can load a solver, stop by itself and report its bounds
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@cache
def environment() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in (*PACKAGES, *OPTIONAL_PACKAGES):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip(" \t:")
    memory = psutil.virtual_memory().total >> 30
    return {"versions": versions, "machine": f"{processor}, {os.cpu_count()} cores, {memory} GiB, {platform.system()}"}


def _process_tree(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return []


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def run_task(task: Task) -> Row:
    """Run the task and return its row. A crash or a timeout is reported in the row, and does not raise."""
    with tempfile.TemporaryDirectory(prefix="exactaudit-") as name:
        folder = Path(name)
        (folder / "task").write_text(json.dumps(task))
        with (folder / "output").open("wb") as output:
            command = [sys.executable, "-m", "exactaudit.bench.child", name, str(os.getpid())]
            variables = os.environ | ONE_THREAD | {"TMPDIR": name}  # a child that is killed leaves its files here
            child = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=variables)
        try:
            outcome, peak = _watch(child, folder, task)
        finally:
            for process in _process_tree(child):
                with suppress(psutil.Error):
                    process.kill()
            child.wait()
    asked = {key: value for key, value in task._asdict().items() if key != "instance"}
    return Row(format=2 if outcome["status"] == "wrong" else 1, **asked, **outcome, peak_memory=peak, **environment())


def _watch(child: psutil.Popen, folder: Path, task: Task) -> tuple[dict[str, Any], int]:
    """Wait until the child ends or passes a limit. Returns the outcome and the peak memory in bytes."""
    launched = time.monotonic()
    started = None
    peak = 0
    while child.poll() is None:
        now = time.monotonic()
        if started is None and (folder / "started").exists():
            started = now
        seconds = 0.0 if started is None else now - started
        peak = max(peak, sum(map(_resident, _process_tree(child))))
        if peak > task.memory:
            return {"status": "out-of-memory", "seconds": seconds}, peak
        if seconds > task.time_limit + GRACE_SECONDS or (started is None and now - launched > WARM_UP_SECONDS):
            return {"status": "timeout", "seconds": seconds}, peak
        time.sleep(0.1)
    if (folder / "outcome").exists():
        return json.loads((folder / "outcome").read_text()), peak
    last_line = (folder / "output").read_text(errors="replace").strip().rpartition("\n")[2][-300:]
    figures = {"error": last_line or f"exit code {child.returncode}"}
    return {"status": "crash", "seconds": time.monotonic() - started if started else 0, "figures": figures}, peak
