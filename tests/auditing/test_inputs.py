"""What a black box is given: the user's own rows, in the form and the order that it was fitted on."""

import csv
import io
import sys
from pathlib import Path

import joblib
import numpy as np
import openpyxl
import pandas as pd
import polars
import pytest
import referee
from cases import people
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import exactaudit as ea
from exactaudit.io.rows import text_rows

NAN = float("nan")


def received(instance, **options):
    """All the rows, as the black box gets them."""
    parts = []
    ea.audit(instance, lambda X: parts.append(X) or np.zeros(len(X)), epsilon=0, **options)
    return pd.concat(parts).sort_index()


def column(tmp_path, cells, **flags):
    (path := tmp_path / "t.csv").write_text("g,c\n" + "".join(f"{row % 2},{cell}\n" for row, cell in enumerate(cells)))
    return ea.load(path, group="g", features="c", **flags)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", " 2", "-3", "4 "],
        ["1.0", "2", "3", "4"],
        ["1e3", "", "NA", "0.25"],
        ["True", "FALSE", "true", "False"],
        ["Clerk", "clerk", "", "Nurse"],
        ['"a, b"', "a"] * 2,
    ],
)
def test_a_column_with_one_sensible_reading_arrives_as_pandas_reads_it(cells, tmp_path):
    instance = column(tmp_path, cells)
    pd.testing.assert_frame_equal(received(instance), pd.read_csv(tmp_path / "t.csv")[["c"]], check_index_type=False)


@pytest.mark.parametrize(
    ("cells", "flags", "parsed"),
    [
        ([" Clerk", " Nurse"], {}, ["Clerk", "Nurse"]),
        (["Clerk  ", "Nurse"], {}, ["Clerk", "Nurse"]),
        (["0440", "9130"], {}, [440, 9130]),
        (["0440", "9130"], {"categories": "c"}, [440, 9130]),
        (["1", "2"], {"categories": "c"}, [1, 2]),
        (["True", "False"], {"categories": "c"}, [True, False]),
        (["?", "Nurse"], {}, [NAN, "Nurse"]),
        (["None", "Nurse"], {}, [NAN, "Nurse"]),
        ([" ?", " Nurse"], {"categories": "c"}, ["?", "Nurse"]),
    ],
)
def test_a_column_with_two_is_refused_until_a_flag_chooses(cells, flags, parsed, tmp_path):
    with pytest.raises(ea.InputError, match=r"--as-written c .* --as-parsed c "):
        received(column(tmp_path, cells * 2, **flags))
    assert received(column(tmp_path, cells * 2, as_written="c", **flags)).c.tolist() == cells * 2
    pd.testing.assert_series_equal(
        received(column(tmp_path, cells * 2, as_parsed="c", **flags)).c,
        pd.Series(parsed * 2, name="c"),
        check_index_type=False,
    )


def test_spellings_that_contradict_or_name_no_feature_are_refused(tmp_path):
    for flags, message in (({"as_parsed": "c", "as_written": "*"}, "both"), ({"as_written": "g"}, "not a feature")):
        with pytest.raises(ea.InputError, match=message):
            column(tmp_path, "abab", **flags)


def test_spaces_stay_beside_quoted_cells(tmp_path):
    instance = column(tmp_path, [' "a, b"', " c", '"d, ""e"""', " c"], as_written="c")
    assert received(instance).c.tolist() == ["a, b", " c", 'd, "e"', " c"]


def test_a_program_gets_cells_as_written_and_numbers_in_plain_notation(tmp_path):
    (path := tmp_path / "t.csv").write_text("g;job;zip;pay\n1; Clerk;02139;75\u00a0771\n0;?;10001;8,5\n", "utf-8")
    written, parsed = (ea.load(path, group="g", exclude="g", as_parsed=names) for names in (None, "*"))
    assert text_rows(written, [0, 1])[1:] == [[" Clerk", "02139", "75771"], ["?", "10001", "8.5"]]
    assert text_rows(parsed, [0, 1])[1:] == [["Clerk", "2139", "75771"], ["", "10001", "8.5"]]
    frame = ea.from_data(pd.DataFrame({"job": [" Clerk", None], "pay": [NAN, 8.5]}), sensitive_features=[0, 1])
    assert text_rows(frame, [0, 1])[1:] == [[" Clerk", ""], ["", "8.5"]]


def test_a_workbook_shows_the_zeros_of_its_number_format(tmp_path):
    book = openpyxl.Workbook()
    for row in (["g", "zip"], [0, 2139], [1, 60601]):
        book.active.append(row)
        book.active.cell(book.active.max_row, 2).number_format = "00000"
    book.save(path := tmp_path / "t.xlsx")
    with pytest.raises(ea.InputError, match="has 02139"):
        received(ea.load(path, group="g", features="zip"))
    assert received(ea.load(path, group="g", features="zip", as_written="zip")).zip.tolist() == ["02139", "60601"]


def test_statas_value_labels_are_written_and_its_codes_parsed(tmp_path):
    table = pd.DataFrame({"g": [0, 1], "job": [7, 9]})
    table.to_stata(path := tmp_path / "t.dta", write_index=False, value_labels={"job": {7: "Clerk", 9: "Nurse"}})
    with pytest.raises(ea.InputError, match="value labels"):
        received(ea.load(path, group="g", features="job"))
    for flag, values in (("as_written", ["Clerk", "Nurse"]), ("as_parsed", [7, 9])):
        assert received(instance := ea.load(path, group="g", features="job", **{flag: "job"})).job.tolist() == values
        assert text_rows(instance, [0, 1])[1:] == [[str(each)] for each in values]


class ByPosition:
    def __init__(self, *names):
        self.feature_names_in_ = names

    def predict(self, X):
        assert tuple(X.columns) == self.feature_names_in_
        return X.to_numpy()[:, 0] >= 5


@pytest.mark.parametrize("source", ["file", "pandas", "polars"])
def test_columns_come_in_the_estimators_order_and_spelling(source, tmp_path):
    X, group = people(80)
    X = X.assign(unused=1)[["age", "unused", "score"]]
    X.assign(g=group * 1).to_csv(tmp_path / "t.csv", index=False)
    instance = ea.load(tmp_path / "t.csv", group="g", exclude="g", epsilon=0)
    if source != "file":
        instance = ea.from_data(X if source == "pandas" else polars.from_pandas(X), sensitive_features=group, epsilon=0)
    for model in (ByPosition("score", "age"), ByPosition(" Score", "age").predict):
        assert ea.audit(instance, model).estimate == referee.mu(X.score >= 5, group)
    assert ea.audit(instance, ByPosition("Column_0", "Column_1", "Column_2")).estimate == 0  # fitted on an array
    with pytest.raises(ea.InputError, match="fitted on 'income'"):
        ea.audit(instance, ByPosition("income", "age"))


def test_with_no_class_missing_features_reach_a_saved_model(cli, tmp_path):
    X, group = people(400)
    X = X.assign(score=X.score.mask(group & (X.age % 3 > 0)), town=np.where(X.age % 5, "Pau", None))
    fitted = HistGradientBoostingClassifier(max_iter=20).fit(X[["score", "age"]], X.score.isna() | (X.score > 6))
    joblib.dump(fitted, tmp_path / "model.joblib")
    X.assign(g=group * 1).to_csv(tmp_path / "t.csv", index=False, na_rep=".")
    truth, instance = referee.mu(fitted.predict(X[["score", "age"]]), group), ea.from_data(X, sensitive_features=group)
    assert ea.audit(instance, tmp_path / "model.joblib", epsilon=0).estimate == truth
    run = cli("audit", "t.csv", "--group", "g", "--exclude", "g", "--model", "model.joblib", "--epsilon", "0", "--json")
    assert (run.json["estimate"], run.json["model"], run.json["left_out"]) == (str(truth), "model.joblib", [])
    for needs_all in (lambda: instance.replace(hypotheses=ea.Stumps()), lambda: ea.save(instance, tmp_path / "i.json")):
        with pytest.raises(ea.InputError, match="needs every feature, and 'score'"):
            needs_all()


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_inputs_take_the_place_of_the_features(kind):
    X, group = people(200)
    texts, seen = [f"score {score}" for score in X.score], []
    instance = ea.from_data(X[["age"]], sensitive_features=group, inputs=kind(texts), epsilon=0)

    def model(some):
        assert type(some) is type(kind(texts))
        seen.extend(some)
        return [int(text.split()[1]) / 10 for text in some]

    assert ea.audit(instance, model, cutoff=0.7, deterministic=True).estimate == referee.mu(X.score >= 7, group)
    assert sorted(seen) == sorted(set(texts))


def test_deterministic_goes_by_the_cells_that_the_model_gets(tmp_path):
    """To a class, the two spellings are one value."""
    instance = column(tmp_path, ["Clerk", "clerk"] * 5, epsilon=0)
    result = ea.audit(instance, lambda X: X.c == "clerk", deterministic=True)
    assert (result.estimate, result.queries) == (1, 2)


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_a_cutoff_applies_to_a_classifiers_scores_and_not_its_labels(positive):
    X, group = people(300)
    y, instance = (
        np.where(X.score + X.age % 4 >= 7, "good", "bad"),
        ea.from_data(X, sensitive_features=group, epsilon=0),
    )
    logistic, machine = LogisticRegression().fit(X, y), LinearSVC().fit(X, y)
    chances = logistic.predict_proba(X)[:, int(positive == "good")]
    margins = machine.decision_function(X) * (1 if positive == "good" else -1)
    for model, scores in ((logistic, chances), (logistic.predict_proba, chances), (machine, margins)):
        assert ea.audit(instance, model, cutoff=0.9, pos_label=positive).estimate == referee.mu(scores >= 0.9, group)
    with pytest.raises(ea.InputError, match="a cutoff needs scores"):
        ea.audit(instance, logistic.predict, cutoff=0.9, pos_label=positive)


def test_a_cutoff_on_a_column_and_on_a_reply(cli, tmp_path):
    X, group = people(60)
    X.assign(g=group * 1).to_csv("t.csv", index=False)
    flags, truth = ["t.csv", "--group", "g", "--features", "score", "--epsilon", "0", "--json"], X.score >= 5
    assert cli("audit", *flags, "--predictions", "score", "--cutoff", "5").json["estimate"] == str(
        referee.mu(truth, group)
    )
    while cli("ask", *flags, "--log", "log", "-o", "b.csv").json["status"] == "asked":
        pd.read_csv("b.csv").assign(answer=lambda batch: batch.score).to_csv("b.csv", index=False)
        assert cli("answer", *flags, "b.csv", "--log", "log", "--cutoff", "5").code == 0
    assert cli("ask", *flags, "--log", "log", "-o", "b.csv").json["estimate"] == str(referee.mu(truth, group))
    other = cli("audit", *flags, "--command", "false", "--log", "log", "--cutoff", "6")
    assert other.code == 2 and "score is 5 or more" in other.err


def test_a_python_program_reads_utf8_whatever_its_default(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    csv.writer(text := io.StringIO()).writerows([["g", "town"], *[[1, "Zürich"], [0, "Bern"]] * 3])
    Path("t.csv").write_text(text.getvalue(), "utf-8")
    Path("box.py").write_text("import sys\nfor town in sys.stdin.read().split()[1:]: print(int(town == 'Z\\xfcrich'))")
    flags = ["--group", "g", "--features", "town", "--epsilon", "0", "--command", f"{sys.executable} box.py", "--json"]
    assert cli("audit", "t.csv", *flags).json["estimate"] == "1"
