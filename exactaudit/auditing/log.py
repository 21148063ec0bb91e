"""The audit log: every label that was paid for, and every random draw. docs/formats.md describes the file.

The file is a header and then one `Entry` a line, and is only ever appended to. Opening a log replays the entries with
`_apply`, which also applies each new entry, so a resumed audit has the state that the stopped audit had.

The file numbers rows as the *source* does, which is the user's whole table. The rest of an audit numbers them as the
pool does, which may leave some rows out. One log can therefore serve audits of different groups.
"""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, NonNegativeInt, StringConstraints

from exactaudit.auditing.betting import Round
from exactaudit.auditing.identity import SourceRows
from exactaudit.auditing.replies import Reading
from exactaudit.errors import InputError
from exactaudit.io.files import PathLike, about, parse_json, validated, write_text
from exactaudit.io.instance_file import Strict, digest
from exactaudit.io.journal import Journal, numbered_lines
from exactaudit.io.labels import LabelReader
from exactaudit.problem.instance import Instance

Role = Literal["queries", "checks"]
Labels = dict[int, Literal[0, 1]]
ROLES: tuple[Role, Role] = ("queries", "checks")
FORMAT: Literal[3] = 3
SEED_BITS = 53  # too many to guess, and few enough for any reader of JSON


def fresh_seed() -> int:
    return secrets.randbits(SEED_BITS)


class Header(Strict):
    format: Literal[2, 3]
    kind: Literal["audit-log"]
    rows: int
    columns: dict[str, str]


class Entry(Strict):
    """One line of the log. Its rows are numbered as in the source."""

    queries: Labels = {}
    checks: Labels = {}
    sent: dict[str, tuple[int, Role]] = {}  # by query id
    round: Round | None = None
    columns: dict[str, str] = {}  # hashes of further columns, which a later audit used
    positive: str | None = None  # the reply that is read as the label 1
    # If the replies are scores, the least score that is read as the label 1.
    cutoff: Annotated[str, StringConstraints(pattern=r"^-?\d+(/[1-9]\d*)?$")] | None = None
    seed: NonNegativeInt | None = None  # the seed of the audits from this line on
    rechecks: list[int] = []  # rows that were asked again, and got the same labels
    time: AwareDatetime | None = None  # when the labels of this line came
    upgrade: Header | None = None  # in a log of format 1: this line restates the earlier lines under a new header
    format: Literal[3] | None = None  # in a log of format 2: the lines from here on have format 3


class Header1(Strict):
    format: Literal[1]
    kind: Literal["audit-log"]
    instance: str


class Entry1(Strict):
    """One line of a log of format 1. Its rows are numbered as in the pool."""

    queries: Labels = {}
    checks: Labels = {}
    asked: dict[int, Role] = {}


def _query_id(salt: str, row: int) -> str:
    """An id that names the row and ties it to the log. The leading letter stops spreadsheets reading it as a number."""
    return f"q{row}x{hashlib.sha256(f'{salt}{row}'.encode()).hexdigest()[:8]}"


class AuditLog:
    """The log as one pool sees it. With a path, the object holds the file's lock, and writes each entry at once."""

    def __init__(self, instance: Instance, path: PathLike | None = None) -> None:
        self.source = SourceRows(instance)
        self.path = None if path is None else Path(path)
        self.labels: dict[int, int] = {}  # by row of the pool, in the order they came
        self.queries: dict[int, int] = {}
        self.checks: dict[int, int] = {}
        self.rounds: list[Round] = []
        self.source_labels: dict[int, int] = {}  # by row of the source, so also those that this pool leaves out
        self.sent: dict[str, tuple[int, Role]] = {}
        self.times: dict[int, datetime] = {}  # by row of the pool, when its label came. Older formats do not say
        self.positive = "1"
        self.cutoff: Fraction | None = None
        self.seed: int | None = None
        self.rechecks = 0
        self._format: int = FORMAT
        self._entries: list[Entry] = []
        self._journal = self.path and Journal(self.path)
        if self._journal:
            try:
                self._open(self._journal)
            except BaseException:
                self._journal.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None

    @property
    def waiting(self) -> dict[str, int]:
        """By query id, the rows of the pool that were sent out and have not come back."""
        out = ((name, row) for name, (row, _) in self.sent.items() if row not in self.source_labels)
        return {name: int(self.source.pool_row[row]) for name, row in out if self.source.kept[row]}

    @property
    def received(self) -> dict[str, int]:
        """By query id, the labels of the rows that were sent out and are known by now."""
        return {name: self.source_labels[row] for name, (row, _) in self.sent.items() if row in self.source_labels}

    @property
    def reading(self) -> Reading:
        """How the black box's replies were read as the log's labels."""
        return Reading(None if self.positive == "1" else self.positive, self.cutoff)

    def read_with(self, reading: Reading) -> None:
        """Record how this run reads replies, and refuse a log whose labels were read in another way.

        The replies alone may not show the difference: replies of 1 and 2 look like plain labels until the first 2.
        """
        positive = str(LabelReader(reading.pos_label).positive)
        if (positive, reading.cutoff) == (self.positive, self.cutoff):
            return
        if self.source_labels:
            raise InputError(
                f"{self.path}: its labels are 1 where {self.reading.outcome}, and this run's would be 1 where "
                f"{reading.outcome}. Give the same --positive and --cutoff, or if they were wrong, start a new log"
            )
        self._write(positive=positive, cutoff=None if reading.cutoff is None else str(reading.cutoff))

    def seed_for(self, given: int | None) -> int:
        """A seed that was given, or else the log's, or else one that the audited party cannot know."""
        if given is not None:
            return given
        return fresh_seed() if self.seed is None else self.seed

    def use_seed(self, seed: int) -> None:
        if seed != self.seed:
            self._append(Entry(seed=seed))

    def add(self, role: Role, labels: Mapping[int, int]) -> None:
        rows = self.source.of_pool_row[list(labels)].tolist()
        self._write_labels({role: dict(zip(rows, labels.values(), strict=True))})

    def add_rechecks(self, rows: Sequence[int]) -> None:
        self._write_labels({"rechecks": self.source.of_pool_row[list(rows)].tolist()})

    def add_round(self, drawn: Round) -> None:
        self._write(round=drawn.renumbered(self.source.of_pool_row))

    def send(self, rows: Sequence[int], role: Role) -> None:
        salt = "".join(sorted(self.source.hashes.values()))
        source_rows = self.source.of_pool_row[list(rows)].tolist()
        self._write(sent={_query_id(salt, row): (row, role) for row in source_rows})

    def receive(self, labels: Mapping[str, int]) -> None:
        """Record labels by query id. They are written as one line, so that either all or none of them are saved."""
        parts: dict[str, dict[int, int]] = {role: {} for role in ROLES}
        for name, (row, role) in self.sent.items():
            if name in labels:
                parts[role][row] = labels[name]
        self._write_labels(parts)

    def text(self) -> str:
        """The whole log, as a file would hold it."""
        entries = [
            entry.model_dump_json(exclude_defaults=True, exclude={"upgrade", "format"}) for entry in self._entries
        ]
        return "\n".join([self._header().model_dump_json(), *(entry for entry in entries if entry != "{}"), ""])

    def save(self, path: PathLike) -> None:
        """Write the whole log to a new file."""
        if Path(path).exists() and Path(path).stat().st_size:
            raise InputError(f"{path} exists and may hold labels; choose another name")
        write_text(path, self.text())

    def _header(self) -> Header:
        return Header(format=FORMAT, kind="audit-log", rows=len(self.source), columns=self.source.hashes)

    def _write_labels(self, parts: Mapping[str, Any]) -> None:
        if any(parts.values()):
            self._write(**parts, time=datetime.now(UTC).replace(microsecond=0))

    def _write(self, **parts: Any) -> None:
        if any(parts.values()):
            self._append(Entry(**parts))

    def _append(self, entry: Entry) -> None:
        if self._format != FORMAT:
            entry.format = FORMAT
        self._apply(entry)
        if self._journal:
            self._journal.append(entry.model_dump_json(exclude_defaults=True))

    def _apply(self, entry: Entry) -> None:
        drawn = entry.round.rows if entry.round else []
        sent = [row for row, _ in entry.sent.values()]
        for row in (*entry.queries, *entry.checks, *sent, *drawn, *entry.rechecks):
            if not 0 <= row < len(self.source):
                raise InputError(f"there is no row {row}")
        self._apply_labels(entry.queries, self.queries, entry.time)
        self._apply_labels(entry.checks, self.checks, entry.time)
        self.sent |= entry.sent
        if entry.positive is not None:
            self.positive = entry.positive
            self.cutoff = None if entry.cutoff is None else Fraction(entry.cutoff)
        if entry.seed is not None:
            self.seed = entry.seed
        self.rechecks += len(entry.rechecks)
        self._format = entry.format or self._format
        if entry.round:
            self.rounds.append(entry.round.renumbered(self.source.pool_row))
        self._entries.append(entry)

    def _apply_labels(self, labels: Labels, of_role: dict[int, int], time: datetime | None) -> None:
        """Take in labels by row of the source. A row keeps the role and the time of its first label."""
        for row, label in labels.items():
            if self.source_labels.setdefault(row, label) != label:
                raise InputError(f"row {row} already has the other label")
            pool_row = int(self.source.pool_row[row])
            if pool_row >= 0 and pool_row not in self.labels:
                self.labels[pool_row] = label
                of_role[pool_row] = label
                if time is not None:
                    self.times[pool_row] = time

    def _open(self, journal: Journal) -> None:
        """Replay the file, or write the header of a new one."""
        lines = numbered_lines(journal.data)
        if not lines:
            journal.append(self._header().model_dump_json())
            return
        (_, header_line), *entry_lines = lines
        with about(self.path):
            with about("this is not an audit log of format 1, 2 or 3"):
                first = parse_json(header_line)
                is_format_1 = isinstance(first, dict) and first.get("format") == 1
                header: Any = validated(Header1 if is_format_1 else Header, first)
            entries: list[tuple[int, Any]] = []
            for number, line in entry_lines:
                with about(f"line {number}"):
                    data = parse_json(line)
                    if isinstance(data, dict) and "upgrade" in data:
                        is_format_1 = False
                    entry: Any = validated(Entry1 if is_format_1 else Entry, data)
                if not is_format_1 and entry.upgrade:  # this entry replaces everything before it
                    header = entry.upgrade
                    entries = []
                entries.append((number, entry))
            new_entry = self._upgrade(header, entries) if is_format_1 else self._replay(header, entries)
        self._write(**new_entry)

    def _replay(self, header: Header, entries: list[tuple[int, Entry]]) -> dict[str, Any]:
        """Apply the entries, and return the fields of an entry for any columns that the log does not know yet."""
        self._format = header.format
        columns = dict(header.columns)
        for _, entry in entries:
            columns |= entry.columns
        if cause := self.source.mismatch(header.rows, columns):
            raise InputError(f"this log is for another instance: {cause}")
        for number, entry in entries:
            with about(f"line {number}"):
                self._apply(entry)
        return {"columns": {name: each for name, each in self.source.hashes.items() if name not in columns}}

    def _upgrade(self, header: Header1, entries: list[tuple[int, Entry1]]) -> dict[str, Any]:
        """The fields of one entry that restates a whole log of format 1. The earlier lines stay as they are."""
        instance = self.source.instance
        without_question = instance.replace(
            epsilon=None, answers={}, question="estimate", threshold=None, ratio=None, exceptions=0
        )
        if header.instance != digest(without_question):
            raise InputError(
                "this log is for another instance, by its rows, features or their order, groups, class or metric. "
                "It has format 1: once it has been opened with the flags that made it, it serves others too"
            )
        parts: dict[str, Any] = {"queries": {}, "checks": {}, "sent": {}}
        for number, entry in entries:
            for row in (*entry.queries, *entry.checks, *entry.asked):
                if not 0 <= row < instance.rows:
                    raise InputError(f"line {number}: there is no row {row}")
            for role in ROLES:
                for row, label in getattr(entry, role).items():
                    if parts[role].setdefault(int(self.source.of_pool_row[row]), label) != label:
                        raise InputError(f"line {number}: row {row} already has the other label")
            for row, role in entry.asked.items():
                parts["sent"][_query_id(header.instance, row)] = int(self.source.of_pool_row[row]), role
        return parts | {"upgrade": self._header()}
