"""Reading a file that may be hostile, within caps on time and memory.

A check can end early in three ways. `Rejected` means that the file does not prove its claim, and `OutOfTime` leaves the
claim undecided. `TooMany` only abandons an enumeration, after which the caller needs another kind of proof.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

FILE_BYTES = 1 << 29  # bytes in the largest file that is read
MEMORY = 4 << 30  # bytes, the default cap on what a check may hold
SECONDS = 600.0  # the default time limit
# Raising the next two lets the verifier check more by enumeration alone, and makes it slower to give up.
MOST_LISTED = 2_500_000  # labelings in one enumeration
PATIENCE = 200_000_000  # steps of about 0.2 µs, for all enumerations together
PARSED_BYTES = {b",": 40, b"[": 80, b'"': 30, b"{": 240}  # bytes charged for each such character, for the parsed JSON
NUMBER = re.compile(r"-?\d{1,4000}(/[1-9]\d{0,3999}|(\.\d{1,400})?([eE][-+]?\d{1,3})?)", re.ASCII)


class Rejected(Exception):
    """The certificate does not prove its claim."""


class OutOfTime(Exception):
    pass


class TooMany(Exception):
    """Enumeration would not be quick."""


class Helper:
    """Decides what the verifier cannot check. This base class refuses, and `exactaudit verify` solves again."""

    def ask(self, half: str, why: str, question: str, *details: Any) -> Any:
        """`half` is the part of the claim that depends on the answer: "lower", "upper" or "whole"."""
        subject = "it" if half == "whole" else f"the {half} half"
        raise Rejected(f"{subject} cannot be checked by the verifier alone, since {why}")


class Budget:
    """What is left of the time, of the memory in bytes, and of the steps for enumeration."""

    def __init__(self, seconds: float, memory: int) -> None:
        self.end = time.monotonic() + seconds
        self.memory = memory
        self.patience = PATIENCE

    def check_time(self) -> None:
        """Raise OutOfTime if the time limit has passed."""
        if time.monotonic() >= self.end:
            raise OutOfTime("the time limit came before the check was finished")

    def charge_memory(self, size: int) -> None:
        """Charge so many bytes for the rest of the check."""
        self.memory -= size
        demand(self.memory >= 0, "checking it would pass the cap on memory")

    def enumerate(self, steps: int, kept: int = 0, bits: int = 0) -> None:
        """Charge steps on sets of `bits` bits, while `kept` such sets are in memory. Raise TooMany past a cap."""
        self.check_time()
        steps *= 1 + bits // 2000  # a step on a longer integer takes longer
        if steps > self.patience:
            raise TooMany
        self.patience -= steps
        bytes_per_set = 300 + bits // 4
        if kept > MOST_LISTED or kept * bytes_per_set > self.memory:
            raise TooMany


def demand(condition: object, otherwise: str) -> None:
    if not condition:
        raise Rejected(otherwise)


@contextmanager
def about(place: str) -> Iterator[None]:
    """Prefix a rejection with its place in the file. An exception from malformed data becomes a rejection too."""
    try:
        yield
    except Rejected as error:
        raise Rejected(f"{place}: {error}") from None
    except KeyError as error:
        raise Rejected(f"{place}: {str(error)[:60]} is missing or unknown") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError, RecursionError, MemoryError) as error:
        raise Rejected(f"{place} is malformed ({str(error)[:100] or 'too large'})") from None


def whole(value: Any, below: float = float("inf")) -> int:
    """The value, which is rejected unless it is an integer with 0 ≤ value < below."""
    if type(value) is not int or not 0 <= value < below:
        raise Rejected(f"{str(value)[:30]} is not a whole number in the range that is allowed there")
    return value


def number(value: Any) -> Fraction:
    if type(value) is not int and not (isinstance(value, str) and NUMBER.fullmatch(value)):
        raise Rejected(f"{str(value)[:30]} is not a number such as 3, 0.25 or 1/3")
    return Fraction(value)


def keys(part: Any, allowed: str) -> dict[str, Any]:
    """The object, if all its keys are among the words of `allowed`. An unknown key might have changed the meaning."""
    demand(isinstance(part, dict), "an object was expected")
    for key in part.keys() - allowed.split():
        raise Rejected(f"the key {key[:30]!r} is unknown")
    return part


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    demand(len(found) == len(pairs), "a key is given twice")
    return found


def load(path: Any, budget: Budget) -> Any:
    """Parse a JSON file within the budget. A decimal stays text, so that it is never rounded."""
    with open(path, "rb") as file:
        too_large = f"the file is past the limit of {FILE_BYTES >> 20} MiB"
        demand(os.fstat(file.fileno()).st_size <= FILE_BYTES, too_large)
        data = bytearray()
        while chunk := file.read(1 << 24):
            demand(len(data) + len(chunk) <= FILE_BYTES, too_large)  # a pipe does not know its size
            budget.charge_memory(2 * len(chunk) + sum(size * chunk.count(mark) for mark, size in PARSED_BYTES.items()))
            data += chunk
    with about("the file"):
        return json.loads(data, parse_float=str, parse_constant=str, object_pairs_hook=_object)
