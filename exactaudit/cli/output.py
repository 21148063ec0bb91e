"""Results on standard output, progress on standard error, and the exit code."""

import json
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NoReturn

import typer

REFUTED, BAD_INPUT, LIMIT, OUTSIDE_CLASS, FAULT, INTERRUPTED = 1, 2, 3, 4, 70, 130
EXIT_CODES = {"limit": LIMIT, "outside-class": OUTSIDE_CLASS, "interrupted": INTERRUPTED}
QUIET_SECONDS, HEARTBEAT_SECONDS = 1.0, 10.0


def show(result: Any, as_json: bool, **more: Any) -> None:
    print(json.dumps(result.to_dict() | more) if as_json else result, flush=True)


def leave(result: Any) -> NoReturn:
    raise typer.Exit(EXIT_CODES.get(getattr(result, "status", ""), 0))


def finish(result: Any, as_json: bool) -> NoReturn:
    show(result, as_json)
    leave(result)


def note(text: object) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Show the time and the latest text while a long run lasts. Anything that users' code prints goes there too."""
    latest, done, start, terminal = [""], threading.Event(), time.perf_counter(), sys.stderr.isatty()

    def watch() -> None:
        shown, shown_at = "", 0.0
        while not done.wait(0.25):
            seconds, text = time.perf_counter() - start, latest[0]
            if seconds < QUIET_SECONDS or not text:
                continue
            if terminal:
                print(f"\r\x1b[K{seconds:6.1f} s  {text}", end="", file=sys.stderr, flush=True)
            elif seconds - shown_at > (HEARTBEAT_SECONDS if text == shown else QUIET_SECONDS):
                note(f"{seconds:6.1f} s  {text}")
                shown, shown_at = text, seconds

    class Latest(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            latest[0] = record.getMessage()

    logger = logging.getLogger("exactaudit.progress")
    logger.handlers, logger.propagate = [Latest()], False
    logger.setLevel(logging.INFO)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        with redirect_stdout(sys.stderr):
            yield lambda text: latest.__setitem__(0, text)
    finally:
        done.set()
        watcher.join()
        if terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
