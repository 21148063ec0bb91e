"""Reading a file that may be hostile, within caps on time and memory."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

FILE_BYTES, MEMORY, SECONDS = 1 << 29, 4 << 30, 600.0
MOST_LISTED, PATIENCE = 2_500_000, 200_000_000  # labelings in one list, and steps of about 0.2 µs for all lists
PARSED_BYTES = {b",": 40, b"[": 80, b'"': 30, b"{": 240}  # what each takes once the file is parsed
NUMBER = re.compile(r"-?\d{1,4000}(/[1-9]\d{0,3999}|(\.\d{1,400})?([eE][-+]?\d{1,3})?)", re.ASCII)


class Rejected(Exception):
    """The certificate does not prove its claim."""


class OutOfTime(Exception):
    pass


class TooMany(Exception):
    """Enumeration would not be quick."""


class Helper:
    """Answers what this folder cannot check. `exactaudit verify` has one that solves again, and this one refuses."""

    def ask(self, half: str, why: str, question: str, *details: Any) -> Any:
        raise Rejected(
            f"{'it' if half == 'whole' else f'the {half} half'} cannot be checked by the verifier alone, since {why}"
        )


class Budget:
    def __init__(self, seconds: float, memory: int) -> None:
        self.end, self.memory, self.patience = time.monotonic() + seconds, memory, PATIENCE

    def look(self) -> None:
        if time.monotonic() >= self.end:
            raise OutOfTime("the time limit came before the check was finished")

    def hold(self, size: int) -> None:
        self.memory -= size
        demand(self.memory >= 0, "checking it would pass the cap on memory")

    def enumerate(self, steps: int, kept: int = 0, bits: int = 0) -> None:
        """Count steps on sets of so many bits, of which `kept` are in hand."""
        self.look()
        if (steps := steps * (1 + bits // 2000)) > self.patience:
            raise TooMany
        self.patience -= steps
        if kept > MOST_LISTED or kept * (300 + bits // 4) > self.memory:
            raise TooMany


def demand(condition: object, otherwise: str) -> None:
    if not condition:
        raise Rejected(otherwise)


@contextmanager
def about(place: str) -> Iterator[None]:
    """Say where a fault is. Whatever a part of the wrong shape makes Python raise is a rejection too."""
    try:
        yield
    except Rejected as error:
        raise Rejected(f"{place}: {error}") from None
    except KeyError as error:
        raise Rejected(f"{place}: {str(error)[:60]} is missing or unknown") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError, RecursionError, MemoryError) as error:
        raise Rejected(f"{place} is malformed ({str(error)[:100] or 'too large'})") from None


def whole(value: Any, below: float = float("inf")) -> int:
    if type(value) is not int or not 0 <= value < below:
        raise Rejected(f"{str(value)[:30]} is not a whole number in the range that is allowed there")
    return value


def number(value: Any) -> Fraction:
    if type(value) is not int and not (isinstance(value, str) and NUMBER.fullmatch(value)):
        raise Rejected(f"{str(value)[:30]} is not a number such as 3, 0.25 or 1/3")
    return Fraction(value)


def keys(part: Any, allowed: str) -> dict[str, Any]:
    """A key that is not known might have changed the meaning."""
    demand(isinstance(part, dict), "an object was expected")
    for key in part.keys() - allowed.split():
        raise Rejected(f"the key {key[:30]!r} is unknown")
    return part


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    demand(len(found := dict(pairs)) == len(pairs), "a key is given twice")
    return found


def load(path: Any, budget: Budget) -> Any:
    """A decimal stays text, so that it is never rounded."""
    with open(path, "rb") as file:
        too_large = f"the file is past the limit of {FILE_BYTES >> 20} MiB"
        demand(os.fstat(file.fileno()).st_size <= FILE_BYTES, too_large)
        data = bytearray()
        while chunk := file.read(1 << 24):
            demand(len(data) + len(chunk) <= FILE_BYTES, too_large)  # a pipe does not know its size
            budget.hold(2 * len(chunk) + sum(size * chunk.count(mark) for mark, size in PARSED_BYTES.items()))
            data += chunk
    with about("the file"):
        return json.loads(data, parse_float=str, parse_constant=str, object_pairs_hook=_object)
