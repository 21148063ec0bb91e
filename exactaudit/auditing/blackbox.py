"""Black boxes: anything that labels rows of the pool."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exactaudit.auditing.estimators import expected_columns, is_fitted_estimator, predictor
from exactaudit.auditing.replies import Reading, Replies
from exactaudit.bits import Array
from exactaudit.deadline import LONGEST_WAIT
from exactaudit.errors import BlackBoxError, InputError
from exactaudit.frames import as_pandas, take_rows
from exactaudit.io.file_inputs import FileInputs
from exactaudit.io.plugins import is_saved_model, load_saved_model
from exactaudit.io.rows import model_inputs, refuse_without_inputs
from exactaudit.problem.instance import Instance

TYPES_HINT = ". If the model was fitted on a column as text, which now arrives as numbers, give --as-written COLUMN"


class Hung(BaseException):
    """No answer came in time. This is not an `Exception`, so that a black box's own handlers do not catch it."""


class BlackBox:
    """Subclass this to answer by row number, in place of by features."""

    name = "a black box"  # for the report, so it must not say how to reach the model
    predictions: Array | None = None  # every row's label, where they cost nothing

    def label_rows(self, rows: Sequence[int], seconds: float) -> Any:
        """One label for each row. Raises Hung after so many seconds."""
        raise NotImplementedError

    def in_order(self, rows: Sequence[int]) -> Sequence[int]:
        """The order in which to hand over the rows of one call."""
        return rows


class Predictions(BlackBox):
    name = "the predictions that were supplied"

    def __init__(self, labels: Any, instance: Instance, reading: Reading) -> None:
        pool = instance.pool
        kept = instance.kept
        whole = len(labels) == len(kept)  # otherwise there should be a label for each row that was kept
        indexed = isinstance(labels, pd.Series | pd.DataFrame) and pool is not None and pool.index is not None
        if indexed and pool and not labels.index.equals(pool.index if whole else pool.index[kept]):
            raise InputError("the predictions and the data have different indexes; align them, or pass a plain array")
        if whole and not kept.all():
            labels = np.asarray(as_pandas(labels), dtype=object)[kept]
        self.predictions = Replies("the predictions", reading)(labels, instance.rows)

    def label_rows(self, rows: Sequence[int], seconds: float) -> Array:
        assert self.predictions is not None
        return self.predictions[list(rows)]


class Function(BlackBox):
    """A callable or an estimator, which takes rows of the user's X or inputs."""

    def __init__(self, model: Any, instance: Instance, reading: Reading, name: str | None = None) -> None:
        owner = getattr(model, "__self__", model)
        self.name = name or getattr(owner, "__name__", type(owner).__name__).replace("<lambda>", "a Python function")
        self.predict: Callable[[Any], Any] = predictor(model, reading)
        refuse_without_inputs(instance, is_fitted_estimator(model))
        self.inputs = model_inputs(instance, expected_columns(model), is_fitted_estimator(model))
        self.reads_file = instance.pool is not None and isinstance(instance.pool.original, FileInputs)
        self.index = self.inputs.index if isinstance(self.inputs, pd.DataFrame | pd.Series) else None

    def in_order(self, rows: Sequence[int]) -> Sequence[int]:
        """Sort the rows by an integer index.

        A reply with the index 0, 1, 2 may have a fresh index, or the index that was sent, sorted. If the rows are sent
        in sorted order, both readings give the same labels.
        """
        if self.index is not None and len(rows) > 1 and self.index.dtype.kind in "iu":
            return np.asarray(rows)[self.index[rows].argsort()].tolist()
        return rows

    def label_rows(self, rows: Sequence[int], seconds: float) -> Any:
        X = take_rows(self.inputs, np.array(rows))
        with blaming_the_box(TYPES_HINT if self.reads_file else ""), _alarm(seconds):
            reply = self.predict(X)
        return reply if self.index is None else _aligned(reply, self.index[rows])


@contextmanager
def blaming_the_box(types_hint: str = "") -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        hint = types_hint if isinstance(error, TypeError) else ""
        raise BlackBoxError(f"the black box raised {type(error).__name__}: {error}{hint}") from error


def _aligned(reply: Any, asked: pd.Index) -> Any:
    """If the reply has the index that was sent in another order, as after sorting or grouping, restore the order."""
    if isinstance(reply, pd.Series | pd.DataFrame) and len(reply) == len(asked) and asked.is_unique:
        own = reply.index
        if own.is_unique and own.isin(asked).all():
            return reply.loc[asked]
    return reply


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """Raise Hung after so many seconds. This does nothing on Windows, off the main thread, or if a timer is set."""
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


def as_black_box(black_box: Any, instance: Instance, reading: Reading) -> BlackBox:
    if isinstance(black_box, BlackBox):
        return black_box
    if isinstance(black_box, str | os.PathLike) and is_saved_model(black_box):
        return Function(load_saved_model(black_box), instance, reading, Path(black_box).name)
    if callable(black_box) or callable(getattr(black_box, "predict", None)):
        return Function(black_box, instance, reading)
    if isinstance(black_box, str) or not hasattr(black_box, "__len__"):
        raise InputError("a black box is a fitted estimator or its file, a callable, or a label for each row")
    return Predictions(black_box, instance, reading)
