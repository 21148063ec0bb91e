"""Rows of a pool on their way out: to a model, a command or a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.errors import InputError, first_few
from exactaudit.frames import as_pandas, column_names, is_frame, select_columns
from exactaudit.io.file_inputs import FileInputs
from exactaudit.problem.features import Categories, Feature
from exactaudit.problem.instance import Instance
from exactaudit.problem.pool import Pool
from exactaudit.spelling import key, loose_key

_MADE_UP_NAME = re.compile(r"(Column_|f|x)\d+")  # as libraries name the columns of an array


class Text(str):
    """A cell that came from the user as text, and must not become a formula."""


def model_inputs(instance: Instance, wanted: Sequence[str] | None = None, is_estimator: bool = False) -> Any:
    """What a model gets, for every row of the pool. `wanted` names the columns that it was fitted on, in order."""
    pool = instance.pool
    if pool is not None and pool.inputs is not None:
        return pool.inputs
    if pool is None or not pool.features:
        return pd.DataFrame({"row": np.arange(instance.rows)})
    if isinstance(pool.original, FileInputs):
        columns = {column.name: column for column in pool.original.columns}
        if is_estimator and not pool.original.order_is_stated:
            _refuse_match_by_position(list(columns), wanted)
        sources = _sources(list(columns), wanted)
        return pd.DataFrame({name: columns[source].for_model() for name, source in sources.items()})
    X = pool.original
    if X is None:
        X = pd.DataFrame({feature.name: _values(feature) for feature in pool.features})
    return select_columns(X, _sources(column_names(X), wanted)) if wanted is not None and is_frame(X) else X


def _refuse_match_by_position(names: list[str], wanted: Sequence[str] | None) -> None:
    """An estimator that was fitted on an array takes its columns in any order without complaint, and mislabels."""
    is_by_position = wanted is None or all(_MADE_UP_NAME.fullmatch(name) and name not in names for name in wanted)
    if is_by_position and len(names) > 1:
        raise InputError(
            "the estimator does not name its columns, so their order is not known. List each of them in --features, "
            f"in the order that it was fitted on. The file's order is {first_few(names, 30)}"
        )


def refuse_without_inputs(instance: Instance, is_estimator: bool = False) -> None:
    """Refuse a pool with no features where the black box is likely to need some.

    Without features, a black box gets the row's number, which a model of real features would mistake for one of them.
    """
    pool = instance.pool
    if pool is None or pool.features or pool.inputs is not None:
        return
    if isinstance(pool.original, FileInputs) and (is_estimator or instance.hypotheses is None):
        raise InputError("the black box needs its input columns: name them with --features, or the rest with --exclude")
    if is_estimator:
        raise InputError("the estimator needs its input columns: give them to from_data as X")


def _values(feature: Feature) -> Array:
    """A feature's tidied values, for a pool that has no original data, such as one from an instance file."""
    if isinstance(feature, Categories):
        return np.array(feature.values, object)[feature.codes]
    return feature.numerators if feature.denominator == 1 else exact.quotients(feature.numerators, feature.denominator)


def _sources(names: list[Any], wanted: Sequence[str] | None) -> dict[Any, Any]:
    """Map each column name that the model expects to the name of the feature that supplies it.

    Names are matched exactly, then by `key`, then by `loose_key`. A model that was fitted on an array has generated
    names such as `x0`. If none of those matches and their number is right, columns are matched by position.
    """
    if wanted is None:
        return dict(zip(names, names, strict=True))
    by_key = {loose_key(key(str(name))): name for name in names} | {key(str(name)): name for name in names}
    sources = {
        name: name if name in names else by_key.get(key(name), by_key.get(loose_key(key(name)))) for name in wanted
    }
    unknown = [name for name, source in sources.items() if source is None]
    if len(unknown) == len(wanted) == len(names) and all(map(_MADE_UP_NAME.fullmatch, unknown)):
        return dict(zip(wanted, names, strict=True))
    if unknown:
        raise InputError(
            f"the model was fitted on {first_few(map(repr, unknown))}, which the features do not include; "
            f"they are {first_few(map(repr, names), 12)}"
        )
    return sources


def input_codes(pool: Pool) -> list[Array]:
    """Two rows reach a black box as the same input if and only if all these codes agree on them."""
    if pool.inputs is not None:
        columns = [each for _, each in as_pandas(pool.inputs).items()] if is_frame(pool.inputs) else [pool.inputs]
        try:
            return [pd.factorize(pd.Series(list(each), dtype=object), use_na_sentinel=False)[0] for each in columns]
        except TypeError:  # objects that cannot be compared, such as images
            return [np.arange(len(pool))]
    if isinstance(pool.original, FileInputs):
        return [column.cells.codes for column in pool.original.columns] or [np.arange(len(pool))]
    return [feature.codes for feature in pool.features] or [np.arange(len(pool))]


def text_rows(instance: Instance, rows: Sequence[int]) -> list[list[str]]:
    """A header, and the rows' inputs as CSV cells."""
    columns = _text_columns(instance.pool, np.array(rows, np.int64))
    return [[Text(name) for name in columns], *map(list, zip(*columns.values(), strict=True))]


def _text_columns(pool: Pool | None, rows: Array) -> dict[str, list[str]]:
    if pool is not None and pool.inputs is not None:
        inputs = pool.inputs if isinstance(pool.inputs, list) else np.asarray(as_pandas(pool.inputs), object)
        if not all(isinstance(inputs[row], str) for row in rows):
            raise InputError("only inputs that are texts can be written to a CSV file")
        return {"input": [Text(inputs[row]) for row in rows]}
    if pool is None or not pool.features:
        return {"row": list(map(str, rows))}
    if isinstance(pool.original, FileInputs):
        return {
            column.name: [text if column.is_numeric else Text(text) for text in column.for_csv(rows)]
            for column in pool.original.columns
        }
    return {feature.name: _feature_texts(pool, place, rows) for place, feature in enumerate(pool.features)}


def _feature_texts(pool: Pool, place: int, rows: Array) -> list[str]:
    """Numbers are written exactly, and text as the user's X has it."""
    feature = pool.features[place]
    if not isinstance(feature, Categories):
        return [feature.text(row) for row in rows]
    cells = _values(feature) if pool.original is None else pd.DataFrame(as_pandas(pool.original)).iloc[:, place]
    return ["" if pd.isna(cell) else Text(cell) for cell in np.asarray(cells, object)[rows]]


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def spreadsheet_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV for spreadsheets. A leading apostrophe stops text from running as a formula, and the BOM declares UTF-8."""

    def guarded(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, Text) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows([guarded(cell) for cell in row] for row in rows)
    return "\ufeff" + buffer.getvalue()
