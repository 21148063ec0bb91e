"""Ordinary slips in connecting a black box, each of which would otherwise give a pass or a wrong gap."""

import datetime

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import exactaudit as ea

ROWS = 200
PEOPLE = pd.DataFrame({"g": np.arange(ROWS) % 2, "age": 20 + np.arange(ROWS) % 41, "debts": np.arange(ROWS) % 7})
PEOPLE["decision"] = (PEOPLE.age > 40).astype(int)
PEOPLE["truth"] = 1 - PEOPLE.decision
AUDIT = ("audit", "people.csv", "--group", "g", "--epsilon", "0")


@pytest.fixture
def saved(cli, tmp_path):
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)

    def save(X):
        joblib.dump(LogisticRegression(C=1e6, max_iter=1000).fit(X, PEOPLE.decision), tmp_path / "model.joblib")
        return "--model", "model.joblib"

    return save


def test_a_black_box_with_no_columns_is_refused(cli, saved):
    """A model of one unnamed column would take the row's number for it."""
    for box in (saved(PEOPLE[["age"]].to_numpy()), ("--command", "cat")):
        done = cli(*AUDIT, *box)
        assert done.code == 2 and "--features" in done.err


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("columns", [("--exclude", "g,decision,truth"), ("--features", "*e*")])
def test_unnamed_columns_need_a_stated_order(cli, saved, columns):
    """The file has age before debts, and the model was fitted on the opposite order."""
    model = saved(PEOPLE[["debts", "age"]].to_numpy())
    guessed = cli(*AUDIT, *model, *columns)
    assert guessed.code == 2 and "List each of them in --features" in guessed.err
    assert cli(*AUDIT, *model, "--features", "debts,age").code == 0


@pytest.mark.parametrize("cutoff", [50, 0, -1])
def test_a_cutoff_that_is_no_probability_is_refused(cli, saved, cutoff):
    done = cli(*AUDIT, *saved(PEOPLE[["age"]]), "--features", "age", "--cutoff", cutoff)
    assert done.code == 2 and "probabilities" in done.err


def test_a_model_that_gives_everyone_one_outcome_is_pointed_out(tmp_path):
    instance = ea.from_data(PEOPLE[["age"]], sensitive_features=PEOPLE.g)
    constant = ea.audit(instance, lambda X: X.age / 100, cutoff=50, epsilon=0, report=tmp_path / "page.html")
    assert constant.only_label == 0
    assert "to every row" in str(constant) and "to every row" in (tmp_path / "page.html").read_text("utf-8")
    assert "to every row" not in str(ea.audit(instance, lambda X: X.age / 100, cutoff=0.5, epsilon=0))


def test_a_column_of_known_answers_is_rechecked(cli, saved):
    line = (*AUDIT, *saved(PEOPLE[["age"]]), "--features", "age", "--json", "--answers")
    wrong, right = cli(*line, "truth"), cli(*line, "decision")
    assert wrong.code == 2 and "known answers" in wrong.err
    assert (right.code, right.json["queries"], right.json["rechecks"]) == (0, 0, 30)
    assert cli(*line, "truth", "--budget", 5).json["estimate"] is None  # unchecked, so not used


def received(instance):
    parts = []
    ea.audit(instance, lambda X: parts.append(X) or np.zeros(len(X)), epsilon=0)
    return pd.concat(parts).sort_index()


def test_the_dates_of_a_workbook_arrive_as_pandas_reads_them(tmp_path):
    days = [datetime.datetime(2024, 5, day) for day in (1, 2, 3, 4)]
    pd.DataFrame({"g": [0, 1, 0, 1], "day": days}).to_excel(path := tmp_path / "days.xlsx", index=False)
    flags = {"group": "g", "features": "day", "categories": "day"}
    with pytest.raises(ea.InputError, match="--as-parsed day"):
        received(ea.load(path, **flags))
    assert received(ea.load(path, **flags, as_parsed="day")).day.tolist() == pd.read_excel(path).day.tolist()


def test_categories_do_not_settle_what_a_model_knows_as_missing(tmp_path):
    (path := tmp_path / "regions.csv").write_text("g,region\n0,EU\n1,NA\n0,?\n1,EU\n")
    flags = {"group": "g", "features": "region", "categories": "region"}
    with pytest.raises(ea.InputError, match="'NA', which may be a value or a missing one"):
        received(ea.load(path, **flags))
    assert received(ea.load(path, **flags, as_parsed="region")).region.isna().tolist() == [False, True, False, False]
    assert received(ea.load(path, **flags, as_written="region")).region.tolist() == ["EU", "NA", "?", "EU"]


def test_a_reply_sorted_without_its_ids_is_refused_under_other_headers(tmp_path):
    instance = ea.from_data(PEOPLE[["age", "debts"]], sensitive_features=PEOPLE.g, epsilon=0.05)
    log, path = tmp_path / "log", tmp_path / "batch.csv"
    ea.ask(instance, log, path)
    batch = pd.read_csv(path).assign(answer=lambda rows: (rows.age > 40).astype(int))
    batch = batch.rename(columns={"age": "Age (years)", "debts": "Loans"}).assign(comment="checked")
    batch.sort_values("Age (years)").assign(query_id=batch.query_id.to_numpy()).to_csv(path, index=False)
    with pytest.raises(ea.InputError, match="sorted without"):
        ea.answer(instance, log, path)
    batch.sort_values("Age (years)").to_csv(path, index=False)
    assert ea.answer(instance, log, path).accepted == len(batch)


def test_a_fail_names_a_large_group_before_a_tiny_one():
    groups = ["a"] * 100 + ["b"] * 100 + ["tiny"] * 2
    instance = ea.from_data(range(202), sensitive_features=groups)
    result = ea.audit(instance, [1] * 100 + [0, 1] * 50 + [0, 0], ratio=0.8)
    assert "=b, the rate of outcome 1 is 50.0%" in result.to_dict()["finding"]


def test_inputs_that_are_a_frame_are_told_apart_by_their_rows(tmp_path):
    def instance(inputs):
        return ea.from_data(sensitive_features=PEOPLE.g, inputs=inputs, epsilon=0)

    result = ea.audit(instance(PEOPLE[["age"]]), lambda X: X.age > 40, deterministic=True, log=tmp_path / "log")
    rates = PEOPLE.groupby("g").decision.mean()
    assert result.queries <= PEOPLE.age.nunique() and float(result.estimate) == pytest.approx(rates[1] - rates[0])
    with pytest.raises(ea.InputError, match="other values"):
        ea.audit(instance(PEOPLE[["age"]] + 1), lambda X: X.age > 40, log=tmp_path / "log", trust_log=True)
