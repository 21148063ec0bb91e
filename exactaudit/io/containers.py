"""Tables that are not plain text: archives, and the files of Parquet, Stata and SAS."""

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
from exactaudit.errors import InputError, TooLarge, first_few
from exactaudit.io.files import read_at_most

SAS_FORMATS = {".sas7bdat": ("sas7bdat", "infer"), ".xpt": ("xport", "utf-8")}  # pandas' name, and the usual encoding
TRANSPORT_ZERO = 2.0**-260  # what pandas makes of a 0 in a SAS transport file


@contextmanager
def readable(kind: str) -> Iterator[None]:
    """Turn a library's failure into an InputError. A damaged file can raise an exception of any type."""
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
    with readable(f"a {suffix} archive"), UNPACKERS[suffix](io.BytesIO(data)) as file:
        return read_at_most(file, limits.TABLE_BYTES)


def cell_text(value: Any, decimal: str | None) -> str:
    """A typed value as text. A number is written with the decimal mark that the text will later be parsed with."""
    return str(value).replace(".", decimal or ".") if isinstance(value, float | np.floating | Decimal) else str(value)


def cells_of(frame: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """A typed table as a grid of text. The header is line 1, and a missing value is an empty cell."""

    def texts(column: pd.Series) -> list[str]:
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:  # lists in its cells
            codes, distinct = pd.factorize(column.map(str))
        values = distinct.to_numpy() if distinct.dtype.kind == "f" else distinct
        by_code = [cell_text(value, decimal) for value in values]
        by_code.append("")  # a missing value has the code -1, which selects this last entry
        return np.array(by_code, dtype=object)[codes].tolist()

    columns = {place: [str(name), *texts(column)] for place, (name, column) in enumerate(frame.items())}
    return pd.DataFrame(columns, index=range(1, len(frame) + 2), dtype=object)


def parquet(data: bytes) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet

    with readable("a Parquet file"):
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


def stata(data: bytes) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table as Stata shows it, with value labels, and the same with the codes behind them."""
    with readable("a Stata file"), warnings.catch_warnings(action="ignore"):
        shown = pd.read_stata(io.BytesIO(data), convert_categoricals=True)
        coded = pd.read_stata(io.BytesIO(data), convert_categoricals=False)
    for name in shown.select_dtypes("category"):
        if not all(isinstance(value, str) for value in shown[name].cat.categories):
            shown[name] = shown[name].astype(object)  # a column with unlabelled numbers is not categorical
    return _within_limits(shown), coded


def sas(data: bytes, suffix: str, encoding: str | None) -> pd.DataFrame:
    kind, usual_encoding = SAS_FORMATS[suffix]
    with readable("a SAS file"):
        frame = pd.read_sas(io.BytesIO(data), format=kind, encoding=encoding or usual_encoding)
    for name in frame.select_dtypes("float"):
        frame[name] = frame[name].mask(frame[name] == TRANSPORT_ZERO, 0.0)
    return _within_limits(frame)


def _within_limits(frame: pd.DataFrame) -> pd.DataFrame:
    if len(frame) > limits.ROWS or frame.size > limits.CELLS:
        raise TooLarge(
            f"{frame.shape[1]:,} columns of {len(frame):,} rows are past the limits; keep only those you need"
        )
    return frame
