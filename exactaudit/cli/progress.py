"""Progress on standard error."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from exactaudit.cli.output import note

QUIET_SECONDS, HEARTBEAT_SECONDS = 1.0, 10.0


class _Watcher(logging.Handler):
    """Keeps the latest text, and shows it from a thread of its own. A run that is quick shows nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.text, self.start, self.done = "", time.perf_counter(), threading.Event()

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
        shown, shown_at = "", time.perf_counter()
        while not self.done.wait(QUIET_SECONDS):
            if self.text != shown or (shown and time.perf_counter() - shown_at > HEARTBEAT_SECONDS):
                shown, shown_at = self.text, time.perf_counter()
                note(self)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Show the time and the latest text while a long run lasts. Anything that users' code prints goes there too."""
    logger, watcher = logging.getLogger("exactaudit.progress"), _Watcher()
    logger.handlers, logger.propagate = [watcher], False
    logger.setLevel(logging.INFO)
    thread = threading.Thread(target=watcher.on_terminal if sys.stderr.isatty() else watcher.in_file, daemon=True)
    thread.start()
    try:
        with redirect_stdout(sys.stderr):
            yield logger.info
    finally:
        watcher.done.set()
        thread.join()
