"""Time limits, signals, lost workers, a full disk, and code that has changed."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import exactaudit as ea
from exactaudit.minimax.settings import Settings
from exactaudit.parallel import parallel_map

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")
PROGRAM = [sys.executable, "-m", "exactaudit"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_theory_stops_inside_an_instance(jobs):
    """This instance would take days."""
    hard = ea.generate("random-table:hypotheses=5000,points=100,values=2")
    claims = ea.check_claims(hard, time_limit=0.5, jobs=jobs)
    assert (claims.status, claims.instances, claims.holds) == ("limit", 0, True)
    assert ea.find_counterexample("cost < 3", [hard], time_limit=0.5, jobs=jobs).status == "limit"


def test_an_audit_that_time_cut_short_refutes_no_claim(monkeypatch):
    monkeypatch.setattr("exactaudit.theory.adversary.Deadline", lambda _: ea.deadline.Deadline(0))
    monkeypatch.setattr("exactaudit.deadline.Deadline.remaining", 0.0)
    claims = ea.check_claims(ea.load("sorting-4"), time_limit=100)
    assert (claims.status, claims.holds) == ("limit", True)


def test_an_audit_that_time_cuts_short_has_worked_on_its_bounds(monkeypatch):
    """The clock moves only with the queries."""
    asked, instance = [], ea.generate("gaussian:points=400,features=3", hypotheses="monotone", epsilon=0.01)
    monkeypatch.setattr("exactaudit.deadline.now", lambda: len(asked))
    result = ea.audit(instance, lambda X: asked.extend(X) or X.sum(axis=1) > 0, time_limit=20)
    assert result.status == "limit" and result.mu_high - result.mu_low <= ea.diameter(instance).diameter < 1


def test_a_worker_that_dies_ends_the_run():
    with pytest.raises(ea.Fault, match="worker process died"):
        list(parallel_map(os._exit, [1, 1, 1], jobs=2))


def test_witnesses_that_outgrow_the_memory_end_the_search_with_bounds(monkeypatch):
    monkeypatch.setattr(Settings, "room", 30_000)
    result = ea.cost(ea.load("boxes-20"))
    assert result.status == "limit" and result.lower_bound <= 12 <= result.upper_bound


def child_named(process, word):
    while process.poll() is None:
        for child in psutil.Process(process.pid).children(recursive=True):
            try:
                if word in child.cmdline():
                    return child
            except psutil.Error:
                continue
        time.sleep(0.02)
    raise AssertionError(process.communicate())


@posix
@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["audit", "stumps-30", "--command", "sleep 600"], "sleep"),
        (["measures", "affine-cover-81", "--solver", "cbc"], "model.mps"),
    ],
)
def test_sigterm_leaves_no_process_and_no_file(arguments, word, tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROGRAM, *arguments], env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as process:
        child = child_named(process, word)
        time.sleep(0.2)
        process.terminate()
        assert "interrupted" in process.communicate()[0] and process.returncode == 128 + signal.SIGTERM
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_no_internal_fault():
    with open("/dev/full", "w") as full:
        run = subprocess.run([*PROGRAM, "diameter", "sorting-4"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (2, "exactaudit: No space left on device\n")


def test_compiled_code_follows_a_change_in_a_function_that_it_calls(tmp_path):
    (tmp_path / "outer.py").write_text(
        "from exactaudit.compiling import compiled\nfrom inner import inner\n\n"
        "@compiled('i8()')\ndef outer():\n    return inner()\n"
    )

    def run(value):
        (tmp_path / "inner.py").write_text(f"import numba\n\n@numba.njit\ndef inner():\n    return {value}\n")
        command = [sys.executable, "-B", "-c", "import outer; print(outer.outer())"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return int(done.stdout), "Compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [(1, True), (1, False), (2, True)]
