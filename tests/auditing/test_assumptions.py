"""What an audit must not take for granted about a black box, and what it may pay for."""

import errno
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import referee
from cases import Vendor, people

import exactaudit as ea

STORED = Path(__file__).parents[1] / "stored"
X, GROUP = people(4000)
EVEN, BIASED = (X.age % 2 == 0).to_numpy(), (X.score >= 6).to_numpy()


@pytest.fixture
def pool():
    return ea.from_data(X, sensitive_features=GROUP, epsilon=0.05)


def test_the_interval_covers_one_pass_of_a_randomised_model_on_an_array():
    """There are two distinct rows. With one label for each, the interval would be a point, and wrong."""
    instance, missed = ea.from_data(GROUP * 1, sensitive_features=GROUP, epsilon=0.05), 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        result = ea.audit(instance, lambda rows, rng=rng: rng.random(len(rows)) < 0.4 + 0.2 * rows, random_state=seed)
        missed += not result.any_model_low <= 0.2 <= result.any_model_high
        assert result.confidence == 0.95
    assert missed <= 2


def test_the_seed_is_fresh_unless_it_is_given_or_logged(pool, tmp_path, monkeypatch):
    monkeypatch.undo()
    first, second = (ea.audit(pool, Vendor(EVEN), budget=20, log=tmp_path / name) for name in "ab")
    assert first.seed != second.seed and list(first.labels) != list(second.labels)
    assert ea.audit(pool, Vendor(EVEN), budget=20, random_state=first.seed).labels == first.labels
    assert ea.audit(pool, Vendor(EVEN), log=tmp_path / "a").to_dict()["seed"] == first.seed
    gaussians = [np.zeros(2), np.ones(2)], [np.eye(2)] * 2
    assert len({ea.audit_gaussian(lambda Z: Z[:, 0] > 1, *gaussians, 0.1).seed for _ in range(2)}) == 2


def test_the_log_of_another_model_is_refused_and_left_as_it_was(pool, tmp_path):
    log = tmp_path / "log"
    assert ea.audit(pool, Vendor(EVEN), ratio=0.8, log=log).verdict != "beyond"
    before, in_one_group = log.read_bytes(), np.where(GROUP, 0, EVEN)
    for labels in (BIASED, in_one_group):
        with pytest.raises(ea.InputError, match="now gives another label"):
            ea.audit(pool, Vendor(labels), ratio=0.8, log=log)
    assert log.read_bytes() == before


def test_a_result_says_what_came_from_the_log_and_when(pool, tmp_path):
    start = datetime.now(UTC).replace(microsecond=0)
    first = ea.audit(pool, Vendor(EVEN), log=(log := tmp_path / "log"))
    again = ea.audit(pool, vendor := Vendor(EVEN), log=log)
    assert (first.from_log, first.collected, first.rechecks) == (0, None, 0)
    assert (again.from_log, again.rechecks, len(set(vendor.asked))) == (len(first.labels), 30, 30)
    assert start <= datetime.fromisoformat(again.collected.first) <= datetime.fromisoformat(again.collected.last)
    assert f"{again.from_log} labels from the log, collected" in str(again) and again.estimate == first.estimate
    ea.audit(pool, other := Vendor(EVEN), log=log)
    assert set(other.asked) != set(vendor.asked)


@pytest.mark.parametrize("stop", [{"budget": 50}, {"time_limit": 0}])
def test_a_log_that_could_not_be_rechecked_gives_no_verdict(stop, pool, tmp_path):
    log = tmp_path / "log"
    assert ea.audit(pool, Vendor(EVEN), ratio=0.6, log=log).verdict.startswith("within")
    result = ea.audit(pool, vendor := Vendor(BIASED), ratio=0.6, log=log, **stop)
    assert (result.status, result.verdict, result.labels, vendor.asked) == ("limit", "undecided", {}, [])
    assert result.unchecked_log and "Log       not used" in str(result)


@pytest.mark.parametrize("options", [{}, {"spot_checks": 100}, {"auditor": "iid"}])
@pytest.mark.parametrize("hypotheses", ["linear", "stumps"])
def test_the_budget_caps_every_label_over_all_runs_on_a_log(options, hypotheses, tmp_path):
    instance, vendor = ea.from_data(X, sensitive_features=GROUP, hypotheses=hypotheses, epsilon=0.01), Vendor(BIASED)
    for budget in (20, 20, 70):
        result = ea.audit(instance, vendor, budget=budget, log=tmp_path / "log", **options)
        assert (len(vendor.asked), result.status, result.estimate) == (budget, "limit", None)


def test_a_log_keeps_the_batches_and_holds_each_before_the_next_call(pool, tmp_path):
    calls, log = [], tmp_path / "log"

    def service(rows):
        logged = sum(len(json.loads(line).get("queries", ())) for line in log.read_text().splitlines())
        assert logged == sum(calls)
        calls.append(len(rows))
        return BIASED[rows.index]

    ea.audit(pool, service, log=log, batch=25)
    assert max(calls) == 25 and len(calls) < sum(calls) / 10


def test_failed_calls_are_repeated_with_growing_waits(pool, monkeypatch):
    waits, failures = [], [ConnectionError("busy")] * 3
    monkeypatch.setattr("time.sleep", waits.append)

    def service(rows):
        if failures:
            raise failures.pop()
        return BIASED[rows.index]

    assert ea.audit(pool, service, retries=3).status == "estimated" and waits == [0.5, 1, 2]
    failures += [ConnectionError("busy")] * 3
    with pytest.raises(ea.BlackBoxError, match="busy"):
        ea.audit(pool, service, retries=2)


def test_with_a_full_disk_the_result_and_the_labels_are_still_printed(cli, table, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("stump.py").write_text("def model(X):\n    return X.x >= 23\n")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "touch", full)
        run = cli("audit", *table, "--model", "stump:model", "--budget", "3")
    assert (run.code, run.json["queries"]) == (3, 3) and "No space left" in run.err
    Path("log").write_text(run.err[run.err.index('{"format"') :])
    assert cli("audit", *table, "--model", "stump:model", "--log", "log").json["from_log"] == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--threshold", "80"], "--ratio 0.8"),
        (["--threshold", "10", "--question", "verdict"], "at most 1"),
        (["--threshold", "0.8"], "--ratio 0.8"),
        (["--threshold", "0.80", "--question", "verdict"], "write 4/5"),
        (["--epsilon", "5"], "are 0.05"),
        (["--ratio", "0.8", "--threshold", "0.1"], "not both"),
    ],
)
def test_numbers_that_would_pass_any_model_are_refused(flags, message, cli, table):
    run = cli("audit", *table, "--predictions", "x>=23", *flags)
    assert run.code == 2 and message in run.err


def test_a_ratio_alone_asks_for_a_verdict_and_a_stored_percentage_is_refused_only_by_an_audit(pool, tmp_path):
    assert pool.replace(ratio=0.8).question == ea.from_data(sensitive_features=GROUP, ratio=0.8).question == "verdict"
    assert ea.audit(pool, BIASED, ratio=0.8).verdict == "beyond"
    assert ea.audit(pool, BIASED, threshold="4/5").verdict == "within"
    stored = json.loads((STORED / "instance-1.json").read_text()) | {"epsilon": 5}
    (path := tmp_path / "i.json").write_text(json.dumps(stored))
    assert ea.cost(ea.load(path)).cost == 0
    with pytest.raises(ea.InputError, match="at most 1"):
        ea.audit(ea.load(path), lambda X: 1 / 0)


@pytest.fixture
def batch(tmp_path):
    """An instance, and its first batch with the answers filled in."""
    frame = X.assign(
        pay=X.age * 1234.56789012345, band=np.where(X.age > 40, "1-2", "Besançon"), ok=(X.age > 30).map(str)
    )
    instance = ea.from_data(frame.assign(note="=x"), sensitive_features=GROUP, epsilon=0.1)
    ea.ask(instance, tmp_path / "log", tmp_path / "batch.csv")
    return instance, pd.read_csv(tmp_path / "batch.csv").assign(answer=lambda rows: (rows.score >= 6) * 1)


def test_a_reply_that_was_sorted_without_its_ids_is_refused_and_blocks_nothing(batch, tmp_path):
    instance, rows = batch
    for damaged in (rows.sort_values("age").assign(query_id=rows.query_id.to_numpy()), rows.assign(age=rows.age + 1)):
        damaged.to_csv(tmp_path / "reply.csv", index=False)
        with pytest.raises(ea.InputError, match="sorted without the column query_id"):
            ea.answer(instance, tmp_path / "log", tmp_path / "reply.csv")
    rows.sort_values("age").to_csv(tmp_path / "reply.csv", index=False)
    assert ea.answer(instance, tmp_path / "log", tmp_path / "reply.csv").accepted == len(rows)


@pytest.mark.parametrize("style", [{"float_format": "%.2f"}, {"float_format": "%.2E"}, {"sep": ";", "decimal": ","}])
def test_what_a_spreadsheet_does_to_the_features_is_no_damage(style, batch, tmp_path):
    instance, rows = batch
    saved = rows.assign(band=rows.band.replace("1-2", "02-Jan"), ok=np.where(rows.ok, "WAHR", "FALSCH"), note="=x")
    saved.to_csv(tmp_path / "reply.csv", index=False, encoding="cp1252", **style)
    assert ea.answer(instance, tmp_path / "log", tmp_path / "reply.csv").accepted == len(rows)


def test_a_log_of_format_2_goes_on_in_format_3_and_keeps_its_lines(tmp_path):
    instance = ea.load(STORED / "pool.csv", group="race=a", versus="race=b", features="x,town", epsilon=0)
    log, labels = Path(shutil.copy(STORED / "log-2.jsonl", tmp_path)), instance.pool.features[0].numerators >= 9
    first = ea.audit(instance, Vendor(labels), log=log)
    assert (first.from_log, first.collected, first.estimate) == (6, None, referee.mu(labels, instance.pool.group))
    assert (
        log.read_bytes().startswith((STORED / "log-2.jsonl").read_bytes()) and log.read_text().count('"format":3') == 1
    )
    again = ea.audit(instance, Vendor(labels), log=log)
    assert again.from_log == instance.rows and again.collected.first is None and "does not record" in str(again)


def test_a_stored_log_of_format_3_keeps_its_seed_its_times_and_its_cutoff(tmp_path):
    instance = ea.load(STORED / "pool.csv", group="race=a", versus="race=b", features="x,town", epsilon=0.05)
    log = shutil.copy(STORED / "log-3.jsonl", tmp_path)
    result = ea.audit(instance, lambda X: 1 / 0, cutoff=9, log=log, budget=15, trust_log=True)
    assert (result.seed, result.from_log, result.collected.last[:10]) == (1234, 10, "2027-01-02")
    assert result.budget_spent  # ten labels and five rechecks
