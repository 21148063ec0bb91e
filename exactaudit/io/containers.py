"""Tables that are not plain text: archives, workbooks and Parquet files."""

import bz2
import gzip
import io
import lzma
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from exactaudit import limits
from exactaudit.errors import InputError, TooLarge, first_few, near_matches, require
from exactaudit.io.files import read_at_most
from exactaudit.spelling import key


@contextmanager
def _readable(kind: str) -> Iterator[None]:
    """Libraries meet a damaged file with errors of every type."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"this is not {kind} that can be read ({error}); it may be damaged or locked") from None


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise InputError(f"an archive must hold one table, and this holds {first_few(map(repr, names)) or 'nothing'}")
    return archive.open(names[0])


UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


def unpacked(data: bytes, suffix: str) -> bytes:
    with _readable(f"a {suffix} archive"), UNPACKERS[suffix](io.BytesIO(data)) as file:
        return read_at_most(file, limits.TABLE_BYTES)


def _text(value: Any, decimal: str | None) -> str:
    """A typed number has no decimal mark of its own, so it gets the one that the text will be read with."""
    return str(value).replace(".", decimal or ".") if isinstance(value, float | np.floating | Decimal) else str(value)


def cells_of(frame: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """A typed table as text under its header."""

    def texts(column: pd.Series) -> list[str]:
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:  # lists in its cells
            codes, distinct = pd.factorize(column.map(str))
        values = distinct.to_numpy() if distinct.dtype.kind == "f" else distinct
        return np.array([*(_text(value, decimal) for value in values), ""], dtype=object)[codes].tolist()

    columns = {place: [str(name), *texts(column)] for place, (name, column) in enumerate(frame.items())}
    return pd.DataFrame(columns, index=range(1, len(frame) + 2), dtype=object)


def parquet(data: bytes) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet

    with _readable("a Parquet file"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        meta = file.metadata
        size = sum(meta.row_group(group).total_byte_size for group in range(meta.num_row_groups))
        if meta.num_rows > limits.ROWS or meta.num_rows * meta.num_columns > limits.CELLS or size > limits.TABLE_BYTES:
            raise TooLarge(
                f"{meta.num_columns:,} columns of {meta.num_rows:,} rows, in {size >> 20:,} MiB, are past the limits; "
                "keep only the rows and columns you need"
            )
        frame = file.read().to_pandas(integer_object_nulls=True)
        return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)


def workbook(data: bytes, sheet: str | None, decimal: str | None) -> pd.DataFrame:
    openpyxl = require("openpyxl", "excel")
    with _readable("an .xlsx workbook"):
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
    page.reset_dimensions()
    rows, width = {}, 0
    for line, row in enumerate(page.iter_rows(values_only=True), 1):
        if any(cell is not None for cell in row):
            rows[line], width = ["" if cell is None else _text(cell, decimal) for cell in row], max(width, len(row))
            if width * len(rows) > limits.CELLS:
                raise TooLarge(f"the sheet has more than {limits.CELLS:,} cells; keep only the columns you need")
    return pd.DataFrame([row + [""] * (width - len(row)) for row in rows.values()], index=list(rows), dtype=object)
