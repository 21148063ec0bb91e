"""A table's file as a grid of text cells, indexed by line number.

Every format becomes the same grid, so the rest of the package interprets cells in one way. The header is still one of
the grid's rows, and `table.py` finds it. For delimited text, the separator and the width are inferred from the first
lines, and pandas splits the file without converting any value.
"""

import csv
import io
import json
import re
import statistics
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from exactaudit import limits
from exactaudit.bits import Array
from exactaudit.errors import InputError, TooLarge
from exactaudit.io import containers
from exactaudit.io.files import read_bytes
from exactaudit.io.numerals import NUMBER_LIKE
from exactaudit.io.options import TableOptions
from exactaudit.io.workbook import workbook

SEPARATORS = "\t;|,"  # on a tie the earlier one wins, since commas are also found inside numbers and text
SAMPLE_LINES = 200  # lines from which the layout is inferred; more would see past longer preambles, but take longer
MOST_COLUMNS = 100_000
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\s*')  # as R writes them


class Grid(NamedTuple):
    cells: pd.DataFrame
    separator: str = ""
    typed: pd.DataFrame | None = None  # the data rows with the file's own types, for Parquet, Stata and SAS
    shown: pd.DataFrame | None = None  # for Stata, the same rows with value labels in place of codes


def read_grid(path: Path, options: TableOptions) -> Grid:
    data = read_bytes(path, limits.TABLE_BYTES)
    suffix = path.suffix.lower()
    if suffix in containers.UNPACKERS:
        data = containers.unpacked(data, suffix)
        suffix = Path(path.stem).suffix.lower()
    if suffix == ".xlsx" or data.startswith(b"PK\x03\x04"):
        return Grid(workbook(data, options.sheet, options.decimal))
    if options.sheet:
        raise InputError("--sheet is for workbooks, and this is not one")
    if suffix == ".parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        typed = containers.parquet(data)
        return Grid(containers.cells_of(typed, options.decimal), typed=typed)
    if suffix == ".dta":
        shown, coded = containers.stata(data)
        return Grid(containers.cells_of(shown, options.decimal), typed=coded, shown=shown)
    if suffix in containers.SAS_FORMATS:
        typed = containers.sas(data, suffix, options.encoding)
        return Grid(containers.cells_of(typed, options.decimal), typed=typed)
    try:  # bytes that do not fit become U+FFFD, and are refused only in a column that is used
        text = data.decode(options.encoding or json.detect_encoding(data), errors="replace")
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding: {options.encoding!r} is no text encoding; try cp1252 or utf-8") from None
    return _text_grid(text.removeprefix("\ufeff"), not options.no_header)


def _text_grid(text: str, has_header: bool) -> Grid:
    if "\0" in text:
        raise InputError("this is not a text table; save it as CSV, .xlsx or .parquet, or check its --encoding")
    lines = text.count("\n") + text.count("\r") - text.count("\r\n")
    if not text.endswith(("\n", "\r")):
        lines += 1
    if lines > limits.ROWS + SAMPLE_LINES:
        raise TooLarge(
            f"{lines:,} lines are more than the limit of {limits.ROWS:,} rows; merge equal rows under a weight"
        )
    sample = [line for line in islice(io.StringIO(text[: 1 << 23], newline=None), SAMPLE_LINES) if line.strip()]
    if not sample:
        raise InputError("the file is empty")
    if sample[0].lstrip().startswith(("{", '[{"')):
        raise InputError("this looks like JSON; an instance file's name must end in .json")
    try:
        separator, usual, width = _layout(sample)
        if width > MOST_COLUMNS or width * lines > 2 * limits.CELLS:
            raise TooLarge(f"{width:,} columns of {lines:,} lines are past the limit; keep only the columns you need")
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            grid = pd.read_csv(
                io.BytesIO(_with_quotes_first(text, separator).encode()),
                sep=r"\s+" if separator == " " else separator,
                names=range(width + 1),  # room for a stray separator at the end of a later line
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
            )
        if len(grid) < lines:  # a quote spans lines, and pandas would let a stray one swallow rows
            _refuse_swallowed_rows(text, separator, grid[:SAMPLE_LINES].to_numpy()[:, :usual])
    except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        raise InputError(f"the rows cannot be split into columns: {cause}. Check the separators and quotes") from None
    if has_header and _has_row_names(grid, sample, separator):
        grid.iloc[0] = ["", *grid.iloc[0, :-1]]
    return Grid(grid.set_axis(grid.index + 1), separator)


def _with_quotes_first(text: str, separator: str) -> str:
    """Drop the spaces before a quoted cell, or pandas would read its quotes as text. Other cells keep their spaces."""
    if separator == " " or ' "' not in text:
        return text
    return re.sub(rf'(^|[\r\n{re.escape(separator)}]) *("[^"]*(?:""[^"]*)*")', r"\1\2", text)


def _layout(sample: list[str]) -> tuple[str, int, int]:
    """The separator that splits most lines into equally many cells, that number, and the most cells in a line."""

    def widths(separator: str) -> list[int]:
        lines = [re.sub(r"\s+", " ", line.strip()) for line in sample] if separator == " " else sample
        return [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]

    def regularity(separator: str) -> float:
        """The share of lines with the commonest width above 1, or 0 if fewer than half of the lines are split."""
        found = widths(separator)
        split = Counter(width for width in found if width > 1)
        return max(split.values()) / len(found) if 2 * split.total() >= len(found) else 0

    best = " " if _QUOTED_NAMES.fullmatch(sample[0]) else max(SEPARATORS, key=regularity)
    if not regularity(best):
        best = " " if regularity(" ") else ","
    return best, statistics.mode(widths(best)), max(widths(best))


def _refuse_swallowed_rows(text: str, separator: str, sample: Array) -> None:
    """Raise csv.Error if stray quotes have joined several rows into one.

    A quoted cell may rightly span lines. It is refused if every later line that it spans looks like a row of `sample`:
    the line has enough cells, with numbers in the columns that are mostly numeric.
    """
    numeric = [
        2 * sum(bool(NUMBER_LIKE.fullmatch(cell.strip())) for cell in column[1:]) >= len(column) for column in sample.T
    ]

    def is_row(line: str) -> bool:
        cells = line.replace('"', "").strip().split(separator)
        numbers = [
            NUMBER_LIKE.fullmatch(cell.strip()) for cell, wanted in zip(cells, numeric, strict=False) if wanted and cell
        ]
        fewest_cells = max(2, len(numeric) - 1) if numbers else len(numeric)
        return all(numbers) and len(cells) >= fewest_cells

    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    end = 0  # the last record that was read spans lines[start:end]
    try:
        for _ in reader:
            start, end = end, reader.line_num
            spanned = [line for line in lines[start:end] if line.strip()]
            if len(spanned) > 1 and all(map(is_row, spanned[1:])):
                raise csv.Error(f"a quote joins it with line {end}")
    except csv.Error as error:
        failed_while_reading = end < reader.line_num
        first_line = end + 1 if failed_while_reading else start + 1
        raise csv.Error(f"line {first_line}: {error}") from None


def _has_row_names(grid: pd.DataFrame, lines: list[str], separator: str) -> bool:
    """Whether each row starts with a name that has no cell in the header, as R writes tables.

    A separator left unquoted in every row looks the same, and so does a last column with no name. So the names must be
    quoted as R quotes them, or count the rows.
    """
    filled = grid[:SAMPLE_LINES].map(str.strip).to_numpy() != ""
    header, rows = filled[0], filled[1:]
    rows = rows[rows.any(axis=1)]
    width = int(header.sum())
    if not 0 < width < len(header) or len(rows) == 0:
        return False
    if not header[:width].all() or lines[0].rstrip("\n").endswith(separator):  # the header has an empty cell
        return False
    one_cell_wider = rows[:, width].any() and not rows[:, width + 1 :].any()
    if not one_cell_wider:
        return False
    first_column = grid[0]
    names = first_column[first_column != ""][1:]
    if not names.is_unique:
        return False
    counted = any(names.tolist() == [str(first + row) for row in range(len(names))] for first in (0, 1))
    quoted = lines[0][0] == '"' and (lines[1][0] == '"' or separator == " ")
    return quoted or (counted and separator != ",")
