"""The back end for CBC: COIN-OR's current build from the extra `cbc`, or else the older one that PuLP bundles.

PuLP writes the model and reads the solution. The process is run here, because CBC overruns its time limit and PuLP
cannot stop it.
"""

import errno
import math
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from exactaudit.deadline import LONGEST_WAIT, TICKS, Deadline, DeadlinePassed, spend
from exactaudit.errors import Fault
from exactaudit.milp.any_pulp import COEFFICIENT_BITS, OBJECTIVE_BITS, pulp, translate
from exactaudit.milp.model import Model, Request, Solution, evaluate

__all__ = ["COEFFICIENT_BITS", "OBJECTIVE_BITS", "executable_of", "refusal", "solve"]

GRACE_SECONDS = 0.4  # after the deadline, for CBC to write its best solution before it is killed
# Plain branch and bound. The cut generators and the preprocessing of the bundled version are known to remove optima,
# and the heuristics run both on sub-problems. On our models, plain search is also two to four times as fast.
EXACT = ["-ratio", "0", "-allow", "0", "-integerTolerance", "1e-9"]
EXACT += ["-preprocess", "off", "-cuts", "off", "-heuristics", "off"]
INFEASIBLE_BY_BOUNDS = "Problem is infeasible - tightenPrimalBounds"


def executable_of(name: str) -> str:
    """The executable behind a solver's name."""
    if name == "pulp:COIN_CMD":
        return "cbc"
    if name == "cbc" and find_spec("cbcbox"):
        return str(import_module("cbcbox").cbc_bin_path())
    return str(pulp.apis.coin_api.pulp_cbc_path)


def refusal(name: str) -> str | None:
    """Why the named solver cannot be used, or None if it can."""
    return _cannot_run(executable_of(name))


@cache
def _cannot_run(program: str) -> str | None:
    """Start the program once to see. On a Mac the bundled CBC is built for Intel, so Apple silicon needs Rosetta."""
    try:
        with suppress(subprocess.TimeoutExpired):
            subprocess.run([program, "-quit"], stdin=subprocess.DEVNULL, capture_output=True, timeout=1, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "strerror", error)
        return f'CBC cannot run on this machine ({cause}); use auto or cpsat, or add a newer CBC: pip install ".[cbc]"'
    return None


def _failure(folder: str, message: str) -> Exception:
    """The error for a failed run: a full disk if that is the likely cause, and otherwise a Fault."""
    if shutil.disk_usage(folder).free < 1 << 16:
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(Path(folder).parent))
    return Fault(message)


def _run(command: list[str], folder: str, deadline: Deadline) -> subprocess.CompletedProcess[str]:
    """Raises DeadlinePassed if CBC had to be killed."""
    timeout = deadline.remaining + GRACE_SECONDS
    try:
        return subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout if timeout < LONGEST_WAIT else None,
        )
    except subprocess.TimeoutExpired:
        raise DeadlinePassed from None


def _command(program: str, request: Request, node_ticks: int) -> list[str]:
    """The command that solves model.mps. The budget of work becomes a limit on nodes, at `node_ticks` for each."""
    seconds = request.deadline.remaining
    work = request.deadline.work_left
    command = [program, "model.mps", *EXACT, "-randomCbcSeed", str(request.seed or 1)]
    if request.threads > 1:
        command += ["-threads", str(request.threads)]
    if math.isfinite(work):
        command += ["-maxNodes", str(min(2**31 - 1, 1 + int(work * TICKS / node_ticks)))]
    if seconds < LONGEST_WAIT:  # CBC's limit is later than ours, so that no early stop can pass for a finished solve
        command += ["-timeMode", "elapsed", "-seconds", f"{seconds + 0.05:.3f}"]
    return [*command, "-solve"]


def solve(model: Model, request: Request, name: str) -> Solution:
    problem, variables = translate(model, request)
    program = executable_of(name)
    node_ticks = 30_000 + 60 * model.size + model.size**2 // 30  # the last term is for strong branching
    with tempfile.TemporaryDirectory(prefix="exactaudit-") as folder:
        written, names, rows, _ = problem.writeMPS(str(Path(folder, "model.mps")), rename=1)
        request.deadline.check()
        command = _command(program, request, node_ticks)
        run = _run([*command, "-printingOptions", "all", "-solution", "model.sol"], folder, request.deadline)
        if run.returncode != 0:
            # Once bound tightening has shown a model infeasible, the bundled CBC crashes as it writes the solution, and
            # its log is lost. A second run with no solution file gives the verdict in its log.
            again = _run(command, folder, request.deadline)
            request.deadline.check()
            if again.returncode == 0 and INFEASIBLE_BY_BOUNDS in again.stdout:
                return Solution(None, None)
        answer = Path(folder, "model.sol")
        # CBC does not notice a failed write, and PuLP would read a missing value as 0, so the lines are counted.
        if run.returncode != 0 or not answer.exists() or answer.read_bytes().count(b"\n") <= len(rows) + len(names):
            raise _failure(folder, f"CBC failed with exit code {run.returncode}: {run.stdout[-300:]}")
        reader = pulp.COIN_CMD(path=program)
        status, found, _, _, _, quality = reader.readsol_MPS(str(answer), problem, written, names, rows)

    values = [round(found[variable.name]) for variable in variables]
    nodes = re.search(r"^Enumerated nodes:\s+(\d+)", run.stdout, re.MULTILINE)
    spend(8_000_000 + 6_000 * model.size + node_ticks * int(nodes[1] if nodes else 0))
    if request.deadline.remaining == 0 or "Stopped on" in run.stdout:
        # A stopped CBC has `status` Optimal or even Infeasible, and its values may be those of the relaxation.
        if not model.admits(values):
            return Solution(None, model.ceiling())
        bound = bound_in_log(run.stdout, model)
        return Solution(values, bound if bound > evaluate(model.objective, values) else model.ceiling())
    if status == pulp.LpStatusInfeasible:
        return Solution(None, None)
    if quality != pulp.LpSolutionOptimal:
        raise Fault(f"CBC stopped early with the status {pulp.LpStatus[status]}")
    return Solution(values, evaluate(model.objective, values))


def bound_in_log(log: str, model: Model) -> int:
    """The bound of a stopped solve, which CBC prints only in its log.

    CBC rounds the printed number to three decimal places or to six digits, so the bound is widened to cover both.
    """
    match = re.search(r"^Lower bound:\s+(-?\d+(\.\d+)?(e\+\d+)?)$", log, re.MULTILINE)
    if match is None:
        return model.ceiling()
    bound = -float(match[1])  # CBC minimises the negated objective
    return math.floor(bound + 0.01 + 1e-5 * abs(bound))
