"""A CSV file or a workbook as a grid of text cells, indexed by line number."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import Counter, deque
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from exactaudit import limits
from exactaudit.errors import InputError, TooLarge, first_few, near_matches, require
from exactaudit.io.files import read_bytes

SEPARATORS = "\t;|,"  # on a tie the earlier one wins, since commas are also found inside numbers and text
SAMPLE_LINES = 200
MOST_COLUMNS = 100_000


def read_grid(path: Path, sheet: str | None = None) -> tuple[pd.DataFrame, str]:
    """The cells, and the separator between them."""
    data = read_bytes(path, limits.TABLE_BYTES)
    if data.startswith(b"PK\x03\x04"):
        return _workbook(data, sheet), ""
    if sheet:
        raise InputError("--sheet is for workbooks, and this is a text file")
    return text_grid(data)


def text_grid(data: bytes) -> tuple[pd.DataFrame, str]:
    # Bytes that are not UTF-8 become U+FFFD. They are refused only in a column that is used.
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise InputError("this is not a text table or an .xlsx workbook; save it as one")
    if (lines := max(text.count("\n"), text.count("\r"))) > limits.ROWS + SAMPLE_LINES:
        raise TooLarge(
            f"{lines:,} lines are more than the limit of {limits.ROWS:,} rows; merge equal rows under a weight"
        )
    sample = [line for line in islice(io.StringIO(text[: 1 << 23], newline=None), SAMPLE_LINES) if line.strip()]
    if not sample:
        raise InputError("the file is empty")
    if sample[0].lstrip().startswith(("{", '[{"')):
        raise InputError("this looks like JSON; an instance file's name must end in .json")
    try:
        separator, width = _layout(sample)
        if width > MOST_COLUMNS or width * lines > 2 * limits.CELLS:
            raise TooLarge(f"{width:,} columns of {lines:,} lines are past the limit; keep only the columns you need")
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            grid = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if separator == " " else separator,
                names=range(width + 1),  # room for a stray separator at the end of a later line
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        if len(grid) < lines:  # a quote spans lines, and pandas would let a stray one swallow rows
            deque(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True), 0)
    except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        raise InputError(f"the rows cannot be split into columns: {cause}. Check the separators and quotes") from None
    return grid.set_axis(grid.index + 1), separator


def _layout(sample: list[str]) -> tuple[str, int]:
    """The separator that splits most lines into equally many cells, and the most cells in a line."""

    def widths(separator: str) -> list[int]:
        lines = [re.sub(r"\s+", " ", line.strip()) for line in sample] if separator == " " else sample
        return [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]

    def regularity(separator: str) -> float:
        found = widths(separator)
        split = Counter(width for width in found if width > 1)
        return max(split.values()) / len(found) if 2 * split.total() >= len(found) else 0

    best = max(SEPARATORS, key=regularity)
    if not regularity(best):
        best = " " if regularity(" ") else ","
    return best, max(widths(best))


def _workbook(data: bytes, sheet: str | None) -> pd.DataFrame:
    openpyxl = require("openpyxl", "excel")
    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > limits.TABLE_BYTES:
            raise TooLarge(f"the workbook unpacks to more than {limits.TABLE_BYTES >> 20:,} MiB; save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles and other features that hold no data
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            grids = {page.title: _sheet(page) for page in book.worksheets if not sheet or _same(page.title, sheet)}
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise InputError(f"this is not an .xlsx workbook that can be read: {error}") from None
    if sheet and not grids:
        raise InputError(f"there is no sheet {sheet!r}; {near_matches(sheet, book.sheetnames)}")
    filled = {title: grid for title, grid in grids.items() if len(grid) > 1}
    if len(filled) > 1:
        raise InputError(f"the workbook has the sheets {first_few(map(repr, filled))}; choose one with --sheet")
    if not filled:
        raise InputError("the workbook has no rows")
    return next(iter(filled.values()))


def _same(title: str, wanted: str) -> bool:
    return title.strip().casefold() == wanted.strip().casefold()


def _sheet(page: Any) -> pd.DataFrame:
    page.reset_dimensions()
    rows, width = {}, 0
    for line, row in enumerate(page.iter_rows(values_only=True), 1):
        if any(cell is not None for cell in row):
            rows[line], width = ["" if cell is None else str(cell) for cell in row], max(width, len(row))
            if width * len(rows) > limits.CELLS:
                raise TooLarge(f"the sheet has more than {limits.CELLS:,} cells; keep only the columns you need")
    return pd.DataFrame([row + [""] * (width - len(row)) for row in rows.values()], index=list(rows), dtype=object)
