"""A table's file as a grid of text cells, indexed by line number."""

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
SAMPLE_LINES = 200
MOST_COLUMNS = 100_000
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\s*')  # as R writes them


class Grid(NamedTuple):
    cells: pd.DataFrame
    separator: str = ""
    typed: pd.DataFrame | None = None  # the rows with the types that the file gives them, if it does
    shown: pd.DataFrame | None = None  # the same with value labels in place of codes, if it has those


def read_grid(path: Path, options: TableOptions) -> Grid:
    data, suffix = read_bytes(path, limits.TABLE_BYTES), path.suffix.lower()
    if suffix in containers.UNPACKERS:
        data, suffix = containers.unpacked(data, suffix), Path(path.stem).suffix.lower()
    if suffix == ".xlsx" or data.startswith(b"PK\x03\x04"):
        return Grid(workbook(data, options.sheet, options.decimal))
    if options.sheet:
        raise InputError("--sheet is for workbooks, and this is not one")
    if suffix == ".parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return Grid(containers.cells_of(typed := containers.parquet(data), options.decimal), typed=typed)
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
    lines = text.count("\n") + text.count("\r") - text.count("\r\n") + (not text.endswith(("\n", "\r")))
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
    """Drop the spaces before a quoted cell, which would hide its quotes. Other cells keep theirs."""
    if separator == " " or ' "' not in text:
        return text
    return re.sub(rf'(^|[\r\n{re.escape(separator)}]) *("[^"]*(?:""[^"]*)*")', r"\1\2", text)


def _layout(sample: list[str]) -> tuple[str, int, int]:
    """The separator that splits most lines into equally many cells, that number, and the most cells in a line."""

    def widths(separator: str) -> list[int]:
        lines = [re.sub(r"\s+", " ", line.strip()) for line in sample] if separator == " " else sample
        return [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]

    def regularity(separator: str) -> float:
        found = widths(separator)
        split = Counter(width for width in found if width > 1)
        return max(split.values()) / len(found) if 2 * split.total() >= len(found) else 0

    best = " " if _QUOTED_NAMES.fullmatch(sample[0]) else max(SEPARATORS, key=regularity)
    if not regularity(best):
        best = " " if regularity(" ") else ","
    return best, statistics.mode(widths(best)), max(widths(best))


def _refuse_swallowed_rows(text: str, separator: str, sample: Array) -> None:
    """A quoted cell may span lines. But if each would be a row like the sample's, stray quotes have joined them."""
    numeric = [
        2 * sum(bool(NUMBER_LIKE.fullmatch(cell.strip())) for cell in column[1:]) >= len(column) for column in sample.T
    ]

    def is_row(line: str) -> bool:
        cells = line.replace('"', "").strip().split(separator)
        numbers = [
            NUMBER_LIKE.fullmatch(cell.strip()) for cell, wanted in zip(cells, numeric, strict=False) if wanted and cell
        ]
        return all(numbers) and len(cells) >= (max(2, len(numeric) - 1) if numbers else len(numeric))

    lines = io.StringIO(text, newline="").readlines()
    reader, end = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 0
    try:
        for _ in reader:
            start, end = end, reader.line_num
            spanned = [line for line in lines[start:end] if line.strip()]
            if len(spanned) > 1 and all(map(is_row, spanned[1:])):
                raise csv.Error(f"a quote joins it with line {end}")
    except csv.Error as error:
        raise csv.Error(f"line {end + 1 if end < reader.line_num else start + 1}: {error}") from None


def _has_row_names(grid: pd.DataFrame, lines: list[str], separator: str) -> bool:
    """R writes a name before each row, and no cell for it in the header.

    A separator left unquoted in every row looks the same, and so does a last column with no name. So the names must be
    quoted as R quotes them, or count the rows.
    """
    filled = grid[:SAMPLE_LINES].map(str.strip).to_numpy() != ""
    width, rows = int(filled[0].sum()), filled[1:][filled[1:].any(axis=1)]
    if not (0 < width < filled.shape[1] and len(rows) and filled[0, :width].all()) or lines[0].rstrip("\n").endswith(
        separator
    ):
        return False
    if not rows[:, width].any() or rows[:, width + 1 :].any() or not (names := grid[0][grid[0] != ""][1:]).is_unique:
        return False
    counted = any(names.tolist() == [str(first + row) for row in range(len(names))] for first in (0, 1))
    return (lines[0][0] == '"' and (lines[1][0] == '"' or separator == " ")) or (counted and separator != ",")
