"""An Excel workbook as a grid of text, with each cell as the sheet shows it."""

import io
import re
import warnings
import zipfile
from bisect import bisect_right
from typing import Any

import pandas as pd

from exactaudit import limits
from exactaudit.errors import InputError, TooLarge, first_few, near_matches, require
from exactaudit.io.containers import cell_text, readable
from exactaudit.spelling import key

_ZERO_PADDED = re.compile(r"(?:\[\$-\w+\])?(00+)(?:;@)?")  # a number format such as 00000, for postal codes
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")


def workbook(data: bytes, sheet: str | None, decimal: str | None) -> pd.DataFrame:
    openpyxl = require("openpyxl", "excel")
    with readable("an .xlsx workbook"):
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > limits.TABLE_BYTES:
            raise TooLarge(f"the workbook unpacks to more than {limits.TABLE_BYTES >> 20:,} MiB; save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles and other features that hold no data
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            grids = {
                page.title: _sheet(page, decimal)
                for page in book.worksheets
                if not sheet or key(page.title) == key(sheet)
            }
    if sheet and not grids:
        raise InputError(f"there is no sheet {sheet!r}; {near_matches(sheet, book.sheetnames)}")
    filled = {title: grid for title, grid in grids.items() if len(grid) > 1}
    if len(filled) > 1:
        raise InputError(f"the workbook has the sheets {first_few(map(repr, filled))}; choose one with --sheet")
    if not filled:
        raise InputError("the workbook has no rows")
    return next(iter(filled.values()))


def _sheet(page: Any, decimal: str | None) -> pd.DataFrame:
    page.reset_dimensions()  # read the cells that are there, whatever size the file declares
    rows: dict[int, list[str]] = {}
    width = 0
    for line, row in enumerate(page.iter_rows(), 1):
        if any(cell.value is not None for cell in row):
            rows[line] = [_shown(cell, decimal) for cell in row]
            width = max(width, len(row))
            if width * len(rows) > limits.CELLS:
                raise TooLarge(f"the sheet has more than {limits.CELLS:,} cells; keep only the columns you need")
    for cells in rows.values():
        cells += [""] * (width - len(cells))
    _fill_merged_cells(page, rows)
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)


def _shown(cell: Any, decimal: str | None) -> str:
    value = cell.value
    if value is None:
        return ""
    if type(value) is int and value >= 0 and cell.has_style:
        zeros = _ZERO_PADDED.fullmatch(cell.number_format)
        if zeros:
            return str(value).zfill(len(zeros[1]))
    return cell_text(value, decimal)


def _fill_merged_cells(page: Any, rows: dict[int, list[str]]) -> None:
    """Copy the value of a vertically merged cell to all its rows. The file stores it in the first row only."""
    from openpyxl.utils import range_boundaries

    with page._get_source() as source:  # a sheet that is streamed does not list its merged cells
        ranges = _MERGED.findall(source.read())
    lines = list(rows)
    for reference in ranges:
        column, first, _, last = range_boundaries(reference.decode())
        if first in rows and column <= len(rows[first]):
            for line in lines[bisect_right(lines, first) : bisect_right(lines, last)]:
                rows[line][column - 1] = rows[first][column - 1]
