import signal
import subprocess
import sys

import pytest

POOL = ["pool.csv", "--group", "g=$a$", "--features", "x", "--class", "stumps", "--epsilon", "0.1"]


@pytest.fixture(autouse=True)
def pool(tmp_path):
    rows = [f"{x},{'$a$' if x % 3 else 'b'},{int(x > 4)},{x % 2}" for x in range(12)]
    (tmp_path / "pool.csv").write_text("\n".join(["x,g,step,parity", *rows]))


def test_the_output_explains_itself(cli):
    out = cli("cost", *POOL, "--strategy").out
    for part in ("P(h = 1 | g=$a$) − P(h = 1 | g=b)", "g=$a$: 8 rows", "stumps on x", "ε         0.1", "ask row"):
        assert part in out


@pytest.mark.parametrize(
    ("arguments", "code", "status"),
    [
        (["cost", *POOL], 0, "optimal"),
        (["cost", *POOL, "--time-limit", "0"], 3, "limit"),
        (["cost", *POOL, "--answers", "parity"], 4, "outside-class"),
        (["diameter", *POOL, "--answers", "parity"], 4, "outside-class"),
        (["audit", *POOL, "--predictions", "step"], 0, "certified"),
        (["audit", *POOL, "--predictions", "step", "--budget", "0"], 3, "limit"),
        (["audit", *POOL, "--predictions", "parity", "--certificate", "no.json"], 4, "outside-class"),
        (["measures", *POOL], 0, "optimal"),
        (["profile", *POOL], 0, "optimal"),
        (["theory", *POOL], 0, "complete"),
        (["evaluate", *POOL], 0, "complete"),
        (["evaluate", *POOL, "--time-limit", "0"], 3, "limit"),
    ],
)
def test_statuses_and_exit_codes(cli, tmp_path, arguments, code, status):
    as_json, as_text = cli(*arguments, "--json"), cli(*arguments)
    assert (as_json.code, as_json.json["status"], as_text.code) == (code, status, code)
    assert as_text.out.strip() and not (tmp_path / "no.json").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cost", "sorting5"], "did you mean 'sorting-5'"),
        (["cost", "missing.csv"], "missing.csv: there is no such file"),
        (["cost", *POOL[:-2]], "epsilon is missing"),
        (["cost", "sorting-4", "--group", "g"], "--group is for data tables"),
        (["cost", *POOL, "--solver", "gurobi"], "unknown solver"),
        (["cost", *POOL, "--memory", "2"], "with a unit"),
        (["cost", *POOL, "--certificate", "pool.csv"], "already in use"),
        (["cost", *POOL, "--certificate", "nowhere/c.json"], "cannot write there"),
        (["cost", *POOL, "--plot", "tree.bmp"], "must end in"),
        (["audit", *POOL], "one black box"),
        (["audit", *POOL, "--model", "nowhere:model"], "cannot load"),
        (["generate", "sorting:items=30"], "smaller parameters"),
        (["export", *POOL, "-o", "m.mps", "--model", "cost"], "needs a depth"),
        (["bench", "run", "models", "--method", "cplex"], "unknown solver"),
        (["export", *POOL, "-o", "m.mps", "--labeling", "0" * 12], "goes with the model specifying"),
        (["evaluate", *POOL, "--learner", "halving"], "goes with the teaching auditors"),
        (["cost", "stumps-30", "--class", "table"], "lists none"),
        (["theory", "--group", "g"], "need a SOURCE"),
        (["theory", "--family", "gaussian", "--metric", "equal-opportunity"], "label"),
        (["theory", "sorting-4", "--separation", "gaussian"], "its own instances"),
        (["theory", "--separation", "gaussian", "--count", "3"], "its own instances"),
        (["theory", "sorting-4", "--count", "3"], "do not go with a SOURCE"),
        (["theory", "sorting-4", "--family", "grid"], "do not go with a SOURCE"),
        (["theory", "sorting-4", "--seed", "0"], "do not go with a SOURCE"),
        (["theory", "--metric", "accuracy-gap"], "gives μ outright"),
        (["cost", "sorting-4", "--metric", "demographic-parity"], "gives μ outright"),
        (["cost", *POOL, "--positive", "good"], "none is given"),
        (["audit", *POOL, "--class", "none", "--predictions", "step", "--auditor", "iid"], "needs a class"),
        (["measures", "every-labeling-200"], "too many"),
    ],
)
def test_bad_input_gets_one_message_and_exit_code_2(cli, arguments, message):
    run = cli(*arguments)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1) and message in run.err


def test_a_fault_gets_exit_code_70(cli, monkeypatch):
    monkeypatch.setattr("exactaudit.hypotheses.direct.DirectOptimizer.maximize", lambda *_: (0b101, -(10**9)))
    run = cli("diameter", *POOL)
    assert (run.code, run.out) == (70, "") and "(Fault)" in run.err and "an exact check of witnesses" in run.err


def test_a_missing_extra_is_named_before_any_work(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    run = cli("cost", *POOL, "--plot", "tree.png")
    assert (run.code, run.out) == (2, "") and 'pip install ".[plot]"' in run.err


@pytest.mark.parametrize(
    "arguments",
    [
        ["cost", *POOL],
        ["profile", *POOL],
        ["audit", *POOL, "--predictions", "step", "--threshold", "0.1"],
        ["theory", "--separation", "every-labeling"],
    ],
)
def test_plots(cli, tmp_path, arguments):
    assert cli(*arguments, "--plot", "plot.svg").code == 0
    assert "<svg" in (tmp_path / "plot.svg").read_text()


def test_a_large_strategy_goes_to_dot(cli, tmp_path):
    assert "write a .dot file" in cli("cost", "sorting-5", "--plot", "tree.png").err
    assert cli("cost", "sorting-5", "--plot", "tree.dot").code == 0
    assert (tmp_path / "tree.dot").read_text().count("->") == 2 * 120 - 2


def test_a_model_that_prints_does_not_spoil_the_json(cli, tmp_path):
    (tmp_path / "chatty_vendor.py").write_text("def model(X):\n    print('thinking')\n    return X.x > 4\n")
    run = cli("audit", *POOL, "--model", "chatty_vendor:model", "--json")
    assert run.json["status"] == "certified" and "thinking" in run.err


def test_ctrl_c_prints_the_bounds_so_far():
    command = [sys.executable, "-m", "exactaudit", "cost", "random-table-1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "≤ Cost ≤" in line and " 0 ≤" not in line)
        process.send_signal(signal.SIGINT)
        assert "queries (interrupted)" in process.communicate()[0] and process.returncode == 130


def test_help_imports_nothing_heavy():
    code = "import sys, exactaudit.cli; print({'numpy', 'numba', 'pandas', 'pydantic', 'ortools'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
