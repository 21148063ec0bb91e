"""The report and the terminal's text, as a client would read them."""

import hashlib
import logging
import re
import shlex
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from cases import Vendor, people

import exactaudit as ea

HOSTILE = '<script>alert("$x$")</script>&amp;{{7*7}}'


class Page(HTMLParser):
    """Its words without the style sheet, its tags, what it would load, and the cells of its table rows."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.sources, self.rows, self.code, self._open = [], "", [], [], [], None
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._open = tag
        self.sources += [value for name, value in attributes if name in ("src", "href")]
        self.rows += [[]] if tag == "tr" else []

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        self.text += "" if self._open in ("style", "title") else data
        if self._open in ("th", "td") and data.strip():
            self.rows[-1].append(data)
        self.code += [data] if self._open == "code" else []

    def group(self, name):
        """The group's line in the table, as opposed to that in the plot."""
        return max((row for row in self.rows if row[:1] == [name]), key=len)


@pytest.mark.parametrize(
    ("hypotheses", "bias", "options"),
    [("stumps", 0, {}), ("stumps", 1, {}), (None, 1, {}), ("stumps", 0, {"budget": 0})],
)
def test_the_page_stands_alone_and_users_text_stays_text(hypotheses, bias, options, tmp_path):
    X, group = people(1000)
    names = [HOSTILE if each else "others" for each in group]
    instance = ea.from_data(
        X.add_prefix("<b>"), sensitive_features=names, group=HOSTILE, hypotheses=hypotheses, epsilon=0.05
    )
    options = options | {"report": tmp_path / "page.html", "log": tmp_path / "log", "model_name": HOSTILE}
    vendor = Vendor(X.score >= 5 - bias * group)
    result = ea.audit(instance.replace(name=HOSTILE), vendor, threshold=0.3, outcome=HOSTILE, **options)
    page = Page(options["report"])
    assert not {"script", "b", "link"} & set(page.tags) and not page.sources and page.text.count(HOSTILE) >= 6
    assert result.to_dict()["finding"] in page.text
    assert hashlib.sha256(options["log"].read_bytes()).hexdigest() in page.text


@pytest.mark.parametrize(
    ("cutoffs", "options", "opening"),
    [
        ((5, 6), {"ratio": 0.5}, "Pass. The model meets the 50% rule."),
        ((7, 4), {"ratio": 0.8}, "Fail. The model does not meet the four-fifths rule. For g=a, the rate of outcome 1"),
        ((7, 4), {"ratio": 0.8, "budget": 5}, "Not determined. The labels do not show whether"),
        (
            (7, 4),
            {"threshold": 0.1, "epsilon": 0.05},
            "Fail. The model does not meet the limit of 10 percentage points",
        ),
        ((7, 4), {"epsilon": 0.05}, "Estimated. The rate of outcome 1 is 8"),
        ((7, 4), {"epsilon": 0.05, "budget": 5}, "Not determined. The gap is not known"),
    ],
)
def test_page_and_terminal_open_with_the_finding_and_end_with_the_method(cutoffs, options, opening, tmp_path):
    X, group = people(3000)
    instance = ea.from_data(X, sensitive_features={"g": np.where(group, "b", "a")})
    told = {"model_name": "Screener 2", "outcome": "the applicant is invited", "report": tmp_path / "page.html"}
    result = ea.audit(instance, Vendor(X.score >= np.array(cutoffs)[group * 1]), random_state=4711, **told, **options)
    parts = [opening, "Rule", "the applicant is invited", result.date, "Impact ratio", "Any model", "4711"]
    for text in (Page(told["report"]).text, str(result)):
        places = [text.index(part) for part in parts]
        assert places == sorted(places) and "Screener 2" in text[: places[3]] and places[0] < 40


def test_a_count_of_all_rows_is_called_exact(tmp_path):
    X, group = people(600)
    names = ["c" if row < 5 else "ab"[int(each)] for row, each in enumerate(group)]
    instance = ea.from_data(X, sensitive_features={"kind": names}, ratio=0.8)
    ea.audit(instance, labels := (X.score >= 5).to_numpy(), report=tmp_path / "page.html")
    page, counts = Page(tmp_path / "page.html"), pd.Series(labels).groupby(names).agg(["size", "sum", "mean"])
    assert "This is exact" in page.text and "confidence" not in page.text and page.tags.count("circle") == 6
    for name, (rows, ones, rate) in counts.iterrows():
        impact = rate / counts["mean"].max()
        expected = [f"{rows:.0f}" + " (few)" * (name == "c"), "all", f"{ones:.0f}", f"{rate:.1%} (exact)"]
        expected += [f"{impact:.3f} (exact)", "meets it" if impact >= 0.8 else "fails it"]
        assert page.group(f"kind={name}")[1:] == expected


@pytest.mark.parametrize("budget", [11, 150, None])
def test_every_number_in_the_table_is_a_range_that_holds_the_truth(budget, tmp_path):
    X, group = people(6000)
    names, labels = np.where(group, "b", np.where(X.age % 2, "a", "c")), (X.score >= 5).to_numpy()
    instance = ea.from_data(X, sensitive_features={"kind": names}, ratio=0.8)
    result = ea.audit(instance, Vendor(labels), budget=budget, report=tmp_path / "page.html")
    page, rates = Page(tmp_path / "page.html"), pd.Series(labels).groupby(names).mean()
    standings = []
    for name, rate in rates.items():
        *_, count, rate_text, impact_text, standing = page.group(f"kind={name}")
        standings.append(standing)
        assert count == "not determined" and standing in ("not determined", "meets it" if name == "b" else "fails it")
        for text, truth in ((rate_text, 100 * rate), (impact_text, rate / rates.max())):
            ends = [float(each) for each in re.findall(r"\d+\.\d+", text)]
            assert text in ("not determined", "1.000 (highest)") or ends[0] <= truth <= ends[1]
    assert ("fails it" in standings) == (result.verdict == "beyond") and result.verdict != "within"
    assert budget != 11 or set(standings) == {"not determined"}


def test_rounding_does_not_make_a_failing_ratio_look_like_the_limit():
    labels = [1] * 7999 + [0] * 2001 + [1] * 10
    result = ea.audit(ea.from_data(sensitive_features=[0] * 10_000 + [1] * 10, ratio=0.8), labels)
    assert "0.7999 (exact)" in str(result) and "79.99% of the highest" in str(result)


def test_the_groups_rates_are_those_of_the_labels():
    X, group = people(3000)
    result = ea.audit(ea.from_data(X, sensitive_features=group, epsilon=0.02), Vendor(labels := X.score >= 5))
    for found, rows in zip(result.groups, (~group, group), strict=True):
        assert found.rows == rows.sum()
        assert found.estimate == pytest.approx(labels[rows].mean(), abs=0.02)


def test_the_page_keeps_a_commands_arguments_secret_and_quotes_its_own(cli, table, tmp_path):
    (tmp_path / "scorer").write_text("#!/bin/sh\nawk -F, 'NR > 1 { print ($1 >= 23) }'\n")
    (tmp_path / "scorer").chmod(0o755)
    flags = ["--command", "./scorer --key s3cret", "--report", "page.html", "--log", "my log"]
    first = cli("audit", *table, *flags, "--certificate", "it's; proof.json")
    page = Page(tmp_path / "page.html")
    assert "s3cret" not in page.text and "the program scorer" in page.text
    _, repeating, verifying = map(shlex.split, page.code)
    assert cli(*verifying[1:]).code == 0
    assert cli("audit", *table, "--command", "false", *repeating).json["estimate"] == first.json["estimate"]


def test_a_page_that_cannot_be_written_is_refused_before_any_query(instance, tmp_path):
    for report in (tmp_path / "nowhere" / "page.html", tmp_path / "log"):
        with pytest.raises(ValueError, match=r"cannot write|already in use"):
            ea.audit(instance, lambda X: 1 / 0, log=tmp_path / "log", report=report)


def test_a_table_that_gives_mu_has_a_page_too(tmp_path):
    instance = ea.load("sorting-4")
    ea.audit(instance, instance.hypotheses.labelings[3], report=tmp_path / "page.html")
    assert "Estimated. μ is 3, give or take 0." in Page(tmp_path / "page.html").text


def test_the_progress_ends_with_any_model(instance, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("exactaudit.progress"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "exactaudit.progress"):
        ea.audit(instance, lambda X: X.x >= 23)
    assert re.fullmatch(r"60 labels; for any model μ = 47/297 .*, 0 wide; target 0.04", caplog.messages[-1])
