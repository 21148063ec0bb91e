"""Rows that are not in the pool, prepared for `Classifier.predict`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from exactaudit import exact
from exactaudit.errors import InputError
from exactaudit.frames import as_pandas
from exactaudit.problem.features import Input, Numbers, Points
from exactaudit.spelling import key


def _is_category(cell: Any, category: str) -> bool:
    """A numeric cell is compared by value, so that 1.0 matches the category "1". Any other is compared as text."""
    if not isinstance(cell, str):
        number = exact.ratio(cell)
        wanted = exact.ratio(category) if number else None
        if number and wanted:
            return Fraction(*number) == Fraction(*wanted)
    return key(str(cell)) == key(category)


def _frame_of_matrix(X: Any, inputs: Sequence[Input]) -> pd.DataFrame | None:
    """A vector or a matrix as a data frame, and None for any other shape.

    A matrix normally has one column for each input. It may instead hold raw rows as `from_data` took them, with their
    categories not yet expanded. Its columns then get the names x0, x1, …, so that they are matched by name.
    """
    matrix = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if matrix.ndim not in (1, 2):
        return None
    frame = pd.DataFrame(matrix)
    categories = [each.value for each in inputs if each.value is not None]
    has_text = any(isinstance(cell, str) for cell in matrix[:1].ravel())
    if has_text or (categories and (frame.shape[1] != len(inputs) or any(map(exact.ratio, categories)))):
        return frame.add_prefix("x")
    return frame


def points_of(X: Any, inputs: Sequence[Input]) -> Points:
    """New rows as a model of these inputs sees them. Columns are matched by name if possible, and else by position."""
    X = as_pandas(X)
    frame = X if isinstance(X, pd.DataFrame) else _frame_of_matrix(X, inputs)
    place = {} if frame is None else {str(name): position for position, name in enumerate(frame.columns)}
    by_name = all(each.column in place for each in inputs) and (frame is X or "x0" in place)
    if frame is None or not (by_name or frame.shape[1] == len(inputs)):
        raise InputError(f"X needs the columns {', '.join(map(str, inputs))}")
    columns = []
    for position, each in enumerate(inputs):
        cells = frame.iloc[:, place[each.column] if by_name else position].to_numpy()
        if by_name and each.value is not None:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
            cells = np.array([_is_category(value, each.value) for value in distinct], bool)[codes]
        columns.append(Numbers.read(str(each), cells))
    return Points(tuple(columns), len(frame))
