"""The reader of users' tables: it finds the header in a grid, and gives the columns by name.

Blank lines, lines above the header and repeats of the header are dropped. The other rows keep their line numbers, for
messages. Names are compared by `key`. A column is parsed only when it is asked for, so a bad cell in an unused column
is no error.
"""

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

HEADER_LINES = 50  # non-blank lines searched for the header; more allow a longer preamble, but take longer
COMPARED_ROWS = 2_000  # rows used to detect a second header; more give better evidence, but take longer
_TOTAL = re.compile(r"(grand )?totals?:?")
_UNNAMED = re.compile(r"|unnamed: \d+(\.\d+)?")


class DataTable:
    def __init__(self, path: Path, wanted: Iterable[str], options: TableOptions) -> None:
        """The header is the line that holds most of the wanted names or rules."""
        if options.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , and not {options.decimal!r}")
        grid, separator, self._typed, self._shown = read_grid(path, options)
        self._style = {"decimal": options.decimal, "semicolons": separator == ";"}
        names, grid = _split_header(grid[~_blank_rows(grid)], wanted, options.no_header)
        if not options.no_header and self._typed is None and len(grid) > 1:
            _refuse_second_header(grid)
        if grid.empty:
            raise InputError("there are no rows of data")
        first_cell_of_last_row = next(cell for cell in grid.iloc[-1] if cell.strip())
        if _TOTAL.fullmatch(key(first_cell_of_last_row)):
            raise InputError(f"line {grid.index[-1]} looks like a row of totals; delete it")
        self._grid = grid
        self.lines = grid.index.to_numpy()
        # These three are indexed by the key of a column's name. Several columns may have the same key.
        self._positions: dict[str, list[int]] = {}
        self._names: dict[str, str] = {}
        self._cells: dict[str, Cells] = {}
        for position, name in enumerate(names):
            if not _UNNAMED.fullmatch(key(name)):
                self._positions.setdefault(key(name), []).append(position)
                self._names.setdefault(key(name), name)
        _refuse_cells_beyond_header(grid, names)
        self._text_keys = {key(name) for name in self.select(options.categories or ())}

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        """The named columns, each once."""
        return list(self._names.values())

    def has(self, name: str) -> bool:
        return key(name) in self._names

    def column(self, name: str) -> Cells:
        """The column with this name. If several have the name, they must agree in every row."""
        if not self.has(name):
            hint = " If the file has no header, give --no-header." if name.strip().isdecimal() else ""
            if "\ufffd" in "".join(self.names):
                hint += f" The header is not UTF-8; {ENCODING_HINT}."
            raise InputError(f"there is no column {name.strip()!r}; {near_matches(name, self.names)}{hint}")
        found = key(name)
        if found not in self._cells:
            first, *others = (self._cells_at(self._names[found], position) for position in self._positions[found])
            for other in others:
                differ = np.array(first.keys, object)[first.codes] != np.array(other.keys, object)[other.codes]
                if differ.any():
                    lines = first_few(self.lines[differ])
                    raise InputError(f"two columns are named {first.name!r} and differ at line {lines}; rename one")
            self._cells[found] = first
        return self._cells[found]

    def _cells_at(self, name: str, position: int) -> Cells:
        categorical = self._is_categorical(self._typed, position) or self._is_categorical(self._shown, position)
        kind = {"is_text": key(name) in self._text_keys, "categorical": categorical}
        return Cells.of(name, self._grid[position], self.lines, **kind, **self._style)

    @staticmethod
    def _is_categorical(frame: pd.DataFrame | None, position: int) -> bool:
        return frame is not None and frame.dtypes.iloc[position] == "category"

    def unchecked_texts(self, name: str) -> Array:
        """A column's raw cells, with no check of their encoding or of other columns with the same name."""
        return self._grid[self._positions[key(name)][0]].to_numpy()

    def file_column(self, name: str, keep: Array, spelling: Spelling | None) -> FileColumn:
        """These rows of a column, for a black box."""
        cells = self.column(name).take(keep)
        position = self._positions[key(name)][0]
        if self._typed is None:
            return FileColumn(cells, spelling)
        typed = self._typed.iloc[self.lines[keep] - 2, position]  # the header is line 1, so row 0 is line 2
        has_labels = self._shown is not None and self._shown.dtypes.iloc[position] != typed.dtype
        return FileColumn(cells, spelling, typed, stands_for_codes=has_labels)

    def listed(self, names: str | Iterable[str]) -> list[str]:
        """The distinct names in a list. Commas separate them, unless the whole text is the name of a column."""
        parts = [names] if isinstance(names, str) and self.has(names) else split_names(names)
        return list({key(name): name for name in parts if name.strip()}.values())

    def select(self, names: str | Iterable[str]) -> list[str]:
        """Columns by a list of names, in which `*` stands for any text."""
        chosen: list[str] = []
        for name in self.listed(names):
            if self.has(name):
                chosen.append(self._names[key(name)])
            else:
                matches = [each for each in self.names if fnmatchcase(key(each), key(name))]
                chosen += matches or [self.column(name).name]  # with no match, `column` raises the usual error
        return list(dict.fromkeys(chosen))

    def rule(self, text: str) -> Rule:
        """Parse a rule. A column's name is taken whole, even if it contains a sign such as `=`."""
        match = SYNTAX.fullmatch(text)
        if self.has(text) or not match:
            return Rule(self.column(text))
        return Rule(self.column(match[1]), match[2], match[3])


def split_names(names: str | Iterable[str]) -> list[str]:
    return names.split(",") if isinstance(names, str) else [str(name) for name in names]


def _split_header(grid: pd.DataFrame, wanted: Iterable[str], no_header: bool) -> tuple[list[str], pd.DataFrame]:
    """The names of the columns, and the rows of data. With no header, columns that are not blank are named 1, 2, …."""
    if no_header or grid.empty:
        filled = [any(map(str.strip, grid[column])) for column in grid]
        return [str(number) if is_filled else "" for number, is_filled in enumerate(filled, 1)], grid
    header = _header_row(grid, wanted)
    names = [name.strip() for name in grid.iloc[header]]
    rows = grid.iloc[header + 1 :]
    return names, rows[~_rows_equal_to(rows, names)]  # concatenated files repeat the header


def _refuse_cells_beyond_header(grid: pd.DataFrame, names: list[str]) -> None:
    last_named = max((position for position, name in enumerate(names) if name), default=0)
    beyond = grid.iloc[:, last_named + 1 :]
    if beyond.shape[1] == 0:
        return
    too_long = ~_blank_rows(beyond)
    if too_long.any():
        raise InputError(
            f"there are more cells than the header has names at line {first_few(grid.index.to_numpy()[too_long])}; "
            "a cell that holds the separator needs quotes, and a file with no header needs --no-header"
        )


def _blank_rows(grid: pd.DataFrame) -> Array:
    return _rows_equal_to(grid, [""] * grid.shape[1])


def _rows_equal_to(grid: pd.DataFrame, cells: list[str]) -> Array:
    """Flag the rows whose trimmed cells are these. Each column is read only in the rows that have matched so far."""
    rows = np.arange(len(grid))
    for position, cell in zip(grid, cells, strict=True):
        rows = rows[np.array([text.strip() == cell for text in grid[position].to_numpy()[rows]], dtype=bool)]
    return np.isin(np.arange(len(grid)), rows)


def _refuse_second_header(grid: pd.DataFrame) -> None:
    """Surveys and spreadsheets put a row of questions or units under the names, which would count as a person.

    Such a row has only words, and none of them recurs in its column. It is refused if one of the words stands above a
    mostly numeric column, or if two stand above columns of often repeated values.
    """
    evidence = 0
    for first, *below in grid.iloc[:COMPARED_ROWS].to_numpy().T:
        word = key(first)
        if not word or word in PLACEHOLDERS:
            continue
        if NUMBER_LIKE.fullmatch(word):
            return
        values = [key(cell) for cell in below if cell.strip()]
        if word in values:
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
    """The first row with the most wanted names. On a tie, prefer a row over half as full as the fullest to a title."""
    names = {key(part) for text in wanted for part in (text, SYNTAX.sub(r"\1", text))} - {""}
    names = {name for name in names if not name.isdecimal()}  # a number is as likely to be data
    rows = [[key(cell) for cell in row if cell.strip()] for row in grid.iloc[:HEADER_LINES].to_numpy()]
    widest = max(map(len, rows))
    return max(range(len(rows)), key=lambda row: (len(names.intersection(rows[row])), 2 * len(rows[row]) > widest))
