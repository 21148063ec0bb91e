"""The audit log: every label that was paid for. docs/formats.md describes the file."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from exactaudit import limits
from exactaudit.errors import InputError
from exactaudit.io.files import PathLike, about, parse_json, read_bytes, validated, write_text
from exactaudit.io.instance_file import Strict, digest
from exactaudit.problem.instance import Instance

Role = Literal["queries", "checks"]


class Header(Strict):
    format: Literal[1]
    kind: Literal["audit-log"]
    instance: str


class Entry(Strict):
    queries: dict[int, Literal[0, 1]] = {}
    checks: dict[int, Literal[0, 1]] = {}
    asked: dict[int, Role] = {}


class AuditLog:
    """Labels by row, in the order they came. With a path, each entry is on disk before `add` returns."""

    def __init__(self, instance: Instance, path: PathLike | None = None) -> None:
        self.path = None if path is None else Path(path)
        self.queries: dict[int, int] = {}
        self.checks: dict[int, int] = {}
        self.asked: dict[int, Role] = {}  # rows that went out in a batch
        self._torn_at: int | None = None
        self._unended = False
        if self.path is None:
            return
        # Labels stay true under another ε or further known answers, so those do not tie the log.
        self.digest = digest(instance.replace(epsilon=None, answers={}))
        with about(self.path):
            fresh = not self.path.exists() or self.path.stat().st_size == 0
            if not fresh:
                self._read(read_bytes(self.path, limits.JSON_BYTES), instance.rows)
        if fresh:
            write_text(self.path, json.dumps({"format": 1, "kind": "audit-log", "instance": self.digest}) + "\n")

    @property
    def labels(self) -> dict[int, int]:
        return self.checks | self.queries

    @property
    def waiting(self) -> list[int]:
        """The rows that were sent out and have not come back."""
        return [row for row in self.asked if row not in self.queries and row not in self.checks]

    def _read(self, data: bytes, rows: int) -> None:
        first, *lines = data.split(b"\n")
        with about("this is not an audit log of format 1"):
            header = validated(Header, parse_json(first))
        if header.instance != self.digest:
            raise InputError(
                "this log is for another instance, by its rows, features or their order, groups, class or metric"
            )
        known: dict[int, int] = {}
        self._unended = not data.endswith(b"\n")
        for number, line in enumerate(lines, 2):
            if not line.strip():
                continue
            try:
                entry = validated(Entry, parse_json(line))
            except InputError as error:
                if number < len(lines) + 1:
                    raise InputError(f"line {number}: {error}") from None
                self._torn_at, self._unended = len(data) - len(line), False  # a write that a kill cut short
                return
            for row in (*entry.queries, *entry.checks, *entry.asked):
                if not 0 <= row < rows:
                    raise InputError(f"line {number}: there is no row {row}")
            for row, label in (*entry.queries.items(), *entry.checks.items()):
                if known.setdefault(row, label) != label:
                    raise InputError(f"line {number}: row {row} already has the other label")
            self._apply(entry.queries, entry.checks, entry.asked)

    def _apply(self, queries: Mapping[int, int], checks: Mapping[int, int], asked: Mapping[int, Role]) -> None:
        self.queries.update(queries)
        self.checks.update(checks)
        self.asked.update(asked)

    def add(self, **parts: Mapping[int, Any]) -> None:
        """Add `queries`, `checks` or `asked` as one line, so that all of it lands or none."""
        self._apply(*(parts.get(name, {}) for name in ("queries", "checks", "asked")))
        if self.path is None or not any(parts.values()):
            return
        with about(self.path), self.path.open("ab") as file:
            if self._torn_at is not None:
                file.truncate(self._torn_at)
            file.write(b"\n" * self._unended + json.dumps({k: v for k, v in parts.items() if v}).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self._torn_at, self._unended = None, False

    def send(self, rows: Sequence[int], role: Role) -> None:
        self.add(asked=dict.fromkeys(rows, role))
