"""Results on standard output, notes on standard error, and the exit code."""

import json
import sys
from typing import Any, NoReturn

import typer

REFUTED, BAD_INPUT, LIMIT, OUTSIDE_CLASS, FAULT, INTERRUPTED = 1, 2, 3, 4, 70, 130
EXIT_CODES = {"limit": LIMIT, "outside-class": OUTSIDE_CLASS, "interrupted": INTERRUPTED}


def show(result: Any, as_json: bool, **more: Any) -> None:
    print(json.dumps(result.to_dict() | more) if as_json else result, flush=True)


def leave(result: Any) -> NoReturn:
    raise typer.Exit(EXIT_CODES.get(getattr(result, "status", ""), 0))


def finish(result: Any, as_json: bool) -> NoReturn:
    show(result, as_json)
    leave(result)


def note(text: object) -> None:
    print(text, file=sys.stderr, flush=True)
