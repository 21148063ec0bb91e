"""Results on standard output, progress on standard error, and the exit code."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import typer

from exactaudit.errors import InputError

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


def check_outputs(*outputs: Path | None, inputs: tuple[str | Path | None, ...] = ()) -> None:
    """Refuse, before any work, a file that cannot be written or that would replace an input or another output."""
    taken = {Path(each).resolve() for each in inputs if each is not None}
    for path in filter(None, outputs):
        target = path.resolve()
        if target in taken:
            raise InputError(f"{path}: this file is already in use by the command; choose another name")
        if target.is_dir() or not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
            raise InputError(f"{path}: cannot write there; it must be a file in a folder that exists and is writable")
        taken.add(target)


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
