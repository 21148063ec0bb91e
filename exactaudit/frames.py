"""Data frames of any library, through Narwhals."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.problem.features import Input, Numbers, Points
from exactaudit.spelling import key


def is_frame(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) or nw.dependencies.is_into_dataframe(value)


def as_pandas(value: Any) -> Any:
    """A frame or a series as one of pandas, and anything else as it is."""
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
    """A frame of the same kind with these columns, each of which is taken from the column that it maps to."""
    if list(sources) == list(sources.values()) == column_names(frame):
        return frame
    wrapped = nw.from_native(frame, eager_only=True)
    return wrapped.select(wrapped.get_column(source).alias(name) for name, source in sources.items()).to_native()


def _is(cell: Any, category: str) -> bool:
    if isinstance(cell, str) or not (number := exact.ratio(cell)) or not (wanted := exact.ratio(category)):
        return key(str(cell)) == key(category)
    return Fraction(*number) == Fraction(*wanted)


def points_of(X: Any, inputs: Sequence[Input]) -> Points:
    """New rows as a model of these inputs sees them."""
    frame = X if isinstance(X := as_pandas(X), pd.DataFrame) else None
    if frame is None and np.ndim(matrix := X if isinstance(X, np.ndarray) else np.array(X, dtype=object)) in (1, 2):
        frame, values = pd.DataFrame(matrix), [each.value for each in inputs if each.value is not None]
        # A matrix has a column for each input, unless it shows itself to be rows as `from_data` took them.
        has_text = any(isinstance(cell, str) for cell in matrix[:1].ravel())
        if has_text or (values and (frame.shape[1] != len(inputs) or any(map(exact.ratio, values)))):
            frame = frame.add_prefix("x")
    place = {} if frame is None else {str(name): position for position, name in enumerate(frame.columns)}
    by_name = all(each.column in place for each in inputs) and (frame is X or "x0" in place)
    if frame is None or not (by_name or frame.shape[1] == len(inputs)):
        raise InputError(f"X needs the columns {', '.join(map(str, inputs))}")
    columns = []
    for position, each in enumerate(inputs):
        cells = frame.iloc[:, place[each.column] if by_name else position].to_numpy()
        if by_name and each.value is not None:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
            cells = np.array([_is(value, each.value) for value in distinct], bool)[codes]
        columns.append(Numbers.read(str(each), cells))
    return Points(tuple(columns), len(frame))
