"""The exceptions, and helpers for their messages. A user can correct an `InputError`, while a `Fault` is ours."""

import difflib
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the place and the cause."""


class TooLarge(InputError):
    """Input past a stated limit. The message says what to do instead."""


class OutOfMemory(TooLarge):
    """Work reached the memory limit. A function that has bounds to report returns the status `limit` instead."""


class NothingFits(InputError):
    """No hypothesis gives the instance's answers, in a function that has no status to say so."""

    def __init__(self, message: str = "no hypothesis in the class gives the instance's answers") -> None:
        super().__init__(message)


class BlackBoxError(InputError):
    """The audited model failed, hung or gave something other than labels."""


class Fault(RuntimeError):
    """An exact check failed on the work of the program or of a solver, so no result is given."""


def near_matches(wanted: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest choices, or else a list of the choices."""
    by_key = {choice.strip().casefold(): choice for choice in choices}
    near = difflib.get_close_matches(wanted.strip().casefold(), list(by_key)[:10_000], n=3)
    if near:
        return "did you mean " + " or ".join(repr(by_key[key]) for key in near) + "?"
    return "the choices are " + first_few(map(repr, by_key.values()), 12)


def first_few(items: Iterable[object], shown: int = 5) -> str:
    items = list(items)
    more = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return ", ".join(map(str, items[:shown])) + more


def require(module: str, extra: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {module.partition('.')[0]}, from the '{extra}' extra. "
            f'Add it from the exactaudit checkout with: pip install ".[{extra}]"'
        ) from error
