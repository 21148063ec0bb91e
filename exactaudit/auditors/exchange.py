"""`ask` and `answer`: the same audit by exchanging files with whoever runs the model."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exactaudit.auditors import DEFAULT_AUDITOR, find_auditor
from exactaudit.auditors.audit import read_threshold
from exactaudit.auditors.log import AuditLog, Role
from exactaudit.auditors.loop import Plan, Session
from exactaudit.auditors.protocol import AuditorFactory, Context
from exactaudit.auditors.report import AuditResult, conclude
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError, first_few
from exactaudit.io.cells import key
from exactaudit.io.files import PathLike, about, write_text
from exactaudit.io.rows import spreadsheet_text, text_rows
from exactaudit.io.table import DataTable
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.instance import Instance, Problem
from exactaudit.result import attempt
from exactaudit.wording import counted

ID, ANSWER = "query_id", "answer"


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
    def __init__(self, rows: Sequence[int], role: Role) -> None:
        self.rows, self.role = rows, role


def _query_id(log: AuditLog, row: int) -> str:
    """It names the row and ties it to the instance. It starts with a letter, so no spreadsheet makes it a number."""
    return f"q{row}x{hashlib.sha256(f'{log.digest}{row}'.encode()).hexdigest()[:8]}"


def ask(
    instance: Instance,
    log: PathLike,
    output: PathLike,
    *,
    batch: int = 20,
    auditor: str | AuditorFactory = DEFAULT_AUDITOR,
    budget: int | None = None,
    spot_checks: int | None = None,
    threshold: Any = None,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    random_state: int = 0,
) -> Batch | AuditResult:
    """Write the next rows to label as a CSV file, or return the result if no more are needed.

    Rows that were sent before and have not come back go first, and spot checks go out as a last batch.
    """
    deadline, problem, threshold = Deadline(time_limit), Problem(instance), read_threshold(threshold)
    (name, factory), plan, _ = find_auditor(auditor), Plan(budget, spot_checks, batch), problem.reach
    context = Context(Oracle(problem, Solver(solver, threads, random_state)), deadline, random_state)
    if Path(output).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{output}: a batch is written as CSV, which spreadsheets open; name it .csv")
    record, fresh = AuditLog(instance, log), None

    def send(rows: Sequence[int], role: Role) -> None:
        raise _Sent(rows, role)

    if not record.waiting:
        session = Session(context, factory, plan, record, send)
        try:
            return conclude(session, attempt(session.run), name, threshold)
        except _Sent as sent:
            fresh = sent
    _protect_reply(Path(output), record)
    if fresh:
        record.send(fresh.rows, fresh.role)
    header, *cells = text_rows(instance, rows := record.waiting)
    header = [type(name)(f"{name} (feature)") if key(name) in (ID, ANSWER) else name for name in header]
    lines = [[_query_id(record, row), *values, ""] for row, values in zip(rows, cells, strict=True)]
    write_text(output, spreadsheet_text([[ID, *header, ANSWER], *lines]))
    return Batch(str(output), tuple(rows), len(record.labels))


def _protect_reply(path: Path, log: AuditLog) -> None:
    """The vendor may have filled in the last batch where it lies. Those labels must not be written over."""
    if path.exists() and path.stat().st_size:
        try:
            unrecorded = _read_reply(path, log).items() - log.labels.items()
        except InputError as error:
            raise InputError(f"{path} exists and may hold labels ({error}); choose another name") from None
        if unrecorded:
            raise InputError(f"{path} holds labels that are not in the log; hand it to `answer` first")


def _read_reply(path: Path, log: AuditLog, sheet: str | None = None) -> dict[int, int]:
    table = DataTable.read(path, [ID, ANSWER], sheet=sheet)
    ids, answers = table.column(ID), table.column(ANSWER)
    row_of = {_query_id(log, row): row for row in log.asked}
    if any(foreign := [each not in row_of for each in ids.keys]):
        raise InputError(f"this audit never asked the {ID} {ids.where(foreign)}")
    filled = ~answers.rows(answers.missing())
    labels: dict[int, int] = {}
    flags = answers.take(filled).flags(takes_rule=False).tolist() if filled.any() else []
    for position, label in zip(np.flatnonzero(filled), flags, strict=True):
        if labels.setdefault(row_of[ids.keys[ids.codes[position]]], int(label)) != label:
            raise InputError(f"line {table.lines[position]} contradicts an earlier line with the same {ID}")
    return labels


def answer(instance: Instance, log: PathLike, reply: PathLike, *, sheet: str | None = None) -> Receipt:
    """Record the labels in a filled-in batch. It may be partial, repeated or reordered. A bad one changes nothing."""
    if not Path(log).exists():
        raise InputError(f"{log}: there is no such log; `ask` makes it")
    record = AuditLog(instance, log)
    with about(reply):
        labels, known = _read_reply(Path(reply), record, sheet), record.labels
        if clashes := [_query_id(record, row) for row, label in labels.items() if known.get(row, label) != label]:
            raise InputError(f"the labels for {first_few(clashes)} contradict the log, so nothing was recorded")
    new = {row: label for row, label in labels.items() if row not in known}
    record.add(**{role: {row: new[row] for row in new if record.asked[row] == role} for role in ("queries", "checks")})
    return Receipt(len(new), len(labels) - len(new), len(record.waiting))
