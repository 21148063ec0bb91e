"""Black boxes: anything that labels rows of the pool."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from exactaudit.bits import Array
from exactaudit.deadline import LONGEST_WAIT
from exactaudit.errors import BlackBoxError, InputError, first_few
from exactaudit.frames import as_pandas
from exactaudit.io.cells import Cells
from exactaudit.io.labels import POSITIVE_HINT, LabelReader
from exactaudit.io.rows import model_inputs
from exactaudit.problem.instance import Instance


class Hung(BaseException):
    """No answer came in time. It is no Exception, so that a black box's own handlers let it pass."""


class BlackBox:
    """Subclass this to answer by row number, in place of by features."""

    predictions: Array | None = None  # every row's label, where they cost nothing
    sees_rows = True  # whether it can tell apart two rows with equal features

    def label_rows(self, rows: Sequence[int], seconds: float) -> Any:
        """One label for each row. Raises Hung after so many seconds."""
        raise NotImplementedError

    def in_order(self, rows: Sequence[int]) -> Sequence[int]:
        """The order in which to hand over the rows of one call."""
        return rows


class Predictions(BlackBox):
    def __init__(self, labels: Any, instance: Instance, pos_label: Any = None) -> None:
        pool, kept = instance.pool, instance.kept
        whole = len(labels) == len(kept)  # or else they are those of the rows that were kept
        indexed = isinstance(labels, pd.Series | pd.DataFrame) and pool is not None and pool.index is not None
        if indexed and pool and not labels.index.equals(pool.index if whole else pool.index[kept]):
            raise InputError("the predictions and the data have different indexes; align them, or pass a plain array")
        if whole and not kept.all():
            labels = np.asarray(as_pandas(labels), dtype=object)[kept]
        self.predictions = Replies("the predictions", pos_label)(labels, instance.rows)

    def label_rows(self, rows: Sequence[int], seconds: float) -> Array:
        assert self.predictions is not None
        return self.predictions[list(rows)]


class Function(BlackBox):
    """A callable or an estimator's `predict`, which takes rows of X."""

    def __init__(self, predict: Callable[[Any], Any], instance: Instance) -> None:
        self.predict, self.inputs = predict, model_inputs(instance)
        self.sees_rows = hasattr(self.inputs([0]), "iloc")  # a pandas index names the row

    def in_order(self, rows: Sequence[int]) -> Sequence[int]:
        """A reply with the index 0, 1, 2 may be new, or may be ours, sorted. If ours is sorted too, both are right."""
        if self.sees_rows and len(rows) > 1 and (index := self.inputs(rows).index).dtype.kind in "iu":
            return np.asarray(rows)[index.argsort()].tolist()
        return rows

    def label_rows(self, rows: Sequence[int], seconds: float) -> Any:
        X = self.inputs(rows)
        with blaming_the_box(), _alarm(seconds):
            reply = self.predict(X)
        return _aligned(reply, X.index) if self.sees_rows else reply


@contextmanager
def blaming_the_box() -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise BlackBoxError(f"the black box raised {type(error).__name__}: {error}") from error


def _aligned(reply: Any, asked: pd.Index) -> Any:
    """A reply whose index is ours in another order, as sorting or grouping leaves it, says which label is whose."""
    if isinstance(reply, pd.Series | pd.DataFrame) and len(reply) == len(asked) and asked.is_unique:
        own = reply.index
        if own.is_unique and own.isin(asked).all():
            return reply.loc[asked]
    return reply


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """The call stays on the caller's thread. So it can only be cut short on the main one, and not on Windows."""
    free = hasattr(signal, "setitimer") and signal.getitimer(signal.ITIMER_REAL)[0] == 0
    if not free or threading.current_thread() is not threading.main_thread():
        yield
        return

    def ring(*_: object) -> None:
        raise Hung

    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, LONGEST_WAIT))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


class Replies:
    """Reads one black box's labels, over all its replies."""

    def __init__(self, source: str, pos_label: Any = None) -> None:
        self.source, self.read = source, LabelReader(pos_label)

    def __call__(self, labels: Any, count: int) -> Array:
        plain = isinstance(labels, np.ndarray) and labels.dtype == bool and self.read.pos_label is None
        if plain and labels.shape == (count,):
            return labels
        try:
            cells = Cells.of_values("the label", labels if np.ndim(as_pandas(labels)) else np.reshape(labels, 1))
            if len(cells.codes) != count:
                raise InputError(f"{len(cells.codes):,} labels came for {count:,} rows")
            return self.read(cells)
        except ValueError as error:
            cause = str(error).replace("'the label'", "the reply")
            raise BlackBoxError(f"{self.source} must give one 0/1 label for each row, but {cause}") from None


def predictor(black_box: Any, pos_label: Any) -> Any:
    """What to call. An estimator whose classes could not be read as labels is refused here, before any query."""
    predict = getattr(black_box, "predict", black_box)
    classes = getattr(getattr(predict, "__self__", black_box), "classes_", None)
    if classes is not None and np.ndim(classes) == 1:
        try:
            LabelReader(pos_label)(Cells.of_values("classes_", classes))
        except InputError:
            found = first_few(map(repr, np.asarray(classes).tolist()))
            hint = POSITIVE_HINT if pos_label is None else f"they must be two, and one of them {pos_label!r}"
            raise BlackBoxError(f"the estimator's classes are {found}; {hint}") from None
    return predict


def as_black_box(black_box: Any, instance: Instance, pos_label: Any = None) -> BlackBox:
    if isinstance(black_box, BlackBox):
        return black_box
    if callable(predict := predictor(black_box, pos_label)):
        return Function(predict, instance)
    if isinstance(black_box, str) or not hasattr(black_box, "__len__"):
        raise InputError("a black box is a fitted estimator, a callable, or a label for each row")
    return Predictions(black_box, instance, pos_label)
