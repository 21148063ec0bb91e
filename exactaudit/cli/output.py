"""Results on standard output, notes on standard error, and the exit code."""

import json
import sys
from typing import Any, NoReturn

import typer

# The exit codes.
REFUTED = 1  # a certificate, a claim or a benchmark's answer is false
BAD_INPUT = 2
LIMIT = 3  # a limit stopped the command before it finished
OUTSIDE_CLASS = 4  # no hypothesis fits the answers
FAULT = 70  # a fault in this program, a solver, a worker, or a user's own auditor or class
INTERRUPTED = 130
EXIT_CODES = {"limit": LIMIT, "outside-class": OUTSIDE_CLASS, "interrupted": INTERRUPTED}


def show(result: Any, as_json: bool, **more: Any) -> None:
    print(json.dumps(result.to_dict() | more) if as_json else result, flush=True)


def leave(result: Any) -> NoReturn:
    """Exit with the code for the result's status."""
    raise typer.Exit(EXIT_CODES.get(getattr(result, "status", ""), 0))


def finish(result: Any, as_json: bool) -> NoReturn:
    show(result, as_json)
    leave(result)


def note(text: object) -> None:
    print(text, file=sys.stderr, flush=True)
