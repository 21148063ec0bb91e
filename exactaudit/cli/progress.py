"""Progress on standard error."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from exactaudit.cli.output import note
from exactaudit.progress import PROGRESS, SEARCH

QUIET_SECONDS = 1.0  # the wait before any progress is shown, and the least time between lines in a file
HEARTBEAT_SECONDS = 10.0  # in a file, an unchanged text is repeated after this long


class _Watcher(logging.Handler):
    """Keeps the latest text, and shows it from a thread of its own. A run that is quick shows nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self.start = time.perf_counter()
        self.done = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        self.text = record.getMessage()

    def __str__(self) -> str:
        return f"{time.perf_counter() - self.start:6.1f} s  {self.text}"

    def on_terminal(self) -> None:
        if not self.done.wait(QUIET_SECONDS):
            from rich.console import Console
            from rich.live import Live
            from rich.text import Text

            console = Console(stderr=True)
            with Live(console=console, get_renderable=lambda: Text(str(self)), transient=True, redirect_stdout=False):
                self.done.wait()

    def in_file(self) -> None:
        shown = ""
        shown_at = time.perf_counter()
        while not self.done.wait(QUIET_SECONDS):
            if self.text != shown or (shown and time.perf_counter() - shown_at > HEARTBEAT_SECONDS):
                shown = self.text
                shown_at = time.perf_counter()
                note(self)


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def _listen(logger: logging.Logger, handler: logging.Handler) -> None:
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(logging.INFO)


@contextmanager
def progress(verbose: bool = False) -> Iterator[Callable[[str], None]]:
    """Show the time and the latest text during a long run. What users' code prints also goes to standard error.

    With `verbose`, each improved bound gets a line of its own instead.
    """
    watcher = _Watcher()
    _listen(PROGRESS, logging.NullHandler() if verbose else watcher)
    _listen(SEARCH, _Lines() if verbose else logging.NullHandler())
    is_live = sys.stderr.isatty() and not verbose
    thread = threading.Thread(target=watcher.on_terminal if is_live else watcher.in_file, daemon=True)
    thread.start()
    try:
        with redirect_stdout(sys.stderr):
            yield PROGRESS.info
    finally:
        watcher.done.set()
        thread.join()
