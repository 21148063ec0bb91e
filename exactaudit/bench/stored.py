"""The tables that come with the package, as CSV files whose columns are the fields of a named tuple."""

import csv
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

from exactaudit.errors import InputError, near_matches
from exactaudit.io.files import write_text
from exactaudit.io.sources import library_folder

Line = TypeVar("Line")


def read_stored(name: str, kind: type[Line]) -> list[Line]:
    """The lines after the header. Each cell is converted by calling the type that its field is annotated with."""
    with (library_folder() / name).open(encoding="utf-8", newline="") as file:
        _, *lines = csv.reader(file)
    fields = kind.__annotations__.values()
    return [kind(*(field(cell) for field, cell in zip(fields, line, strict=True))) for line in lines]


def matching(
    table: Sequence[Line], patterns: Sequence[str], names_of: Callable[[Line], Sequence[str]], what: str
) -> list[Line]:
    """The lines with a name that matches one of the glob patterns. A pattern that matches no name is an error."""
    names = dict.fromkeys(name for line in table for name in names_of(line))
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise InputError(f"there is no {what} {pattern!r}; {near_matches(pattern, names)}")
    return [line for line in table if any(fnmatchcase(name, each) for name in names_of(line) for each in patterns)]


def write_csv(path: Path, lines: Iterable[Sequence[object]]) -> None:
    from exactaudit.io.rows import csv_text  # imported late, since it loads pandas

    write_text(path, csv_text(lines))
