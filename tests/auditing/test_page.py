import base64
import hashlib
import logging
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd
import pytest
from cases import Vendor, people

import exactaudit as ea

HOSTILE = '<script>alert("$x$")</script>&amp;'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.sources = set(), "", []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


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
    paths = {"report": tmp_path / "page.html", "log": tmp_path / "log"}
    result = ea.audit(
        instance.replace(name=HOSTILE), Vendor(X.score >= 5 - bias * group), threshold=0.3, **paths, **options
    )
    page = Page(paths["report"])
    assert not page.tags & {"script", "b", "link"} and page.text.count(HOSTILE) >= 4
    assert (
        result.any_model_lines()[0] in page.text and hashlib.sha256(paths["log"].read_bytes()).hexdigest() in page.text
    )
    (picture,) = page.sources
    drawing = ElementTree.fromstring(base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,")))
    assert not any("script" in element.tag for element in drawing.iter())


def test_the_page_has_the_table_of_rates_and_names_the_small_groups(tmp_path):
    X, group = people(600)
    names = [HOSTILE if row < 5 else "ab"[int(each)] for row, each in enumerate(group)]
    instance = ea.from_data(X, sensitive_features={"kind": names}, question="verdict", ratio=0.8)
    result = ea.audit(instance, labels := (X.score >= 5).to_numpy(), report=tmp_path / "page.html")
    page, rates = Page(tmp_path / "page.html"), pd.Series(labels).groupby(names).mean()
    assert "script" not in page.tags and f"Smallkind={HOSTILE}: under 30 rows" in page.text
    assert all(f"{rate:.3f}" in page.text and f"{rate / rates.max():.3f}" in page.text for rate in rates)
    assert (result.worst_pair.group, result.worst_pair.versus) == (f"kind={rates.idxmax()}", f"kind={rates.idxmin()}")


def test_the_groups_rates_are_those_of_the_labels():
    X, group = people(3000)
    result = ea.audit(ea.from_data(X, sensitive_features=group, epsilon=0.02), Vendor(labels := X.score >= 5))
    for found, rows in zip(result.groups, (~group, group), strict=True):
        assert found.rows == rows.sum()
        assert found.estimate == pytest.approx(labels[rows].mean(), abs=0.02)


def test_the_page_does_not_show_how_to_reach_the_black_box(cli, table, tmp_path):
    (tmp_path / "s3cret.py").write_text("def model(X):\n    return X.x >= 23\n")
    flags = ["--model", "s3cret:model", "--report", "page.html", "--certificate", "proof.json"]
    assert cli("audit", *table, *flags).code == 0
    text = Page(tmp_path / "page.html").text
    assert "s3cret" not in text and "exactaudit verify proof.json" in text


def test_a_page_that_cannot_be_written_is_refused_before_any_query(instance, tmp_path):
    for report in (tmp_path / "nowhere" / "page.html", tmp_path / "log"):
        with pytest.raises(ValueError, match=r"cannot write|already in use"):
            ea.audit(instance, lambda X: 1 / 0, log=tmp_path / "log", report=report)


def test_the_output_and_the_progress_lead_with_any_model(instance, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("exactaudit.progress"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "exactaudit.progress"):
        text = str(ea.audit(instance, lambda X: X.x >= 23))
    assert text.index("Any model") < text.index("Estimate") < text.index("Proved")
    assert re.fullmatch(r"60 labels; for any model μ = 47/297 .*, 0 wide; target 0.04", caplog.messages[-1])
