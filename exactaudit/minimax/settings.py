"""What a search may use."""

import re
from typing import NamedTuple

from exactaudit import limits
from exactaudit.errors import InputError


class Settings(NamedTuple):
    threads: int = 1
    memory: int = limits.DEFAULT_MEMORY  # bytes, for the whole process
    certify: bool = False  # keep what a certificate needs


def memory_bytes(size: int | str) -> int:
    """A number of bytes, or text such as `512M` or `2GiB`. Units are powers of 1024."""
    if isinstance(size, int) and size > 0:
        return size
    match = re.fullmatch(r"\s*(\d{1,12}(?:\.\d+)?)\s*([kmgt])(?:i?b)?\s*", str(size), re.IGNORECASE)
    if not match or float(match[1]) == 0:
        raise InputError(f"memory must be a size with a unit, such as 512MiB or 2GiB, not {size!r}")
    return int(float(match[1]) * 1024 ** ("kmgt".index(match[2].lower()) + 1))
