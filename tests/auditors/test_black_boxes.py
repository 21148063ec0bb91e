import csv
import json
import subprocess
import sys
import time
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import exactaudit as ea

FRAME = pd.DataFrame({"x": range(60), "town": ["=SUM(A1)", "-a", "Besançon"] * 20})
GROUP = [int(row % 7 < 2 + row // 20) for row in range(60)]


@pytest.fixture
def instance():
    return ea.from_data(FRAME, sensitive_features=GROUP, hypotheses="stumps", epsilon=0.02)


def model(X):
    return X["x"] >= 23


def test_a_forest_is_refused_as_linear_and_a_logistic_regression_is_certified(tmp_path):
    diabetes = load_diabetes(as_frame=True, scaled=False)
    X, y = diabetes.data[["age", "bmi", "bp"]], diabetes.target > 140
    instance = ea.from_data(X, sensitive_features=diabetes.data.sex, hypotheses="linear", epsilon=0.05)
    forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    refused = ea.audit(instance, forest)
    assert (refused.status, refused.estimate, refused.manipulation_proof) == ("outside-class", None, False)
    assert len(refused.contradiction) <= 5 and ea.audit(instance, forest, spot_checks=0).status == "certified"
    with pytest.raises(ValueError, match="nothing to certify"):
        ea.write_certificate(refused, tmp_path / "proof.json")

    fitted = LogisticRegression().fit(X, y)
    result, rates = ea.audit(instance, fitted), pd.Series(fitted.predict(X)).groupby(diabetes.data.sex).mean()
    assert (result.status, result.spot_checks) == ("certified", 60)
    assert result.mu_low - 1e-12 <= rates[2] - rates[1] <= result.mu_high + 1e-12
    assert "Holds if" in str(result) and "fair" not in str(result)


def test_no_point_is_asked_twice_and_spot_checks_never_narrow_the_interval():
    asked = []
    instance = ea.from_data([row // 2 for row in range(60)], sensitive_features=GROUP, hypotheses="stumps", epsilon=0.1)
    checked = ea.audit(instance, lambda X: asked.extend(X) or X >= 11)
    assert len(asked) == len(set(asked)) == checked.queries + checked.spot_checks == 30
    unchecked = ea.audit(instance, lambda X: X >= 11, spot_checks=0)
    assert (checked.mu_low, checked.mu_high) == (
        unchecked.mu_low,
        unchecked.mu_high,
    ) and checked.mu_low < checked.mu_high


def test_predictions_in_hand_are_checked_on_every_row():
    instance = ea.from_data([0, 1, 2, 3, 3], sensitive_features=[0, 1, 0, 1, 0], hypotheses="stumps", epsilon=1)
    assert ea.audit(instance, [0, 0, 1, 1, 0]).contradiction == {3: 1, 4: 0}


def test_predictions_that_defy_the_known_answers_are_refused():
    instance = ea.from_data(range(4), sensitive_features=[0, 0, 1, 1], hypotheses="stumps", answers={0: 1, 1: 1, 2: 0})
    with pytest.raises(ValueError, match="differ on row 0"):
        ea.audit(instance, [0, 0, 1, 1], epsilon=0, spot_checks=0)


def test_budget_and_verdicts(instance):
    exact = ea.audit(instance, model, epsilon=0).estimate
    spent = ea.audit(instance, model, budget=1, threshold=abs(exact))
    assert (spent.status, spent.queries, spent.verdict) == ("limit", 1, "undecided")
    assert spent.mu_low <= exact <= spent.mu_high
    for threshold, verdict in ((abs(exact), "within"), (abs(exact) - Fraction(1, 10**30), "beyond")):
        assert ea.audit(instance, model, epsilon=0, threshold=threshold).verdict == verdict


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (lambda X: 1 / 0, "raised ZeroDivisionError"),
        (lambda X: time.sleep(600), "no answer within"),
        (lambda X: [0.7], "0/1 label"),
        (lambda X: [None], "0/1 label"),
        (lambda X: [0, 1], "2 labels came for 1 rows"),
        (lambda X: [[0.2, 0.8]], "one column"),
    ],
)
def test_a_broken_function_gets_a_clear_error(instance, box, message):
    with pytest.raises(ea.BlackBoxError, match=message):
        ea.audit(instance, box, query_timeout=0.3)


@pytest.fixture
def table(tmp_path):
    FRAME.assign(g=GROUP).to_csv(tmp_path / "pool.csv", index=False)
    return ["pool.csv", "--group", "g", "--exclude", "g", "--class", "stumps", "--epsilon", "0.02", "--json"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("false", "exit code 1"),
        ("sleep 600", "no answer"),
        ("yes", "far more"),
        ("echo maybe", "0/1"),
        ("no-such", "cannot be run"),
        ("echo 1; echo 1", "0/1"),
    ],
)
def test_a_broken_command_gets_exit_code_2(cli, table, command, message):
    run = cli("audit", *table, "--command", command, "--query-timeout", "0.5")
    assert run.code == 2 and message in run.err


VENDOR = """
import csv, os, signal, sys
for row in csv.DictReader(sys.stdin):
    if os.path.exists("kill") and os.path.exists("asked") and len(open("asked").readlines()) == 3:
        os.kill(os.getppid(), signal.SIGKILL)
        sys.exit()
    print(row["x"], file=open("asked", "a"))
    print(int(int(row["x"]) >= 23))
"""


def test_a_killed_audit_resumes_without_asking_again(cli, table, tmp_path, instance):
    (tmp_path / "vendor.py").write_text(VENDOR)
    (tmp_path / "kill").touch()
    arguments = ["audit", *table, "--command", f"{sys.executable} vendor.py", "--log", "log", "--spot-checks", "4"]
    assert subprocess.run([sys.executable, "-m", "exactaudit", *arguments]).returncode == -9
    (tmp_path / "kill").unlink()
    with (tmp_path / "log").open("a") as log:
        log.write('{"queries": {"1')  # as if the kill had come during a write
    first, again = cli(*arguments).json, cli(*arguments).json
    asked = (tmp_path / "asked").read_text().split()
    assert len(asked) == len(set(asked)) == first["queries"] + 4
    assert first["answers"] == again["answers"] == {str(k): v for k, v in ea.audit(instance, model).answers.items()}


def test_a_log_of_another_instance_or_model_is_refused(instance, tmp_path):
    ea.audit(instance, model, log=(log := tmp_path / "log"))
    with pytest.raises(ValueError, match="another instance"):
        ea.audit(instance.replace(hypotheses=ea.Boxes()), model, log=log)
    with pytest.raises(ValueError, match="another model"):
        ea.audit(instance, np.zeros(60), log=log)
    assert ea.audit(instance, lambda X: 1 / 0, log=log, epsilon=0).status == "certified"  # every point is paid for


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def reply(path, rows, flip=False):
    lines = [f"{row['query_id'].upper()};{('no', 'yes')[(int(row['x']) >= 23) != flip]}\r\n" for row in rows]
    path.write_text("Query_ID;Answer\r\n" + "".join(lines))
    return path


@pytest.mark.parametrize("auditor", ["greedy", "minimax", "teaching", "lean-teaching", "cal", "iid"])
def test_an_audit_by_exchanging_files(instance, tmp_path, auditor):
    log, batch, sent = tmp_path / "log", tmp_path / "batch.csv", []
    while not hasattr(result := ea.ask(instance, log, batch, batch=3, auditor=auditor), "status"):
        sent += (rows := read(batch))
        assert ea.answer(instance, log, reply(tmp_path / "reply.csv", rows[::-1] * 2)).accepted == len(rows)
    assert (
        result.status == "certified"
        and result.mu_low <= ea.audit(instance, model, epsilon=0).estimate <= result.mu_high
    )
    assert len(sent) == len({row["x"] for row in sent}) == result.queries + result.spot_checks
    assert {row["town"] for row in sent} == {"'=SUM(A1)", "'-a", "Besançon"}


def test_a_bad_reply_changes_nothing_and_a_partial_one_is_kept(cli, table, tmp_path):
    assert cli("ask", *table, "--log", "log", "-o", "batch.csv", "--batch", "4").json["status"] == "asked"
    rows = read(tmp_path / "batch.csv")
    assert cli("answer", *table, reply(tmp_path / "r.csv", rows[:1]), "--log", "log").json["waiting"] == 3
    before = (tmp_path / "log").read_text()
    for bad, message in ((rows, "contradict the log"), ([*rows[1:], {"query_id": "q5x0", "x": 5}], "never asked")):
        run = cli("answer", *table, reply(tmp_path / "r.csv", bad, flip=True), "--log", "log")
        assert run.code == 2 and message in run.err and (tmp_path / "log").read_text() == before
    reply(tmp_path / "batch.csv", rows)
    assert "hand it to `answer` first" in cli("ask", *table, "--log", "log", "-o", "batch.csv").err
    assert len(cli("ask", *table, "--log", "log", "-o", "again.csv").json["rows"]) == 3
    assert json.loads(before.splitlines()[0])["format"] == 1


def test_a_researchers_own_auditor(instance):
    class InOrder(ea.Auditor):
        def propose(self, answers, count):
            return [answers.asked.bit_length()]

    class Idle(ea.Auditor):
        def propose(self, answers, count):
            return []

    result = ea.audit(instance, model, auditor=InOrder)
    assert result.status == "certified" and list(result.answers) == list(range(24))
    with pytest.raises(ValueError, match="no new point"):
        ea.audit(instance, model, auditor=Idle)
