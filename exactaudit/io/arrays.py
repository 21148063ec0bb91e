"""An instance from arrays and data frames, under fairlearn's argument names."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from exactaudit.bits import Array
from exactaudit.errors import InputError, first_few, near_matches
from exactaudit.frames import as_pandas, is_frame, take_rows
from exactaudit.hypotheses import Table, parse_class
from exactaudit.io.cells import PLACEHOLDERS, Cells
from exactaudit.io.labels import POSITIVE_HINT, column_labels
from exactaudit.io.rules import Rule
from exactaudit.io.selection import Selection, nonnegative
from exactaudit.problem.features import Feature, Numbers, with_missing
from exactaudit.problem.instance import Instance, overriding, refuse_percentages
from exactaudit.problem.metric import metric_names
from exactaudit.problem.pool import Pool, check_size
from exactaudit.problem.protocol import HypothesisClass

_RANGES = (pd.IntervalDtype, pd.PeriodDtype)


def from_data(
    X: Any = None,
    *,
    sensitive_features: Any,
    inputs: Any = None,
    hypotheses: str | HypothesisClass | None = None,
    epsilon: Any = None,
    metric: str | Sequence[str] = "demographic-parity",
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int = 0,
    y: Any = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    group: Any = None,
    versus: Any = None,
    categories: str | Sequence[Any] = (),
    answers: Mapping[int, int] | None = None,
    drop_missing: bool = False,
) -> Instance:
    """Build an instance. Rows are matched by position, and `answers` counts them from 0.

    Each value of `sensitive_features`, or with several columns each combination that occurs, is a group. Of just two,
    group 1 is the greater. Or name group 1 with `group`, a value or a list of them; group 0 is then `versus`, or else
    all the rest. `pos_label` is the positive one of two labels in `y`. `categories` names columns that are text
    whatever they hold. X may be left out for a `Table`. With no `hypotheses`, the instance serves only an audit by
    sampling, and X may have missing values.

    `inputs` has one object for each row, such as a text, which the black box gets in place of X.
    """
    if pos_label is not None and y is None:
        raise InputError("pos_label says how to read y, and there is none. For a black box's labels, give it to audit")
    if isinstance(sensitive_features, Mapping):
        sensitive_features = _table_of(sensitive_features)
    given = {"X": X, "sensitive_features": sensitive_features, "y": y, "sample_weight": sample_weight, "inputs": inputs}
    rows, index = _aligned({name: value for name, value in given.items() if value is not None})
    frame = _frame(X, rows)
    by = _sensitive_columns(sensitive_features)
    check_size(rows, frame.shape[1])
    texts = _text_columns(categories, [*frame.columns, *by])

    sensitive = [Cells.of_values(name, values, is_text=name in texts) for name, values in by.items()]
    rules = _group_rules(sensitive, next(iter(by.values())), group, versus)
    if rules is None:  # in data from Python, the text NA is more likely a region than a missing value
        sensitive = [replace(cells, placeholders=PLACEHOLDERS - {"na"}) for cells in sensitive]
        selection = Selection(rows, drop_missing, ())
        selection.groups_by(list(map(Rule, sensitive)))
    else:
        # The values in the rules do not count as missing, if the user named them or one of them is the text NA.
        names_are_values = group is not None or "na" in sensitive[0].keys
        selection = Selection(rows, drop_missing, rules if names_are_values else ())
        selection.groups(*rules)

    label = None if y is None else Cells.of_values("y", y)
    weight = None if sample_weight is None else Cells.of_values("sample_weight", sample_weight)
    for cells in filter(None, (label, weight)):
        selection.need(cells)
    hypotheses = parse_class(hypotheses)
    columns = [_Column(str(name), series, name in texts, X) for name, series in frame.items()]
    for column in columns:
        selection.feature(column.presence, has_class=hypotheses is not None)
    codes, names = selection.finish()

    keep = selection.keep
    features = tuple(column.feature(keep, selection.absent(column.presence)) for column in columns)
    is_whole = keep.all() and all(feature.missing is None for feature in features)

    pool = Pool(
        features=features,
        group=codes,
        weight=nonnegative(weight.take(keep)) if weight else None,
        label=column_labels(label.take(keep), pos_label, POSITIVE_HINT) if label else None,
        group_names=names,
        left_out=selection.left_out,
        kept=keep,
        source=() if is_whole else tuple(column.cells() for column in columns),
        marks=_marks(sensitive, inputs),
        original=None if X is None else take_rows(X if is_frame(X) else _matrix(X), np.flatnonzero(keep)),
        inputs=None if inputs is None else take_rows(_sliceable(inputs), np.flatnonzero(keep)),
        index=index,
    )
    if isinstance(hypotheses, Table) and hypotheses.rows == rows and not keep.all():
        prior = hypotheses.to_dict().get("prior")
        hypotheses = Table(hypotheses.labelings[:, keep], names=hypotheses.names, prior=prior)
    known = _known({} if answers is None else answers, keep, index)
    metrics = ",".join(metric_names(metric))
    asked = overriding(epsilon=epsilon, question=question, threshold=threshold, ratio=ratio)
    refuse_percentages(asked)
    return Instance(hypotheses, pool, metric=metrics, answers=known, exceptions=exceptions, **asked)


def _marks(sensitive: list[Cells], inputs: Any) -> tuple[Cells, ...]:
    """The columns for `Pool.marks`: the sensitive ones, and `inputs` if they are a frame or all texts."""
    marks = [replace(cells, name="") for cells in sensitive]  # unnamed, since other groups may reuse a column's name
    if is_frame(inputs):
        texts = as_pandas(inputs).astype(str)
        marks += [Cells.of_values(f"(inputs) {name}", column, is_text=True) for name, column in texts.items()]
    elif inputs is not None and all(isinstance(each, str) for each in inputs):
        marks.append(Cells.of_values("(inputs)", list(inputs), is_text=True))
    return tuple(marks)


def _aligned(given: dict[str, Any]) -> tuple[int, pd.Index | None]:
    """The number of rows, and the index. Pandas objects must share one, or position and index would disagree."""
    for name, value in given.items():
        if not hasattr(value, "__len__") or isinstance(value, str | Mapping) or hasattr(value, "toarray"):
            raise InputError(f"{name} must be a dense array, a list or a data frame, with an entry for each row")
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
    return len(reference), indexed[0][1] if indexed else None


def _known(answers: Any, keep: Array, index: pd.Index | None) -> dict[int, int]:
    """Renumber the answers from rows of the data to rows of the pool. Answers for rows left out are dropped."""
    if isinstance(answers, pd.Series) and index is not None and not index.equals(pd.RangeIndex(len(keep))):
        raise InputError("answers counts rows by position, but a series names them by index; pass a dict by position")
    if not hasattr(answers, "items") or not all(
        isinstance(row, int | np.integer) and 0 <= row < len(keep) for row, _ in answers.items()
    ):
        raise InputError(f"answers must map row positions, from 0 to {len(keep) - 1}, to labels")
    place = np.cumsum(keep) - 1
    return {int(place[row]): label for row, label in answers.items() if keep[row]}


def _sliceable(inputs: Any) -> Any:
    """Frames, series and arrays stay what they are, and any other sequence becomes a list."""
    return inputs if is_frame(inputs) or isinstance(inputs, pd.Series | np.ndarray) else list(inputs)


def _matrix(X: Any) -> Array:
    """X as an array. Lists that hold text become object arrays, or NumPy would turn their numbers into text too."""
    matrix = np.asarray(X)
    return np.array(X, dtype=object) if matrix.dtype.kind in "US" and not isinstance(X, np.ndarray) else matrix


def _frame(X: Any, rows: int) -> pd.DataFrame:
    if X is None:
        return pd.DataFrame(index=range(rows))
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame):
        if X.columns.has_duplicates:
            raise InputError(f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}")
        return X
    if isinstance(X, pd.Series | pd.Categorical):
        return pd.DataFrame({"x0": X})
    matrix = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if matrix.ndim not in (1, 2):
        raise InputError("X must have one row for each case and one column for each feature")
    return pd.DataFrame(matrix).add_prefix("x")


def _table_of(columns: Mapping[Any, Any]) -> pd.DataFrame:
    if not columns:
        raise InputError("sensitive_features has no columns")
    _aligned({f"sensitive_features[{name!r}]": values for name, values in columns.items()})
    return pd.DataFrame({name: as_pandas(values) for name, values in columns.items()})


def _sensitive_columns(values: Any) -> dict[str, Any]:
    """The sensitive columns by name. Unnamed columns are named as fairlearn names them."""
    values = as_pandas(values)
    if not isinstance(values, pd.DataFrame | pd.Series):
        matrix = np.asarray(values, dtype=object)
        if matrix.ndim == 2:
            values = pd.DataFrame(matrix)
    columns = list(values.items()) if isinstance(values, pd.DataFrame) else [(getattr(values, "name", None), values)]
    if not columns:
        raise InputError("sensitive_features has no columns")
    named = {}
    for place, (name, column) in enumerate(columns):
        if not isinstance(name, str) or not name:
            name = f"sensitive_feature_{place}" if len(columns) > 1 else "sensitive_features"
        named[name] = as_pandas(column)
    if len(named) < len(columns):
        raise InputError("sensitive_features has two columns with one name")
    return named


def _text_columns(categories: Any, names: list[Any]) -> set[Any]:
    """The names of the columns that `categories` lists, by name or, for a matrix, by position."""
    if isinstance(categories, str) and categories not in names:
        categories = categories.split(",")
    if categories is None:
        return set()
    listed = list(categories) if np.ndim(categories) else [categories]
    wanted = {each if each in names or isinstance(each, str) else f"x{each}" for each in listed}
    for each in wanted - set(names):
        raise InputError(f"categories: there is no column {each!r}; {near_matches(str(each), map(str, names))}")
    return wanted


def _group_rules(columns: list[Cells], values: Any, group: Any, versus: Any) -> tuple[Rule, Rule | None] | None:
    """The rules for group 1 and group 0, where None for group 0 means all other rows.

    The whole result is None if no group is named and there are several columns, or more than two values. Each value, or
    combination of values, is then a group.
    """
    cells, *others = columns
    if others and (group is not None or versus is not None):
        raise InputError("group= and versus= name values of one column, and sensitive_features has several")
    if group is None:
        texts = {meaning: text for meaning, text in zip(cells.meanings, cells.texts, strict=True) if text}
        if others or (len(texts) > 2 and versus is None):
            return None
        if len(texts) != 2 or versus is not None:
            raise InputError(
                f"{cells.name} has the values {first_few(sorted(texts.values(), key=str.casefold))}. "
                "Name group 1 with group=, and group 0 with versus= unless it is all the rest"
            )
        versus, group = _ascending(texts, values)

    def rule(named: Any) -> Rule:
        listed = tuple(map(str, named)) if isinstance(named, set) or np.ndim(named) == 1 else ()
        return Rule(cells, "=", "|".join(listed) or str(named), listed)

    return rule(group), None if versus is None else rule(versus)


def _ascending(texts: dict[Any, str], values: Any) -> list[str]:
    """Two values in their own order if they have one, as ordered categories and intervals do, and else by spelling."""
    series = pd.Series(values if np.ndim(values) == 1 else np.asarray(values)[:, 0])
    distinct = series.dropna().drop_duplicates()
    ordered = getattr(series.dtype, "ordered", False)
    if len(distinct) == 2 and (ordered or not any(isinstance(each, str) for each in distinct)):
        with suppress(TypeError):
            order = (distinct if ordered else distinct.astype(object)).argsort()
            return [list(texts.values())[place] for place in order]
    numeric = not any(isinstance(meaning, str) for meaning in texts)
    return [texts[meaning] for meaning in sorted(texts, key=None if numeric else str)]


class _Column:
    """One column of X. Placeholders such as `NA` are values here, but a spreadsheet's error still counts as missing."""

    def __init__(self, name: str, series: pd.Series, is_text: bool, X: Any) -> None:
        series = as_pandas(series)
        categorical = isinstance(series.dtype, pd.CategoricalDtype)
        values = series.cat.categories if categorical else series
        ordered = categorical and series.cat.ordered and isinstance(X, pd.DataFrame | pd.Series | pd.Categorical)
        if not is_text and (ordered or values.dtype.kind in "mM" or isinstance(values.dtype, _RANGES)):
            raise InputError(
                f"column {name!r} has an order but no numbers. Give the numbers that the model uses, such as days or "
                f".cat.codes, or give categories=[{name!r}] for one input for each value"
            )
        self.name = name
        self.series = series
        self.style = {"is_text": is_text, "categorical": categorical}
        self.numeric = pd.api.types.is_numeric_dtype(series.dtype) and not is_text and not categorical
        self.presence = self._notna() if self.numeric else self.cells()

    def _notna(self) -> Cells:
        """Cells that say only which rows are missing, which saves converting a numeric column to text."""
        return Cells(self.name, ["", "present"], self.series.notna().to_numpy(int), np.arange(len(self.series)), "row")

    def cells(self) -> Cells:
        return replace(Cells.of_values(self.name, self.series, **self.style), placeholders=frozenset())

    def feature(self, keep: Array, absent: Array) -> Feature:
        if (keep & absent).any():
            return with_missing(self.feature(keep & ~absent, absent), absent[keep])
        if self.numeric:
            return Numbers.read(self.name, self.series[keep].to_numpy())
        cells = self.presence.take(keep)
        feature = cells.feature()
        first_rows = np.unique(cells.codes, return_index=True)[1]  # of each distinct text
        merged = pd.Series(feature.codes[first_rows]).duplicated(keep=False).to_numpy()
        if merged.any():
            # The model gets X unchanged, so it might distinguish spellings that would be one point here.
            spellings = first_few(map(ascii, self.series[keep].iloc[first_rows[merged]]))
            raise InputError(f"column {self.name!r} spells one value in several ways: {spellings}")
        return feature
