import json
import re
import subprocess
import sys
import threading
import time

import pytest

import exactaudit as ea
from exactaudit.bench import commands, library
from exactaudit.bench.rows import Task, read_rows, tasks_for
from exactaudit.bench.runner import run_task
from exactaudit.bench.sweep import sweep
from exactaudit.io.instance_file import digest
from exactaudit.io.sources import bundled


def task(name, method="auto", seconds=30, memory=2 << 30, suite="cost"):
    return tasks_for(suite, [(name, ea.load(name))], [method], 1, seconds, memory)[0]


def test_the_library_is_complete_seeded_and_right_where_it_is_quick():
    table = library.baselines(["*"])
    assert table.keys() == bundled().keys() and len(table) >= 60
    assert {each.hypotheses.partition(":")[0] for each in table.values()} == ea.CLASSES.keys()
    for name, stored in table.items():
        instance = ea.load(name)
        if recipe := re.fullmatch(r".* \((.*), seed (\d+)\)", instance.name):
            spec = None if stored.hypotheses == "table" else stored.hypotheses
            assert digest(
                ea.generate(recipe[1], hypotheses=spec, epsilon=stored.epsilon, random_state=int(recipe[2]))
            ) == digest(instance)
        if stored.seconds < 0.1:
            assert ea.cost(instance).cost == stored.lower == stored.upper
        if (mean := stored.bounds("mean")) and (randomized := stored.bounds("randomized")):
            assert mean[0] <= randomized[1] and randomized[0] <= stored.upper
            assert stored.rows > 10 or ea.cost(instance, objective="mean").cost == mean[0] == mean[1]


def test_a_tiny_sweep_resumes_and_stops_on_a_disagreement(cli, tmp_path):
    arguments = [
        "bench",
        "run",
        "cost",
        "sorting-4",
        "--method",
        "auto",
        "--method",
        "plain",
        "--rows",
        "rows",
        "--json",
    ]
    assert cli(*arguments).json["cost"]["plain"]["solved"] == 1
    first, second = (path := tmp_path / "rows").read_text().splitlines()
    assert json.loads(first)["versions"]["exactaudit"] == ea.__version__
    path.write_text(f"{first}\n{second[:40]}")  # as a kill would leave it
    assert cli(*arguments).code == 0
    assert path.read_text().startswith(first) and [row.proved for row in read_rows(path)] == [[("5", "5")]] * 2
    path.write_text(first.replace('["5","5"]', '["4","4"]') + "\n")
    run = cli(*arguments)
    assert run.code == 1 and "plain proved" in run.err


def test_a_timeout_a_crash_and_a_full_memory_are_rows(monkeypatch):
    monkeypatch.setattr("exactaudit.bench.runner.GRACE_SECONDS", 0)
    assert run_task(task("random-table-300", "plain", seconds=0.3)).status == "timeout"
    assert run_task(task("sorting-4", memory=20 << 20)).status == "out-of-memory"
    crashed = run_task(task("sorting-4", "no-such-solver"))
    assert crashed.status == "crash" and "unknown solver" in crashed.figures["error"]


def test_big_m_runs_but_proves_nothing():
    row = run_task(task("linear-2d-12", "big-m", suite="diameter"))
    assert row.proved == [] and row.figures["attained"] == pytest.approx(
        float(ea.diameter(ea.load("linear-2d-12")).diameter)
    )


def test_a_dask_cluster_loses_a_worker_and_no_row(tmp_path):
    from distributed import Client

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        return subprocess.Popen([*command, "--scheduler-file", "address"], cwd=tmp_path, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")]
    options = ["--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0"]
    processes += [start("worker", "--name", name, *options) for name in ("doomed", "spared")]
    try:
        with Client(scheduler_file=str(tmp_path / "address"), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            doomed = next(key for key, each in client.scheduler_info()["workers"].items() if each["name"] == "doomed")

            def kill_while_busy():
                while not client.processing()[doomed]:
                    time.sleep(0.01)
                processes[1].kill()

            threading.Thread(target=kill_while_busy, daemon=True).start()
            tasks = [task(name) for name in ("sorting-4", "sorting-5", "selection-4-2")]
            rows = sweep(tasks, tmp_path / "rows", scheduler=client.scheduler.address, tell=lambda _: None)
        assert processes[1].poll() == -9
        assert [row.proved for row in rows] == [[("5", "5")], [("7", "7")], [("4", "4")]]
        assert len(read_rows(tmp_path / "rows")) == 3
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_run_ends_when_its_parent_is_gone_and_reads_no_input(tmp_path):
    """The instance would take hours, and the end of standard input alone must not end the run."""
    (tmp_path / "task").write_text(json.dumps(task("random-table-1000", seconds=9999)))
    parent = subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE)
    command = [sys.executable, "-m", "exactaudit.bench.child", tmp_path, str(parent.pid)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as child:
        while child.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.05)
        parent.communicate()
    assert child.returncode == 1 and (tmp_path / "started").exists() and not (tmp_path / "outcome").exists()


def test_a_method_may_change_the_parameters_of_the_search(cli, tmp_path):
    assert (
        cli(
            "bench", "run", "cost", "stumps-30", "--method", "auto,exact=off,small=off,symmetry=off", "--time-limit", 1
        ).code
        == 0
    )
    (row,) = read_rows(tmp_path / "bench-rows.jsonl")
    assert {each["engine"] for each in row.figures["statistics"]} == {
        "enumeration",
        "diameter",
        "specifying",
        "descent",
        "fooling",
    }
    for suite, method in (("cost", "auto,exakt=off"), ("cost", "plain,exact=off"), ("diameter", "auto,exact=off")):
        assert cli("bench", "run", suite, "--method", method).code == 2


@pytest.mark.parametrize("name", commands.COMMANDS)
def test_each_command_of_the_benchmark_finishes_in_python_and_on_the_command_line(name, tmp_path, monkeypatch):
    monkeypatch.setitem(commands.SIZES, "small", 6)
    for method in ("python", "cli"):
        (folder := tmp_path / method).mkdir()
        finished, seconds = commands.prepare(Task("commands", f"{name}:small", "", {}, method, 0, 600, 0), folder)()
        assert finished and seconds > 0
