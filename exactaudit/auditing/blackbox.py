"""Black boxes: anything that labels rows of the pool."""

import os
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import loading
from exactaudit.errors import BlackBoxError, InputError
from exactaudit.problem.instance import Instance

OUTPUT_BYTES_PER_ROW = 1_000


class Hung(BaseException):
    """No answer came in time. It is no Exception, so that a black box's own handlers let it pass."""


class BlackBox:
    """Subclass this to answer by row number, in place of by features."""

    predictions: Array | None = None  # every row's label, where they cost nothing
    sees_rows = True  # whether it can tell apart two rows with equal features

    def label_rows(self, rows: Sequence[int], seconds: float) -> Any:
        """One label for each row. Raises Hung after so many seconds."""
        raise NotImplementedError


class Predictions(BlackBox):
    def __init__(self, labels: Any, instance: Instance) -> None:
        if instance.pool and (kept := instance.pool.kept) is not None and len(labels) == len(kept):
            labels = labels[kept] if hasattr(labels, "iloc") else np.asarray(labels)[kept]
        original: Any = instance.pool and instance.pool.original
        if hasattr(labels, "iloc") and hasattr(original, "iloc") and not labels.index.equals(original.index):
            raise InputError("the predictions and X have different indexes; align them, or pass a plain array")
        self.predictions = LabelReader("the predictions")(labels, instance.rows)

    def label_rows(self, rows: Sequence[int], seconds: float) -> Array:
        assert self.predictions is not None
        return self.predictions[list(rows)]


class Function(BlackBox):
    """A callable or an estimator's `predict`, which takes rows of X."""

    def __init__(self, predict: Callable[[Any], Any], instance: Instance) -> None:
        with loading():
            from exactaudit.io.rows import model_inputs
        self.predict, self.inputs = predict, model_inputs(instance)
        self.sees_rows = hasattr(self.inputs([0]), "iloc")  # a pandas index names the row

    def label_rows(self, rows: Sequence[int], seconds: float) -> Any:
        X = self.inputs(rows)
        try:
            with _alarm(seconds):
                return self.predict(X)
        except (Exception, SystemExit) as error:
            raise BlackBoxError(f"the black box raised {type(error).__name__}: {error}") from error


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
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


class Command(BlackBox):
    """A program that reads rows as CSV with a header, and writes one label a line. No shell is involved."""

    def __init__(self, command: str | Sequence[str], instance: Instance) -> None:
        try:
            self.words = shlex.split(command) if isinstance(command, str) else list(command)
        except ValueError as error:
            raise InputError(f"the command cannot be split into words: {error}") from None
        if not self.words:
            raise InputError("the command is empty")
        self.instance, self.sees_rows = instance, not (instance.pool and instance.pool.features)

    def label_rows(self, rows: Sequence[int], seconds: float) -> list[str]:
        from exactaudit.io.rows import csv_text, text_rows

        with tempfile.TemporaryFile() as questions:
            questions.write(csv_text(text_rows(self.instance, rows)).encode())
            questions.seek(0)
            output = self._run(questions, seconds, OUTPUT_BYTES_PER_ROW * (len(rows) + 1))
        lines = [line.strip().strip('"') for line in output.decode("utf-8-sig", "replace").splitlines() if line.strip()]
        if len(lines) == len(rows) + 1 and lines[0].isidentifier() and lines[0].lower() not in _LABEL_WORDS:
            return lines[1:]  # a header
        return lines

    def _run(self, questions: Any, seconds: float, most: int) -> bytes:
        try:
            process = subprocess.Popen(self.words, stdin=questions, stdout=subprocess.PIPE, start_new_session=True)
        except OSError as error:
            raise BlackBoxError(f"the command {self.words[0]!r} cannot be run: {error.strerror}") from None

        def finish() -> tuple[bytes, int | None]:
            assert process.stdout is not None
            with process.stdout:
                output = process.stdout.read(most)
            return output, process.wait() if len(output) < most else None

        reader = ThreadPoolExecutor(1)
        try:
            output, code = reader.submit(finish).result(min(seconds, 1e8))
        except TimeoutError:
            raise Hung from None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
            reader.shutdown(wait=False)
        if code is None:
            raise BlackBoxError("the command wrote far more than one label for each row")
        if code != 0:
            raise BlackBoxError(f"the command {self.words[0]!r} failed with exit code {code}")
        return output


_LABEL_WORDS = ("true", "false", "yes", "no")


class LabelReader:
    """Reads one source's labels, over all its replies: −1 is a label only where 0 is not."""

    def __init__(self, source: str) -> None:
        self.source, self.negatives = source, set[bool]()

    def __call__(self, labels: Any, count: int) -> Array:
        if isinstance(labels, np.ndarray) and labels.dtype == bool and labels.shape == (count,):
            return labels
        with loading():
            from exactaudit.io.arrays import series_cells
        try:
            cells = series_cells("label", labels if np.ndim(labels) else [labels])
            if len(cells.codes) != count:
                raise InputError(f"{len(cells.codes):,} labels came for {count:,} rows")
            flags = cells.flags(takes_rule=False)
        except ValueError as error:
            cause = str(error).replace("column 'label'", "a label")
            raise BlackBoxError(f"{self.source} must give one 0/1 label for each row, but {cause}") from None
        self.negatives |= {ratio[0] < 0 for ratio in cells.ratios if ratio and ratio[0] <= 0}
        if len(self.negatives) > 1:
            raise BlackBoxError(f"{self.source} gave −1, 0 and 1, which are not two labels")
        return flags


def as_black_box(black_box: Any, instance: Instance) -> BlackBox:
    if isinstance(black_box, BlackBox):
        return black_box
    if callable(predict := getattr(black_box, "predict", black_box)):
        return Function(predict, instance)
    if isinstance(black_box, str) or not hasattr(black_box, "__len__"):
        raise InputError("a black box is a fitted estimator, a callable, or a label for each row")
    return Predictions(black_box, instance)
