"""An audit as one HTML page to hand over. It loads nothing, runs nothing, and holds no row of the pool."""

import base64
import hashlib
import tempfile
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from exactaudit import __version__, plots
from exactaudit.auditing.result import AuditResult
from exactaudit.errors import require
from exactaudit.io.files import PathLike, check_outputs, write_text
from exactaudit.oracle.range_result import summary
from exactaudit.wording import counted, show_range

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 52rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; } h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; break-after: avoid; }
h1, p, td, th { overflow-wrap: break-word; }
table { border-collapse: collapse; width: 100%; table-layout: fixed; }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem; border-bottom: 1px solid #dde2e8; }
th:first-child { width: 22%; } thead th { font-size: .85rem; color: #556070; }
h1 + table { background: #f1f5fa; font-size: 1.1rem; }
img { width: 100%; margin-top: 1.5rem; } footer { margin-top: 2rem; color: #556070; font-size: .85rem; }
</style>
"""


def check_report(path: PathLike | None, *others: PathLike | None) -> None:
    """Refuse a page that could not be written, before any label is paid for."""
    if path is not None:
        check_outputs(path, inputs=others)
        require("matplotlib", "plot")


def _tag(name: str, text: object) -> str:
    """All text enters the page here."""
    return f"<{name}>{escape(str(text))}</{name}>"


def _table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    head = f"<thead><tr>{''.join(_tag('th', name) for name in header)}</tr></thead>" * bool(header)
    lines = (f"<tr>{_tag('th', name)}{''.join(_tag('td', cell) for cell in cells)}</tr>" for name, *cells in rows)
    return "\n".join(["<table>" + head, *lines, "</table>"])


def _rates(result: AuditResult) -> list[str]:
    header, rows = result.rate_table()
    promise = (
        "The draws aimed at μ alone, so for any model each range takes the unknown labels at their worst."
        if result.instance.asked.single_gap
        else "All the ranges hold at once."
    )
    return [
        _tag("h2", "The groups' rates and impact ratios"),
        _table(rows, header),
        _tag(
            "p",
            "An impact ratio is a group's rate over the highest. Each estimate fills in the unknown labels with a "
            f"guess, and has no guarantee but the range beside it. {promise}",
        ),
    ]


def _intervals(result: AuditResult) -> list[str]:
    rows, hypotheses = [], result.instance.class_text
    if result.confidence:
        basis = (
            "The labels alone."
            if result.confidence == 1
            else "Random draws of rows, and a model that was fixed without knowing which would be drawn."
        )
        if not result.session.sees_rows:
            basis += " The black box got only the features, so one label stands for all rows that share them."
        rows.append(("Any model", "; ".join(result.any_model_lines()), basis))
    if result.has_proof:
        method = " and ".join(result.rests_on) or "exact arithmetic"
        basis = f"The model being in the class {hypotheses}, which checks can refute but not prove, and {method}."
        proved = [] if result.mu_low is None or result.mu_high is None else [show_range(result.mu_low, result.mu_high)]
        first, *others = proved + ([] if result.instance.asked.single_gap else summary(result.ranges))
        rows.append(("In the class", "; ".join([f"{first}, for certain", *others]), basis))
    elif result.contradiction:
        rows.append(("In the class", "none", f"The model is outside {hypotheses}: {result.contradiction_text()}."))
    twins = [_tag("p", f"{text[0].upper()}{text[1:]}.")] if (text := result.twins_text()) else []
    return [_tag("h2", "The intervals"), _table(rows, ("", "Interval", "Rests on")), *twins]


def _plot(result: AuditResult) -> str:
    with tempfile.TemporaryDirectory() as folder:
        plots.plot_audit(result, path := Path(folder, "plot.svg"))
        data = base64.b64encode(path.read_bytes()).decode()
    return f'<img alt="The intervals as the labels came in" src="data:image/svg+xml;base64,{data}">'


def _verifying(result: AuditResult, certificate: PathLike | None) -> list[str]:
    """It leaves out the audit's own command line, which may hold the keys to the black box."""
    log, plan = result.session.log.path, result.session.plan
    chosen = {"delta": plan.delta, "budget": plan.budget, "spot-checks": plan.spot_checks}
    flags = " ".join(f"--{name} {value}" for name, value in chosen.items() if value is not None)
    rows = [
        (
            "Any model",
            f"Repeat the audit with {flags} and a copy of its log, {log.name}, whose SHA-256 is "
            f"{hashlib.sha256(log.read_bytes()).hexdigest()}. It holds every draw and every label, so the interval "
            "of a finished audit is computed again with nothing asked."
            if log
            else "No log was kept. Repeat the audit, or run it with --log FILE to record every draw and every label.",
        )
    ]
    if result.has_proof:
        make = "" if certificate else "Repeat the audit with --certificate FILE. "
        rows.append(("In the class", f"{make}Run: exactaudit verify {Path(certificate or 'FILE').name}"))
    return [
        _tag("h2", "How to verify it"),
        _table(rows),
        _tag("p", "No check can show that the labels came from the model that is in use."),
    ]


def write_report(result: AuditResult, path: PathLike, *, certificate: PathLike | None = None) -> None:
    """Write one self-contained HTML page about an audit. It names `certificate` as the file to verify."""
    check_report(path, result.session.log.path, certificate)
    title = f"Audit of {result.instance.name}" if result.instance.name else "Audit"
    total = f"{counted(len(result.session.log.labels), 'label')} asked, in a pool of {result.instance.rows:,} rows"
    parts = [
        HEAD + _tag("title", title),
        _tag("h1", title),
        _table([*result.headlines(), ("Status", result.status)]),
        _tag("h2", "The question"),
        _table(result.instance.description()),
        *(_rates(result) if result.groups else ()),
        *_intervals(result),
        _plot(result),
        _tag("h2", "The labels spent"),
        _table([*result.spending(), ("In all", total)]),
        *_verifying(result, certificate),
        _tag(
            "footer",
            f"exactaudit {__version__}. A gap is one statistic on one pool: a small one does not make a model fair.",
        ),
    ]
    write_text(path, "\n".join([*parts, "</html>\n"]))
