"""Reading files under a size limit, and writing them whole or not at all."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from itertools import pairwise
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from exactaudit import limits
from exactaudit.errors import InputError, TooLarge

if TYPE_CHECKING:
    from pydantic import BaseModel

PathLike = str | os.PathLike[str]
Schema = TypeVar("Schema", bound="BaseModel")


@contextmanager
def about(place: object) -> Iterator[None]:
    """Put the place in front of any message about bad input."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from None


def read_bytes(path: Path, most: int) -> bytes:
    with path.open("rb") as file:
        return read_at_most(file, most, path.stat().st_size)


def read_at_most(file: IO[bytes], most: int, size: int = 0) -> bytes:
    """Read the whole file, or raise TooLarge if it has more than `most` bytes.

    `size` is the file's length where that is known, so that a long file is refused without being read.
    """
    data = bytearray()
    while max(size, len(data)) <= most and (chunk := file.read(1 << 24)):
        data += chunk
    if max(size, len(data)) > most:
        raise TooLarge(
            f"the file is larger than the limit of {most >> 20:,} MiB; keep only the rows and columns you need"
        )
    return bytes(data)


def parse_json(data: bytes | str) -> Any:
    """JSON with its decimals kept exact."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            repeated = next(key for key, following in pairwise(keys) if key == following)
            raise InputError(f"the key {repeated!r} appears twice")
        return found

    try:
        return json.loads(data, parse_float=Decimal, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise TooLarge("the JSON is nested too deeply; no file of this program has more than six levels") from None
    except InputError:
        raise
    except (ValueError, InvalidOperation):
        raise TooLarge(f"a number has more than {limits.DIGITS} digits; round or rescale it") from None


def validated(schema: type[Schema], data: Any) -> Schema:
    """Check the data against a schema. The first failure becomes an InputError that names its place."""
    from pydantic import ValidationError

    try:
        return schema.model_validate(data)
    except ValidationError as failure:
        error = failure.errors(include_input=False)[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
        cause = "should be a JSON object" if error["type"] == "model_type" else error["msg"]
        raise InputError(f"{place or 'the file'}: {cause}") from None


def check_outputs(*outputs: PathLike | None, inputs: tuple[PathLike | None, ...] = ()) -> None:
    """Refuse, before any work, a file that cannot be written or that would replace an input or another output."""
    taken = {Path(each).resolve() for each in inputs if each is not None}
    for path in filter(None, outputs):
        target = Path(path).resolve()
        if target in taken:
            raise InputError(f"{path}: this file is already in use by the command; choose another name")
        if target.is_dir() or not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
            raise InputError(f"{path}: cannot write there; it must be a file in a folder that exists and is writable")
        taken.add(target)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary file beside `path`. The file replaces `path` atomically, unless the block raises."""
    target = Path(path).resolve()
    temporary = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    with about(path):
        if target.exists() and not target.is_file():
            raise InputError("this is not a regular file")
        try:
            mode = target.stat().st_mode & 0o777 if target.exists() else 0o666
            temporary.touch(mode=mode, exist_ok=False)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
