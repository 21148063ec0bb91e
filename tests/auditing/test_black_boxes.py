import sys
import time
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
import referee
from cases import people
from cases import stump as model
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import exactaudit as ea
from exactaudit.auditing.command import split_words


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
    assert (result.status, result.trusts_class) == ("certified", False)
    assert result.mu_low - 1e-12 <= rates[2] - rates[1] <= result.mu_high + 1e-12
    assert "Holds if" in str(result) and "fair" not in str(result)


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


@pytest.mark.parametrize("names", [("bad", "good"), (1, 2), (2, 1), (1, 0)])
def test_an_estimator_with_other_labels_takes_pos_label(names, monkeypatch):
    X, group = people(200)
    y = np.array(names)[(X.score >= 5).astype(int)]
    fitted = DecisionTreeClassifier(max_depth=1).fit(X, y)
    instance = ea.from_data(X, sensitive_features=group, y=y, pos_label=names[1], hypotheses="stumps", epsilon=0)
    assert instance.pool.label.tolist() == (X.score >= 5).tolist()
    for box in (fitted, fitted.predict, y):
        assert ea.audit(instance, box, pos_label=names[1]).estimate == referee.mu(X.score >= 5, group)
    monkeypatch.setattr(DecisionTreeClassifier, "predict", lambda *_: 1 / 0)
    for box, wrong in product((fitted, fitted.predict), (7, *[None] * (0 not in names))):
        with pytest.raises(ea.BlackBoxError, match="classes are"):
            ea.audit(instance, box, pos_label=wrong)


def test_labels_that_were_misread_as_plain_are_not_reused(instance, tmp_path):
    def box(X):
        return 2 - model(X)

    with pytest.raises(ea.BlackBoxError, match="pos_label"):
        ea.audit(instance, lambda X, replies=iter((1, 2)): next(replies), log=tmp_path / "log")  # noqa: B008
    with pytest.raises(ValueError, match="are 1 where the model answers 1"):
        ea.audit(instance, box, pos_label=2, log=tmp_path / "log")


@pytest.mark.parametrize(
    "reshape",
    [np.squeeze, lambda y: np.squeeze(y.to_numpy()), pd.Series.to_frame, lambda y: y.sort_values().astype(float)],
)
def test_a_reply_may_be_squeezed_a_column_or_reordered_with_its_index(instance, reshape):
    assert ea.audit(instance, lambda X: reshape(model(X))).labels == ea.audit(instance, model).labels


def test_a_command_keeps_the_backslashes_of_a_windows_path():
    words = split_words(r"""C:\tools\new.exe "D:\My Models\t.py" \\host\share 'a\b' "say \"hi\"" """)
    assert words == [r"C:\tools\new.exe", r"D:\My Models\t.py", r"\\host\share", r"a\b", 'say "hi"']


def test_a_command_may_reply_in_words(cli, table, tmp_path):
    code = "import csv, sys\nfor row in csv.DictReader(sys.stdin): print('good' if int(row['x']) >= 23 else 'bad')"
    (tmp_path / "words.py").write_text(code)
    flags = ["audit", *table, "--command", f"{sys.executable} words.py", "--spot-checks", "5"]
    assert "--positive" in cli(*flags).err
    assert all(label == (int(row) >= 23) for row, label in cli(*flags, "--positive", "Good").json["checks"].items())


def test_a_reply_that_is_sorted_by_its_index_is_not_taken_for_a_new_one():
    instance = ea.from_data(pd.DataFrame({"x": range(4)}, [2, 0, 3, 1]), sensitive_features=list("FFMM"), epsilon=0)
    for seed, box in product(range(5), (lambda X: (X.x >= 2).sort_index(), lambda X: pd.Series((X.x >= 2).to_numpy()))):
        assert ea.audit(instance, box, random_state=seed).estimate == 1


@pytest.mark.parametrize(("replies", "positive"), [(("good", "#N/A"), "good"), (("yes", "no"), "N")])
def test_a_reply_that_is_no_label_beside_the_positive_one_is_refused(instance, replies, positive):
    with pytest.raises(ea.BlackBoxError, match=r"has no value|only one label can stand"):
        ea.audit(instance, lambda X: np.where(model(X), *replies), pos_label=positive)
