"""One run in a process of its own, under hard limits on time and memory."""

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
WARM_UP_SECONDS = 300  # which may include compiling
GRACE_SECONDS = 3  # for a run to load a solver, stop by itself and report its bounds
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


def _family(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return []


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def run_task(task: Task) -> Row:
    """A crash or a timeout is a row like any other."""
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
            for process in _family(child):
                with suppress(psutil.Error):
                    process.kill()
            child.wait()
    asked = {key: value for key, value in task._asdict().items() if key != "instance"}
    return Row(format=2 if outcome["status"] == "wrong" else 1, **asked, **outcome, peak_memory=peak, **environment())


def _watch(child: psutil.Popen, folder: Path, task: Task) -> tuple[dict[str, Any], int]:
    launched, started, peak = time.monotonic(), None, 0
    while child.poll() is None:
        now = time.monotonic()
        started = started or (now if (folder / "started").exists() else None)
        seconds, peak = now - (started or now), max(peak, sum(map(_resident, _family(child))))
        if peak > task.memory:
            return {"status": "out-of-memory", "seconds": seconds}, peak
        if seconds > task.time_limit + GRACE_SECONDS or (started is None and now - launched > WARM_UP_SECONDS):
            return {"status": "timeout", "seconds": seconds}, peak
        time.sleep(0.1)
    if (folder / "outcome").exists():
        return json.loads((folder / "outcome").read_text()), peak
    last_words = (folder / "output").read_text(errors="replace").strip().rpartition("\n")[2][-300:]
    figures = {"error": last_words or f"exit code {child.returncode}"}
    return {"status": "crash", "seconds": time.monotonic() - started if started else 0, "figures": figures}, peak
