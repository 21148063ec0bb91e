"""`ask` and `answer`: the same audit by exchanging files with whoever runs the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from exactaudit.auditing.conclusion import conclude
from exactaudit.auditing.log import AuditLog, Role
from exactaudit.auditing.page import check_report, write_report
from exactaudit.auditing.plan import Plan, posed
from exactaudit.auditing.replies import Reading, Replies
from exactaudit.auditing.result import AuditResult
from exactaudit.auditing.returned import first_changed, renamed_column
from exactaudit.auditing.session import Session
from exactaudit.auditors import DEFAULT_AUDITOR
from exactaudit.auditors.protocol import AuditorFactory
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError, first_few
from exactaudit.io.cells import Cells
from exactaudit.io.files import PathLike, about, check_outputs, write_text
from exactaudit.io.options import TableOptions
from exactaudit.io.rows import Text, spreadsheet_text, text_rows
from exactaudit.io.table import DataTable
from exactaudit.milp import Solver
from exactaudit.problem.instance import Instance, checked
from exactaudit.result import attempt
from exactaudit.spelling import key
from exactaudit.wording import counted

ID = "query_id"
ANSWER = "answer"
UNNAMED_MODEL = "the model whose owner labelled the batches"


@dataclass(frozen=True)
class Batch:
    """Rows that were written for the vendor to label."""

    path: str
    rows: tuple[int, ...]
    labels_so_far: int

    def to_dict(self) -> dict[str, Any]:
        return {"status": "asked", "path": self.path, "rows": list(self.rows), "labels_so_far": self.labels_so_far}

    def __str__(self) -> str:
        return (
            f"Wrote {counted(len(self.rows), 'row')} to {self.path}. Have its column {ANSWER!r} filled with 0 or 1, "
            f"then hand it to `answer`. Labels so far: {self.labels_so_far:,}."
        )


@dataclass(frozen=True)
class Receipt:
    accepted: int
    repeated: int
    waiting: int

    def to_dict(self) -> dict[str, Any]:
        return {"status": "recorded", **vars(self)}

    def __str__(self) -> str:
        return (
            f"Recorded {counted(self.accepted, 'new label')}; {self.repeated:,} were known, and {self.waiting:,} are "
            "still awaited. Run `ask` for the next batch or the result."
        )


class _Sent(Exception):
    """Stops a session at the first rows that it needs labels for."""

    def __init__(self, rows: Sequence[int], role: Role) -> None:
        self.rows, self.role = rows, role


def ask(
    instance: Instance,
    log: PathLike,
    output: PathLike,
    *,
    batch: int | None = None,
    deterministic: bool = False,
    auditor: str | AuditorFactory = DEFAULT_AUDITOR,
    budget: int | None = None,
    spot_checks: int | None = None,
    epsilon: Any = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    report: PathLike | None = None,
    model_name: str | None = None,
    outcome: str | None = None,
    delta: float = 0.05,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    random_state: int | None = None,
) -> Batch | AuditResult:
    """Write the next rows to label as a CSV file, or return the result if no more are needed.

    Rows that were sent before and have not come back go first. A batch of queries has `batch` rows: by default 20, or
    with no class as many as end the audit in a few rounds. `teaching` and `iid` send their whole set, and spot checks
    go out in as few batches as they can. The other keywords are those of `audit`.
    """
    deadline = Deadline(time_limit)
    instance, threshold = posed(checked(instance, exceptions=exceptions), epsilon, question, threshold, ratio)
    plan = Plan(instance, auditor, budget, spot_checks, threshold, delta, batch=batch, deterministic=deterministic)
    if Path(output).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{output}: a batch is written as CSV, which spreadsheets open; name it .csv")
    check_outputs(log, output)
    check_report(report, log, output)

    def send(rows: Sequence[int], role: Role) -> None:
        raise _Sent(rows, role)

    with AuditLog(instance, log) as record:
        plan = replace(plan, model_name=model_name or UNNAMED_MODEL, outcome=outcome or record.reading.outcome)
        session = Session(plan, None, record, Solver(solver, threads, record.seed_for(random_state)), deadline)
        try:
            if record.waiting:
                raise _Sent([], "queries")
            result = conclude(session, attempt(lambda: session.run(send)))
        except _Sent as sent:
            _protect_reply(Path(output), record)
            record.send(sent.rows, sent.role)
            return _write_batch(instance, record, output)
    if report is not None:
        write_report(result, report)
    return result


def _columns_sent(instance: Instance, rows: Sequence[int]) -> tuple[list[str], list[list[str]]]:
    """The feature columns of a batch: their names, and each row's cells."""
    header, *cells = text_rows(instance, rows)
    return [Text(f"{name} (feature)") if key(name) in (ID, ANSWER) else name for name in header], cells


def _write_batch(instance: Instance, log: AuditLog, output: PathLike) -> Batch:
    waiting = log.waiting
    header, cells = _columns_sent(instance, list(waiting.values()))
    lines = [[name, *values, ""] for name, values in zip(waiting, cells, strict=True)]
    write_text(output, spreadsheet_text([[ID, *header, ANSWER], *lines]))
    return Batch(str(output), tuple(waiting.values()), len(log.labels))


def _protect_reply(path: Path, log: AuditLog) -> None:
    """Refuse to overwrite labels that are not in the log. The vendor may have filled in the last batch in place."""
    if path.exists() and path.stat().st_size:
        try:
            unrecorded = _read_reply(path, log, log.reading).items() - log.received.items()
        except InputError as error:
            raise InputError(f"{path} exists and may hold labels ({error}); choose another name") from None
        if unrecorded:
            raise InputError(f"{path} holds labels that are not in the log; hand it to `answer` first")


def _read_reply(path: Path, log: AuditLog, reading: Reading, sheet: str | None = None) -> dict[str, int]:
    table = DataTable(path, [ID, ANSWER], TableOptions(sheet=sheet))
    ids, answers = table.column(ID), table.column(ANSWER)
    foreign = [each not in log.sent for each in ids.keys]
    if any(foreign):
        raise InputError(f"this audit never asked the {ID} {ids.where(foreign)}")
    _refuse_moved_rows(table, ids, log)
    filled = ~answers.rows(answers.missing())
    labels: dict[str, int] = {}
    flags = Replies("the reply", reading).of_cells(answers.take(filled)).tolist() if filled.any() else []
    for position, label in zip(np.flatnonzero(filled), flags, strict=True):
        if labels.setdefault(ids.keys[ids.codes[position]], int(label)) != label:
            raise InputError(f"line {table.lines[position]} contradicts an earlier line with the same {ID}")
    return labels


def _refuse_moved_rows(table: DataTable, ids: Cells, log: AuditLog) -> None:
    """Refuse a sheet that was sorted without its ids, which gives each label to another row. The features show this."""
    rows = {}
    for name in ids.keys:
        source_row, _ = log.sent[name]
        if log.source.kept[source_row]:
            rows[name] = int(log.source.pool_row[source_row])
    header, cells = _columns_sent(log.source.instance, list(rows.values()))
    id_of_line = [ids.keys[code] for code in ids.codes]
    expected = {key(name) for name in (ID, ANSWER, *header)}
    others = {name: table.unchecked_texts(name).tolist() for name in table.names if key(name) not in expected}
    for place, feature in enumerate(header):
        sent = {name: values[place] for name, values in zip(rows, cells, strict=True)}
        column = feature if table.has(feature) else renamed_column(sent, id_of_line, others)
        if column is None:
            continue
        returned = table.unchecked_texts(column).tolist()
        if (changed := first_changed(sent, id_of_line, returned)) is not None:
            raise InputError(
                f"line {table.lines[changed]} has {column} = {returned[changed]!r}, but its {ID} was sent with "
                f"{str(sent[id_of_line[changed]])!r}. The rows were changed, or sorted without the column {ID}, so "
                "nothing was recorded. Have the labels entered in a fresh copy of the batch"
            )


def answer(
    instance: Instance,
    log: PathLike,
    reply: PathLike,
    *,
    pos_label: Any = None,
    cutoff: Any = None,
    sheet: str | None = None,
) -> Receipt:
    """Record the labels in a filled-in batch. It may be partial, repeated or reordered. A bad one changes nothing."""
    reading = Reading.of(pos_label, cutoff)
    if not Path(log).exists():
        raise InputError(f"{log}: there is no such log; `ask` makes it")
    with AuditLog(checked(instance), log) as record:
        with about(reply):
            labels = _read_reply(Path(reply), record, reading, sheet)
            known = record.received
            clashes = [name for name, label in labels.items() if known.get(name, label) != label]
            if clashes:
                raise InputError(f"the labels for {first_few(clashes)} contradict the log, so nothing was recorded")
        if labels:
            record.read_with(reading)
        new = {name: label for name, label in labels.items() if name not in known}
        record.receive(new)
        return Receipt(len(new), len(labels) - len(new), len(record.waiting))
