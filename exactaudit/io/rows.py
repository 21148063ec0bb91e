"""Rows of a pool on their way out: to a model, a command or a spreadsheet."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.frames import take_rows
from exactaudit.problem.features import Categories, Feature
from exactaudit.problem.instance import Instance


class Text(str):
    """A cell that came from the user as text, and must not become a formula."""


def _values(feature: Feature, rows: Array) -> Any:
    if isinstance(feature, Categories):
        texts = [feature.values[code] for code in feature.codes[rows]]
        boolean = not feature.declared and {value.lower() for value in feature.values} <= {"true", "false"}
        return [text.lower() == "true" for text in texts] if boolean else texts
    if feature.padded:
        code = next(iter(feature.padded.values()))
        raise InputError(
            f"column {feature.name!r} has {code}, which the model would get as a number, without its leading zeros. "
            f"If it is a code, give --categories {feature.name}; if it is a number, write it without them"
        )
    if feature.denominator == 1:
        return feature.numerators[rows]
    return [float(feature[row]) for row in rows]


def model_inputs(instance: Instance) -> Callable[[Sequence[int]], Any]:
    """Rows of the user's own X, or else a data frame of the features. With no features, it has the row numbers."""
    pool = instance.pool

    def inputs(rows: Sequence[int]) -> Any:
        index = np.array(rows)
        if pool is None or not pool.features:
            return pd.DataFrame({"row": index}, index=index)
        if pool.original is not None:
            return take_rows(pool.original, index)
        return pd.DataFrame({feature.name: _values(feature, index) for feature in pool.features}, index=index)

    return inputs


def text_rows(instance: Instance, rows: Sequence[int]) -> list[list[str]]:
    """A header and the rows' features, with numbers written exactly."""
    features = instance.pool.features if instance.pool else ()
    if not features:
        return [["row"], *([str(row)] for row in rows)]

    def cell(feature: Feature, row: int) -> str:
        return Text(feature.values[feature.codes[row]]) if isinstance(feature, Categories) else feature.text(row)

    return [[Text(each.name) for each in features], *([cell(each, row) for each in features] for row in rows)]


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def spreadsheet_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV for Excel and its like. A leading apostrophe keeps text from being run, and the mark declares UTF-8."""

    def guarded(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, Text) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows([guarded(cell) for cell in row] for row in rows)
    return "\ufeff" + buffer.getvalue()
