import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import referee
from cases import people
from cases import stump as model

import exactaudit as ea

STORED = Path(__file__).parents[1] / "stored"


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


def exchange(instance, labels, folder, **options):
    """The result, and the rows of each batch."""
    log, batch, batches = folder / "log", folder / "batch.csv", []
    while not hasattr(result := ea.ask(instance, log, batch, **options), "status"):
        batches.append(result.rows)
        lines = [f"{line['query_id']},{int(labels[row])}\n" for line, row in zip(read(batch), result.rows, strict=True)]
        batch.write_text("query_id,answer\n" + "".join(lines))
        ea.answer(instance, log, batch)
    return result, batches


@pytest.mark.parametrize(("hypotheses", "status"), [("stumps", "certified"), (None, "estimated")])
def test_the_promise_takes_few_batches(hypotheses, status, tmp_path):
    X, group = people(5000)
    instance = ea.from_data(X, sensitive_features=group, hypotheses=hypotheses, epsilon=0.02)
    result, batches = exchange(instance, X.score >= 5, tmp_path)
    assert result.status == status and len(batches) <= 4 and sum(map(len, batches)) < 900
    assert result.any_model_low <= referee.mu(X.score >= 5, group) <= result.any_model_high


def test_a_vendor_can_tell_rows_with_equal_features_apart(tmp_path):
    X, group = people(3000)
    instance = ea.from_data(X[["score"]], sensitive_features=group, hypotheses="stumps", epsilon=0.02)
    refused, first = exchange(instance, labels := X.score >= 5 - group, tmp_path)
    assert refused.status == "outside-class" and "hypotheses=None" in refused.finish_with
    result, second = exchange(instance.replace(hypotheses=None), labels, tmp_path, batch=50)
    assert abs(result.estimate - referee.mu(labels, group)) <= 0.02 and max(map(len, second), default=0) <= 50
    assert np.bincount(np.concatenate(first + second)).max() == 1


@pytest.mark.parametrize(
    ("log", "batch", "hypotheses"),
    [("log-1-waiting.jsonl", "batch-1.csv", "stumps"), ("log-2.jsonl", "batch-2.csv", None)],
)
def test_a_stored_batch_that_is_still_out_comes_back(log, batch, hypotheses, tmp_path):
    """The groups leave rows out, so the rows of format 1, which count in the pool, are not those of the table."""
    flags = {"features": "x,town", "epsilon": 0.05}
    instance = ea.load(STORED / "pool.csv", group="race=a", versus="race=b", hypotheses=hypotheses, **flags)
    log, rows = shutil.copy(STORED / log, tmp_path), read(STORED / batch)
    assert len(ea.ask(instance, log, tmp_path / "again.csv").rows) == 3
    assert read(tmp_path / "again.csv") == rows[-3:]
    lines = [f"{row['query_id']},{int(int(row['x']) >= 9)}\n" for row in rows]
    (reply := tmp_path / "reply.csv").write_text("query_id,answer\n" + "".join(lines))
    other = ea.load(STORED / "pool.csv", group="race=b", hypotheses="boxes", **flags)
    assert ea.answer(other, log, reply).accepted == 3
    x = other.pool.features[0].numerators
    kept = ea.audit(other, x >= 9, log=log, budget=0, spot_checks=0).labels
    assert {int(row["x"]) for row in rows} <= {x[row] for row in kept}
