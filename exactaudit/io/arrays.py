"""An instance from arrays and data frames, under fairlearn's argument names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exactaudit import exact
from exactaudit.errors import InputError, first_few
from exactaudit.hypotheses import Table, parse_class
from exactaudit.io.cells import Cells, key
from exactaudit.io.table import Rule
from exactaudit.io.table_instance import Selection, group_names, nonnegative
from exactaudit.problem.features import Feature, Numbers
from exactaudit.problem.instance import Instance
from exactaudit.problem.pool import Pool, check_size
from exactaudit.problem.protocol import HypothesisClass


def from_data(
    X: Any = None,
    *,
    sensitive_features: Any,
    hypotheses: str | HypothesisClass | None = None,
    epsilon: Any = None,
    metric: str = "demographic-parity",
    y: Any = None,
    sample_weight: Any = None,
    group: Any = None,
    versus: Any = None,
    answers: Mapping[int, int] | None = None,
    drop_missing: bool = False,
) -> Instance:
    """Build an instance. Rows are matched by position, and `answers` counts them from 0.

    `group` is the value of `sensitive_features` that is group 1. Group 0 is `versus`, or else all the rest. With just
    two values, `group` defaults to the greater. X may be left out for a `Table`. With no `hypotheses`, the instance
    serves only an audit by sampling.
    """
    given = {"X": X, "sensitive_features": sensitive_features, "y": y, "sample_weight": sample_weight}
    rows = _aligned({name: value for name, value in given.items() if value is not None})
    frame = _frame(X, rows)
    check_size(rows, frame.shape[1])

    selection = Selection(rows, drop_missing, "drop_missing=True")
    sensitive = series_cells("sensitive_features", sensitive_features)
    rules = _group_rules(sensitive, group, versus)
    in_group = selection.groups(*rules)
    label, weight = (
        None if given[name] is None else series_cells(name, given[name]) for name in ("y", "sample_weight")
    )
    for cells in filter(None, (label, weight)):
        selection.need(cells, cells.missing())
    for name, series in frame.items():
        absent = Cells(str(name), ["", "present"], series.notna().to_numpy(int), np.arange(rows), "row")
        selection.need(absent, [True, False])
    keep = selection.keep

    names = group_names(*rules, keep & ~in_group)
    pool = Pool(
        features=tuple(_feature(str(name), series[keep], np.flatnonzero(keep)) for name, series in frame.items()),
        group=in_group[keep],
        weight=nonnegative(weight.take(keep)) if weight else None,
        label=label.take(keep).flags() if label else None,
        group_names=names,
        left_out=selection.left_out,
        kept=keep,
        source=() if frame.shape[1] and keep.all() else _source(frame, sensitive),
        original=frame[keep].copy() if isinstance(X, pd.DataFrame) else None if X is None else np.array(X)[keep],
    )
    answers = {} if answers is None else answers
    if not hasattr(answers, "items") or not all(
        isinstance(row, int | np.integer) and 0 <= row < rows for row, _ in answers.items()
    ):
        raise InputError(f"answers must map row positions, from 0 to {rows - 1}, to labels")
    place = np.cumsum(keep) - 1
    known = {int(place[row]): label for row, label in answers.items() if keep[row]}
    hypotheses = parse_class(hypotheses)
    if isinstance(hypotheses, Table) and hypotheses.rows == rows and not keep.all():
        hypotheses = Table(hypotheses.labelings[:, keep], names=hypotheses.names)
    return Instance(hypotheses, pool, epsilon, metric, known)


def _source(frame: pd.DataFrame, sensitive: Cells) -> tuple[Cells, ...]:
    return tuple(series_cells(str(name), series) for name, series in frame.items()) or (sensitive,)


def _aligned(given: dict[str, Any]) -> int:
    """The number of rows. Pandas objects must also share their index, or position and index would disagree."""
    for name, value in given.items():
        if not hasattr(value, "__len__") or isinstance(value, str) or hasattr(value, "toarray"):
            raise InputError(f"{name} must be a dense array, a list or a pandas object, with an entry for each row")
    (first, reference), *others = given.items()
    for name, value in others:
        if len(value) != len(reference):
            raise InputError(f"{name} has {len(value):,} rows, but {first} has {len(reference):,}")
    indexed = [(name, value.index) for name, value in given.items() if isinstance(value, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise InputError(f"{name} and {indexed[0][0]} have different indexes; align them, or pass plain arrays")
    if len(reference) == 0:
        raise InputError("there are no rows")
    return len(reference)


def _frame(X: Any, rows: int) -> pd.DataFrame:
    if X is None:
        return pd.DataFrame(index=range(rows))
    if isinstance(X, pd.DataFrame):
        if X.columns.has_duplicates:
            raise InputError(f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}")
        return X
    matrix = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if matrix.ndim not in (1, 2):
        raise InputError("X must have one row for each case and one column for each feature")
    return pd.DataFrame(matrix).add_prefix("x")


def series_cells(name: str, values: Any, places: Any = None) -> Cells:
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else np.asarray(values)[:, 0]
    if np.ndim(values) != 1:
        raise InputError(f"{name} must be one column; combine several into one first")
    if name == "sensitive_features" and isinstance(getattr(values, "name", None), str):
        name = values.name
    try:
        codes, distinct = pd.factorize(pd.Series(values))
    except TypeError:
        raise InputError(f"{name} must hold one number or text in each row; is a row of another length?") from None
    texts = [str(value).strip() for value in distinct.to_numpy()] + [""] * bool((codes < 0).any())
    return Cells(name, texts, codes % len(texts), np.arange(len(codes)) if places is None else places, "row", ".")


def _group_rules(cells: Cells, group: Any, versus: Any) -> tuple[Rule, Rule | None]:
    if group is None:
        values = sorted({key(text): text for text in cells.texts if text}.values(), key=key)
        if len(values) != 2 or versus is not None:
            raise InputError(
                f"{cells.name} has the values {first_few(values)}. "
                "Name group 1 with group=, and group 0 with versus= unless it is all the rest"
            )
        numeric = all(map(exact.ratio, values))
        versus, group = sorted(values, key=lambda text: exact.fraction(text, cells.name)) if numeric else values
    return Rule(cells, "=", str(group)), None if versus is None else Rule(cells, "=", str(versus))


def _feature(name: str, series: pd.Series, places: Any) -> Feature:
    if pd.api.types.is_numeric_dtype(series.dtype):
        return Numbers.read(name, series.to_numpy())
    if series.dtype.kind in "mM" or getattr(series.dtype, "ordered", False):
        raise InputError(
            f"column {name!r} has an order but no numbers. Give the numbers that the model uses, such as days or "
            ".cat.codes, or .cat.as_unordered() for one input for each value"
        )
    cells = series_cells(name, series, places)
    feature = cells.categories() if isinstance(series.dtype, pd.CategoricalDtype) else cells.feature()
    first = np.unique(cells.codes, return_index=True)[1]
    if (twins := pd.Series(feature.codes[first]).duplicated(keep=False).to_numpy()).any():
        # The model gets X as it is, so it might tell apart what would be one point here.
        raise InputError(
            f"column {name!r} spells one value in several ways: {first_few(map(repr, series.iloc[first[twins]]))}"
        )
    return feature
