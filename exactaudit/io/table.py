"""The one reader of users' tables: a header, and the columns that it names."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from exactaudit.bits import Array
from exactaudit.errors import InputError, first_few, near_matches
from exactaudit.io.cells import ENCODING_HINT, PLACEHOLDERS, Cells
from exactaudit.io.file_inputs import FileColumn, Spelling
from exactaudit.io.grid import read_grid
from exactaudit.io.numerals import NUMBER_LIKE
from exactaudit.io.options import TableOptions
from exactaudit.io.rules import SYNTAX, Rule
from exactaudit.spelling import key

HEADER_LINES = 50
COMPARED_ROWS = 2_000  # that the first row of data must resemble
_TOTAL = re.compile(r"(grand )?totals?:?")
_UNNAMED = re.compile(r"|unnamed: \d+(\.\d+)?")


class DataTable:
    def __init__(self, path: Path, wanted: Iterable[str], options: TableOptions) -> None:
        """The header is the line that holds most of the wanted names or rules."""
        if options.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , and not {options.decimal!r}")
        grid, separator, self._typed, self._shown = read_grid(path, options)
        self._style = {"decimal": options.decimal, "semicolons": separator == ";"}
        grid = grid[~_rows_equal_to(grid, [""] * grid.shape[1])]
        if options.no_header or grid.empty:
            names = [str(position + 1) for position in range(grid.shape[1])]
            names = [name if any(map(str.strip, grid[each])) else "" for name, each in zip(names, grid, strict=True)]
        else:
            header = _header_row(grid, wanted)
            names, grid = [name.strip() for name in grid.iloc[header]], grid.iloc[header + 1 :]
            grid = grid[~_rows_equal_to(grid, names)]  # as joining two files leaves it
            if self._typed is None and len(grid) > 1:
                _refuse_second_header(grid)
        if grid.empty:
            raise InputError("there are no rows of data")
        if _TOTAL.fullmatch(next(key(cell) for cell in grid.iloc[-1] if cell.strip())):
            raise InputError(f"line {grid.index[-1]} looks like a row of totals; delete it")
        self._grid, self.lines = grid, grid.index.to_numpy()
        self._positions: dict[str, list[int]] = {}
        self._names: dict[str, str] = {}
        self._cells: dict[str, Cells] = {}
        for position, name in enumerate(names):
            if not _UNNAMED.fullmatch(key(name)):
                self._positions.setdefault(key(name), []).append(position)
                self._names.setdefault(key(name), name)
        beyond = grid.iloc[:, max((position for position, name in enumerate(names) if name), default=0) + 1 :]
        if beyond.shape[1] and (long := ~_rows_equal_to(beyond, [""] * beyond.shape[1])).any():
            raise InputError(
                f"there are more cells than the header has names at line {first_few(self.lines[long])}; "
                "a cell that holds the separator needs quotes, and a file with no header needs --no-header"
            )
        self._texts = {key(name) for name in self.select(options.categories or ())}

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        """The named columns, each once."""
        return list(self._names.values())

    def has(self, name: str) -> bool:
        return key(name) in self._names

    def column(self, name: str) -> Cells:
        if not self.has(name):
            hint = " If the file has no header, give --no-header." if name.strip().isdecimal() else ""
            hint += f" The header is not UTF-8; {ENCODING_HINT}." if "\ufffd" in "".join(self.names) else ""
            raise InputError(f"there is no column {name.strip()!r}; {near_matches(name, self.names)}{hint}")
        if (found := key(name)) not in self._cells:
            first, *others = (self._cells_at(self._names[found], position) for position in self._positions[found])
            for other in others:
                if (
                    differ := np.array(first.keys, object)[first.codes] != np.array(other.keys, object)[other.codes]
                ).any():
                    lines = first_few(self.lines[differ])
                    raise InputError(f"two columns are named {first.name!r} and differ at line {lines}; rename one")
            self._cells[found] = first
        return self._cells[found]

    def _cells_at(self, name: str, position: int) -> Cells:
        categorical = self._is_categorical(self._typed, position) or self._is_categorical(self._shown, position)
        kind = {"is_text": key(name) in self._texts, "categorical": categorical}
        return Cells.of(name, self._grid[position], self.lines, **kind, **self._style)

    @staticmethod
    def _is_categorical(frame: pd.DataFrame | None, position: int) -> bool:
        return frame is not None and frame.dtypes.iloc[position] == "category"

    def unchecked_texts(self, name: str) -> Array:
        """A column's cells, whatever is in them."""
        return self._grid[self._positions[key(name)][0]].to_numpy()

    def file_column(self, name: str, keep: Array, spelling: Spelling | None) -> FileColumn:
        """These rows of a column, for a black box."""
        cells, position = self.column(name).take(keep), self._positions[key(name)][0]
        if self._typed is None:
            return FileColumn(cells, spelling)
        typed = self._typed.iloc[self.lines[keep] - 2, position]
        has_labels = self._shown is not None and self._shown.dtypes.iloc[position] != typed.dtype
        return FileColumn(cells, spelling, typed, stands_for_codes=has_labels)

    def listed(self, names: str | Iterable[str]) -> list[str]:
        """Commas part the names, unless the whole is the name of a column."""
        parts = [names] if isinstance(names, str) and self.has(names) else split_names(names)
        return list({key(name): name for name in parts if name.strip()}.values())

    def select(self, names: str | Iterable[str]) -> list[str]:
        """Columns by a list of names, in which `*` stands for any text."""
        chosen: list[str] = []
        for name in self.listed(names):
            matches = [] if self.has(name) else [each for each in self.names if fnmatchcase(key(each), key(name))]
            chosen += matches or [self._names.get(key(name)) or self.column(name).name]
        return list(dict.fromkeys(chosen))

    def rule(self, text: str) -> Rule:
        if self.has(text) or not (match := SYNTAX.fullmatch(text)):
            return Rule(self.column(text))
        return Rule(self.column(match[1]), match[2], match[3])


def split_names(names: str | Iterable[str]) -> list[str]:
    return names.split(",") if isinstance(names, str) else [str(name) for name in names]


def _rows_equal_to(grid: pd.DataFrame, cells: list[str]) -> Array:
    rows = np.arange(len(grid))
    for position, cell in zip(grid, cells, strict=True):
        rows = rows[np.array([text.strip() == cell for text in grid[position].to_numpy()[rows]], dtype=bool)]
    return np.isin(np.arange(len(grid)), rows)


def _refuse_second_header(grid: pd.DataFrame) -> None:
    """Surveys and spreadsheets put a row of questions or units under the names, which would count as a person.

    Such a row has only words, none of which recurs in its column, and they stand above numbers or repeated values.
    """
    evidence = 0
    for first, *below in grid.iloc[:COMPARED_ROWS].to_numpy().T:
        if not (word := key(first)) or word in PLACEHOLDERS:
            continue
        if NUMBER_LIKE.fullmatch(word) or word in (values := [key(cell) for cell in below if cell.strip()]):
            return
        if 2 * sum(bool(NUMBER_LIKE.fullmatch(value)) for value in values) > len(values):
            evidence += 2
        elif values and 3 * len(set(values)) <= len(values):
            evidence += 1
    if evidence >= 2:
        shown = first_few((repr(cell.strip()[:30]) for cell in grid.iloc[0] if cell.strip()), 3)
        raise InputError(
            f"line {grid.index[0]} ({shown}) looks like a second header row; delete it, or if it is data, move it down"
        )


def _header_row(grid: pd.DataFrame, wanted: Iterable[str]) -> int:
    """The first line with most wanted names. A title above it has fewer of them, or fewer cells."""
    names = {key(part) for text in wanted for part in (text, SYNTAX.sub(r"\1", text))} - {""}
    names = {name for name in names if not name.isdecimal()}  # a number is as likely to be data
    rows = [[key(cell) for cell in row if cell.strip()] for row in grid.iloc[:HEADER_LINES].to_numpy()]
    widest = max(map(len, rows))
    return max(range(len(rows)), key=lambda row: (len(names.intersection(rows[row])), 2 * len(rows[row]) > widest))
