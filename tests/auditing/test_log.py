import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import referee
from cases import FRAME, GROUP, Vendor, people
from cases import stump as model

import exactaudit as ea
from exactaudit.auditing.survey import Survey

STORED = Path(__file__).parents[1] / "stored"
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
    arguments += ["--seed", "0", "--trust-log"]
    assert subprocess.run([sys.executable, "-m", "exactaudit", *arguments]).returncode == -9
    (tmp_path / "kill").unlink()
    with (tmp_path / "log").open("a") as log:
        log.write('{"queries": {"1')  # as if the kill had come during a write
    first, again = cli(*arguments).json, cli(*arguments).json
    asked = (tmp_path / "asked").read_text().split()
    assert len(asked) == len(set(asked)) == first["queries"] + 4
    assert first["answers"] == again["answers"] == {str(k): v for k, v in ea.audit(instance, model).answers.items()}


def test_a_log_of_other_rows_or_another_model_is_refused(instance, tmp_path):
    ea.audit(instance, model, log=(log := tmp_path / "log"))
    for X in (FRAME[::-1], FRAME.replace({"x": {59: 60}})):
        with pytest.raises(ValueError, match="another instance"):
            ea.audit(ea.from_data(X, sensitive_features=GROUP, epsilon=0.1), model, log=log)
    with pytest.raises(ValueError, match="another model"):
        ea.audit(instance, np.zeros(60), log=log)


def test_a_file_that_is_no_log_is_left_alone(instance, tmp_path):
    for text in ("my notes", "a,b\n1,2", '{"format": 3, "kind": "audit-log"}\n'):
        (path := tmp_path / "notes").write_text(text)
        with pytest.raises(ValueError, match="not an audit log"):
            ea.audit(instance, model, log=path)
        assert path.read_text() == text


@pytest.mark.parametrize("hypotheses", ["stumps", None])
def test_a_finished_audit_is_repeated_from_its_log_for_free(hypotheses, tmp_path):
    X, group = people(2000)
    instance = ea.from_data(X, sensitive_features=group, hypotheses=hypotheses, epsilon=0.05)
    first = ea.audit(instance, Vendor(X.score >= 5), log=tmp_path / "log")
    again = ea.audit(instance, lambda X: 1 / 0, log=tmp_path / "log", random_state=1, trust_log=True)
    assert first.estimate is not None and again.from_log == len(first.labels)
    assert (again.estimate, again.any_model, again.ranges) == (first.estimate, first.any_model, first.ranges)


@pytest.mark.parametrize("coarse", [{"epsilon": 0.3}, {"budget": 40}])
def test_a_coarse_audit_first_does_not_make_a_fine_one_dearer(coarse, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    X, group = people(20_000)
    labels = np.random.default_rng(0).random(20_000) < X.score / 10
    instance, bills = ea.from_data(X, sensitive_features=group, epsilon=0.08), [Vendor(labels), Vendor(labels)]
    for seed in range(3):
        ea.audit(instance, Vendor(labels), log=tmp_path / str(seed), random_state=seed, **coarse)
        ea.audit(instance, bills[0], log=tmp_path / str(seed), random_state=seed, trust_log=True)
        ea.audit(instance, bills[1], random_state=seed)
    assert len(bills[0].asked) < 1.1 * len(bills[1].asked)


def test_one_log_serves_any_class_metric_groups_and_features(tmp_path):
    X, group = people(600)
    X["race"], X["y"] = np.where(group, "a", np.where(X.age % 2, "b", "c")), (X.age % 3 == 0).astype(int)
    X.to_csv(tmp_path / "comma.csv", index=False)
    X.assign(age=X.age * 1.0).to_csv(tmp_path / "semicolon.csv", index=False, sep=";", decimal=",")
    labels, bill = (X.score >= 5).to_numpy(), []
    for name, rest, flags in (
        ("comma", "b", {"hypotheses": "stumps"}),
        ("semicolon", "c", {"hypotheses": "boxes", "features": "age,score"}),
        ("comma", "bc", {"metric": "equal-opportunity", "label": "y", "features": "score,age,race"}),
        ("comma", "b", {"features": "age", "epsilon": 0.03}),
    ):
        versus = f"race={rest}" if len(rest) == 1 else None
        flags = {"features": "score,age", "epsilon": 0.1} | flags
        rows = np.flatnonzero(X.race.isin(["a", *rest]))
        instance = ea.load(tmp_path / f"{name}.csv", group="race=a", versus=versus, **flags)
        result = ea.audit(instance, vendor := Vendor(labels[rows]), log=tmp_path / "log", trust_log=True)
        truth = referee.mu(labels[rows], group[rows], None, X.y.to_numpy()[rows], instance.metric)
        assert abs(result.estimate - truth) <= instance.epsilon
        assert all(labels[rows[row]] == label for row, label in result.labels.items())
        bill += rows[vendor.asked].tolist()
    assert len(bill) == len(set(bill)) > 0


def test_a_point_is_not_bought_again_under_other_groups(tmp_path):
    bill, x, race = [], np.arange(60) // 3, np.arange(60) % 3
    for versus in (1, 2):
        given = {"group": 0, "versus": versus, "sample_weight": 1 + np.arange(60) ** 2, "epsilon": 0}
        instance = ea.from_data(x, sensitive_features=race, **given)
        options = {"log": tmp_path / "log", "trust_log": True, "deterministic": True}
        assert ea.audit(instance, lambda X: bill.extend(X) or X % 2, **options).confidence == 1
    assert sorted(bill) == list(range(20))


def test_a_second_run_is_kept_off_a_log(instance, table, tmp_path):
    runs = []

    def box(X):
        if not runs:
            command = [sys.executable, "-m", "exactaudit", "audit", *table, "--command", "false", "--log", "log"]
            runs.append(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True))
            with pytest.raises(ValueError, match="another run"):
                ea.answer(instance, tmp_path / "log", "reply.csv")
        return model(X)

    assert ea.audit(instance, box, log=tmp_path / "log").status == "certified"
    assert runs[0].returncode == 2 and "another run is using this file" in runs[0].stderr


def test_a_log_of_format_1_keeps_its_lines_and_then_serves_other_classes(tmp_path):
    instance, log = ea.load(STORED / "instance-1.json"), Path(shutil.copy(STORED / "log-1.jsonl", tmp_path))
    with pytest.raises(ValueError, match="flags that made it"):
        ea.audit(instance.replace(hypotheses=None), lambda X: 1 / 0, log=log)
    resumed = ea.audit(instance, lambda X: 1 / 0, log=log, spot_checks=1, trust_log=True)
    assert (resumed.status, resumed.answers, resumed.checks) == ("certified", {1: 1, 0: 0, 4: 1}, {3: 0})
    assert log.read_bytes().startswith((STORED / "log-1.jsonl").read_bytes())
    vendor = Vendor([0, 1, 1, 0, 1, 1])
    assert ea.audit(instance.replace(hypotheses=None), vendor, log=log).confidence == 1
    assert sorted(vendor.asked[:-1]) == [0, 1, 3, 4] and vendor.asked[-1] == 5  # rechecks, and then the rest


def test_a_stored_log_of_format_2_keeps_its_draws(tmp_path):
    instance = ea.load(STORED / "pool.csv", group="race=a", versus="race=b", features="x,town", epsilon=0.05)
    log = shutil.copy(STORED / "log-2.jsonl", tmp_path)
    result = ea.audit(instance, lambda X: 1 / 0, log=log, budget=6, trust_log=True)
    survey = Survey(result.record.plan, result.instance.pool, result.record.units, result.record.log.rounds)
    assert result.queries == 6 and len(survey.unanswered(survey.by_unit(result.labels))) == 3


BIASED = """
def model(X):
    print(*X.index, sep="\\n", file=open("bill", "a"))
    return X.score >= 5 - (X.index % 2)
"""


@pytest.mark.parametrize("source", ["table", "instance file"])
def test_the_command_that_finishes_an_audit_buys_nothing_again(cli, tmp_path, source):
    X, odd = people(2000)[0], np.arange(2000) % 2
    X.assign(odd=odd).to_csv(tmp_path / "my pool.csv", index=False)
    (tmp_path / "biased_vendor.py").write_text(BIASED)
    flags = ["my pool.csv", "--group", "odd", "--features", "score", "--class=stumps"]
    if source == "instance file":
        ea.save(ea.load("my pool.csv", group="odd", features="score", hypotheses="stumps"), "pool.json")
        flags = ["pool.json"]
    flags += ["--epsilon", "0.03", "--model", "biased_vendor:model", "--budget", "1900", "--auditor", "cal", "--json"]
    refused, truth = cli("audit", *flags), referee.mu(X.score >= 5 - odd, odd)
    assert refused.code == 4 and refused.json["unequal_twins"]
    finished = cli(*shlex.split(refused.json["finish_with"])[1:], "--trust-log")
    assert "--budget 1900" in refused.json["finish_with"]
    assert finished.code == 0 and abs(ea.exact.fraction(finished.json["estimate"], "") - truth) <= 0.03
    bill = (tmp_path / "bill").read_text().split()
    assert len(bill) == len(set(bill))


def test_the_labels_outlive_a_black_box_that_fails(cli, table, tmp_path):
    (tmp_path / "tired_vendor.py").write_text("left = [1, 1]\ndef model(X):\n    left.pop()\n    return X.x >= 23\n")
    run = cli("audit", *table, "--model", "tired_vendor:model")
    (saved,) = tmp_path.glob("exactaudit-*.log")
    assert run.code == 2 and str(saved) in run.err
    assert (
        cli("audit", *table, "--command", "false", "--log", saved, "--budget", "2", "--trust-log").json["queries"] == 2
    )


def test_a_table_that_was_sorted_again_is_noticed_though_its_features_are_the_same(tmp_path):
    X, group = people(300)
    X, path = X.assign(g=group).sort_values("score"), tmp_path / "pool.csv"

    def audit(table, **flags):
        table.to_csv(path, index=False)
        return ea.audit(ea.load(path, group="g", epsilon=0.3, **flags), lambda X: X.index % 2, log=tmp_path / "log")

    audit(X, features="score")
    with pytest.raises(ValueError, match="'g' has other values"):
        audit(X.sort_values(["score", "g"]), features="score")
    assert audit(X, features="age").queries > 0
    with pytest.raises(ValueError, match="'age' has other values"):
        audit(X.assign(age=X.age.to_numpy()[::-1]), features="score,age")
    first, moved = (
        ea.from_data(table[["score"]], sensitive_features=table.g, epsilon=0.3)
        for table in (X, X.sort_values(["score", "g"]))
    )
    ea.audit(first, lambda X: X.index % 2, log=tmp_path / "other")
    with pytest.raises(ValueError, match="index"):
        ea.audit(moved, lambda X: X.index % 2, log=tmp_path / "other")


def test_draws_around_answers_that_were_withdrawn_are_not_counted(tmp_path):
    X, group = people(2000)
    instance, labels = ea.from_data(X, sensitive_features=group, epsilon=0.05), X.score >= 5
    wrong = dict.fromkeys(np.flatnonzero(group & labels)[:200].tolist(), 0)
    ea.audit(instance.replace(answers=wrong), Vendor(labels), log=tmp_path / "log", trust_log=True)
    result = ea.audit(instance, Vendor(labels), log=tmp_path / "log")
    assert result.any_model_low <= referee.mu(labels, group) <= result.any_model_high


def test_a_round_that_got_no_label_is_not_drawn_again(instance, tmp_path):
    instance = instance.replace(hypotheses=None)
    for epsilon in (0.6, 0.2):
        with pytest.raises(ea.BlackBoxError):
            ea.audit(instance, lambda X: 1 / 0, epsilon=epsilon, log=tmp_path / "log")
    first, second, *_ = ea.audit(instance, model, epsilon=0.2, log=tmp_path / "log").record.log.rounds
    assert first.rows[:5] != second.rows[:5]


def test_the_draws_for_other_groups_count_neither_as_checks_nor_against_the_budget(tmp_path):
    X, group = people(2000)
    given, log = {"X": X, "hypotheses": "stumps", "epsilon": 0.05}, tmp_path / "log"
    first = ea.audit(ea.from_data(sensitive_features=group, **given), Vendor(X.score >= 5), log=log)
    second = ea.audit(
        ea.from_data(sensitive_features=X.age > 40, **given), Vendor(X.score >= 5), log=log, spot_checks=30
    )
    assert (second.spot_checks, second.reused) == (30, first.spot_checks)


def test_the_finishing_call_runs_and_saved_labels_are_not_bought_again(tmp_path):
    x = np.arange(60)
    instance = ea.from_data(x, sensitive_features=x % 2, hypotheses="stumps", epsilon=0.1, exceptions=1)
    result = ea.audit(instance, black_box := lambda X: X.ravel() // 3 % 2)
    assert result.status == "outside-class"
    assert eval(result.finish_with, {"audit": ea.audit, "result": result, "black_box": black_box}).status == "estimated"
    result.save_log(tmp_path / "saved")

    def broken(X):
        raise OSError("offline")

    with pytest.raises(ea.BlackBoxError, match="offline") as failure:
        ea.audit(instance.replace(hypotheses=None, exceptions=0, epsilon=0), broken, log=tmp_path / "saved")
    assert failure.value.answers == result.labels
