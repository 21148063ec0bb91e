"""Data frames of any library, through Narwhals."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import pandas as pd

from exactaudit.bits import Array


def is_frame(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) or nw.dependencies.is_into_dataframe(value)


def as_pandas(value: Any) -> Any:
    """Convert a frame or a series of any library to pandas. Return anything else unchanged."""
    if isinstance(value, pd.Series) and hasattr(getattr(value.dtype, "pyarrow_dtype", None), "index_type"):
        import pyarrow  # an Arrow dictionary is a categorical

        return pyarrow.array(value).to_pandas().set_axis(value.index).rename(value.name)
    if isinstance(value, pd.DataFrame | pd.Series):
        return value
    wrapped = nw.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.Series):
        return as_pandas(wrapped.to_frame().to_native()).iloc[:, 0]
    return wrapped.to_pandas() if hasattr(wrapped, "to_pandas") else value


def take_rows(value: Any, rows: Array) -> Any:
    """These rows of a frame, a series, an array or a list, as the same kind of thing."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.iloc[rows]
    if isinstance(value, list):
        return [value[row] for row in rows.tolist()]
    return nw.from_native(value, eager_only=True)[rows].to_native() if is_frame(value) else value[rows]


def column_names(frame: Any) -> list[Any]:
    return list(nw.from_native(frame, eager_only=True).columns)


def select_columns(frame: Any, sources: Mapping[Any, Any]) -> Any:
    """A frame of the same library. `sources` maps the name of each new column to the old column that supplies it."""
    if list(sources) == list(sources.values()) == column_names(frame):
        return frame
    wrapped = nw.from_native(frame, eager_only=True)
    return wrapped.select(wrapped.get_column(source).alias(name) for name, source in sources.items()).to_native()
