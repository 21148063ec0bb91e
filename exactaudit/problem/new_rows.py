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
